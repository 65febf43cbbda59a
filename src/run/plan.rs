//! What a run will do, settled before it changes anything, and the record of it.

use std::sync::Arc;

use jiff::Timestamp;

use crate::agents::Roles;
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::git::Oid;
use crate::job::{Job, Progress, Project, RunRecord, Standing, Step, Usage};
use crate::stage::guard;

#[derive(Clone, Default)]
pub struct Options {
    pub agent: Option<String>,
    pub rounds: Option<u32>,
    pub from: Option<Step>,
}

pub struct Plan {
    pub cast: Roles,
    pub settings: Arc<Settings>,
    pub(super) from: Option<Step>,
    rounds: u32,
    /// The tree that needs no judging again.
    pub(super) passed: Option<Oid>,
    /// Whether the last run was cut off, and may have left git's locks behind.
    pub(super) resumes: bool,
    start: Progress,
}

impl Plan {
    /// Refuses whatever would stop the run later on: no agent, no trust, no guard.
    pub fn new(project: &Project, job: &Job, options: &Options) -> Result<Self> {
        job.base.require_tip(&project.repo)?;
        let settings = project.settings(&job.base)?;
        let cast = Roles::new(
            &settings,
            project.repo.home(),
            options.agent.as_deref().or(job.brief.agent.as_deref()),
        )?;
        let _ = (
            settings.setup.get()?,
            settings.checks.get()?,
            settings.wrap.get()?,
            guard::absence(&settings)?,
        );
        let rounds = options.rounds.unwrap_or(settings.rounds);
        let at = |step| Progress {
            step,
            ..Progress::default()
        };
        let start = match (options.from, &job.standing) {
            (Some(step), _) => {
                let step = if step == Step::Code {
                    step
                } else {
                    Step::Commit
                };
                Progress {
                    step,
                    round: 0,
                    ..job.progress().cloned().unwrap_or_default()
                }
            }
            (None, Standing::Underway(progress)) => Progress {
                round: progress.round.min(rounds),
                ..progress.clone()
            },
            (None, Standing::Blocked(block)) => Progress {
                round: 0,
                ..block.resume.clone()
            },
            (None, Standing::Passed { .. }) => at(Step::Commit),
            (None, Standing::Open) => at(Step::Code),
        };
        if start.step == Step::Code {
            let id = &job.id;
            if !job.brief.has_task() {
                refuse!(
                    "job '{id}' has no task";
                    "give it one: git agent run {id} -m '<task>'\nor check work done by hand: git agent run {id} --from checks"
                );
            }
            cast.require_code()?;
        }
        let passed = match (&job.standing, options.from) {
            (Standing::Passed { tree }, None) => Some(tree.clone()),
            _ => None,
        };
        let resumes = matches!(job.standing, Standing::Underway(_));
        Ok(Self {
            cast,
            settings,
            from: options.from,
            rounds,
            passed,
            resumes,
            start,
        })
    }

    /// Whether findings can go back to an agent after this many rounds.
    pub fn has_round_after(&self, round: u32, job: &Job) -> bool {
        round < self.rounds && self.cast.code.is_some() && job.brief.has_task()
    }

    /// The same run, taken up again after a failed landing.
    pub fn again(self) -> Self {
        Self {
            from: None,
            passed: None,
            resumes: false,
            ..self
        }
    }
}

/// Records the run. From here on the job is `interrupted` unless a runner holds it.
pub fn begin(project: &Project, job: &mut Job, plan: &Plan) -> Result<()> {
    if let Some(cut_off) = job.runs.last_mut().filter(|run| run.outcome.is_none()) {
        cut_off.outcome = Some("interrupted".to_owned());
    }
    let agent = plan.cast.code.as_ref().map(|agent| agent.name.clone());
    job.runs.push(RunRecord {
        started: Timestamp::now(),
        ended: None,
        agent,
        rounds: 0,
        outcome: None,
        usage: Usage::default(),
    });
    job.standing = Standing::Underway(plan.start.clone());
    project.store.save(job)
}

pub fn conclude(project: &Project, job: &mut Job) -> Result<()> {
    let outcome = match &job.standing {
        Standing::Passed { .. } => "ready".to_owned(),
        Standing::Blocked(block) => block.reason.to_string(),
        Standing::Open | Standing::Underway(_) => "interrupted".to_owned(),
    };
    if let Some(run) = job.runs.last_mut() {
        (run.ended, run.outcome) = (Some(Timestamp::now()), Some(outcome));
    }
    project.store.save(job)
}
