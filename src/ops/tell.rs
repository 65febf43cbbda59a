//! `tell`: adds a follow-up or an answer to a job's inbox, whether or not the job is running. It
//! doesn't start a run.

use std::path::{Path, PathBuf};

use super::nesting::require_unnested;
use crate::error::{Result, refuse};
use crate::job::{Job, JobId};
use crate::store::{Inbox, Presence, Project};
use crate::{files, text};

/// How many lines are quoted before and after the line that a follow-up is about.
const CONTEXT: usize = 3;

pub struct TellRequest {
    pub id: JobId,
    pub text: String,
    /// The line that the follow-up is about, which is quoted to the agent.
    pub at: Option<FileLine>,
}

/// A line of a file in the job's worktree.
#[derive(Clone)]
pub struct FileLine {
    pub path: PathBuf,
    pub line: usize,
}

/// When the job's agent will get the follow-up.
pub enum FollowUpDelivery {
    /// The job is queued or running, and its runner will pass the follow-up to the agent.
    WhileRunning,
    ForNextRun,
}

pub fn tell(project: &Project, request: TellRequest) -> Result<FollowUpDelivery> {
    require_unnested(project)?;
    let store = &project.store;
    store.require_live(&request.id)?;
    store.prepare()?;
    let lock = Inbox::lock(project, &request.id)?;
    // Read the record again, since a cleanup may have removed the job while holding the lock.
    let job = store.require_live(&request.id)?;
    let text = match &request.at {
        Some(place) => format!("{}\n\n{}", quote(project, &job, place)?, request.text),
        None => request.text,
    };
    Inbox::of(store, &job).add(&lock, vec![text])?;
    if Presence::Queued.is_present(store, &job.id)? {
        Ok(FollowUpDelivery::WhileRunning)
    } else {
        Ok(FollowUpDelivery::ForNextRun)
    }
}

/// Quotes a line of the job's worktree with the lines around it, so that the agent can find the
/// line even after the file has changed.
fn quote(project: &Project, job: &Job, place: &FileLine) -> Result<String> {
    let worktree = project.require_worktree(job)?;
    let path = place
        .path
        .strip_prefix(worktree.root())
        .or(place.path.strip_prefix("."))
        .unwrap_or(&place.path);
    let file = worktree.root().join(path);
    if !files::stays_inside(path) || !file.is_file() || file.is_symlink() {
        refuse!(
            "job '{}' has no file '{}'", job.id, path.display();
            "give the path from the top of its worktree"
        );
    }
    let content = files::read_text(&file, path.display(), 16 * text::MIB)?.unwrap_or_default();
    let count = content.lines().count();
    if place.line > count.max(1) {
        refuse!(
            "'{}' has only {count} lines in job '{}'",
            path.display(),
            job.id
        );
    }
    Ok(excerpt(path, &content, place.line))
}

/// Formats a line of `content` and the lines around it, with line numbers.
pub(super) fn excerpt(path: &Path, content: &str, line: usize) -> String {
    let mut excerpt = format!("At {}:{line}:\n", path.display());
    for (number, words) in (1_usize..).zip(content.lines()) {
        if number.abs_diff(line) <= CONTEXT {
            let mark = if number == line { '>' } else { ' ' };
            excerpt += &format!("\n    {mark} {number:>4}  {}", text::head(words, 300));
        }
    }
    excerpt
}
