//! Saved work: saving and removing a job's worktree, the trash that keeps it until it expires, and
//! restoring it. Also recovers a job whose creation, removal or restore was killed.

mod expire;
pub mod recover;
mod remove;
mod restore;
mod salvage;
mod save;
mod sweep;
pub mod trash;

pub use self::expire::{CHECK_WORKTREE_REFS, disk_usage, expire, expire_check_edits, expired};
pub use self::remove::{clean_up, remove};
pub use self::restore::restore;
pub use self::salvage::{salvage_finished, salvage_journal_entry, salvage_live};
pub use self::sweep::{SWEEP_COMMAND, start_sweeper, sweep, sweep_if_due};
