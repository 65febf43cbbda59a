//! Words for what `doctor` finds.

use super::{Message, hint, print};
use crate::error::Result;
use crate::ops::{Caution, Diagnosis, Fault};
use crate::workspace::Damage;

pub fn diagnosis(diagnosis: &Diagnosis) -> Result<()> {
    for (id, fault, mended) in &diagnosis.faults {
        let problem = format!("{id}: {}", problem(fault));
        match mended {
            None => print(problem)?,
            Some(Ok(())) => print(format!("{problem}: {}", cure(fault)))?,
            Some(Err(error)) => Message::error(error)
                .about(format!("{problem}, and mending it failed"))
                .print(),
        }
    }
    match &diagnosis.cautions {
        Ok(cautions) => warn_of(cautions),
        Err(error) => Message::error(error).print(),
    }
    if diagnosis
        .faults
        .iter()
        .any(|(_, _, mended)| mended.is_none())
    {
        hint("'git agent doctor --fix' mends these, and loses no work");
    } else if diagnosis.faults.is_empty() && diagnosis.is_healthy {
        Message::result("No problems found.").print();
    }
    Ok(())
}

fn problem(fault: &Fault) -> String {
    match fault {
        Fault::DamagedRecord => "its record is damaged".to_owned(),
        Fault::Damaged(Damage::FolderGone) => "its worktree is missing".to_owned(),
        Fault::Damaged(Damage::Unlinked) => {
            "its worktree is not linked to this repository".to_owned()
        }
        Fault::Damaged(Damage::BranchGone) => "its branch was deleted".to_owned(),
        Fault::OffBranch => "its worktree is not on its branch".to_owned(),
        Fault::HalfDone => "a command was cut off while changing it".to_owned(),
        Fault::BaseGone(base) => format!("its base '{base}' is gone"),
    }
}

/// What `--fix` has done.
fn cure(fault: &Fault) -> &'static str {
    match fault {
        Fault::DamagedRecord => "wrote a new one, and kept the old as job.json.damaged",
        Fault::Damaged(Damage::FolderGone) => "checked it out again",
        Fault::Damaged(Damage::Unlinked) => "linked it again",
        Fault::Damaged(Damage::BranchGone) => "made it again at its last commit",
        Fault::OffBranch => "switched back",
        Fault::HalfDone => "tidied up",
        Fault::BaseGone(_) => "gave it the base of a new job",
    }
}

fn warn_of(cautions: &[Caution]) {
    for caution in cautions {
        warning(caution).print();
    }
    let is_of_nesting = |caution: &Caution| {
        matches!(
            caution,
            Caution::NodeLooksUp | Caution::JestLooksDown | Caution::CargoLooksUp
        )
    };
    if cautions.iter().any(is_of_nesting) {
        hint(
            "keep the worktrees outside the checkout: \
             git config agent.worktreeDir ../<project>.worktrees",
        );
    }
}

fn warning(caution: &Caution) -> Message {
    match caution {
        Caution::Refused(why) => Message::caution(why),
        Caution::Unguarded(why) => {
            Message::warning(format!("agents will run without the guard: {why}"))
        }
        Caution::NoChecks => Message::warning(
            "there are no checks, so no job can be verified; 'git agent init' sets some up",
        ),
        Caution::StrayBranch(branch) => Message::warning(format!(
            "the branch '{branch}' belongs to no job, and keeps its id from being used"
        )),
        Caution::NodeLooksUp => Message::warning(
            "Node looks for packages in parent folders: \
             a job that lacks a dependency will find the main checkout's",
        ),
        Caution::JestLooksDown => Message::warning(
            "Jest in the main checkout will collect the jobs' tests along with its own",
        ),
        Caution::CargoLooksUp => Message::warning(
            "Cargo looks in parent folders: it gives jobs the main checkout's .cargo/config.toml, \
             and takes a job's crate that is outside its own workspace for a stray of the main one",
        ),
    }
}
