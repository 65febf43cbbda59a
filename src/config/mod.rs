//! Settings. The user's git config overrides the team's `.ithyno.toml`, which overrides the
//! defaults. `docs/configuration.md` describes each setting.

mod file;
mod folder;
mod git_config;
mod guard_settings;
mod layer;
mod settings;
mod starter;
mod test_paths;
mod trust;
mod values;
mod worktree_dir;

pub use self::file::FILE;
pub use self::guard_settings::{GuardAllowance, GuardSettings};
pub use self::layer::RoleNames;
pub use self::settings::{Settings, sensitive_in};
pub use self::starter::{Gap, StarterSettings, Unfit};
pub use self::trust::{Gated, SensitiveSettings};
pub use self::values::{
    Check, CheckId, Cleanup, Dollars, FlagName, GuardMode, Hold, OnLimit, Period, Price, Reserve,
};
pub use self::worktree_dir::NestingHazard;
