//! One job's loop. Each step does its one thing and names a transition, and the job's state says
//! which step comes next. That is saved, so that any run can go on from there.

mod catch_up;
mod checks;
mod choose;
mod holdoff;
mod night;
mod planning;
pub mod prompt;
mod ranking;
mod review;
mod session;
mod steps;
mod terms;
mod turns;

pub use self::choose::take_over;
pub use self::night::Night;
pub use self::planning::blueprint_of;
pub use self::session::Session;
pub use self::terms::{Options, Terms, begin, conclude};
use crate::cancel::Interrupted;
use crate::error::{Report, Result};
use crate::flags;
use crate::git::{self, Oid, Repo};
use crate::guard::Exhausted;
use crate::job::{
    Claim, Event, Finding, Holdup, Job, Project, Reason, RunRecord, Stage, Step, Transition,
};
use crate::process::TimedOut;
use crate::stage::StageContext;
use crate::workspace;

/// Why [`advance`] returned.
pub enum Pause {
    /// The job's state says how.
    Ended,
    HeldUp(Holdup),
    /// It has taken over an attempt, whose agent is its own from now on.
    Chose,
}

/// What a step comes to.
enum Next {
    Apply(Transition),
    Pause(Pause),
}

impl Next {
    fn block(reason: Reason, detail: String) -> Self {
        Self::Apply(Transition::Blocked { reason, detail })
    }
}

struct Run<'a> {
    context: StageContext<'a>,
    job: &'a mut Job,
    terms: &'a Terms,
    night: &'a Night,
    /// Once is enough: what the base gains later is met at landing.
    has_caught_up: bool,
    /// What the code agent last said or printed in this run.
    last_words: Option<String>,
}

/// Takes a job that [`begin`] has prepared as far as it can go. After an error, [`fail`] settles
/// it.
pub fn advance(
    project: &Project,
    claim: &Claim,
    job: &mut Job,
    terms: &Terms,
    night: &Night,
) -> Result<Pause> {
    let context = StageContext::of_job(project, claim, job)?;
    let mut run = Run {
        context,
        job,
        terms,
        night,
        has_caught_up: false,
        last_words: None,
    };
    run.resume()?;
    let pause = run.take_steps();
    let noted = run.note_what_is_left();
    let pause = pause?;
    noted?;
    Ok(pause)
}

/// Blocks a job whose run ended with an error. An interruption leaves it where it is.
pub fn fail(job: &mut Job, error: &Report) {
    if error.is::<Interrupted>() {
        return;
    }
    let reason = if error.is::<TimedOut>() {
        Reason::Timeout
    } else if error.is::<Exhausted>() {
        Reason::Resources
    } else {
        Reason::Internal
    };
    job.apply(Transition::Blocked {
        reason,
        detail: format!("{error:#}"),
    });
}

impl<'a> Run<'a> {
    /// Takes up the worktree as the last run, or a person since, left it.
    fn resume(&mut self) -> Result<()> {
        self.clear_stale_locks()?;
        workspace::undo_cut_off_inspection(&self.context, self.job)?;
        workspace::show_to_hooks(&self.context, self.job)?;
        workspace::reapply(&self.context, self.job)?;
        self.job.apply(Transition::Resumed);
        if let Some(commit) = self.job.state().step().and_then(Step::judged)
            && !self.context.holds(commit)?
        {
            self.job.apply(Transition::Edited);
        }
        Ok(())
    }

    fn take_steps(&mut self) -> Result<Pause> {
        while let Some(step) = self.next_step()? {
            self.context.project.cancel().check()?;
            self.context.round = self.job.state().round();
            let next = match step {
                Step::Code => self.code()?,
                Step::Plan => self.plan()?,
                Step::Choose => self.choose()?,
                Step::Commit => self.commit()?,
                Step::CatchUp { passed } => self.catch_up_when_ready(&passed)?,
                Step::Checks { commit } => self.checks(&commit)?,
                Step::Review { commit } => self.review(Stage::Review, &commit)?,
                Step::Verify { commit } => self.review(Stage::Verify, &commit)?,
            };
            match next {
                Next::Apply(transition) => self.apply(transition)?,
                Next::Pause(pause) => return Ok(pause),
            }
        }
        Ok(Pause::Ended)
    }

    /// Whatever the user has told the job meanwhile comes first, once its agent's work is
    /// committed.
    fn next_step(&mut self) -> Result<Option<Step>> {
        let can_hear = self.terms.rounds > 0
            && !self.job.is_undecided()
            && self.job.state().step() != Some(&Step::Commit);
        if can_hear && self.job.hear(&self.context.project.store)? {
            self.job.apply(Transition::Heard);
            self.save()?;
        }
        Ok(self.job.state().step().cloned())
    }

    fn apply(&mut self, transition: Transition) -> Result<()> {
        let rounds_before = self.job.state().rounds();
        self.job.apply(transition);
        flags::hold_if_flagged(&self.context.settings, self.job);
        if self.job.state().rounds() > rounds_before {
            let event = Event::SentBack(&self.job.id, self.job.state().findings());
            self.context.project.emit(event);
        }
        self.save()
    }

    fn send_back(&self, reason: Reason, findings: Vec<Finding>) -> Next {
        Next::Apply(Transition::SentBack {
            reason,
            findings,
            rounds: self.terms.rounds,
        })
    }

    /// Lets a person's later edits be told from the run's.
    fn note_what_is_left(&mut self) -> Result<()> {
        if self.job.state().passed().is_some() {
            return Ok(());
        }
        let files = self.context.worktree.snapshot(self.repo())?.files;
        self.apply(Transition::Left { files })
    }

    /// A git of the agent's, or of a killed run's, may have left some.
    fn clear_stale_locks(&self) -> Result<()> {
        let mut files = self.context.worktree.lockable_files();
        files.push(self.repo().common().join(git::heads(&self.job.id.branch())));
        git::clear_stale_locks(&files)
    }

    fn save(&self) -> Result<()> {
        self.context.project.store.save(self.job)
    }

    fn repo(&self) -> &'a Repo {
        &self.context.project.repo
    }

    fn tip(&self) -> Result<Oid> {
        self.job.require_last_commit(self.repo())
    }

    fn record(&mut self) -> &mut RunRecord {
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

    fn reason_after(error: Report) -> Option<Reason> {
        let start = Oid::parse("a".repeat(40)).unwrap();
        let base = Base::Branch("main".to_owned());
        let mut job = Job::new("one".parse().unwrap(), 1, base, "one".into(), start);
        job.apply(Transition::RunBegan {
            from: None,
            rounds: 3,
        });
        fail(&mut job, &error);
        job.state().blocked().map(|block| block.reason)
    }

    #[test]
    fn our_own_failures_are_internal_and_an_interruption_is_none() {
        let panic = catch_panic::<()>(|| panic!("out of range")).unwrap_err();
        assert!(panic.to_string().contains("out of range"));
        assert_eq!(reason_after(panic), Some(Reason::Internal));
        assert_eq!(
            reason_after(refusal!("git add failed")),
            Some(Reason::Internal)
        );
        assert_eq!(
            reason_after(Report::new(Interrupted).wrap_err("in setup")),
            None
        );
    }
}
