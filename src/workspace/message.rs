//! The messages of the commits that git-agent makes.

use crate::error::Result;
use crate::git::Commit;
use crate::job::Job;
use crate::stage::StageContext;
use crate::text::{self, KIB};

const SUBJECT_LIMIT: usize = 72;

#[derive(Clone, Copy)]
pub enum Message<'a> {
    /// By the user or the agent, who get to hear if a hook refuses it.
    Given(&'a str),
    MadeUp(&'a str),
}

impl<'a> Message<'a> {
    pub fn given_or(given: Option<&'a str>, made_up: &'a str) -> Self {
        match given {
            Some(given) => Self::Given(given),
            None => Self::MadeUp(made_up),
        }
    }

    /// If the `commit-msg` hook refuses one that was made up, the job's last subject is tried, and
    /// then a conventional one. If it refuses those too, the commit itself will say why.
    pub fn for_commit_in(self, context: &StageContext, job: &Job) -> Result<String> {
        let repo = &context.project.repo;
        let made_up = match self {
            Self::MadeUp(made_up) if repo.may_have_hook("commit-msg")? => made_up,
            Self::Given(message) | Self::MadeUp(message) => return Ok(message.to_owned()),
        };
        let (subject, body) = made_up.split_once('\n').unwrap_or((made_up, ""));
        let mut subjects = vec![subject.to_owned()];
        if let Some(tip) = job.last_commit(repo)? {
            let taken = [job.taken.as_slice(), std::slice::from_ref(&job.start)].concat();
            subjects.extend(
                repo.log(&tip, &taken, &[])?
                    .pop()
                    .map(|commit| commit.subject),
            );
        }
        subjects.push(format!(
            "chore: {}",
            subject
                .to_lowercase()
                .replace(['"', ':'], "")
                .trim_end_matches('.')
        ));
        for body in [body, ""] {
            for subject in &subjects {
                let message = format!("{subject}\n{body}");
                if context.accepts_message(&message)? {
                    return Ok(message);
                }
            }
        }
        Ok(made_up.to_owned())
    }
}

/// A message from the first line of a text. One that is too long for a subject ends at a word
/// there, and is whole in the body.
pub fn message_from(text: &str) -> String {
    let line = text::title(text, 4 * KIB);
    if line.chars().count() <= SUBJECT_LIMIT {
        return line;
    }
    let start: String = line.chars().take(SUBJECT_LIMIT + 1).collect();
    let end = start
        .rfind(". ")
        .or(start.rfind(' '))
        .unwrap_or(start.floor_char_boundary(start.len() - 1));
    format!(
        "{}\n\n{line}",
        start[..end].trim_end_matches(['.', ',', ';', ':'])
    )
}

pub fn message_of_job(job: &Job) -> String {
    job.brief
        .task
        .as_deref()
        .map_or_else(|| job.title(), message_from)
}

/// The message of the one commit, or else the job's with all that its commits said.
pub fn squashed_message(job: &Job, commits: &[Commit]) -> String {
    if let [only] = commits {
        return text::head(&only.message, 64 * KIB);
    }
    let mut message = message_of_job(job);
    for commit in commits {
        message += &format!("\n\n* {}", commit.message);
    }
    text::head(&message, 64 * KIB)
}
