//! Attempts: several tries at one job's task. Each attempt is an ordinary job, and the parent job
//! takes over the work of the best attempt.

use serde::{Deserialize, Serialize};

use super::brief::FollowUp;
use super::{Brief, Inbox, Job, JobKey, Project, Purpose, Store, Transition};
use crate::agents::AgentChoice;
use crate::error::Result;

/// The most attempts that one job may have.
pub const ATTEMPT_LIMIT: u32 = 20;

/// A parent job's summary of one of its attempts. The summary outlasts the attempt's own record.
#[derive(Clone, Serialize, Deserialize)]
pub struct AttemptSummary {
    #[serde(flatten)]
    pub job: JobKey,
    #[serde(flatten)]
    pub choice: AgentChoice,
    /// The outcome of the attempt's last run, as in `RunRecord`. `None` until a run has ended.
    pub outcome: Option<String>,
    /// Whether this attempt is the winner.
    pub chosen: bool,
    /// Why the attempt was or wasn't chosen.
    pub why: Option<String>,
}

impl AttemptSummary {
    pub fn new(job: JobKey, choice: AgentChoice) -> Self {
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
    /// Returns whether the job has attempts and has not yet taken over the work of one.
    pub fn is_undecided(&self) -> bool {
        self.state().purpose() == Purpose::Choose
    }

    /// Returns the key of the parent job if this job is an attempt, and otherwise its own key. A
    /// job and all its attempts therefore give the same key.
    pub fn family_key(&self) -> JobKey {
        self.attempt_of.clone().unwrap_or(self.key())
    }

    /// Returns the job's live attempts, to which commands on the job also apply. Returns none once
    /// the job has taken over a winner.
    pub fn open_attempts(&self, store: &Store) -> Result<Vec<Job>> {
        let mut open = Vec::new();
        if self.is_undecided() {
            for attempt in &self.attempts {
                open.extend(
                    store
                        .find_by_key(&attempt.job)?
                        .filter(|job| !job.is_finished()),
                );
            }
        }
        Ok(open)
    }

    /// Copies the outcome and agent of each open attempt's last run into the job's summaries.
    pub fn update_attempt_summaries(&mut self, open: &[Job]) {
        for attempt in &mut self.attempts {
            if let Some(job) = open.iter().find(|job| job.key() == attempt.job)
                && let Some(run) = job.runs.last()
            {
                attempt.outcome = run.outcome.clone();
                attempt.choice.agent = run.agent.clone();
            }
        }
    }

    /// Marks one attempt as the winner. The first time that a winner is chosen, the usage of all
    /// open attempts is added to the job's last run.
    pub fn choose_attempt(&mut self, chosen: &JobKey, open: &[Job]) {
        self.update_attempt_summaries(open);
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

    /// Turns this draft job into an attempt at the given parent job, copying the parent's task,
    /// follow-ups, dependencies and upstream commits.
    pub fn become_attempt_of(&mut self, parent: &Job, choice: AgentChoice) {
        self.attempt_of = Some(parent.key());
        self.start = parent.start.clone();
        self.taken = parent.taken.clone();
        self.after = parent.after.clone();
        self.brief = Brief {
            agent: choice.agent,
            model: choice.model,
            heard: 0,
            heard_of_whole: parent.brief.heard,
            ..parent.brief.clone()
        };
    }

    /// Copies the brief and state of the winning attempt, whose commits the job's branch already
    /// has. Any follow-up to the job or the attempt that the attempt's agent never received goes
    /// into the job's inbox, for the next run.
    pub fn take_over(&mut self, project: &Project, attempt: &Job) -> Result<()> {
        let lock = Inbox::lock(project, &self.id)?;
        let missed = self.follow_ups_missed_by(&project.store, attempt)?;
        self.copy_record_from(attempt);
        self.brief.heard = Inbox::of(&project.store, self).all()?.len();
        if !missed.is_empty() {
            Inbox::of(&project.store, self).add(&lock, missed)?;
        }
        Ok(())
    }

    /// Returns the follow-ups, to this job or to `attempt`, that the attempt's agent never got.
    fn follow_ups_missed_by(&self, store: &Store, attempt: &Job) -> Result<Vec<String>> {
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
        for text in Inbox::of(store, attempt).unread()? {
            if !missed.contains(&text) {
                missed.push(text);
            }
        }
        Ok(missed)
    }

    fn copy_record_from(&mut self, attempt: &Job) {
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
