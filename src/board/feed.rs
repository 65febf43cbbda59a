//! Gathers what the board shows, on a thread of its own so that keys never wait for git.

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

const PANE_LIMIT: u64 = 256 * KIB as u64;
/// How many finished jobs are listed, for restoring.
const FINISHED: usize = 10;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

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
    /// A line from an action that is under way, or of a failure to look.
    Said(String),
    /// An action's last word.
    Done(String),
}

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

    /// Returns when the board has closed.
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
        // If the board has closed, the next wait for a request tells.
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
        // In a large project, looking takes no more than a tenth of the time.
        self.next_survey = Instant::now() + SHORTEST_PAUSE.max(started.elapsed() * 10);
    }

    /// The live jobs, then those that finished last. Of the jobs that have had one id, only the
    /// latest.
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

fn plain(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(PANE_LIMIT).read_to_end(&mut bytes)?;
    Ok(text::printable_bytes(&bytes).replace('\t', "    "))
}
