//! `tell`: adds a follow-up or an answer to a job's inbox, whether or not the job is running. It
//! doesn't start a run.

use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};
use crate::job::{FollowUp, Job, JobId};
use crate::stage::require_unnested;
use crate::store::Attachment;
use crate::store::{Inbox, Presence, Project};
use crate::{files, text};

/// How many lines are quoted before and after the line that a follow-up is about.
const CONTEXT: usize = 3;

pub struct TellRequest {
    pub id: JobId,
    pub text: String,
    /// The line that the follow-up is about, which is quoted to the agent.
    pub at: Option<FileLine>,
    pub attachments: Vec<Attachment>,
}

impl TellRequest {
    /// Returns the request for a follow-up that is about no line, and has no attachments.
    pub fn plain(id: JobId, text: String) -> Self {
        Self {
            id,
            text,
            at: None,
            attachments: Vec::new(),
        }
    }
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
    let mut follow_up = match &request.at {
        Some(place) => comment_in_worktree(project, &job, place, &request.text)?,
        None => FollowUp::new(request.text),
    };
    follow_up.mention_attachments(&store.attach(&job, &request.attachments)?);
    Inbox::of(store, &job).add(&lock, vec![follow_up])?;
    if Presence::Queued.is_present(store, &job.id)? {
        Ok(FollowUpDelivery::WhileRunning)
    } else {
        Ok(FollowUpDelivery::ForNextRun)
    }
}

/// Makes a comment on a line of the job's worktree. Fails if there is no such line.
fn comment_in_worktree(
    project: &Project,
    job: &Job,
    place: &FileLine,
    text: &str,
) -> Result<FollowUp> {
    let worktree = project.require_worktree(job)?;
    let path = place
        .path
        .strip_prefix(worktree.root())
        .or(place.path.strip_prefix("."))
        .unwrap_or(&place.path);
    let file = worktree.root().join(path);
    if files::stays_inside(path) && file.is_symlink() {
        refuse!("'{}' is a symlink", path.display(); "name the file that it points to");
    }
    if !files::stays_inside(path) || !file.is_file() {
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
    Ok(comment(path, &content, place.line, text))
}

/// Makes a comment on a line of a file whose text is `content`. The comment quotes that line and
/// the lines around it, so that the agent can find the line even after the file has changed.
pub(super) fn comment(path: &Path, content: &str, line: usize, text: &str) -> FollowUp {
    let mut excerpt = format!("At {}:{line}:\n", path.display());
    for (number, words) in (1_usize..).zip(content.lines()) {
        if number.abs_diff(line) <= CONTEXT {
            let mark = if number == line { '>' } else { ' ' };
            excerpt += &format!("\n    {mark} {number:>4}  {}", text::head(words, 300));
        }
    }
    FollowUp {
        comment: Some(text.to_owned()),
        file: Some(path.display().to_string()),
        line: Some(line),
        line_text: content
            .lines()
            .nth(line.saturating_sub(1))
            .filter(|words| words.len() < 300)
            .map(String::from),
        ..FollowUp::new(format!("{excerpt}\n\n{text}"))
    }
}
