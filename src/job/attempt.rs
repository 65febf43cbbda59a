//! Attempts: ordinary jobs that each try the task of one job, which takes over the work of the
//! best.

use serde::{Deserialize, Serialize};

use super::brief::FollowUp;
use super::{Brief, Dependency, Inbox, Job, Project, Purpose, Store, Transition};
use crate::agents::Choice;
use crate::error::Result;

pub const ATTEMPT_LIMIT: u32 = 20;

/// What a job keeps of one of its attempts, which outlasts that one's own record.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    #[serde(flatten)]
    pub job: Dependency,
    #[serde(flatten)]
    pub choice: Choice,
    /// As a run's. None until it has ended one.
    pub outcome: Option<String>,
    pub chosen: bool,
    /// Why it was chosen, or why not.
    pub why: Option<String>,
}

impl Attempt {
    pub fn new(job: Dependency, choice: Choice) -> Self {
        Self {
            job,
            choice,
            outcome: None,
            chosen: false,
            why: None,
        }
    }
}

impl Job {
    /// Whether it has attempts, and has yet to take over one.
    pub fn is_undecided(&self) -> bool {
        self.state().purpose() == Purpose::Choose
    }

    /// The job that it is an attempt at, or else itself.
    pub fn family(&self) -> Dependency {
        self.attempt_of.clone().unwrap_or(self.as_dependency())
    }

    /// The attempts that go wherever the job goes, until it is decided.
    pub fn open_attempts(&self, store: &Store) -> Result<Vec<Job>> {
        let mut open = Vec::new();
        if self.is_undecided() {
            for attempt in &self.attempts {
                open.extend(
                    store
                        .dependency(&attempt.job)?
                        .filter(|job| !job.is_finished()),
                );
            }
        }
        Ok(open)
    }

    /// Brings what it keeps of its open attempts up to date.
    pub fn note_attempts(&mut self, open: &[Job]) {
        for attempt in &mut self.attempts {
            if let Some(job) = open.iter().find(|job| job.as_dependency() == attempt.job)
                && let Some(run) = job.runs.last()
            {
                attempt.outcome = run.outcome.clone();
                attempt.choice.agent = run.agent.clone();
            }
        }
    }

    /// Marks one attempt as chosen. What the open ones have cost becomes the job's, once.
    pub fn choose_attempt(&mut self, chosen: &Dependency, open: &[Job]) {
        self.note_attempts(open);
        if !self.attempts.iter().any(|attempt| attempt.chosen)
            && let Some(own) = self.runs.last_mut()
        {
            for run in open.iter().flat_map(|attempt| &attempt.runs) {
                own.usage += run.usage;
            }
        }
        for attempt in &mut self.attempts {
            attempt.chosen = attempt.job == *chosen;
        }
    }

    /// Makes a draft an attempt at `whole`, with all that `whole` has been told and built on.
    pub fn become_attempt_at(&mut self, whole: &Job, choice: Choice) {
        self.attempt_of = Some(whole.as_dependency());
        self.start = whole.start.clone();
        self.taken = whole.taken.clone();
        self.after = whole.after.clone();
        self.brief = Brief {
            agent: choice.agent,
            model: choice.model,
            heard: 0,
            heard_of_whole: whole.brief.heard,
            ..whole.brief.clone()
        };
    }

    /// Takes the record of an attempt whose commits the job's branch now has. Whatever either was
    /// told, and that attempt's agent never got, is news for the job's next run.
    pub fn take_over(&mut self, project: &Project, attempt: &Job) -> Result<()> {
        let lock = Inbox::lock(project, &self.id)?;
        let missed = self.words_missed_by(&project.store, attempt)?;
        self.take_record(attempt);
        self.brief.heard = Inbox::of(&project.store, self).all()?.len();
        if !missed.is_empty() {
            Inbox::of(&project.store, self).add(&lock, missed)?;
        }
        Ok(())
    }

    fn words_missed_by(&self, store: &Store, attempt: &Job) -> Result<Vec<String>> {
        let mut missed = Vec::new();
        for FollowUp { text, .. } in &self.brief.follow_ups {
            if !attempt
                .brief
                .follow_ups
                .iter()
                .any(|theirs| theirs.text == *text)
            {
                missed.push(text.clone());
            }
        }
        for text in Inbox::of(store, attempt).unheard()? {
            if !missed.contains(&text) {
                missed.push(text);
            }
        }
        Ok(missed)
    }

    fn take_record(&mut self, attempt: &Job) {
        let own = std::mem::replace(&mut self.brief, attempt.brief.clone());

        self.brief.had_session |= own.had_session;
        for check in own.checks {
            if !self.brief.checks.contains(&check) {
                self.brief.checks.push(check);
            }
        }
        self.start = attempt.start.clone();
        self.taken = attempt.taken.clone();
        self.tip = attempt.tip.clone();
        self.apply(Transition::TookOver(Box::new(attempt.state().clone())));
        if self.base != attempt.base
            || self.after != attempt.after
            || self.brief.checks != attempt.brief.checks
        {
            self.apply(Transition::Outdated);
        }
        if let (Some(run), Some(theirs)) = (self.runs.last_mut(), attempt.runs.last()) {
            run.agent = theirs.agent.clone();
            run.chosen = theirs.chosen.clone();
            run.rounds = theirs.rounds;
            run.stages.extend(theirs.stages.iter().cloned());
        }
    }
}
