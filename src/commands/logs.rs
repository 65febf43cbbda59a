//! `git agent logs`: prints or follows a job's log.

use std::fs::File;

use super::{Exit, shared};
use crate::cancel::TICK;
use crate::checks::LANDING_LOG_ID;
use crate::error::{AtPath, Result};
use crate::job::Job;
use crate::store::{Presence, Project};
use crate::{files, ops, process, ui};

/// Print the output of a job's agents, checks and setup
///
/// Escape sequences are left out. Of one stage's output, the log keeps the first 4 MiB and the last
/// 64 KiB.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent logs -f fix-login
  git agent logs .landing")]
pub struct Args {
    /// The job, or '.landing' for the checks of the last merge. By default, the job whose worktree
    /// you are in
    #[arg(value_name = "id")]
    id: Option<String>,
    /// Keep printing new output until the run ends
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let job = match self.id.as_deref() {
            Some(LANDING_LOG_ID) => None,
            id => Some(shared::named_or_current_job(&project, id)?),
        };
        let path = ops::log_file(&project, job.as_ref());
        while self.should_keep_following(&project, job.as_ref())? && !path.exists() {
            std::thread::sleep(TICK);
        }
        let Some(mut log) = files::optional(File::open(&path)).at(&path)? else {
            ui::outcomes::no_log();
            return Ok(Exit::Done);
        };
        if !self.follow
            && let Some(pager) = ui::pager(&project.repo)?
        {
            process::foreground(&pager.stdin_file(log))?;
            return Ok(Exit::Done);
        }
        loop {
            // Check before reading, so that output written just before the run ends is not missed.
            let waits = self.should_keep_following(&project, job.as_ref())?;
            std::io::copy(&mut log, &mut std::io::stdout())?;
            if !waits {
                return Ok(Exit::Done);
            }
            std::thread::sleep(TICK);
        }
    }

    /// Returns whether `--follow` was given and the job is still queued or running.
    fn should_keep_following(&self, project: &Project, job: Option<&Job>) -> Result<bool> {
        match job {
            Some(job) if self.follow => Presence::Queued.is_present(&project.store, &job.id),
            _ => Ok(false),
        }
    }
}
