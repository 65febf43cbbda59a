//! Deleting finished jobs' saved work once it is older than the `keep` setting.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::trash::Trash;
use crate::error::Result;
use crate::files;
use crate::git::git;
use crate::job::{End, Job, JobId, JobKey};
use crate::store::{self, Claim, Project, RECORD_FILE, RetentionClock, SharedLock};

/// The ref prefix under which edits made by checks in check worktrees are saved. It can't collide
/// with a job's refs, because no job id starts with an underscore.
pub const CHECK_WORKTREE_REFS: &str = "refs/git-agent/_landing";

/// How many jobs are claimed at a time. Each claim is an open file.
const CLAIMS_AT_ONCE: usize = 100;

/// Returns the finished jobs that ended at least `keep` ago and still have something to delete.
pub fn expired(project: &Project, keep: Duration) -> Result<Vec<Job>> {
    let refs = saved_refs(project)?;
    let needed = needed_records(project)?;
    let mut jobs = project.store.all_finished()?.jobs;
    let clock_reading = RetentionClock::read(&project.store)?.elapsed();
    let is_due = |end: &End| match end.origin {
        Some(origin) => {
            let then = end.at.duration_since(origin).as_secs_f64();
            (clock_reading.as_secs_f64() - then).max(0.0) >= keep.as_secs_f64()
        }
        None => is_older(end.at, keep, clock_reading),
    };
    jobs.retain(|job| job.end.as_ref().is_some_and(is_due));
    jobs.retain(|job| refs.contains(&job.saved_ref()) || !keeps_record(job, &needed));
    Ok(jobs)
}

/// Returns whether `time` is at least `age` ago, for things that have only a wall-clock timestamp.
/// The clock may be wrong, so the retention clock must also have run for at least `age`.
fn is_older(time: Timestamp, age: Duration, retention_clock: Duration) -> bool {
    let by_clock = Duration::try_from(Timestamp::now().duration_since(time)).unwrap_or_default();
    by_clock.min(retention_clock) >= age
}

/// Returns the disk space in bytes that a finished job takes outside git's object store.
pub fn disk_usage(project: &Project, job: &Job) -> u64 {
    files::size(&Trash::of(project, job).dir) + files::size(&project.store.dir_of(job))
}

/// Deletes the jobs' saved refs, and leaves their files for the sweeper to delete. Skips any job
/// that may be in the middle of a restore.
pub fn expire(project: &Project, jobs: &[Job]) -> Result<()> {
    let refs = saved_refs(project)?;
    let needed = needed_records(project)?;
    for batch in jobs.chunks(CLAIMS_AT_ONCE) {
        let mut claims = HashMap::new();
        let mut idle = Vec::new();
        let mut their_refs = Vec::new();
        for job in batch {
            if !claims.contains_key(&job.id)
                && let Some(claim) = Claim::try_take(&project.store, &job.id)?
            {
                claims.insert(job.id.clone(), claim);
            }
            if !may_be_restoring(project, job, &claims)? {
                let prefix = format!("{}/", job.ref_prefix());
                let from_prefix = refs.range(prefix.clone()..);
                their_refs.extend(
                    from_prefix
                        .take_while(|name| name.starts_with(&prefix))
                        .map(String::as_str),
                );
                idle.push(job);
            }
        }
        delete_refs(project, &their_refs)?;
        for job in idle {
            throw_away_files(project, job, &needed)?;
        }
    }
    Ok(())
}

/// Returns whether another command may be restoring `job`, or may have restored it already. If that
/// command holds the claim on the id, a restore is assumed unless a newer job has the id.
fn may_be_restoring(project: &Project, job: &Job, claims: &HashMap<JobId, Claim>) -> Result<bool> {
    if !project.store.dir_of(job).exists() {
        return Ok(true);
    }
    if claims.contains_key(&job.id) {
        return Ok(project.store.journal().has_job(&job.id));
    }
    let live = project.store.live(&job.id)?;
    Ok(live.is_none_or(|live| live.serial == job.serial))
}

fn throw_away_files(project: &Project, job: &Job, needed: &HashSet<JobKey>) -> Result<()> {
    let trash = Trash::of(project, job);
    // Wait for any sweeper that is working on this folder, or it would recreate the folder when it
    // writes its manifest and size.
    let _lock = trash.lock(project)?;
    store::move_to_garbage(project, &trash.dir)?;
    let dir = project.store.dir_of(job);
    if !keeps_record(job, needed) {
        store::move_to_garbage(project, &dir)?;
        files::remove_parent_if_empty(&dir);
        return project.store.landing_log(job).delete();
    }
    for path in files::children(&dir)? {
        if !path.ends_with(RECORD_FILE) {
            store::move_to_garbage(project, &path)?;
        }
    }
    Ok(())
}

/// Deletes the saved edits from check worktrees that are older than `keep`. These belong to no job,
/// so each expires by its own commit date.
pub fn expire_check_edits(project: &Project, keep: Duration) -> Result<()> {
    let listing = git!(
        project.repo,
        "for-each-ref",
        "--format=%(committerdate:unix) %(refname)"
    )
    .arg(CHECK_WORKTREE_REFS)
    .text()?;
    let clock_reading = RetentionClock::read(&project.store)?.elapsed();
    let mut old = Vec::new();
    for (made, name) in listing.lines().filter_map(|line| line.split_once(' ')) {
        if is_older(Timestamp::from_second(made.parse()?)?, keep, clock_reading) {
            old.push(name);
        }
    }
    delete_refs(project, &old)
}

fn saved_refs(project: &Project) -> Result<BTreeSet<String>> {
    Ok(project
        .repo
        .refs_under("refs/git-agent/")?
        .into_iter()
        .collect())
}

fn delete_refs(project: &Project, names: &[&str]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let deletions: String = names
        .iter()
        .map(|name| format!("delete {name}\n"))
        .collect();
    let _registry = project.lock(SharedLock::Registry)?;
    git!(project.repo, "update-ref", "--stdin")
        .input(deletions)
        .run()
}

/// Returns the keys of the jobs that live jobs depend on. Their records must be kept, to show that
/// they landed.
fn needed_records(project: &Project) -> Result<HashSet<JobKey>> {
    let live = project.store.all_live()?.jobs;
    Ok(live.into_iter().flat_map(|job| job.after).collect())
}

fn keeps_record(job: &Job, needed: &HashSet<JobKey>) -> bool {
    job.landing.is_archived() || needed.contains(&job.key())
}
