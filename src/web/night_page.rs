//! The night page: a lane for each job, with what it was doing when.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::jobs_page::NoQuery;
use super::templates::{self, job_values};
use crate::error::Result;
use crate::status::{Night, Status};
use crate::store::{Activity, Project, Span, UsageLog};
use crate::{files, text};

const AXIS_TICKS: i32 = 4;

pub(super) fn render(project: &Project, _: NoQuery) -> Result<String> {
    let night = Night::last(project)?;
    let lanes = &night.lanes;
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
    let mut usage = Vec::new();
    for recent in UsageLog::read(&project.store)?.recent() {
        for window in &recent.windows {
            usage.push(json!({
                "agent": recent.agent,
                "name": window.to_string(),
                "percent": window.used_percent.round() as u64,
                "resets": text::local_time(window.resets_at),
            }));
        }
    }
    templates::render(
        "night.html",
        json!({
            "project": files::name(project.repo.home()),
            "began": text::local_time(night.from),
            "seconds": night.length().as_secs(),
            "cost": costs.reduce(|sum, usd| sum + usd),
            "windows": usage,
            "totals": totals,
            "ticks": ticks(&night),
            "lanes": lanes.iter().map(|(status, spans)| lane(&night, status, spans)).collect::<Value>(),
        }),
    )
}

fn length_of(span: &Span) -> SignedDuration {
    span.to.unwrap_or(span.from).duration_since(span.from)
}

fn percent(night: &Night, length: SignedDuration) -> String {
    format!(
        "{:.2}%",
        100.0 * length.as_secs_f64() / night.length().as_secs_f64()
    )
}

fn ticks(night: &Night) -> Vec<String> {
    let format = if night.length().as_mins() < 10 {
        "%H:%M:%S"
    } else {
        "%H:%M"
    };
    let time = |tick| {
        (night.from + night.length() * tick / AXIS_TICKS)
            .to_zoned_datetime(jiff::tz::TimeZone::system())
    };
    (0..=AXIS_TICKS)
        .map(|tick| time(tick).strftime(format).to_string())
        .collect()
}

fn lane(night: &Night, status: &Status, spans: &[Span]) -> Value {
    let mut lane = job_values(status);
    // A bar is never too thin to see.
    let thinnest = night.length() / 500;
    let mut bars = Vec::new();
    for span in spans {
        let start = span.from.duration_since(night.from);
        bars.push(json!({
            "activity": span.activity,
            "what": span.what,
            "seconds": length_of(span).as_secs(),
            "x": percent(night, start.min(night.length() - thinnest)),
            "width": percent(night, length_of(span).max(thinnest)),
        }));
    }
    lane["spans"] = bars.into();
    lane
}
