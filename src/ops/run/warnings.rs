//! What a run warns of at its start: missing safeguards, and limits that may not bind.

use std::collections::BTreeSet;

use super::draft::Draft;
use crate::error::Result;
use crate::run::RunConfig;
use crate::store::{Event, Project};
use crate::{provision, schedule};

/// Warns, once for the whole run, if a job will run without the guard, share a database, or be merged
/// without checks.
pub(super) fn warn_of_missing_safeguards(
    project: &Project,
    planned: &[(Draft, RunConfig)],
    schedule: schedule::SchedulerOptions,
) -> Result<()> {
    let mut is_unguarded = false;
    let mut lacks_checks = false;
    for (Draft { job, .. }, run_config) in planned {
        is_unguarded |= !run_config.settings.is_guarded();
        lacks_checks |= run_config.settings.checks.get()?.is_empty() && job.brief.checks.is_empty();
    }
    if is_unguarded {
        project.emit(Event::Unguarded);
    }
    if let Some((_, run_config)) = planned.first()
// An include file that can't be read is reported when the job is set up.
&& let Ok(variables) = provision::shared_databases(project, &run_config.settings) && !variables.is_empty()
    {
        project.emit(Event::SharedDatabase(&variables));
    }
    if schedule.merge && lacks_checks {
        project.emit(Event::NoChecks);
    }
    Ok(())
}

pub(super) fn has_budget(run_config: &RunConfig, schedule: schedule::SchedulerOptions) -> bool {
    schedule
        .budget_usd
        .or(run_config.settings.budget_usd)
        .is_some()
}

/// Names, once each, the agents that a budget or a reserve may not bind.
pub(super) fn warn_of_loose_limits(
    project: &Project,
    planned: &[(Draft, RunConfig)],
    schedule: schedule::SchedulerOptions,
) {
    let mut named = BTreeSet::new();
    for (_, run_config) in planned {
        let reserve = schedule.reserve.unwrap_or(run_config.settings.reserve);
        for agent in run_config
            .roles
            .all()
            .filter(|agent| named.insert(&agent.name))
        {
            if has_budget(run_config, schedule) && agent.client.is_none() {
                project.emit(Event::SelfReportedCost(&agent.name));
            }
            if has_budget(run_config, schedule) && agent.speaks_acp() {
                project.emit(Event::OptionalCost(&agent.name));
            }
            if reserve.is_set() && !agent.reports_windows() {
                project.emit(Event::NoWindows(&agent.name));
            }
        }
    }
}
