//! The parts of `next` that tell of the night: what has landed, and what the agents have used.

use super::jobs::with_cost;
use super::{PLAIN, Page, count, indented, local_time};
use crate::store::{RecentUsage, UnseenLanding};
use crate::text;

/// How many landings are named. The others are only counted.
const UNSEEN_LIMIT: usize = 20;

pub(super) fn write_unseen(page: &mut Page, landings: &[UnseenLanding]) {
    if landings.is_empty() {
        return;
    }
    let cost = landings
        .iter()
        .filter_map(|landing| landing.cost_usd)
        .reduce(|sum, usd| sum + usd);
    page.heading(&format!(
        "Landed since you last looked: {}",
        with_cost(count(landings.len(), "job"), cost)
    ));
    for landing in landings.iter().take(UNSEEN_LIMIT) {
        let took = with_cost(text::length_of_time(landing.seconds), landing.cost_usd);
        page.wrap(
            PLAIN,
            &format!("  {} ({took}): {}", landing.id, landing.title),
        );
    }
    if landings.len() > UNSEEN_LIMIT {
        page.line(format!(
            "  and {} more: git agent list --all",
            landings.len() - UNSEEN_LIMIT
        ));
    }
}

pub(super) fn write_usage(page: &mut Page, recent: &RecentUsage) {
    let usage = recent.usage;
    let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
    let mut amounts = Vec::from_iter(usage.cost_usd.map(|usd| format!("${usd:.2}")));
    if tokens > 0 {
        amounts.push(count(tokens as usize, "token"));
    }
    if amounts.is_empty() {
        amounts.push("no cost was reported".to_owned());
    }
    page.line(format!("  {}: {}", recent.agent, amounts.join(", ")));
    for window in &recent.windows {
        page.line(indented(&format!(
            "{:.0}% of its {window}, which resets {}",
            window.used_percent,
            local_time(window.resets_at)
        )));
    }
}
