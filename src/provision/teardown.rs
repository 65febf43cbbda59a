//! Running the user's `teardown` commands in a worktree that is about to be removed.

use crate::error::{Result, refuse};
use crate::git::Worktree;
use crate::guard::Scratch;
use crate::job::{Job, Stage};
use crate::stage::{self, Completion, StageContext};
use crate::store::{self, OptionalOperation, Project};

/// Runs the `teardown` commands and discards the worktree's temporary files. Failures are reported
/// but not returned, since they must not prevent the removal. `job` is `None` for a check worktree.
pub fn teardown(context: &StageContext, job: Option<&Job>) {
    let project = context.project;
    let operation = || OptionalOperation::Teardown(&context.id);
    let commands = project.warn_on_error(operation(), context.settings.teardown.get());
    for command in commands.into_iter().flatten() {
        project.warn_on_error(operation(), run(context, job, command));
    }
    project.warn_on_error(
        operation(),
        discard_scratch_files(project, &context.worktree, &context.id),
    );
}

fn run(context: &StageContext, job: Option<&Job>, command: &str) -> Result<()> {
    match context.setup_or_teardown(Stage::Teardown, command, context.setup_rights(job)?)? {
        Completion::Succeeded => Ok(()),
        Completion::Failed(finding) => refuse!("{}", finding.message),
    }
}

/// Discards the worktree's temporary files, and its own subfolder of a shared Cargo target folder.
fn discard_scratch_files(project: &Project, worktree: &Worktree, id: &str) -> Result<()> {
    let name = stage::unique_name(project, id);
    if let Some(scratch) = Scratch::existing(worktree.git_dir(), &name) {
        store::move_to_garbage(project, scratch.folder())?;
    }
    match stage::own_cargo_target(&project.repo, worktree, &name) {
        Some(folder) => store::move_to_garbage(project, &folder),
        None => Ok(()),
    }
}
