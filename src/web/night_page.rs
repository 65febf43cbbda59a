//! The night page: a lane for each job, with what it was doing when.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::jobs_page::NoQuery;
use super::templates::{self, job_values};
use crate::error::Result;
use crate::status::{self, Status};
use crate::store::{Activity, Project, Span, UsageLog};
use crate::{files, text};

/// A night is the latest work that has no pause as long as this.
const PAUSE: SignedDuration = SignedDuration::from_hours(4);
const LONGEST_NIGHT: SignedDuration = SignedDuration::from_hours(48);
const AXIS_TICKS: i32 = 4;

/// The time that the page shows.
#[derive(Clone, Copy)]
struct Night {
    from: Timestamp,
    to: Timestamp,
}

pub(super) fn render(project: &Project, _: NoQuery) -> Result<String> {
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
    for status in status::read_all_quickly(project, jobs) {
        let mut spans = store.timeline(&status.job)?;
        if let Some(last) = spans.last_mut().filter(|_| status.state.is_active()) {
            last.to.get_or_insert(Timestamp::now());
        }
        lanes.push((status, spans));
    }
    let night = Night::of(lanes.iter().flat_map(|(_, spans)| spans));
    for (_, spans) in &mut lanes {
        spans.retain(|span| span.from >= night.from && span.to.is_some());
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

    let mut seconds: BTreeMap<Activity, i64> = BTreeMap::new();
    for span in lanes.iter().flat_map(|(_, spans)| spans) {
        *seconds.entry(span.activity).or_default() += length_of(span).as_millis() as i64;
    }
    let totals: Value = seconds
        .iter()
        .map(|(activity, millis)| json!({ "activity": activity, "seconds": millis / 1000 }))
        .collect();
    let runs = lanes.iter().flat_map(|(status, _)| &status.job.runs);
    let costs = runs
        .filter(|run| run.ended.is_none_or(|ended| ended >= night.from))
        .filter_map(|run| run.usage.cost_usd);
    let usage: Value = UsageLog::read(store)?.recent().iter().flat_map(|recent| {
        recent.windows.iter().map(|window| json!({
            "agent": recent.agent, "name": window.to_string(), "percent": window.used_percent.round() as u64, "resets": text::local_time(window.resets_at),
        }))
    }).collect();
    templates::render(
        "night.html",
        json!({
            "project": files::name(project.repo.home()),
            "began": text::local_time(night.from),
            "seconds": night.length().as_secs(),
            "cost": costs.reduce(|sum, usd| sum + usd),
            "windows": usage,
            "totals": totals,
            "ticks": night.ticks(),
            "lanes": lanes.iter().map(|(status, spans)| night.lane(status, spans)).collect::<Value>(),
        }),
    )
}

fn length_of(span: &Span) -> SignedDuration {
    span.to.unwrap_or(span.from).duration_since(span.from)
}

impl Night {
    fn of<'a>(spans: impl Iterator<Item = &'a Span>) -> Self {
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
        Self { from, to }
    }

    fn length(self) -> SignedDuration {
        self.to
            .duration_since(self.from)
            .max(SignedDuration::from_secs(1))
    }

    fn percent(self, length: SignedDuration) -> String {
        format!(
            "{:.2}%",
            100.0 * length.as_secs_f64() / self.length().as_secs_f64()
        )
    }

    fn ticks(self) -> Vec<String> {
        let format = if self.length().as_mins() < 10 {
            "%H:%M:%S"
        } else {
            "%H:%M"
        };
        let time = |tick| {
            (self.from + self.length() * tick / AXIS_TICKS)
                .to_zoned_datetime(jiff::tz::TimeZone::system())
        };
        (0..=AXIS_TICKS)
            .map(|tick| time(tick).strftime(format).to_string())
            .collect()
    }

    fn lane(self, status: &Status, spans: &[Span]) -> Value {
        let mut lane = job_values(status);
        // A bar is never too thin to see.
        let thinnest = self.length() / 500;
        lane["spans"] = spans.iter().map(|span| json!({
            "activity": span.activity,
            "what": span.what,
            "seconds": length_of(span).as_secs(),
            "x": self.percent(span.from.duration_since(self.from).min(self.length() - thinnest)),
            "width": self.percent(length_of(span).max(thinnest)),
        })).collect();
        lane
    }
}
