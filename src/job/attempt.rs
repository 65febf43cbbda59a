//! Attempts: several tries at one job's task. Each attempt is an ordinary job, and the parent job
//! takes over the work of the best attempt.

use super::{Brief, Job, JobKey, Purpose};
use crate::agents::AgentChoice;

/// The most attempts that one job may have.
pub const ATTEMPT_LIMIT: u32 = 20;

impl Job {
    /// Returns whether the job has attempts and has not yet taken over the work of one.
    pub fn is_undecided(&self) -> bool {
        self.progress.purpose() == Purpose::Choose
    }

    /// Returns the key of the parent job if this job is an attempt, and otherwise its own key. A
    /// job and all its attempts therefore give the same key.
    pub fn family_key(&self) -> JobKey {
        self.attempt_of.clone().unwrap_or(self.key())
    }

    /// Copies the outcome and agent of each open attempt's last run into the job's summaries.
    pub fn update_attempt_summaries(&mut self, open: &[Job]) {
        for attempt in &mut self.attempts {
            if let Some(job) = open.iter().find(|job| job.key() == attempt.job)
                && let Some(run) = job.runs.last()
            {
                attempt.outcome = run.outcome;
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
            inbox_read: 0,
            parent_inbox_read: parent.brief.inbox_read,
            ..parent.brief.clone()
        };
    }
}
