//! The user's commands for a worktree that is about to be removed.

use super::trash;
use crate::error::{Result, refuse};
use crate::git::Worktree;
use crate::guard::Scratch;
use crate::job::{Chore, Job, Project, Stage};
use crate::stage::{self, Completion, StageContext};

/// Nothing that goes wrong here may keep a worktree from being removed. `job` is None for a check
/// worktree.
pub fn teardown(context: &StageContext, job: Option<&Job>) {
    let project = context.project;
    let chore = || Chore::Teardown(&context.id);
    let commands = project.tolerate(chore(), context.settings.teardown.get());
    for command in commands.into_iter().flatten() {
        project.tolerate(chore(), run(context, job, command));
    }
    project.tolerate(
        chore(),
        discard_scratch_files(project, &context.worktree, &context.id),
    );
}

fn run(context: &StageContext, job: Option<&Job>, command: &str) -> Result<()> {
    match context.setup_or_teardown(Stage::Teardown, command, context.setup_rights(job)?)? {
        Completion::Succeeded => Ok(()),
        Completion::Failed(finding) => refuse!("{}", finding.message),
    }
}

/// Deletes the worktree's temporary files, and the folder that Cargo was given for it inside a
/// shared one.
fn discard_scratch_files(project: &Project, worktree: &Worktree, id: &str) -> Result<()> {
    let name = stage::name_of(project, id);
    if let Some(scratch) = Scratch::of(worktree.git_dir(), &name) {
        trash::throw_away(project, scratch.folder())?;
    }
    match stage::own_cargo_target(worktree, &name)? {
        Some(folder) => trash::throw_away(project, &folder),
        None => Ok(()),
    }
}
