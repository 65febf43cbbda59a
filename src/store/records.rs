//! The state folder, `<common git dir>/git-agent/`. Finished jobs are stored apart from live jobs,
//! so that their number doesn't slow down a listing.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::format::{self, FORMAT};
use super::landing_log::LandingLog;
use crate::error::{Report, Result, refusal, refuse};
use crate::job::{Job, JobId, JobKey};
use crate::{files, text};

/// The name of the file that holds a job's record.
pub const RECORD_FILE: &str = "job.json";

/// Reads and writes the job records in the state folder.
#[derive(Clone)]
pub struct Store {
    dir: PathBuf,
}

/// The result of reading many records: the readable jobs, and an error for each damaged record.
#[derive(Default)]
pub struct Records {
    pub jobs: Vec<Job>,
    pub damaged: Vec<(JobId, Report)>,
}

impl Store {
    pub fn open(common: &Path) -> Result<Self> {
        let store = Self {
            dir: common.join("git-agent"),
        };
        if let Some(found) = store.version()?
            && found > FORMAT
        {
            refuse!(
                "a newer git-agent wrote this repository's jobs: \
                 they have format {found}, and this one reads {FORMAT}";
                "upgrade git-agent"
            );
        }
        Ok(store)
    }

    fn version(&self) -> Result<Option<u32>> {
        let file = self.path("version");
        let Some(line) = files::read_line(&file)? else {
            return Ok(None);
        };
        // A power cut may leave the file empty. Ignoring it is safe, since records in a newer
        // format would still not be misread.
        if line.trim_matches('\0').is_empty() {
            return Ok(None);
        }
        match line.parse() {
            Ok(version) => Ok(Some(version)),
            Err(_) => refuse!(
                "'{}' is damaged", file.display();
                "it should hold the number {FORMAT} alone"
            ),
        }
    }

    /// Writes the format version to the state folder. Call this before writing anything else there.
    pub fn prepare(&self) -> Result<()> {
        if self.version()? != Some(FORMAT) {
            files::write(&self.path("version"), format!("{FORMAT}\n"))?;
        }
        Ok(())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.join(name)
    }

    pub fn live_dir(&self, id: &JobId) -> PathBuf {
        self.path("jobs").join(id.as_str())
    }

    pub fn finished_dir(&self, id: &JobId, serial: u32) -> PathBuf {
        self.path(format!("finished/{id}/{serial}"))
    }

    /// Returns the folder that holds the job's record, logs and prompts.
    pub fn dir_of(&self, job: &Job) -> PathBuf {
        if job.is_finished() {
            self.finished_dir(&job.id, job.serial)
        } else {
            self.live_dir(&job.id)
        }
    }

    /// Only [`super::Claim`] calls this.
    pub(super) fn save(&self, job: &Job) -> Result<()> {
        let file = self.dir_of(job).join(RECORD_FILE);
        // Git can rebuild the rest of a record, but not what a person has typed or approved.
        if job.brief.task.is_some()
            || !job.brief.follow_ups.is_empty()
            || !job.evidence.approvals.is_empty()
        {
            self.write_durably(&file, job)
        } else {
            files::write_json(&file, job)
        }
    }

    /// Writes a file in the state folder, and returns once a power cut could no longer lose it.
    pub(super) fn write_durably(&self, file: &Path, value: &impl Serialize) -> Result<()> {
        let is_new = !file.exists();
        files::write_durably(file, serde_json::to_vec_pretty(value)?)?;
        // A new file's folders may be new too.
        let top = if is_new {
            self.dir.parent()
        } else {
            file.parent()
        };
        files::sync_folders(file, top.unwrap_or(&self.dir))
    }

    /// Saves a job that has just finished or been restored, first moving its folder, logs included,
    /// between `jobs/` and `finished/`.
    pub(super) fn move_and_save(&self, job: &Job) -> Result<()> {
        let from = if job.is_finished() {
            self.live_dir(&job.id)
        } else {
            self.finished_dir(&job.id, job.serial)
        };
        if from.join(RECORD_FILE).exists() {
            files::remove(&self.dir_of(job))?;
            files::rename(&from, &self.dir_of(job))?;
        }
        self.save(job)
    }

    /// Reads the live job with this id, if there is one.
    pub fn live(&self, id: &JobId) -> Result<Option<Job>> {
        let Some(mut job) = self.read(id, &self.live_dir(id))? else {
            return Ok(None);
        };
        // On a case-insensitive filesystem, the path may have led to another job's record.
        if job.id != *id {
            return Ok(None);
        }
        // A restore moves the record here before rewriting it, so it may still say "finished".
        job.end = None;
        Ok(Some(job))
    }

    /// Reads a finished job. Returns `None` if there is none, or if a removal has moved the record
    /// to `finished/` but not yet rewritten it.
    pub fn finished(&self, id: &JobId, serial: u32) -> Result<Option<Job>> {
        Ok(self
            .read_finished_record(id, serial)?
            .filter(Job::is_finished))
    }

