//! What a job is doing now, and where its time and money have gone.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::error::Result;
use crate::files;
use crate::job::Job;
use crate::stage::LogPart;
use crate::store::{Activity, Project};
use crate::text::{self, KIB};

#[derive(Clone, Serialize)]
pub struct CurrentActivity {
    pub activity: Activity,
    /// The agent or the command, or what is waited for.
    pub what: String,
    pub since: Timestamp,
    /// The agent's latest tool call, or else the last line of output.
    pub line: String,
}

impl CurrentActivity {
    pub(super) fn of(project: &Project, job: &Job) -> Result<Option<Self>> {
        let Some(span) = project
            .store
            .timeline(job)?
            .pop()
            .filter(|span| span.to.is_none())
        else {
            return Ok(None);
        };
        let line = match span.activity {
            Activity::Waiting | Activity::HeldOff | Activity::Landing => String::new(),
            _ => latest_line(&end_of_log(project, job, 4 * KIB)?),
        };
        Ok(Some(Self {
            activity: span.activity,
            what: span.what,
            since: span.from,
            line,
        }))
    }
}

/// Returns the last `limit` bytes of the job's log.
pub fn end_of_log(project: &Project, job: &Job, limit: usize) -> Result<String> {
    let Some(mut log) = files::optional(File::open(project.store.dir_of(job).join("log")))? else {
        return Ok(String::new());
    };
    log.seek(SeekFrom::Start(
        log.metadata()?.len().saturating_sub(limit as u64),
    ))?;
    let mut bytes = Vec::new();
    log.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(text::printable_bytes(&bytes))
}

fn latest_line(log: &str) -> String {
    let parts = LogPart::all_in(log);
    let mut newest_first = parts
        .last()
        .into_iter()
        .flat_map(|part| &part.lines)
        .rev()
        .copied();
    let call = newest_first
        .clone()
        .find_map(|line| line.strip_prefix("> "));
    let output = newest_first.find(|line| !line.trim().is_empty());
    text::title(call.or(output).unwrap_or_default(), 200)
}

/// Returns the time and the cost of each of the job's activities, over all its runs.
pub fn spending(
    project: &Project,
    job: &Job,
) -> Result<BTreeMap<Activity, (SignedDuration, Option<f64>)>> {
    let mut totals: BTreeMap<_, (SignedDuration, Option<f64>)> = BTreeMap::new();
    for span in project.store.timeline(job)? {
        totals.entry(span.activity).or_default().0 +=
            span.to.unwrap_or(span.from).duration_since(span.from);
    }
    for turn in job.runs.iter().flat_map(|run| &run.stages) {
        if let Some(usd) = turn.cost_usd {
            *totals
                .entry(turn.stage.into())
                .or_default()
                .1
                .get_or_insert(0.0) += usd;
        }
    }
    Ok(totals)
}
