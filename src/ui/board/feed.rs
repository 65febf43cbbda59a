//! Gathers what the board shows, on a thread of its own so that keys never wait for git.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::job::{Job, JobId, Project};
use crate::status::{self, Status};
use crate::text::{self, KIB};
use crate::{process, ui};

const PANE_LIMIT: usize = 256 * KIB;
/// How many finished jobs are listed, for restoring.
const FINISHED: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Pane {
    Log,
    Diff,
    Details,
}

impl Pane {
    pub fn next(self) -> Self {
        match self {
            Self::Log => Self::Diff,
            Self::Diff => Self::Details,
            Self::Details => Self::Log,
        }
    }
}

pub enum Request {
    Watch(JobId, Pane),
    Refresh,
}

pub enum Update {
    Jobs(Vec<Status>),
    Pane(JobId, Pane, String),
    Said(String),
}

pub fn serve(project: &Project, requests: &Receiver<Request>, updates: &Sender<Update>) {
    let (mut watched, mut jobs) = (None, Vec::new());
    let (mut due, mut rest) = (true, Duration::ZERO);
    loop {
        if due {
            let started = Instant::now();
            jobs = status::survey(project, listed(project)).unwrap_or(jobs);
            // In a large project, looking takes no more than a tenth of the time.
            rest = (started.elapsed() * 10).max(Duration::from_secs(1));
            let _ = updates.send(Update::Jobs(jobs.clone()));
        }
        if let Some((id, pane)) = &watched
            && let Some(status) = jobs.iter().find(|status| status.id == *id)
        {
            let _ = updates.send(Update::Pane(
                id.clone(),
                *pane,
                content(project, status, *pane).unwrap_or_default(),
            ));
        }
        due = false;
        match requests.recv_timeout(rest) {
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => due = true,
            Ok(first) => [first]
                .into_iter()
                .chain(requests.try_iter())
                .for_each(|request| match request {
                    Request::Watch(id, pane) => watched = Some((id, pane)),
                    Request::Refresh => due = true,
                }),
        }
    }
}

/// The live jobs, then those that finished last. Of the jobs that have had one id, only the latest.
fn listed(project: &Project) -> Vec<Job> {
    let mut seen: HashSet<_> = project.store.live_ids().into_iter().collect();
    let (mut jobs, mut finished) = (project.store.all_live().jobs, project.store.all_finished());
    finished.sort_by_key(|job| Reverse(job.end.as_ref().map(|end| end.at)));
    jobs.extend(
        finished
            .into_iter()
            .filter(|job| seen.insert(job.id.clone()))
            .take(FINISHED),
    );
    jobs
}

fn content(project: &Project, status: &Status, pane: Pane) -> Result<String> {
    match pane {
        Pane::Details => Ok(ui::jobs::show(project, status).into_plain()),
        Pane::Diff => {
            command(&["diff", status.id.as_str(), "--no-color", "--no-ext-diff"].map(String::from))
        }
        Pane::Log => {
            let mut log = std::fs::File::open(project.store.dir_of(&status.job).join("log"))?;
            log.seek(SeekFrom::Start(
                log.metadata()?.len().saturating_sub(PANE_LIMIT as u64),
            ))?;
            plain(log)
        }
    }
}

/// Runs a command of this program apart from the terminal, and returns what it said.
pub fn command(args: &[String]) -> Result<String> {
    let mut said = tempfile::tempfile()?;
    let command = process::myself(args)?
        .stdin_null()
        .stderr_to_stdout()
        .stdout_file(said.try_clone()?);
    command
        .before_spawn(|command| Ok(_ = command.process_group(0)))
        .run()?;
    said.rewind()?;
    plain(said)
}

fn plain(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(PANE_LIMIT as u64).read_to_end(&mut bytes)?;
    Ok(text::printable(&String::from_utf8_lossy(&bytes)).replace('\t', "    "))
}
