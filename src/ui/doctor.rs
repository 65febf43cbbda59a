//! Prints the problems and warnings that `git agent doctor` finds.

use super::UserMessage;
use super::output::{hint, human_size, print};
use crate::agents::KnownAgent;
use crate::config::NestingHazard;
use crate::error::Result;
use crate::git::Base;
use crate::job::JobId;
use crate::ops::{Caution, Diagnosis, Fault};
use crate::store::JournalKey;
use crate::worktree::Damage;

/// Advice on how to reduce the disk space that saved work takes.
pub(super) const SAVED_WORK_ADVICE: &str = "'git agent gc --now' deletes it all, and the setting \
    'disposable' names what is not worth saving";

/// Prints each problem and the result of repairing it, then the guard in use and the warnings.
pub fn print_diagnosis(diagnosis: &Diagnosis) -> Result<()> {
    for (id, fault, repaired) in &diagnosis.faults {
        let problem = format!("{id}: {}", problem(fault));
        match repaired {
            None => print(problem)?,
            Some(Ok(base)) => print(format!(
                "{problem}: {}{}",
                repair_made(fault),
                new_base(id, base.as_ref())
            ))?,
            Some(Err(error)) => UserMessage::error(error)
                .about(format!("{problem}, and mending it failed"))
                .print(),
        }
    }
    if diagnosis
        .damaged_journal_entries
        .contains(&JournalKey::Batch)
    {
        print(
            "adding a plan was cut off, and the note of it is damaged. Only some of its jobs may \
             be there. 'doctor --fix' drops the note",
        )?;
    }
    if diagnosis
        .damaged_journal_entries
        .contains(&JournalKey::Landing)
    {
        print(
            "a merge was cut off, and the note of it is damaged. No work is lost, but 'git status' \
             may show some of its files in your checkout. \
             'doctor --fix' drops the note",
        )?;
    }
    match &diagnosis.guard {
        Some(guard) if guard.is_complete() => {
            UserMessage::result(format!("The guard is {guard}.")).print()
        }
        Some(guard) => UserMessage::result(format!(
            "The guard is {guard}. It holds less than bubblewrap on Linux does: see docs/safety.md."
        ))
        .print(),
        None => {}
    }
    name_acp_agents(&diagnosis.acp_agents);
    match &diagnosis.cautions {
        Ok(cautions) => print_warnings(cautions),
        Err(error) => UserMessage::error(error).print(),
    }
    if diagnosis
        .faults
        .iter()
        .any(|(_, _, repaired)| repaired.is_none())
    {
        hint("'git agent doctor --fix' mends these, and keeps every commit and file");
    } else if diagnosis.faults.is_empty()
        && diagnosis.is_healthy
        && diagnosis.damaged_journal_entries.is_empty()
    {
        UserMessage::result("No problems found.").print();
    }
    Ok(())
}

