//! Worktrees through their lives: made, committed in, saved, removed and restored. The user's own
//! checkout is here too, for the one moment that it changes.

mod adopt;
mod advance;
mod authorship;
mod checkout;
mod commit;
mod create;
mod expire;
mod mend;
pub mod ports;
mod recover;
pub mod registry;
mod remove;
mod restore;
mod save;
pub mod submodules;
mod sweep;
mod teardown;
mod trash;

use std::path::{Path, PathBuf};

pub use self::adopt::{adopt_all, rebuild_record};
pub use self::advance::{Moved, advance};
pub use self::authorship::{edited_since_last_stage, undo_cut_off_inspection};
pub use self::checkout::Checkout;
pub use self::commit::{Committed, commit};
pub use self::create::{Blueprint, create, refresh_proposal};
pub use self::expire::{CHECK_WORKTREE_REFS, expire, expire_check_edits, expired, footprint};
pub use self::mend::{Damage, damage, mend};
pub use self::recover::{claim, claim_all, lock_landing, recover_all};
pub use self::remove::{clean_up, remove};
pub use self::restore::restore;
pub use self::sweep::{SWEEP_COMMAND, start_sweeper, sweep, sweep_if_due};
pub use self::teardown::teardown;

/// The file by which the gate knows that a worktree is provisioned. Whatever takes away a
/// worktree's included files or caches deletes it.
pub fn provisioned_mark(git_dir: &Path) -> PathBuf {
    git_dir.join("git-agent-provisioned")
}
