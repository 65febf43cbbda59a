//! Parsing and validating a plan: a TOML file that lists several jobs and their dependencies.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use serde::{Deserialize, Serialize};
use toml::Spanned;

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
        let mut unplaced: HashMap<_, _> =
            file.job.iter().map(|job| (job.id.get_ref(), job)).collect();
        for job in &file.job {
            plan.add_after_dependencies(job.id.get_ref(), &mut unplaced, &mut Vec::new())?;
        }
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

    /// Appends a job to `self.jobs` after its dependencies, as one step of a depth-first
    /// topological sort. `waiting` is the chain of dependants that led here, which reveals a cycle.
    fn add_after_dependencies<'a>(
        &mut self,
        id: &'a JobId,
        unplaced: &mut HashMap<&JobId, &'a PlannedJob>,
        waiting: &mut Vec<&'a str>,
    ) -> Result<()> {
        let Some(job) = unplaced.remove(id) else {
            return Ok(());
        };
        waiting.push(id.as_str());
        for other in &job.after {
            if let Some(start) = waiting
                .iter()
                .position(|id| *id == other.get_ref().as_str())
            {
                let cycle = text::head(&waiting[start..].join(" after "), KIB);
                return Err(
                    self.error_at(other, format!("that makes a cycle: {cycle} after {other}"))
                );
            }
            self.add_after_dependencies(other.get_ref(), unplaced, waiting)?;
        }
        waiting.pop();
        self.jobs.push(job.clone());
        Ok(())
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
