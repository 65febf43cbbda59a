//! A run's configuration, which is resolved and validated before the run changes anything, and the
//! functions that record the start and the end of a run.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agents::{AgentChoice, Roles, Usage};
use crate::checks;
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::job::{Job, Phase, RunEnding, RunRecord, StepName, Transition};
use crate::store::{Claim, Project};

/// The command-line options that apply to each job's run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobRunOptions {
    pub choice: AgentChoice,
    pub rounds: Option<u32>,
    /// The step to start from.
    pub from: Option<StepName>,
}

/// The resolved configuration of one job's run.
pub struct RunConfig {
    pub roles: Roles,
    pub settings: Arc<Settings>,
    /// How many code stages the run may have. It is zero if the job has no task or no code agent.
    pub rounds: u32,
    pub(super) from: Option<StepName>,
}

impl RunConfig {
    /// Resolves the configuration. Returns an error now for anything that would stop the run later,
    /// such as a missing agent, untrusted settings or an unavailable guard.
    pub fn new(project: &Project, job: &Job, options: &JobRunOptions) -> Result<Self> {
        job.base.require_tip(&project.repo)?;
        let settings = project.settings(&job.base)?;
        let earlier = match (job.runs.last(), job.progress.phase()) {
            (Some(run), Phase::Underway(_) | Phase::Blocked(_)) => {
                run.chosen.clone().or(job.agent_choice())
            }
            _ => job.agent_choice(),
        };
        let roles = Roles::new(
            &settings,
            project.repo.home(),
            options.choice.clone().or(earlier),
        )?;
        settings.notify.require_trust()?;
        checks::require_usable(&settings)?;
        if job.progress.first_step(options.from).takes_a_round() {
            require_task(job)?;
            roles.require_code()?;
        }
        let can_code = job.brief.has_task() && roles.code.is_some();
        let rounds = if can_code {
            options.rounds.unwrap_or(settings.rounds)
        } else {
            0
        };
        Ok(Self {
            roles,
            settings,
            rounds,
            from: options.from,
        })
    }

    /// Switches to the job's current agent, after the job has taken over an attempt during its run.
    pub fn switch_to_agent_of(&mut self, project: &Project, job: &Job) -> Result<()> {
        self.roles = Roles::new(&self.settings, project.repo.home(), job.agent_choice())?;
        Ok(())
    }
}

fn require_task(job: &Job) -> Result<()> {
    let id = &job.id;
    if !job.brief.has_task() {
        refuse!(
            "job '{id}' has no task";
            "give it one: git agent run {id} -m '<task>'\n\
             or check work done by hand: git agent run {id} --from checks"
        );
    }
    Ok(())
}

/// Records the start of a run. From here on, the job shows as `interrupted` unless a runner has it
/// queued or running.
pub fn record_start(claim: &Claim, job: &mut Job, run_config: &RunConfig) -> Result<()> {
    if let Some(last) = job.runs.last_mut() {
        last.outcome.get_or_insert(RunEnding::Interrupted);
    }
    job.runs.push(RunRecord {
        started: Timestamp::now(),
        ended: None,
        agent: run_config
            .roles
            .code
            .as_ref()
            .map(|agent| agent.name.clone()),
        rounds: 0,
        outcome: None,
        usage: Usage::default(),
        chosen: run_config.roles.choice.clone(),
        stages: Vec::new(),
    });
    job.progress.apply(Transition::RunBegan {
        from: run_config.from,
        rounds: run_config.rounds,
    })?;
    claim.save(job)
}

/// Records the end time and the outcome of the job's current run.
pub fn record_end(claim: &Claim, job: &mut Job) -> Result<()> {
    let outcome = RunEnding::in_phase(job.progress.phase());
    if let Some(run) = job.runs.last_mut() {
        run.ended = Some(Timestamp::now());
        run.outcome = Some(outcome);
    }
    claim.save(job)
}
