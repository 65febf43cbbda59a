//! Words for what `doctor` finds.

use super::{caution, hint, warn};
use crate::status::health::{Caution, Fault};
use crate::workspace::Damage;

/// What is wrong, and what `--fix` does about it.
pub fn fault(fault: &Fault) -> (String, &'static str) {
    let (wrong, cure) = match fault {
        Fault::DamagedRecord => (
            "its record is damaged",
            "wrote a new one, and kept the old as job.json.damaged",
        ),
        Fault::Damaged(Damage::FolderGone) => ("its worktree is missing", "checked it out again"),
        Fault::Damaged(Damage::Unlinked) => (
            "its worktree is not linked to this repository",
            "linked it again",
        ),
        Fault::Damaged(Damage::BranchGone) => {
            ("its branch was deleted", "made it again at its last commit")
        }
        Fault::OffBranch => ("its worktree is not on its branch", "switched back"),
        Fault::HalfDone => ("a command was cut off while changing it", "tidied up"),
        Fault::BaseGone(base) => {
            return (
                format!("its base '{base}' is gone"),
                "gave it the base of a new job",
            );
        }
    };
    (wrong.to_owned(), cure)
}

pub fn cautions(cautions: &[Caution]) {
    for found in cautions {
        match found {
            Caution::Refused(why) => caution(why),
            Caution::Unguarded(why) => warn(format!("agents will run without the guard: {why}")),
            Caution::NoChecks => warn(
                "there are no checks, so no job can be verified; 'git agent init' sets some up",
            ),
            Caution::StrayBranch(branch) => warn(format!(
                "the branch '{branch}' belongs to no job, and keeps its id from being used"
            )),
            Caution::NodeLooksUp => warn(
                "Node looks for packages in parent folders: a job that lacks a dependency will find the main checkout's",
            ),
            Caution::JestLooksDown => {
                warn("Jest in the main checkout will collect the jobs' tests along with its own")
            }
            Caution::CargoLooksUp => warn(
                "Cargo looks in parent folders: it gives jobs the main checkout's .cargo/config.toml, \
                 and takes a job's crate that is outside its own workspace for a stray of the main one",
            ),
        }
    }
    if cautions.iter().any(|it| {
        matches!(
            it,
            Caution::NodeLooksUp | Caution::JestLooksDown | Caution::CargoLooksUp
        )
    }) {
        hint(
            "keep the worktrees outside the checkout: git config agent.worktreeDir ../<project>.worktrees",
        );
    }
}
