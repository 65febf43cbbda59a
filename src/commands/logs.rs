use std::fs::File;

use super::{Exit, shared};
use crate::error::{AtPath, Result};
use crate::job::Flag;
use crate::land::YARD;
use crate::{files, process, ui};

/// Print what a job's agents, checks and setup said
///
/// Escape sequences are left out. Of one stage's output, the log keeps the first 4 MiB and the last
/// 64 KiB.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent logs -f fix-login
  git agent logs .landing")]
pub struct Args {
    /// The job, or '.landing' for the checks of the last merge. In a job's worktree, that job by default
    #[arg(value_name = "id")]
    id: Option<String>,
    /// Go on printing until the run ends
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &shared::open()?;
        let named = self.id.as_deref();
        let job = (named != Some(YARD))
            .then(|| shared::job_or_here(project, named))
            .transpose()?;
        let path = job
            .as_ref()
            .map_or(project.store.path("landing"), |job| {
                project.store.dir_of(job)
            })
            .join("log");
        let goes_on = || {
            self.follow
                && job
                    .as_ref()
                    .is_some_and(|job| Flag::Held.is_up(&project.store, &job.id))
        };
        while goes_on() && !path.exists() {
            std::thread::sleep(crate::cancel::TICK);
        }
        let Some(mut log) = files::optional(File::open(&path)).at(&path)? else {
            ui::say("Nothing has run there yet.");
            return Ok(Exit::Done);
        };
        if let Some(pager) = ui::Page::pager(&project.repo).filter(|_| !self.follow) {
            return process::foreground(&pager.stdin_file(log)).map(|_| Exit::Done);
        }
        loop {
            // Asked before reading, so that the run's last words aren't missed.
            let more = goes_on();
            std::io::copy(&mut log, &mut std::io::stdout())?;
            if !more {
                return Ok(Exit::Done);
            }
            std::thread::sleep(crate::cancel::TICK);
        }
    }
}
