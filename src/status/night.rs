//! The last night: the latest stretch of work, with what each job was doing when.

use jiff::{SignedDuration, Timestamp};

use super::{Status, read_all_quickly};
use crate::error::Result;
use crate::store::{Activity, Project, Span};

/// A night is the latest work that has no pause as long as this.
const PAUSE: SignedDuration = SignedDuration::from_hours(4);
const LONGEST_NIGHT: SignedDuration = SignedDuration::from_hours(48);

pub struct Night {
    pub from: Timestamp,
    pub to: Timestamp,
    /// Each job with its finished spans, in the order in which the jobs began to code.
    pub lanes: Vec<(Status, Vec<Span>)>,
}

impl Night {
    pub fn last(project: &Project) -> Result<Self> {
        let store = &project.store;
        let mut jobs = store.all_live()?.jobs;
        let recent = Timestamp::now() - LONGEST_NIGHT;
        jobs.extend(
            store
                .all_finished()?
                .jobs
                .into_iter()
                .filter(|job| job.end.as_ref().is_some_and(|end| end.at > recent)),
        );

        let mut lanes = Vec::new();
        for status in read_all_quickly(project, jobs) {
            let mut spans = store.timeline(&status.job)?;
            if let Some(last) = spans.last_mut().filter(|_| status.state.is_active()) {
                last.to.get_or_insert(Timestamp::now());
            }
            lanes.push((status, spans));
        }
        let (from, to) = latest_stretch(lanes.iter().flat_map(|(_, spans)| spans));
        for (_, spans) in &mut lanes {
            spans.retain(|span| span.from >= from && span.to.is_some());
        }
        lanes.retain(|(status, spans)| !spans.is_empty() || !status.job.is_finished());
        let first_work = |spans: &[Span]| {
            spans
                .iter()
                .find(|span| span.activity == Activity::Code)
                .map(|span| span.from)
        };
        lanes.sort_by_key(|(status, spans)| {
            (
                first_work(spans).unwrap_or(Timestamp::MAX),
                status.job.created,
            )
        });

        Ok(Self { from, to, lanes })
    }

    pub fn length(&self) -> SignedDuration {
        self.to
            .duration_since(self.from)
            .max(SignedDuration::from_secs(1))
    }
}

/// Returns the start and the end of the night.
fn latest_stretch<'a>(spans: impl Iterator<Item = &'a Span>) -> (Timestamp, Timestamp) {
    let mut times: Vec<_> = spans
        .map(|span| (span.to.unwrap_or(span.from), span.from))
        .collect();
    times.sort();
    let to = times.last().map_or(Timestamp::now(), |(to, _)| *to);
    let mut from = to;
    for (end, start) in times.into_iter().rev() {
        if end < from - PAUSE || end < to - LONGEST_NIGHT {
            break;
        }
        from = from.min(start);
    }
    (from, to)
}
