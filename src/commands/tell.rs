//! `git agent tell`: gives a job a follow-up or an answer.

use super::Exit;
use super::shared::{self, AttachArgs, TextArgs};
use crate::error::{Result, refuse};
use crate::job::TASK_LIMIT;
use crate::ops::{self, FileLine, TellRequest};
use crate::ui;

/// Give a job a follow-up, or the answer to its question
///
/// No agent is started. If the job is running, its agent gets the text before the job can become
/// ready, and no round is used up. Any other job becomes open, and its agent gets the text at the
/// next 'run' or 'run --all'.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent tell fix-login -m 'Keep the old URL working too'
  git agent tell fix-login --at src/login.rs:42 -m 'This can be None'")]
pub struct Args {
    /// The job. By default, the job whose worktree you are in
    #[arg(value_name = "id")]
    id: Option<String>,
    #[command(flatten)]
    text: TextArgs,
    #[command(flatten)]
    attachments: AttachArgs,
    /// The line that the text is about. The path is relative to the top of the job's worktree
    #[arg(long, value_name = "path:line", value_parser = parse_place)]
    at: Option<FileLine>,
}

fn parse_place(word: &str) -> Result<FileLine, &'static str> {
    if let Some((path, line)) = word.rsplit_once(':')
        && let Ok(line @ 1..) = line.parse()
    {
        return Ok(FileLine {
            path: path.into(),
            line,
        });
    }
    Err("expected a path and a line, such as src/login.rs:42")
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let id = match (&self.id, project.job_here()?) {
            (Some(id), _) => id.parse()?,
            (None, Some(job)) => job.id,
            (None, None) => return Ok(shared::no_job_named()),
        };
        let Some(text) = self.text.read(TASK_LIMIT)? else {
            refuse!("there is nothing to tell"; "give the text with -m or -F");
        };
        let told = ops::tell(
            &project,
            TellRequest {
                id: id.clone(),
                text,
                at: self.at.clone(),
                attachments: self.attachments.read()?,
            },
        )?;
        ui::outcomes::follow_up_added(id.as_str(), &told).print();
        Ok(Exit::Done)
    }
}
