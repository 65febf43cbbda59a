//! Loads the data that the board shows. It runs on a separate thread, so that key presses never
//! wait for git.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::error::{AtPath, Result};
use crate::job::{JobId, Project};
use crate::status::{self, Status};
use crate::text::{self, KIB};
use crate::ui::{self, Message};
use crate::{files, ops};

/// The most bytes of a log or a diff that the pane loads.
const PANE_LIMIT: u64 = 256 * KIB as u64;
/// How many finished jobs are listed, so that they can be restored.
const FINISHED: usize = 10;
/// The minimum time between two automatic refreshes of the job list.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// What the pane below the job list shows for the selected job.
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

/// A request from the board to the feed thread.
pub enum Request {
    /// Keep loading this pane for this job.
    Watch(JobId, Pane),
    /// Reload the job list now.
    Refresh,
}

/// A message to the board from the feed thread or from an action.
pub enum Update {
    Jobs(Vec<Status>),
    /// The content of one pane for one job.
    Pane(JobId, Pane, String),
    /// A line for the message area: an event of a running action, or an error in loading the jobs.
    Said(String),
    /// The result line of an action that has finished.
    Done(String),
}

/// The state of the thread that reloads the job list and the selected job's pane.
pub struct Feed {
    project: Project,
    updates: Sender<Update>,
    jobs: Vec<Status>,
    watched: Option<(JobId, Pane)>,
    next_survey: Instant,
}

impl Feed {
    pub fn new(project: Project, updates: Sender<Update>) -> Self {
        Self {
            project,
            updates,
            jobs: Vec::new(),
            watched: None,
            next_survey: Instant::now(),
        }
    }

    /// Refreshes the data periodically and on request, until the board closes.
    pub fn serve(mut self, requests: &Receiver<Request>) {
        loop {
            if Instant::now() >= self.next_survey {
                self.refresh_jobs();
            }
            self.refresh_pane();
            match requests.recv_timeout(self.next_survey.saturating_duration_since(Instant::now()))
            {
                Ok(request) => self.take(request),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            for request in requests.try_iter() {
                self.take(request);
            }
        }
    }

    fn take(&mut self, request: Request) {
        match request {
            Request::Watch(id, pane) => self.watched = Some((id, pane)),
            Request::Refresh => self.next_survey = Instant::now(),
        }
    }

    fn send(&self, update: Update) {
        // A failure means that the board has closed, which `serve` notices at its next receive.
        let _ = self.updates.send(update);
    }

    fn refresh_jobs(&mut self) {
        let started = Instant::now();
        match self.survey() {
            Ok(jobs) => {
                self.jobs = jobs.clone();
                self.send(Update::Jobs(jobs));
            }
            Err(error) => self.send(Update::Said(Message::error(&error).first_line())),
        }
        // Pause for ten times as long as the refresh took, so that in a large project refreshing
        // takes at most a tenth of the time.
        self.next_survey = Instant::now() + SHORTEST_PAUSE.max(started.elapsed() * 10);
    }

    /// Returns the statuses of the live jobs, followed by the most recently finished jobs. If
    /// several jobs have had the same id, only the latest is included.
    fn survey(&mut self) -> Result<Vec<Status>> {
        self.project = ops::reopen(&self.project)?;
        let store = &self.project.store;
        let mut jobs = store.all_live()?.jobs;
        let most = jobs.len() + FINISHED;
        let mut finished = store.all_finished()?.jobs;
        finished.sort_by_key(|job| Reverse(job.state().end().map(|end| end.at)));
        let mut seen: HashSet<_> = store.live_ids()?.into_iter().collect();
        for job in finished {
            let is_latest = seen.insert(job.id.clone());
            if is_latest && jobs.len() < most {
                jobs.push(job);
            }
        }
        Ok(status::survey(&self.project, jobs))
    }

    fn refresh_pane(&self) {
        let Some((id, pane)) = &self.watched else {
            return;
        };
        let Some(status) = self.jobs.iter().find(|status| status.id == *id) else {
            return;
        };
        let content = self
            .content(status, *pane)
            .unwrap_or_else(|error| Message::error(&error).first_line());
        self.send(Update::Pane(id.clone(), *pane, content));
    }

    fn content(&self, status: &Status, pane: Pane) -> Result<String> {
        let project = &self.project;
        match pane {
            Pane::Details => Ok(ui::details::page(project, status)?.into_plain()),
            Pane::Diff => {
                let diff = ops::diff(project, &status.job, ops::Scope::WithDependencies)?;
                plain(diff.args(["--no-color", "--no-ext-diff", "--"]).stream()?)
            }
            Pane::Log => {
                let path = ops::log_file(project, Some(&status.job));
                let Some(mut log) = files::optional(File::open(&path)).at(&path)? else {
                    return Ok(String::new());
                };
                log.seek(SeekFrom::Start(
                    log.metadata()?.len().saturating_sub(PANE_LIMIT),
                ))?;
                plain(log)
            }
        }
    }
}

/// Reads up to `PANE_LIMIT` bytes as text, without control characters and with tabs as spaces.
fn plain(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(PANE_LIMIT).read_to_end(&mut bytes)?;
    Ok(text::printable_bytes(&bytes).replace('\t', "    "))
}
