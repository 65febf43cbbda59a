//! Takes one job through its steps, from wherever its record says that it is.

use crate::error::Result;
use crate::job::{Stage, Step};
use crate::run::{Run, RunPause, StepOutcome};
use crate::{attempts, plans};

/// Runs the job's steps until it is ready, is blocked or has to wait.
pub(super) fn advance(mut run: Run) -> Result<RunPause> {
    let pause = take_steps(&mut run);
    // This is recorded after an error too, but the error of the step is the one to report.
    let recorded = run.leave();
    let pause = pause?;
    recorded?;
    Ok(pause)
}

fn take_steps(run: &mut Run) -> Result<RunPause> {
    while let Some(step) = run.next_step()? {
        run.context.project.cancel().check()?;
        let outcome = match step {
            Step::Code => run.code()?,
            Step::Plan => plans::write_plan(run)?,
            Step::Choose => attempts::choose(run)?,
            Step::Commit => run.commit()?,
            Step::CatchUp { passed } => run.catch_up_when_ready(&passed)?,
            Step::Checks { commit } => run.checks(&commit)?,
            Step::Review { commit } => run.review(Stage::Review, &commit)?,
            Step::Verify { commit } => run.review(Stage::Verify, &commit)?,
        };
        match outcome {
            StepOutcome::Apply(transition) => run.apply(transition)?,
            StepOutcome::Pause(pause) => return Ok(pause),
        }
    }
    Ok(RunPause::Ended)
}
