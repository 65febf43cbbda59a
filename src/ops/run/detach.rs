//! `run --detach`: the jobs are prepared in the foreground, where the user can see any refusal,
//! and then a background runner takes them over in a session of its own.
//!
//! The runner reads its [`DetachedRequest`] from standard input, and answers with a [`Reply`] on standard
//! output. The rest of its output goes to `runner.log`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::queue::{enqueue, run_queue};
use crate::error::{self, AtPath, Refusal, Result, refuse};
use crate::job::JobId;
use crate::run::{self, RunConfig};
use crate::saved::recover;
use crate::schedule::{self, ScheduledJob};
use crate::status::Status;
use crate::store::Project;
use crate::text::MIB;
use crate::{git, process};

/// The hidden subcommand that starts this program as a background runner.
pub const RUNNER_COMMAND: &str = "__run";

/// If `runner.log` has more bytes than this, it is emptied when the next runner starts.
const LOG_LIMIT: u64 = MIB as u64;

/// The background runner's answer to the process that started it.
#[derive(Serialize, Deserialize)]
enum Reply {
    /// The runner has claimed and queued the jobs.
    Holding,
    Refused {
        message: String,
        hint: Option<String>,
    },
}

/// Starts a background runner, and waits until it has queued the jobs.
pub(super) fn start(project: &Project, request: &DetachedRequest) -> Result<()> {
    let log_path = project.store.path("runner.log");
    let log = File::options()
        .append(true)
        .create(true)
        .open(&log_path)
        .at(&log_path)?;
    if log.metadata()?.len() > LOG_LIMIT {
        log.set_len(0)?;
    }
    let (replies, reply_writer) = std::io::pipe()?;
    // Run in the project's top folder, since the user's current worktree may be removed meanwhile.
    let _runner = git::environment()
        .apply(&process::self_command([RUNNER_COMMAND])?)
        .dir(project.repo.home())
        .stdin_bytes(serde_json::to_vec(request)?)
        .stdout_file(reply_writer)
        .stderr_file(log)
        .start()?;
    let mut reply = String::new();
    BufReader::new(replies).read_line(&mut reply)?;
    match serde_json::from_str(&reply) {
        Ok(Reply::Holding) => Ok(()),
        Ok(Reply::Refused { message, hint }) => Err(Refusal::report(message, hint)),
        Err(_) => {
            refuse!(
                "the background runner exited before it started any job";
                "'{}' may say why", log_path.display()
            )
        }
    }
}

/// The entry point of the background runner. Returns the jobs' statuses when the run has ended.
pub fn serve_detached(project: &Project) -> Result<Vec<Status>> {
    process::detach_from_terminal();
    let request: DetachedRequest = serde_json::from_reader(std::io::stdin())?;
    let entries = claim_and_enqueue(project, &request);
    let reply = match &entries {
        Ok(_) => Reply::Holding,
        Err(error) => Reply::Refused {
            message: format!("{error:#}"),
            hint: error::hint_of(error).map(String::from),
        },
    };
    // Ignore a write error, so that the run goes on even if the foreground process is gone.
    let _ = writeln!(std::io::stdout(), "{}", serde_json::to_string(&reply)?);
    rustix::stdio::dup2_stdout(std::io::stderr())?;
    run_queue(project, entries?, request.schedule)
}

/// Claims and queues the jobs that the foreground process prepared.
fn claim_and_enqueue(project: &Project, request: &DetachedRequest) -> Result<Vec<ScheduledJob>> {
    let mut planned = Vec::new();
    for claim in recover::claim_all(project, &request.ids)? {
        let job = project.store.require_live(&claim.id)?;
        project.store.mark_unreported(&claim.id)?;
        let run_config = RunConfig::new(project, &job, &request.run)?;
        planned.push((
            Draft {
                claim,
                job,
                is_new: false,
            },
            run_config,
        ));
    }
    enqueue(project, planned, request.schedule)
}

/// What a background runner is sent: the ids of existing jobs, and the options to run them with.
#[derive(Serialize, Deserialize)]
pub(super) struct DetachedRequest {
    pub(super) ids: Vec<JobId>,
    pub(super) run: run::JobRunOptions,
    pub(super) schedule: schedule::SchedulerOptions,
}