fn problem(fault: &Fault) -> String {
    match fault {
        Fault::DamagedRecord => "its record is damaged".to_owned(),
        Fault::DamagedFinishedRecord(_) => "its record as a finished job is damaged".to_owned(),
        Fault::DamagedJournalEntry => {
            "a command was cut off while changing it, and the note of that is damaged".to_owned()
        }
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

/// Describes the repair that `--fix` made for this fault.
fn repair_made(fault: &Fault) -> &'static str {
    match fault {
        Fault::DamagedRecord | Fault::DamagedFinishedRecord(_) => {
            "wrote a new one, and kept the old as job.json.damaged. Its work is whole. Its task, \
             runs, dependencies and own checks are lost"
        }
        Fault::DamagedJournalEntry => "went by its files, and lost nothing",
        Fault::Damaged(Damage::FolderGone) => "checked it out again",
        Fault::Damaged(Damage::Unlinked) => "linked it again",
        Fault::Damaged(Damage::BranchGone) => "made it again at its last commit",
        Fault::OffBranch => "switched back",
        Fault::HalfDone => "tidied up",
        Fault::BaseGone(_) => "gave it the base of a new job",
    }
}

/// Returns a sentence about the base that a repair gave the job, or an empty string if the repair
/// set no base.
fn new_base(id: &JobId, base: Option<&Base>) -> String {
    match base {
        None => String::new(),
        Some(Base::Fixed { .. }) => format!(
            ". Its base is not known, so name one: git agent merge {id} --into <branch>, or git \
             agent run {id} --base <branch>"
        ),
        Some(base) => format!(
            ". Its base is now '{base}'; 'git agent run {id} --base <branch>' gives it another"
        ),
    }
}

fn print_warnings(cautions: &[Caution]) {
    for caution in cautions {
        warning(caution).print();
    }
    let is_caused_by_nesting = |caution: &Caution| {
        matches!(
            caution,
            Caution::NodeSearchesParents | Caution::Nested(_) | Caution::CargoSearchesParents
        )
    };
    if cautions.iter().any(is_caused_by_nesting) {
        hint(
            "keep the worktrees outside the checkout: \
             git config agent.worktreeDir '../{checkout}.worktrees'",
        );
    }
}

pub(super) fn warning(caution: &Caution) -> UserMessage {
    match caution {
        Caution::Refused(why) => UserMessage::warning_from(why),
        Caution::Unguarded => {
            UserMessage::warning("the guard is off: agents can do whatever you can")
        }
        Caution::NoChecks => UserMessage::warning(
            "there are no checks, so no job can be verified; 'git agent init' sets some up",
        ),
        Caution::MuchSavedWork(bytes) => UserMessage::warning(format!(
            "the saved work of finished jobs takes {}",
            human_size(*bytes)
        ))
        .with_hint(SAVED_WORK_ADVICE),
        Caution::StrayBranch(branch) => UserMessage::warning(format!(
            "the branch '{branch}' belongs to no job, and keeps its id from being used"
        )),
        Caution::SharedDatabase(variables) => shared_database(variables),
        Caution::CoreBareSet => UserMessage::warning(
            "core.bare is set, so git does not work in your checkout; a hook that runs 'git init' \
             in a job's worktree does that",
        )
        .with_hint("git config core.bare false"),
        Caution::HooksInAJob(path) => UserMessage::warning(format!(
            "core.hooksPath is '{path}', which is in a job's worktree and goes with it"
        ))
        .with_hint("set it back, or unset it: git config --unset core.hooksPath"),
        Caution::NodeSearchesParents => UserMessage::warning(
            "Node looks for packages in parent folders: \
             a job that lacks a dependency will find the main checkout's",
        ),
        Caution::Nested(hazard) => UserMessage::warning(describe_hazard(*hazard)),
        Caution::CargoSearchesParents => UserMessage::warning(
            "Cargo looks in parent folders: it gives jobs the main checkout's .cargo/config.toml, \
             and takes a job's crate that is outside its own workspace for a stray of the main one",
        ),
    }
}

pub(super) fn shared_database(variables: &[String]) -> UserMessage {
    UserMessage::warning(format!(
        "every job and every check gets the database of {}, and tests may wipe it",
        crate::text::listed(variables)
    ))
    .with_hint("have 'setup' give each worktree a database of its own, named after $GIT_AGENT_NAME")
}

pub(super) fn describe_hazard(hazard: NestingHazard) -> String {
    match hazard {
        NestingHazard::Scans(tool) => {
            format!("{tool} in the checkout would read the jobs' files along with its own")
        }
        NestingHazard::Packs(tool) => {
            format!("{tool} would put the jobs' files in a package that is built in the checkout")
        }
        NestingHazard::RefusesHiddenFolders => {
            "Express would refuse to send a job's files, since their path has a hidden folder"
                .to_owned()
        }
    }
}

/// Says how to use the agents of the Agent Client Protocol that are installed and not set up.
pub(super) fn name_acp_agents(agents: &[&KnownAgent]) {
    for KnownAgent { name, command, .. } in agents {
        UserMessage::result(format!(
            "Found {name}. To use it with --agent {name}: git config agent.{name}.acp '{}'",
            command.join(" ")
        ))
        .print();
    }
}
