//! The templates in `templates/`. Every value is escaped, so whatever a job holds stays text.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::Result;
use crate::status::Status;
use crate::text;
use crate::ui;
use crate::ui::jobs::{self, LandingRoute};

macro_rules! templates {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("templates/", $name)))),+] };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true);
    environment.set_syntax(syntax.build().expect("the delimiters are the defaults"));
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.add_filter("count", |number: usize, noun: &str| {
        text::count(number, noun)
    });
    environment.add_filter("cost", |usd: Option<f64>| jobs::cost(usd));
    environment.add_filter("duration", text::length_of_time);
    for (name, source) in templates![
        "actions.html",
        "diff.html",
        "files.html",
        "jobs.html",
        "log.html",
        "night.html",
        "parts.html",
        "review.html"
    ] {
        environment
            .add_template(name, source)
            .expect("the tests render every template");
    }
    environment
});

pub(super) fn render(name: &str, values: impl Serialize) -> Result<String> {
    Ok(TEMPLATES.get_template(name)?.render(Serde(values))?)
}

/// Returns a job's JSON, with the same wording for it as the terminal has.
pub(super) fn job_values(status: &Status) -> Value {
    let mut values = json!(status);
    values["target"] = json!(status.job.bound_for.as_ref().unwrap_or(&status.base));
    values["lands_by_merge"] = json!(jobs::landing_route(status) == LandingRoute::Merge);
    values["label"] = json!(jobs::state(status));
    values["notes"] = json!(jobs::notes(status));
    values["doing"] = json!(jobs::now(status));
    values["excerpt"] = json!(
        status
            .detail
            .as_ref()
            .map(|detail| ui::next::abridged(detail, &status.id))
    );
    values["flag_lines"] = status
        .flags
        .iter()
        .flatten()
        .map(|flag| format!("{}: {}", flag.name, flag.summary()))
        .collect();
    values["conflict_lines"] = json!(status.conflict_lines());
    values["pr_news"] = json!(status.pr.as_ref().and_then(jobs::pull_request_news));
    values["is_active"] = json!(status.state.is_active());
    values["is_finished"] = json!(status.job.is_finished());
    values["has_landed"] = json!(status.state.has_landed());
    values["has_passed"] = json!(status.has_passed());
    values
}
