//! The life cycle of a job's worktree: creating it, committing in it, and saving, removing and
//! restoring it. This module also updates the user's own checkout when a job lands.

mod adopt;
mod advance;
mod authorship;
mod batch;
mod checkout;
mod commit;
mod create;
mod expire;
mod hooks;
mod message;
mod naming;
pub mod ports;
mod proposal;
mod reapply;
mod recover;
pub mod registry;
mod remove;
mod repair;
mod replay;
mod restore;
mod salvage;
mod save;
pub mod submodules;
mod sweep;
mod takeover;
mod teardown;
mod trash;

use std::path::{Path, PathBuf};

pub use self::adopt::adopt_all;
pub use self::advance::{AdvanceOutcome, advance};
pub use self::authorship::{edited_since_last_stage, undo_interrupted_read_only_stage};
pub use self::batch::{create_batch, draft_plan};
pub use self::checkout::Checkout;
pub use self::commit::{CommitOutcome, FILE_SIZE_LIMIT, commit, has_new_conflict_markers};
pub use self::create::{JobTemplate, create};
pub use self::expire::{CHECK_WORKTREE_REFS, disk_usage, expire, expire_check_edits, expired};
pub use self::hooks::{record_tip_before_turn, run_hooks_on_agent_commits};
pub use self::message::{CommitMessage, message_from, message_of_job, squashed_message};
pub use self::naming::{claim_free_id, claim_if_free};
pub use self::proposal::{commit_archive, copy_ticks_to_checkout, refresh_proposal};
pub use self::reapply::reapply;
pub use self::recover::{claim, claim_all, lock_batch, lock_landing, recover_all, shared_lock_of};
pub use self::remove::{clean_up, remove};
pub use self::repair::{Damage, find_damage, repair};
pub use self::replay::{RealignOutcome, prepare_conflict_merge, realign, refresh_own_change};
pub use self::restore::restore;
pub use self::salvage::{salvage_finished, salvage_journal_entry, salvage_live};
pub use self::sweep::{SWEEP_COMMAND, start_sweeper, sweep, sweep_if_due};
pub use self::takeover::take_over;
pub use self::teardown::teardown;
pub use self::trash::{move_to_garbage, size_if_large};

/// Returns the path of the marker file which records that a worktree is provisioned. Code that
/// removes a worktree's included files or caches must delete the marker, so that the worktree is
/// provisioned again before its checks run.
pub fn provisioned_marker(git_dir: &Path) -> PathBuf {
    git_dir.join("git-agent-provisioned")
}
