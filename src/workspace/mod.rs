//! A job's worktree through its life: made, provisioned, committed in, saved, removed, restored.

mod adopt;
mod authorship;
mod commit;
mod create;
mod expire;
mod include;
mod intent;
mod mend;
mod ports;
mod provision;
mod registry;
mod remove;
mod restore;
mod save;
pub mod submodules;
mod sweep;
mod trash;

pub use self::adopt::rebuild_record;
pub use self::authorship::{edited_since_last_stage, undo_cut_off_stage};
pub use self::commit::commit;
pub use self::create::{Blueprint, create, refresh_proposal};
pub use self::expire::{LANDING_REFS, expire, expire_landing_edits, expired, footprint};
pub use self::intent::resume;
pub use self::mend::{Damage, damage, mend};
pub use self::ports::assign as assign_ports;
pub use self::provision::{provision, provision_job, teardown};
pub use self::registry::{add_worktree, discard_worktree, fill};
pub use self::remove::{Parting, remove};
pub use self::restore::restore;
pub use self::sweep::{SWEEP_COMMAND, start_sweeper, sweep, sweep_if_due};
use crate::job::{Chore, Event, Project};

/// Finishes what a killed command left half done, and takes in the worktrees made by hand.
pub fn settle(project: &Project) {
    for id in project.store.ids_in("pending") {
        if let Err(error) = intent::recover(project, &id) {
            project.emit(Event::Skipped(Chore::Recovery(id.as_str()), &error));
        }
    }
    adopt::adopt_all(project);
}
