//! The messages of `git agent review`, and the text at the top of the file that it opens.

use super::{UserMessage, count, indented, jobs};
use crate::error::Result;
use crate::job::JobId;
use crate::ops::{Extent, Preamble};
use crate::status::{self, ChangeSummary, Section};
use crate::store::Project;

const HELP: &str = "\
Line 1 is your decision: skip, approve, merge (which approves too) or drop.
Or leave it at skip, and type comments below the lines that they are about.
They go to the job's agent at its next run.
You may also edit the job's message above, which a squash uses.";

/// Returns the text above the diff in the review file: instructions, and the job's state and brief.
pub fn preamble(project: &Project, preamble: &Preamble) -> Result<String> {
    let status = preamble.status;
    let mut text = format!("{HELP}\n\njob {}: {}", status.id, jobs::state(status));
    let notes = jobs::notes(status);
    if !notes.is_empty() {
        text += &format!(" ({notes})");
    }
    for Section { heading, body, .. } in
        status::brief(status, &ChangeSummary::of(project, status)?)?
    {
        text += &format!("\n\n{heading}\n{}", indented(&body));
    }
    text += &match preamble.extent {
        Extent::Full => "\n\nIts own change:".to_owned(),
        Extent::SinceLastReview => format!(
            "\n\nWhat it has changed since your last look, if anything.\nFor all of it: git agent \
             review {} --full",
            status.id
        ),
    };
    Ok(text)
}

pub fn skipped(id: &JobId) -> UserMessage {
    UserMessage::progress(format!("Skipped {id}."))
}

pub fn reworded(id: &JobId) -> UserMessage {
    UserMessage::result(format!("Saved the message of {id}."))
}

pub fn commented(id: &JobId, comments: usize) -> UserMessage {
    UserMessage::result(format!(
        "Sent {} to {id}. 'git agent run {id}' passes your review to its agent.",
        count(comments, "comment")
    ))
}

pub fn nothing_to_review() -> UserMessage {
    UserMessage::progress(
        "No job is ready or waiting for approval. 'git agent next' shows what needs you.",
    )
}

pub fn edited(id: &JobId) -> UserMessage {
    UserMessage::result(format!(
        "Saved your edits to the plan. 'git agent approve {id}' creates its jobs."
    ))
}
