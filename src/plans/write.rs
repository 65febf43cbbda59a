//! The step in which an agent divides a goal into jobs.

use super::create;
use crate::error::{self, Refusal, Result};
use crate::job::{BlockReason, Brief, Finding, FindingSource, Job, Plan, Stage};
use crate::provision;
use crate::run::{CatchUpOutcome, Run, StepOutcome, TurnEnd};
use crate::stage::Completion;
use crate::store::Project;
use crate::worktree::JobTemplate;

/// The plan step: the code agent writes a plan, which is validated and then waits for approval.
pub fn write_plan(run: &mut Run) -> Result<StepOutcome> {
    match run.catch_up()? {
        CatchUpOutcome::AsFarAsPossible => {}
        CatchUpOutcome::NeedsAgent(reason, finding) => {
            return Ok(StepOutcome::block(reason, finding.message));
        }
        CatchUpOutcome::NeedsPerson(why) => {
            return Ok(StepOutcome::block(BlockReason::Conflict, why));
        }
    }
    if let Completion::Failed(finding) = provision::provision(&run.context, run.job)? {
        return Ok(StepOutcome::block(BlockReason::Setup, finding.message));
    }
    let agent = run.config.roles.require_code()?;
    let written = match run.read_only_turn(Stage::Plan, agent, &run.tip()?, &[])? {
        TurnEnd::Answered(outbox) => outbox.plan,
        TurnEnd::CutShort(next) => return Ok(next),
    };
    run.job.brief.finish_follow_ups();
    if let Ok(content) = &written {
        run.job.brief.plan = Some(content.clone());
    }
    match written.and_then(|content| validate_plan(run, &content)) {
        Ok(plan) => Ok(StepOutcome::block(BlockReason::Plan, plan.outline())),
        Err(error) if error.is::<Refusal>() => {
            let message = format!("{error:#}\n{}", error::hint_of(&error).unwrap_or_default());
            Ok(run.send_back(
                BlockReason::Agent,
                vec![Finding::new(FindingSource::Plan, message.trim_end())],
            ))
        }
        Err(error) => Err(error),
    }
}

/// Parses a plan, and returns an error if it could not be approved as things stand.
fn validate_plan(run: &Run, content: &str) -> Result<Plan> {
    let project = run.context.project;
    let plan = Plan::parse(content, "plan.toml")?;
    create::draft_plan(project, &plan, &job_template_of(project, run.job)?)?;
    Ok(plan)
}

/// Returns what the jobs of a plan inherit from the job that wrote it: the base, the goal, the
/// extra checks and the dependencies.
pub fn job_template_of(project: &Project, planner: &Job) -> Result<JobTemplate> {
    let mut goal = Vec::from_iter(planner.brief.task.clone());
    if planner.brief.openspec {
        goal.push(format!(
            "Implement the OpenSpec change in {}/.",
            planner.openspec_change().folder().display()
        ));
    }
    for follow_up in &planner.brief.follow_ups {
        goal.extend(follow_up.question.clone());
        goal.push(follow_up.text.clone());
    }
    let brief = Brief {
        goal: Some(goal.join("\n\n")),
        planner: Some(planner.key()),
        checks: planner.brief.checks.clone(),
        ..Brief::default()
    };
    JobTemplate::new(project, planner.base.clone(), brief, planner.after.clone())
}
