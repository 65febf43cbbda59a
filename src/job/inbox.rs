//! What `tell` has said to a job. Whoever holds the job, the words go in a file beside its record
//! that only grows, and the record counts how many its agent has been given. So no race loses any.

use std::path::PathBuf;

use super::{Job, JobId, Project, Store, TASK_LIMIT};
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::text::{self, KIB};

pub struct Inbox<'a> {
    store: &'a Store,
    job: &'a Job,
}

impl<'a> Inbox<'a> {
    pub fn of(store: &'a Store, job: &'a Job) -> Self {
        Self { store, job }
    }

    /// Keeps others from telling the job anything, and from cleaning it up.
    pub fn lock(project: &Project, id: &JobId) -> Result<Lock> {
        // A few files serve all jobs, so that none is left behind for each.
        let name = format!("inbox-{}", &text::digest(id.folded())[..2]);
        Lock::wait(&project.store.path("locks").join(name), project.cancel())
    }

    fn file(&self) -> PathBuf {
        self.store.dir_of(self.job).join("inbox.json")
    }

    pub(super) fn all(&self) -> Result<Vec<String>> {
        Ok(files::read_json(&self.file())?.unwrap_or_default())
    }

    pub fn unheard(&self) -> Result<Vec<String>> {
        Ok([self.unheard_of_whole()?, self.own_unheard()?].concat())
    }

    fn own_unheard(&self) -> Result<Vec<String>> {
        Ok(self.all()?.into_iter().skip(self.job.brief.heard).collect())
    }

    /// Each attempt reads its job's inbox too, so one `tell` reaches them all.
    fn unheard_of_whole(&self) -> Result<Vec<String>> {
        let Some(whole) = &self.job.attempt_of else {
            return Ok(Vec::new());
        };
        match self.store.dependency(whole)? {
            Some(whole) if whole.is_undecided() => {
                let all = Inbox::of(self.store, &whole).all()?;
                Ok(all
                    .into_iter()
                    .skip(self.job.brief.heard_of_whole)
                    .collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    pub fn add(&self, _lock: &Lock, texts: Vec<String>) -> Result<()> {
        let waiting: usize = self.unheard()?.iter().chain(&texts).map(String::len).sum();
        if self.job.brief.size() + waiting > TASK_LIMIT {
            refuse!(
                "the task of job '{}' and its follow-ups would pass the limit of {} KiB",
                self.job.id,
                TASK_LIMIT / KIB
            );
        }
        let mut all = self.all()?;
        all.extend(texts);
        // Unlike a record, this can't be made again from what git knows.
        files::write_durably(&self.file(), serde_json::to_vec_pretty(&all)?)
    }
}

impl Job {
    /// Adds what it has been told to its task, and says whether there was anything.
    pub fn hear(&mut self, store: &Store) -> Result<bool> {
        let inbox = Inbox::of(store, self);
        let (of_whole, own) = (inbox.unheard_of_whole()?, inbox.own_unheard()?);
        self.brief.heard_of_whole += of_whole.len();
        self.brief.heard += own.len();
        let unheard = [of_whole, own].concat();
        let has_news = !unheard.is_empty();
        for text in unheard {
            self.add_words(text);
        }
        Ok(has_news)
    }
}
