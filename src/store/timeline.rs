//! A job's timeline: what it was doing when. Each line of the file marks the start of an activity,
//! which lasts until the next line.

use std::fs::File;
use std::io::Write;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::error::Result;
use crate::files;
use crate::job::{Job, JobId, Stage};

pub const TIMELINE_FILE: &str = "timeline.jsonl";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    Waiting,
    /// Waiting for an agent that is held off by a usage limit, a reserve or an outage.
    HeldOff,
    Setup,
    Code,
    Checks,
    Review,
    Landing,
}

crate::text::display_as_serialized!(Activity);

impl From<Stage> for Activity {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Code | Stage::Plan => Self::Code,
            Stage::Check => Self::Checks,
            Stage::Review | Stage::Verify | Stage::Judge => Self::Review,
            _ => Self::Setup,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Mark {
    at: Timestamp,
    /// `None` ends the activity before it, and starts none.
    activity: Option<Activity>,
    /// The agent or the command, or what is waited for.
    what: String,
}

#[derive(Clone, Serialize)]
pub struct Span {
    pub activity: Activity,
    pub what: String,
    pub from: Timestamp,
    /// `None` while it goes on, or if its runner was killed.
    pub to: Option<Timestamp>,
}

impl Store {
    /// Marks the start of an activity. The timeline only informs, so a failure is ignored.
    pub fn begin_activity(&self, id: &JobId, activity: Activity, what: &str) {
        let _ = self.add_mark(id, Some(activity), what);
    }

    pub fn end_activity(&self, id: &JobId) {
        let _ = self.add_mark(id, None, "");
    }

    fn add_mark(&self, id: &JobId, activity: Option<Activity>, what: &str) -> Result<()> {
        let mark = Mark {
            at: Timestamp::now(),
            activity,
            what: crate::text::title(what, 200),
        };
        let mut file = File::options()
            .append(true)
            .create(true)
            .open(self.live_dir(id).join(TIMELINE_FILE))?;
        Ok(file.write_all((serde_json::to_string(&mark)? + "\n").as_bytes())?)
    }

    /// Returns the job's activities, oldest first. A line that a power cut has damaged is skipped.
    pub fn timeline(&self, job: &Job) -> Result<Vec<Span>> {
        let content = files::read(&self.dir_of(job).join(TIMELINE_FILE))?.unwrap_or_default();
        let lines = content.split(|&byte| byte == b'\n');
        let marks: Vec<Mark> = lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect();
        let mut spans = Vec::new();
        for (index, mark) in marks.iter().enumerate() {
            let to = marks.get(index + 1).map(|next| next.at);
            // If another run began meanwhile, this activity's runner was killed at an unknown time.
            let was_killed = job
                .runs
                .iter()
                .any(|run| mark.at < run.started && Some(run.started) <= to);
            if let Some(activity) = mark.activity {
                let to = if was_killed { Some(mark.at) } else { to };
                spans.push(Span {
                    activity,
                    what: mark.what.clone(),
                    from: mark.at,
                    to,
                });
            }
        }
        Ok(spans)
    }
}
