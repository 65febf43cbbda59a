//! The loop that runs one job. Each step does its work and returns a transition, and the job's new
//! state says which step comes next. The state is saved after every step, so a later run can
//! resume from there.

mod budget;
mod catch_up;
mod checks;
mod code;
mod conversation;
mod holdoff;
mod numbered_diff;
mod other_jobs;
pub mod prompt;
mod review;
mod run_config;
mod runner_state;
mod session;
mod templates;
mod turns;

pub use self::catch_up::CatchUpOutcome;
pub use self::run_config::{JobRunOptions, RunConfig, record_end, record_start};
pub use self::runner_state::RunnerState;
pub use self::session::Session;
pub use self::turns::TurnEnd;
use crate::agents::BreakCause;
use crate::cancel::Interrupted;
use crate::error::{Report, Result};
use crate::git::{self, Oid, Repo};
use crate::guard::ResourceExhausted;
use crate::job::{BlockReason, Finding, Job, RunRecord, Step, Transition};
use crate::process::TimedOut;
use crate::stage::{StageContext, WrapperFailed};
use crate::store::{Claim, Event, HoldoffWait, Project};
use crate::{flags, worktree};

/// Why a job's steps have stopped.
pub enum RunPause {
    /// The run can go no further. The job's state says whether it is ready, blocked or unfinished.
    Ended,
    /// Every agent that could do the next stage is held off, so the job has to wait.
    AgentsHeldOff(HoldoffWait),
    /// The job has taken over one of its attempts, and must continue with that attempt's agent.
    ChoseAttempt,
}

/// The result of one step: a transition to apply, or a reason to leave the loop.
pub enum StepOutcome {
    Apply(Transition),
    Pause(RunPause),
}

impl StepOutcome {
    pub fn block(reason: BlockReason, detail: String) -> Self {
        Self::Apply(Transition::Blocked { reason, detail })
    }
}

/// A job that a worker is running, with all that its steps need. `schedule::steps` calls the steps.
pub struct Run<'a> {
    pub context: StageContext<'a>,
    pub claim: &'a Claim,
    pub job: &'a mut Job,
    pub config: &'a RunConfig,
    runner: &'a RunnerState,
    /// Whether the job's upstreams have been merged in. Once is enough, because commits that the
    /// base gains later are merged at landing.
    has_caught_up: bool,
    /// What the code agent last said or printed in this run.
    last_agent_message: Option<String>,
    /// Why the client broke the last turn off, until the next turn has been told.
    last_break: Option<BreakCause>,
}

/// Blocks a job whose run ended with an error. If the error is an interruption, the job's state is
/// left unchanged, so that the run can be resumed.
pub fn block_on_error(job: &mut Job, error: &Report) {
    if error.is::<Interrupted>() {
        return;
    }
    let reason = if error.is::<TimedOut>() {
        BlockReason::Timeout
    } else if error.is::<ResourceExhausted>() {
        BlockReason::Resources
    } else if error.is::<WrapperFailed>() {
        BlockReason::Limit
    } else {
        BlockReason::Internal
    };
    job.progress.block(reason, format!("{error:#}"));
}

impl<'a> Run<'a> {
    /// Takes over the job's worktree. [`record_start`] must have been called first.
    pub fn enter(
        project: &'a Project,
        claim: &'a Claim,
        job: &'a mut Job,
        config: &'a RunConfig,
        runner: &'a RunnerState,
    ) -> Result<Self> {
        let context = StageContext::of_job(project, claim, job)?;
        let mut run = Self {
            context,
            claim,
            job,
            config,
            runner,
            has_caught_up: false,
            last_agent_message: None,
            last_break: None,
        };
        run.resume()?;
        Ok(run)
    }

    /// Recovers the worktree from whatever the last run left, and notices any edits made since.
    fn resume(&mut self) -> Result<()> {
        self.clear_stale_locks()?;
        worktree::undo_interrupted_read_only_stage(&self.context, self.claim, self.job)?;
        self.job.progress.apply(Transition::WorktreeEntered)?;
        self.save()?;
        worktree::run_hooks_on_agent_commits(&self.context, self.job)?;
        worktree::reapply(&self.context, self.claim, self.job)?;
        if let Some(commit) = self.job.progress.step().and_then(Step::judged)
            && !self.context.is_clean_at(commit)?
        {
            self.job.progress.apply(Transition::EditedWhileJudged)?;
        }
        Ok(())
    }

