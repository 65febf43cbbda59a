//! How far the goal of an approved plan has got.

use serde::Serialize;

use super::{Status, read_all_quickly};
use crate::error::Result;
use crate::job::{Job, JobId, Plan};
use crate::store::Project;

#[derive(Serialize)]
pub struct Goal {
    /// The job that wrote the plan.
    pub id: JobId,
    pub title: String,
    /// What the planner said of its plan, such as what it left out.
    pub summary: Option<String>,
    pub landed: usize,
    pub jobs: Vec<Status>,
}

impl Goal {
    /// Returns `None` unless `planner` wrote a plan whose jobs were created.
    pub fn of(project: &Project, planner: &Job) -> Result<Option<Self>> {
        let Some(content) = planner
            .brief
            .plan
            .as_ref()
            .filter(|_| planner.is_finished())
        else {
            return Ok(None);
        };
        let mut jobs = Vec::new();
        for planned in Plan::parse(content, "plan.toml")
            .iter()
            .flat_map(|plan| &plan.jobs)
        {
            // A later job may have taken the same id.
            let is_its_own = |job: &Job| job.brief.planner == Some(planner.key());
            jobs.extend(
                project
                    .store
                    .newest(planned.id.get_ref())?
                    .filter(is_its_own),
            );
        }
        let jobs = read_all_quickly(project, jobs);
        Ok((!jobs.is_empty()).then(|| Self {
            id: planner.id.clone(),
            title: planner.title(),
            summary: planner.brief.summary.clone(),
            landed: jobs
                .iter()
                .filter(|status| status.state.has_landed())
                .count(),
            jobs,
        }))
    }

    /// Returns the goals that any of the `live` jobs is part of.
    pub fn of_live_jobs(project: &Project, live: &[Status]) -> Result<Vec<Self>> {
        let mut goals = Vec::new();
        if live.iter().any(|status| status.job.brief.planner.is_some()) {
            for planner in project.store.all_finished()?.jobs {
                let goal = Self::of(project, &planner)?;
                goals.extend(
                    goal.filter(|goal| goal.jobs.iter().any(|status| !status.job.is_finished())),
                );
            }
        }
        Ok(goals)
    }

    /// Returns a line such as `1 of 3 jobs landed`.
    pub fn progress(&self) -> String {
        format!(
            "{} of {} landed",
            self.landed,
            crate::text::count(self.jobs.len(), "job")
        )
    }
}
