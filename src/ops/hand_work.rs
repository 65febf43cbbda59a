//! Asks in git's editor for the commit message of work that a person has left in a job's worktree.

use super::editor;
use crate::error::{Result, refuse};
use crate::git::git;
use crate::job::{JobId, WorktreeUser};
use crate::saved::recover;
use crate::store::{Claim, Project};
use crate::{files, history, text};

/// Opens the editor for each of these jobs that has uncommitted work done by hand, and stores the
/// message for the job's next commit. Jobs that are unknown or busy are left for the command itself
/// to report.
pub fn describe_hand_work(project: &Project, ids: &[JobId]) -> Result<()> {
    for id in ids {
        if project.store.require_live(id).is_ok()
            && let Some(claim) = Claim::try_take(&project.store, id)?
        {
            recover::recover_job(project, &claim)?;
            describe(project, &claim)?;
        }
    }
    Ok(())
}

fn describe(project: &Project, claim: &Claim) -> Result<()> {
    let mut job = project.store.require_live(&claim.id)?;
    let Some(worktree) = project.worktree_of(&job)? else {
        return Ok(());
    };
    let is_by_hand = *job.progress.worktree_user() == WorktreeUser::Person;
    let has_message = job.brief.commit_message.is_some() || worktree.is_merging();
    if !is_by_hand || has_message || !worktree.is_dirty(&project.repo)? {
        return Ok(());
    }
    let is_first_commit = job.require_last_commit(&project.repo)? == job.start;
    let suggestion = match &job.brief.task {
        Some(task) if is_first_commit => history::message_from(&job.id, task),
        _ => String::new(),
    };
    let changed = worktree.status()?;
    let help = format!(
        "Write the commit message for the uncommitted work of job '{}'.\n\
         Comment lines are ignored, and an empty message stops the command.\n\nChanged: {}",
        job.id,
        text::printable(&text::listed(
            changed.iter().map(|entry| entry.path.display())
        ))
    );
    let help = git!(worktree, "stripspace", "--comment-lines")
        .input(help)
        .text()?;
    let file = worktree.git_dir().join("COMMIT_EDITMSG");
    files::write(&file, format!("{suggestion}\n\n{help}\n"))?;
    let edited = editor::edit(project, &file, None)?;
    let message = git!(worktree, "stripspace", "--strip-comments")
        .input(edited)
        .text()?;
    if message.trim().is_empty() {
        refuse!(
            "the commit message is empty, so the work of '{}' stays uncommitted",
            job.id
        );
    }
    job.brief.commit_message = Some(message);
    claim.save(&job)
}