    /// Returns the next step, after taking any new follow-ups from the job's inbox. Follow-ups send
    /// the job back to its agent, but not until the agent's current work is committed.
    pub fn next_step(&mut self) -> Result<Option<Step>> {
        let can_take_follow_ups = self.config.rounds > 0
            && !self.job.is_undecided()
            && self.job.progress.step() != Some(&Step::Commit);
        // A follow-up can also be open from an earlier run, if this one began after the code step.
        let is_agents_step = self.job.progress.step().is_some_and(Step::takes_a_round);
        let is_skipped = self.job.brief.has_open_follow_up()
            && !is_agents_step
            && self.job.progress.blocked().is_none();
        if can_take_follow_ups && (self.job.read_inbox(&self.context.project.store)? || is_skipped)
        {
            self.job
                .progress
                .apply(Transition::FollowUpAddedWhileRunning)?;
            self.save()?;
        }
        self.context.round = self.job.progress.round();
        Ok(self.job.progress.step().cloned())
    }

    pub fn apply(&mut self, transition: Transition) -> Result<()> {
        let rounds_before = self.job.progress.rounds();
        self.job.progress.apply(transition)?;
        flags::hold_if_flagged(&self.context.settings, self.job)?;
        if self.job.progress.rounds() > rounds_before {
            let event = Event::SentBack(&self.job.id, self.job.progress.findings());
            self.context.project.emit(event);
        }
        self.save()
    }

    /// Returns the job to its code agent with `findings`, or blocks it if no round is left.
    pub fn send_back(&self, reason: BlockReason, findings: Vec<Finding>) -> StepOutcome {
        StepOutcome::Apply(Transition::SentBack {
            reason,
            findings,
            rounds: self.config.rounds,
        })
    }

    /// Gives the worktree back, and records the files that the run leaves in it.
    pub fn leave(self) -> Result<()> {
        // The tree that passed is what the worktree has, so it needs no snapshot.
        let files = match self.job.progress.passed() {
            Some(tree) => tree.clone(),
            None => self.context.worktree.snapshot(self.repo())?.files,
        };
        self.job
            .progress
            .apply(Transition::WorktreeLeft { files })?;
        self.save()
    }

    /// Removes git lock files that were left behind by the agent's git or by a killed run.
    fn clear_stale_locks(&self) -> Result<()> {
        let mut files = self.context.worktree.lockable_files();
        files.push(
            self.repo()
                .common()
                .join(git::branch_ref(&self.job.id.branch())),
        );
        git::clear_stale_locks(&files)
    }

    pub fn save(&self) -> Result<()> {
        self.claim.save(self.job)
    }

    pub fn repo(&self) -> &'a Repo {
        &self.context.project.repo
    }

    pub fn tip(&self) -> Result<Oid> {
        self.job.require_last_commit(self.repo())
    }

    /// Returns the record of the current run.
    fn run_record(&mut self) -> &mut RunRecord {
        self.job
            .runs
            .last_mut()
            .expect("a run is recorded before it begins")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::{catch_panic, refusal};
    use crate::git::Base;

    fn reason_after(error: Report) -> Option<BlockReason> {
        let start = Oid::parse("a".repeat(40)).unwrap();
        let base = Base::Branch("main".to_owned());
        let mut job = Job::new("one".parse().unwrap(), 1, base, "one".into(), start);

        block_on_error(&mut job, &error);
        job.progress.blocked().map(|block| block.reason)
    }

    #[test]
    fn our_own_failures_are_internal_and_an_interruption_is_none() {
        let panic = catch_panic::<()>(|| panic!("out of range")).unwrap_err();
        assert!(panic.to_string().contains("out of range"));
        assert_eq!(reason_after(panic), Some(BlockReason::Internal));
        assert_eq!(
            reason_after(refusal!("git add failed")),
            Some(BlockReason::Internal)
        );
        assert_eq!(
            reason_after(Report::new(Interrupted).wrap_err("in setup")),
            None
        );
    }
}
