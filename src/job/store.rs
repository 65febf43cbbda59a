//! The state folder, `<common git dir>/git-agent/`. Finished jobs are filed apart from live ones,
//! so that however many there are, they cost a listing nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Dependency, Job, JobId};
use crate::error::{AtPath, Report, Result, refusal, refuse};
use crate::{files, text};

const FORMAT: u32 = 1;
const RECORD: &str = "job.json";

pub struct Store {
    dir: PathBuf,
}

/// The live jobs, and those whose records can't be read.
#[derive(Default)]
pub struct Live {
    pub jobs: Vec<Job>,
    pub damaged: Vec<(JobId, Report)>,
}

impl Store {
    pub fn open(common: &Path) -> Result<Self> {
        let store = Self {
            dir: common.join("git-agent"),
        };
        let file = store.path("version");
        let version = files::optional(fs::read_to_string(&file)).at(&file)?;
        match version.map(|version| version.trim().parse::<u32>()) {
            Some(Ok(found)) if found > FORMAT => refuse!(
                "a newer git-agent wrote this repository's jobs: they have format {found}, and this one reads {FORMAT}";
                "upgrade git-agent"
            ),
            Some(Err(_)) => {
                refuse!("'{}' is damaged", file.display(); "it should hold the number {FORMAT} alone")
            }
            _ => Ok(store),
        }
    }

    /// Marks the folder with its format, before anything else is written to it.
    pub fn prepare(&self) -> Result<()> {
        let file = self.path("version");
        if file.exists() {
            Ok(())
        } else {
            files::write(&file, format!("{FORMAT}\n"))
        }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.join(name)
    }

    pub fn live_dir(&self, id: &JobId) -> PathBuf {
        self.path("jobs").join(id.as_str())
    }

    pub fn finished_dir(&self, job: &Job) -> PathBuf {
        self.path(format!("finished/{}/{}", job.id, job.serial))
    }

    /// Holds the job's record, logs and prompts.
    pub fn dir_of(&self, job: &Job) -> PathBuf {
        if job.end.is_some() {
            self.finished_dir(job)
        } else {
            self.live_dir(&job.id)
        }
    }

    pub fn save(&self, job: &Job) -> Result<()> {
        files::write_json(&self.dir_of(job).join(RECORD), job)
    }

    /// Writes the record where its `end` says it belongs, and moves its logs along.
    pub fn refile(&self, job: &Job) -> Result<()> {
        let from = if job.end.is_some() {
            self.live_dir(&job.id)
        } else {
            self.finished_dir(job)
        };
        if from.join(RECORD).exists() {
            files::remove(&self.dir_of(job))?;
            files::rename(&from, &self.dir_of(job))?;
        }
        self.save(job)
    }

    pub fn live(&self, id: &JobId) -> Result<Option<Job>> {
        let job = files::read_json::<Job>(&self.live_dir(id).join(RECORD)).map_err(|error| {
            refusal!("the record of job '{id}' is damaged: {}", error.root_cause(); "'git agent doctor --fix' mends it, and loses no work")
        })?;
        Ok(job
            .filter(|job| job.id == *id)
            .map(|job| Job { end: None, ..job }))
    }

    pub fn live_ids(&self) -> Vec<JobId> {
        self.ids_in("jobs")
    }

    pub fn finished_ids(&self) -> Vec<JobId> {
        self.ids_in("finished")
    }

    pub fn ids_in(&self, folder: &str) -> Vec<JobId> {
        files::children(&self.path(folder))
            .unwrap_or_default()
            .iter()
            .filter_map(|dir| files::name(dir).parse().ok())
            .collect()
    }

    pub fn all_live(&self) -> Live {
        let mut live = Live::default();
        for id in self.live_ids() {
            match self.live(&id) {
                Ok(job) => live.jobs.extend(job),
                Err(error) => live.damaged.push((id, error)),
            }
        }
        live.jobs.sort_by_key(|job| job.created);
        live
    }

    /// The folders of the finished jobs that had this id, oldest first.
    pub fn finished_dirs(&self, id: &JobId) -> Vec<(u32, PathBuf)> {
        let dirs = files::children(&self.path("finished").join(id.as_str())).unwrap_or_default();
        let mut dirs: Vec<_> = dirs
            .into_iter()
            .filter_map(|dir| Some((files::name(&dir).parse().ok()?, dir)))
            .collect();
        dirs.sort();
        dirs
    }

    pub fn finished_in(&self, dir: &Path) -> Result<Option<Job>> {
        Ok(files::read_json::<Job>(&dir.join(RECORD))?.filter(|job| job.end.is_some()))
    }

    /// Every finished job whose record can be read.
    pub fn all_finished(&self) -> Vec<Job> {
        let dirs = self
            .finished_ids()
            .into_iter()
            .flat_map(|id| self.finished_dirs(&id));
        dirs.filter_map(|(_, dir)| self.finished_in(&dir).ok()?)
            .collect()
    }

    pub fn next_serial(&self, id: &JobId) -> u32 {
        self.finished_dirs(id)
            .last()
            .map_or(1, |(serial, _)| serial + 1)
    }

    /// The live job of this id, else the latest finished one.
    pub fn newest(&self, id: &JobId) -> Result<Option<Job>> {
        match (self.live(id)?, self.finished_dirs(id).last()) {
            (None, Some((_, dir))) => self.finished_in(dir),
            (live, _) => Ok(live),
        }
    }

    pub fn require_any(&self, id: &JobId) -> Result<Job> {
        self.newest(id)?.ok_or_else(|| {
            let ids: BTreeSet<_> = self
                .live_ids()
                .into_iter()
                .chain(self.finished_ids())
                .collect();
            match text::nearest(id.as_str(), ids.iter().map(JobId::as_str)) {
                Some(meant) => refusal!("there is no job '{id}'"; "did you mean '{meant}'?"),
                None => refusal!("there is no job '{id}'"; "'git agent list --all' shows the jobs"),
            }
        })
    }

    pub fn require_live(&self, id: &JobId) -> Result<Job> {
        let job = self.require_any(id)?;
        if job.end.is_some() {
            refuse!("job '{id}' is finished"; "'git agent restore {id}' brings it back");
        }
        Ok(job)
    }

    /// The very job that a dependency was made for, whichever has its id now.
    pub fn dependency(&self, dependency: &Dependency) -> Option<Job> {
        let Dependency { id, serial } = dependency;
        let live = self
            .live(id)
            .ok()
            .flatten()
            .filter(|job| job.serial == *serial);
        live.or_else(|| {
            self.finished_in(&self.path(format!("finished/{id}/{serial}")))
                .ok()?
        })
    }
}
