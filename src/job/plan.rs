//! Parsing and validating a plan: a TOML file that lists several jobs and their dependencies.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::fmt::Display;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::dependency_order::DependencyOrder;
use super::{BlockReason, Job, JobId, Purpose, TASK_LIMIT};
use crate::error::{Report, Result, refuse};
use crate::files::TomlSource;
use crate::text::{self, KIB, MIB};

/// The maximum size in bytes of a plan's file.
pub const PLAN_LIMIT: usize = 4 * MIB;
const JOB_LIMIT: usize = 500;

/// A validated plan, with no dependency cycle and no duplicate id. The caller must still check that
/// the ids are free in the project.
pub struct Plan {
    name: String,
    content: String,
    /// The jobs in file order, except that each job comes after its dependencies.
    pub jobs: Vec<PlannedJob>,
}

/// One `[[job]]` table of a plan. Values keep their positions in the file, for error messages.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlannedJob {
    pub id: Spanned<JobId>,
    pub task: Spanned<String>,
    #[serde(default)]
    pub after: Vec<Spanned<JobId>>,
    #[serde(default)]
    pub check: Vec<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlanFile {
    #[serde(default)]
    job: Vec<PlannedJob>,
}

impl Plan {
    /// Parses and validates a plan. Error messages refer to the file as `name`.
    pub fn parse(content: &str, name: &str) -> Result<Self> {
        let file: PlanFile = TomlSource { content, name }.parse()?;
        let mut plan = Self {
            name: name.to_owned(),
            content: content.to_owned(),
            jobs: Vec::new(),
        };
        if file.job.is_empty() {
            refuse!(
                "{name} has no jobs";
                "begin each with the line [[job]], and give it an id and a task"
            );
        }
        if let Some(extra) = file.job.get(JOB_LIMIT) {
            return Err(plan.error_at(
                &extra.id,
                format!("a plan may have at most {JOB_LIMIT} jobs"),
            ));
        }
        let mut ids = HashSet::new();
        for job in &file.job {
            if !ids.insert(job.id.get_ref().case_folded()) {
                return Err(plan.error_at(
                    &job.id,
                    format!("the id '{}' is taken by an earlier job of the plan", job.id),
                ));
            }
            plan.validate_task_and_checks(job)?;
        }
        plan.jobs = plan.with_dependencies_first(&file.job)?;
        Ok(plan)
    }

    /// Returns a one-line summary: the number of jobs and their ids.
    pub fn outline(&self) -> String {
        format!(
            "{}: {}",
            text::count(self.jobs.len(), "job"),
            text::listed(self.jobs.iter().map(|job| &job.id))
        )
    }

    /// Returns an error that points at the line of the plan on which `value` is written.
    pub fn error_at<T>(&self, value: &Spanned<T>, problem: impl Display) -> Report {
        let source = TomlSource {
            content: &self.content,
            name: &self.name,
        };
        source.error_at(value.span().start, problem)
    }

    fn validate_task_and_checks(&self, job: &PlannedJob) -> Result<()> {
        let task = job.task.get_ref();
        if task.trim().is_empty() || task.contains('\0') {
            return Err(self.error_at(&job.task, "the task is empty, or is not text"));
        }
        if task.len() > TASK_LIMIT {
            return Err(self.error_at(
                &job.task,
                format!(
                    "the task is larger than the limit of {} KiB",
                    TASK_LIMIT / KIB
                ),
            ));
        }
        for check in &job.check {
            // Reject hidden characters: the person who approves the plan must see all that will
            // run.
            if check.get_ref().trim().is_empty()
                || text::printable(check.get_ref()) != *check.get_ref()
            {
                return Err(self.error_at(
                    check,
                    "the check is empty, or has a character that cannot be shown",
                ));
            }
        }
        Ok(())
    }

    /// Sorts the jobs so that each follows its dependencies. Fails if they form a cycle.
    fn with_dependencies_first(&self, jobs: &[PlannedJob]) -> Result<Vec<PlannedJob>> {
        let by_id: HashMap<_, _> = jobs.iter().map(|job| (&job.id, job)).collect();
        let Ok(order) = DependencyOrder::of(jobs.iter().map(|job| &job.id), |id| {
            let in_plan = by_id[id]
                .after
                .iter()
                .filter(|other| by_id.contains_key(other));
            Ok::<_, Infallible>(in_plan.collect())
        });
        if let Some(cycle) = &order.cycle
            && let (Some(first), Some(last)) = (cycle.first(), cycle.last())
            && let Some(closing) = by_id[last].after.iter().find(|other| other == first)
        {
            let ids: Vec<_> = cycle.iter().map(|id| id.get_ref().as_str()).collect();
            let ids = text::head(&ids.join(" after "), KIB);
            return Err(self.error_at(closing, format!("that makes a cycle: {ids} after {first}")));
        }
        Ok(order.jobs.iter().map(|id| by_id[id].clone()).collect())
    }
}

impl Job {
    pub fn is_plan(&self) -> bool {
        self.progress.purpose() == Purpose::Plan
    }

    /// Returns the job's plan if it is waiting for approval.
    pub fn plan(&self) -> Result<Option<Plan>> {
        match (&self.brief.plan, self.progress.blocked()) {
            (Some(content), Some(block)) if block.reason == BlockReason::Plan => {
                Plan::parse(content, "plan.toml").map(Some)
            }
            _ => Ok(None),
        }
    }
}
