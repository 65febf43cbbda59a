//! Finds the attempts and parent jobs that a run has to include.

use crate::error::Result;
use crate::job::JobId;
use crate::store::{Inbox, Presence, Project};

/// The jobs that a run includes in addition to the requested jobs.
#[derive(Default)]
pub struct RelatedJobs {
    /// The attempts of the requested jobs. They get the same follow-up as their parent jobs.
    pub attempts: Vec<JobId>,
    /// The parent jobs of the requested attempts. They only wait to choose a winner.
    pub parents: Vec<JobId>,
}

impl RelatedJobs {
    /// Finds the jobs to run along with `ids`. An attempt that has passed is left out, unless there
    /// is a new follow-up for it.
    pub fn of(project: &Project, ids: &[JobId], has_text: bool) -> Result<Self> {
        let store = &project.store;
        let mut related = Self::default();
        for id in ids {
            let Some(job) = store.live(id)? else { continue };
            for attempt in job.open_attempts(store)? {
                let has_follow_up = has_text || !Inbox::of(store, &attempt).unread()?.is_empty();
                if !ids.contains(&attempt.id)
                    && (has_follow_up || attempt.progress.passed().is_none())
                {
                    related.attempts.push(attempt.id);
                }
            }
            if let Some(parent_key) = &job.attempt_of
                && let Some(parent_key) = store.find_by_key(parent_key)?
                && parent_key.is_undecided()
                && !parent_key.is_finished()
                && !ids.contains(&parent_key.id)
                && !related.parents.contains(&parent_key.id)
                && !Presence::Queued.is_present(store, &parent_key.id)?
            {
                related.parents.push(parent_key.id);
            }
        }
        Ok(related)
    }
}
