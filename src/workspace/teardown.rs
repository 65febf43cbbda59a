//! The user's commands for a worktree that is about to be removed.

use super::trash;
use crate::error::{Result, refuse};
use crate::git::Worktree;
use crate::job::{Chore, Project, Stage};
use crate::stage::{self, Completion, StageContext, redirect};

/// Nothing that goes wrong here may keep a worktree from being removed.
pub fn teardown(context: &StageContext) {
    let project = context.project;
    let chore = || Chore::Teardown(&context.id);
    project.tolerate(
        chore(),
        discard_cargo_target(project, &context.worktree, &context.id),
    );
    let Some(commands) = project.tolerate(chore(), context.settings.teardown.get()) else {
        return;
    };
    for command in commands {
        project.tolerate(chore(), run(context, command));
    }
}

fn run(context: &StageContext, command: &str) -> Result<()> {
    match context.shell(Stage::Teardown, command, command, context.settings.timeout)? {
        Completion::Succeeded => Ok(()),
        Completion::Failed(finding) => refuse!("{}", finding.message),
    }
}

/// The folder that the worktree was given inside a shared one holds only what Cargo built.
pub fn discard_cargo_target(project: &Project, worktree: &Worktree, id: &str) -> Result<()> {
    match redirect::own_cargo_target(worktree, &stage::name_of(project, id))? {
        Some(folder) => trash::throw_away(project, &folder),
        None => Ok(()),
    }
}