    fn read_finished_record(&self, id: &JobId, serial: u32) -> Result<Option<Job>> {
        self.read(id, &self.finished_dir(id, serial))
    }

    /// Reads the record in `dir`, and adds what has happened to its landings since it was saved.
    fn read(&self, id: &JobId, dir: &Path) -> Result<Option<Job>> {
        let record = format::read::<Job>(&dir.join(RECORD_FILE));
        let Some(mut job) = record.map_err(|error| damaged(id, &error))? else {
            return Ok(None);
        };
        let events = self.landing_log(&job).read()?;
        job.landing.catch_up(events);
        Ok(Some(job))
    }

    pub fn landing_log(&self, job: &Job) -> LandingLog {
        LandingLog::of(&self.path("landings"), job)
    }

    pub fn live_ids(&self) -> Result<Vec<JobId>> {
        self.ids_in("jobs")
    }

    pub fn finished_ids(&self) -> Result<Vec<JobId>> {
        self.ids_in("finished")
    }

    pub fn ids_in(&self, folder: &str) -> Result<Vec<JobId>> {
        let paths = files::children(&self.path(folder))?;
        // Skip temporary files, whose names are not valid ids.
        Ok(paths
            .iter()
            .filter_map(|path| files::name(path).parse().ok())
            .collect())
    }

    /// Returns the serials of the finished jobs that had this id, in ascending order.
    fn finished_serials(&self, id: &JobId) -> Result<Vec<u32>> {
        let dirs = files::children(&self.path("finished").join(id.as_str()))?;
        let mut serials: Vec<u32> = dirs
            .iter()
            .filter_map(|dir| files::name(dir).parse().ok())
            .collect();
        serials.sort_unstable();
        Ok(serials)
    }

    pub fn next_serial(&self, id: &JobId) -> Result<u32> {
        Ok(self
            .finished_serials(id)?
            .last()
            .map_or(1, |serial| serial + 1))
    }

    /// Reads all live jobs, oldest first.
    pub fn all_live(&self) -> Result<Records> {
        let mut records = Records::default();
        for id in self.live_ids()? {
            records.add(&id, self.live(&id));
        }
        records.jobs.sort_by_key(|job| job.created);
        Ok(records)
    }

    pub fn all_finished(&self) -> Result<Records> {
        let mut records = Records::default();
        for id in self.finished_ids()? {
            for serial in self.finished_serials(&id)? {
                records.add(&id, self.finished(&id, serial));
            }
        }
        Ok(records)
    }

    /// Returns the id and serial of each finished job whose record can't be read.
    pub fn damaged_finished(&self) -> Result<Vec<(JobId, u32)>> {
        let mut damaged = Vec::new();
        for id in self.finished_ids()? {
            for serial in self.finished_serials(&id)? {
                if self.finished(&id, serial).is_err() {
                    damaged.push((id.clone(), serial));
                }
            }
        }
        Ok(damaged)
    }

    /// Returns the live job with this id, or else the latest finished job that had the id.
    pub fn newest(&self, id: &JobId) -> Result<Option<Job>> {
        if let Some(job) = self.live(id)? {
            return Ok(Some(job));
        }
        match self.finished_serials(id)?.last() {
            Some(&serial) => self.finished(id, serial),
            None => Ok(None),
        }
    }

    pub fn require_any(&self, id: &JobId) -> Result<Job> {
        if let Some(job) = self.newest(id)? {
            return Ok(job);
        }
        let ids = [self.live_ids()?, self.finished_ids()?].concat();
        match text::nearest(id.as_str(), ids.iter().map(JobId::as_str)) {
            Some(meant) => refuse!("there is no job '{id}'"; "did you mean '{meant}'?"),
            None => refuse!("there is no job '{id}'"; "'git agent list --all' shows the jobs"),
        }
    }

    pub fn require_live(&self, id: &JobId) -> Result<Job> {
        let job = self.require_any(id)?;
        if job.is_finished() {
            refuse!("job '{id}' is finished"; "'git agent restore {id}' brings it back");
        }
        Ok(job)
    }

    /// Returns the job with exactly this key, live or finished, even if its id has been reused.
    pub fn find_by_key(&self, dependency: &JobKey) -> Result<Option<Job>> {
        match self.live(&dependency.id)? {
            Some(job) if job.serial == dependency.serial => Ok(Some(job)),
            _ => self.read_finished_record(&dependency.id, dependency.serial),
        }
    }
}

impl Records {
    fn add(&mut self, id: &JobId, record: Result<Option<Job>>) {
        match record {
            Ok(Some(job)) => self.jobs.push(job),
            Ok(None) => {}
            Err(error) => self.damaged.push((id.clone(), error)),
        }
    }
}

fn damaged(id: &JobId, error: &Report) -> Report {
    refusal!(
        "the record of job '{id}' is damaged: {}", error.root_cause();
        "'git agent doctor --fix' mends it, and keeps every commit and file"
    )
}
