//! A job's worktree and branch: creating them, committing in them, and repairing them.

mod adopt;
mod carry;
mod commit;
mod commit_hooks;
mod create;
mod forbidden;
mod free_id;
mod interrupted;
mod proposal;
mod realign;
mod reapply;
pub mod registry;
mod repair;

pub use self::adopt::{adopt_all, default_folder, record_from_git};
pub use self::carry::{is_only_carried_work, record_uncommitted, users_checkout};
pub use self::commit::{CommitOutcome, commit};
pub use self::commit_hooks::{record_tip_before_turn, run_hooks_on_agent_commits};
pub use self::create::{JobTemplate, create, delete_new_job, is_in_use, keep_or_roll_back};
pub use self::forbidden::forbidden_in_commits;
pub use self::free_id::{claim_free_id, claim_if_free};
pub use self::interrupted::{
    end_killed_run, is_as_a_run_left_it, undo_interrupted_read_only_stage,
};
pub use self::proposal::{commit_archive, copy_ticks_to_checkout, refresh_proposal};
pub use self::realign::{
    RealignOutcome, move_branch, prepare_conflict_merge, realign, refresh_own_change,
};
pub use self::reapply::reapply;
pub use self::repair::{Damage, find_damage, rebuild, repair};
