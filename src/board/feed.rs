//! Loads the data that the board shows. It runs on a separate thread, so that key presses never
//! wait for git.

use std::io::Read;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::job::JobId;
use crate::ops;
use crate::status::{self, Status};
use crate::store::Project;
use crate::text::{self, KIB};
use crate::ui::{self, UserMessage};

/// The most bytes of a log or a diff that the pane loads.
const PANE_LIMIT: u64 = 256 * KIB as u64;
/// How many finished jobs are listed, so that they can be restored.
const FINISHED_JOBS_SHOWN: usize = 10;
/// The minimum time between two automatic refreshes of the job list.
const MIN_REFRESH_INTERVAL: Duration = Duration::from_secs(1);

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
pub enum FeedRequest {
    /// Keep loading this pane for this job.
    Watch(JobId, Pane),
    /// Reload the job list now.
    Refresh,
}

/// A message to the board from the feed thread or from an action.
pub enum BoardUpdate {
    Jobs(Vec<Status>),
    /// The content of one pane for one job.
    Pane(JobId, Pane, String),
    /// A line for the message area: an event of a running action, or an error in loading the jobs.
    Message(String),
    /// The result line of an action that has finished.
    ActionFinished(String),
}

/// The state of the thread that reloads the job list and the selected job's pane.
pub struct Feed {
    project: Project,
    updates: Sender<BoardUpdate>,
    jobs: Vec<Status>,
    watched: Option<(JobId, Pane)>,
    next_refresh: Instant,
}

impl Feed {
    pub fn new(project: Project, updates: Sender<BoardUpdate>) -> Self {
        Self {
            project,
            updates,
            jobs: Vec::new(),
            watched: None,
            next_refresh: Instant::now(),
        }
    }

    /// Refreshes the data periodically and on request, until the board closes.
    pub fn serve(mut self, requests: &Receiver<FeedRequest>) {
        loop {
            if Instant::now() >= self.next_refresh {
                self.refresh_jobs();
            }
            self.refresh_pane();
            match requests.recv_timeout(self.next_refresh.saturating_duration_since(Instant::now()))
            {
                Ok(request) => self.handle(request),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            for request in requests.try_iter() {
                self.handle(request);
            }
        }
    }

    fn handle(&mut self, request: FeedRequest) {
        match request {
            FeedRequest::Watch(id, pane) => self.watched = Some((id, pane)),
            FeedRequest::Refresh => self.next_refresh = Instant::now(),
        }
    }

    fn send(&self, update: BoardUpdate) {
        // A failure means that the board has closed, which `serve` notices at its next receive.
        let _ = self.updates.send(update);
    }

    fn refresh_jobs(&mut self) {
        let started = Instant::now();
        match self.load_statuses() {
            Ok(jobs) => {
                self.jobs = jobs.clone();
                self.send(BoardUpdate::Jobs(jobs));
            }
            Err(error) => self.send(BoardUpdate::Message(
                UserMessage::error(&error).first_line(),
            )),
        }
        // Pause for ten times as long as the refresh took, so that in a large project refreshing
        // takes at most a tenth of the time.
        self.next_refresh = Instant::now() + MIN_REFRESH_INTERVAL.max(started.elapsed() * 10);
    }

    fn load_statuses(&mut self) -> Result<Vec<Status>> {
        self.project = ops::reopen(&self.project)?;
        ops::list_with_recent(&self.project, FINISHED_JOBS_SHOWN)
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
            .unwrap_or_else(|error| UserMessage::error(&error).first_line());
        self.send(BoardUpdate::Pane(id.clone(), *pane, content));
    }

    fn content(&self, status: &Status, pane: Pane) -> Result<String> {
        let project = &self.project;
        match pane {
            Pane::Details => Ok(ui::details::page(project, status)?.into_plain()),
            Pane::Diff => {
                let diff = ops::diff(project, &status.job, ops::DiffScope::WithDependencies)?;
                read_printable(diff.args(["--no-color", "--no-ext-diff", "--"]).stream()?)
            }
            Pane::Log => Ok(
                status::end_of_log(project, &status.job, PANE_LIMIT as usize)?
                    .replace('\t', "    "),
            ),
        }
    }
}

/// Reads up to `PANE_LIMIT` bytes as text, without control characters and with tabs as spaces.
fn read_printable(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(PANE_LIMIT).read_to_end(&mut bytes)?;
    Ok(text::printable_bytes(&bytes).replace('\t', "    "))
}
