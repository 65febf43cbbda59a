//! The user's commands for a worktree that is about to be removed.

use crate::error::{Result, refuse};
use crate::job::{Chore, Stage};
use crate::stage::{Completion, StageContext};

/// Nothing that goes wrong here may keep a worktree from being removed.
pub fn teardown(context: &StageContext) {
    let project = context.project;
    let chore = || Chore::Teardown(&context.id);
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
