//! A job's inbox: the follow-ups sent with `tell`. They are appended to a file beside the job's
//! record, whoever has the job's claim, and the record counts how many the agent has been given.
//! Nothing is ever removed from the file, so no race can lose a follow-up.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Project, Store, format};
use crate::error::{Result, refuse};
use crate::files::Lock;
use crate::job::{FollowUp, Job, JobId, TASK_LIMIT};
use crate::text::{self, KIB};

/// The append-only list of the follow-ups sent to one job.
pub struct Inbox<'a> {
    store: &'a Store,
    job: &'a Job,
}

impl<'a> Inbox<'a> {
    pub fn of(store: &'a Store, job: &'a Job) -> Self {
        Self { store, job }
    }

    /// Takes the inbox lock. While it is held, no follow-up is added to the job, and no other process
    /// lands the job or cleans it up.
    pub fn lock(project: &Project, id: &JobId) -> Result<Lock> {
        Lock::wait(&lock_file(&project.store, id), project.cancel())
    }

    /// Takes the inbox locks of several jobs, in an order that can't deadlock.
    pub fn lock_all<'i>(
        project: &Project,
        ids: impl Iterator<Item = &'i JobId>,
    ) -> Result<Vec<Lock>> {
        let files: BTreeSet<_> = ids.map(|id| lock_file(&project.store, id)).collect();
        files
            .iter()
            .map(|file| Lock::wait(file, project.cancel()))
            .collect()
    }

    fn file(&self) -> PathBuf {
        self.store.dir_of(self.job).join("inbox.json")
    }

    pub fn all(&self) -> Result<Vec<FollowUp>> {
        format::read_inbox(&self.file())
    }

    /// Returns whether the job has a follow-up that no agent has finished with, here or in its record.
    pub fn has_open_follow_up(&self) -> Result<bool> {
        Ok(self.job.brief.has_open_follow_up() || !self.unread()?.is_empty())
    }

    /// Returns the follow-ups that are not yet in the job's brief. For an attempt, these include
    /// the follow-ups in the parent job's inbox.
    pub fn unread(&self) -> Result<Vec<FollowUp>> {
        Ok([self.unread_from_parent()?, self.own_unread()?].concat())
    }

    fn own_unread(&self) -> Result<Vec<FollowUp>> {
        Ok(self
            .all()?
            .into_iter()
            .skip(self.job.brief.inbox_read)
            .collect())
    }

    /// Returns the unread follow-ups in the parent job's inbox, if this job is an attempt and the
    /// parent is undecided. This is how one `tell` reaches all of a job's attempts.
    fn unread_from_parent(&self) -> Result<Vec<FollowUp>> {
        let Some(parent) = &self.job.attempt_of else {
            return Ok(Vec::new());
        };
        match self.store.find_by_key(parent)? {
            Some(parent) if parent.is_undecided() => {
                let all = Inbox::of(self.store, &parent).all()?;
                Ok(all
                    .into_iter()
                    .skip(self.job.brief.parent_inbox_read)
                    .collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    pub fn add(&self, _lock: &Lock, follow_ups: Vec<FollowUp>) -> Result<()> {
        let waiting: usize = self
            .unread()?
            .iter()
            .chain(&follow_ups)
            .map(|follow_up| follow_up.text.len())
            .sum();
        if self.job.brief.size() + waiting > TASK_LIMIT {
            refuse!(
                "the task of job '{}' and its follow-ups would pass the limit of {} KiB",
                self.job.id,
                TASK_LIMIT / KIB
            );
        }
        let mut all = self.all()?;
        all.extend(follow_ups);
        self.store.write_durably(&self.file(), &all)
    }
}

impl Job {
    /// Copies the unread follow-ups from the inbox into the brief. Returns whether there were any.
    pub fn read_inbox(&mut self, store: &Store) -> Result<bool> {
        let inbox = Inbox::of(store, self);
        let (from_parent, own) = (inbox.unread_from_parent()?, inbox.own_unread()?);
        self.brief.parent_inbox_read += from_parent.len();
        self.brief.inbox_read += own.len();
        let unread = [from_parent, own].concat();
        let has_unread = !unread.is_empty();
        for follow_up in unread {
            self.add_task_or_follow_up(follow_up);
        }
        Ok(has_unread)
    }
}

/// Jobs share sixteen lock files, so that no file is left behind for each job, and a large batch
/// needs few open files.
fn lock_file(store: &Store, id: &JobId) -> PathBuf {
    let name = format!("inbox-{}", &text::digest(id.case_folded())[..1]);
    store.path("locks").join(name)
}
