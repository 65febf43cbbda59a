//! Letting go of finished jobs' saved work when it is older than `keep`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::trash::{self, Trash};
use crate::error::Result;
use crate::files;
use crate::git::git;
use crate::job::{Claim, Dependency, End, Job, JobId, Odometer, Project, RECORD, SharedLock};

/// Where checks' edits in check worktrees are set aside. No job id starts with an underscore.
pub const CHECK_WORKTREE_REFS: &str = "refs/git-agent/_landing";

/// How many jobs are claimed at a time. Each claim is an open file.
const BATCH: usize = 100;

/// The finished jobs that ended at least `keep` ago, and still have something to let go of.
pub fn expired(project: &Project, keep: Duration) -> Result<Vec<Job>> {
    let refs = saved_refs(project)?;
    let needed = needed_records(project)?;
    let mut jobs = project.store.all_finished()?.jobs;
    let now = Odometer::read(&project.store)?.reading();
    let is_due = |end: &End| match end.origin {
        Some(origin) => {
            let then = end.at.duration_since(origin).as_secs_f64();
            (now.as_secs_f64() - then).max(0.0) >= keep.as_secs_f64()
        }
        None => is_older(end.at, keep, now),
    };
    jobs.retain(|job| job.state().end().is_some_and(is_due));
    jobs.retain(|job| refs.contains(&job.saved_ref()) || !keeps_record(job, &needed));
    Ok(jobs)
}

/// For what has only the clock's word for its age. That is believed once the odometer has run as
/// long.
fn is_older(time: Timestamp, age: Duration, odometer: Duration) -> bool {
    let by_clock = Duration::try_from(Timestamp::now().duration_since(time)).unwrap_or_default();
    by_clock.min(odometer) >= age
}

/// The disk space that a finished job takes outside git's objects.
pub fn footprint(project: &Project, job: &Job) -> u64 {
    files::size(&Trash::of(project, job).dir) + files::size(&project.store.dir_of(job))
}

/// Expires these jobs. The sweeper does the slow part.
pub fn expire(project: &Project, jobs: &[Job]) -> Result<()> {
    let refs = saved_refs(project)?;
    let needed = needed_records(project)?;
    for batch in jobs.chunks(BATCH) {
        let mut claims = HashMap::new();
        let mut idle = Vec::new();
        let mut their_refs = Vec::new();
        for job in batch {
            if !claims.contains_key(&job.id)
                && let Some(claim) = Claim::try_take(&project.store, &job.id)?
            {
                claims.insert(job.id.clone(), claim);
            }
            if !may_be_coming_back(project, job, &claims)? {
                let prefix = format!("{}/", job.refs());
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

/// Someone else who holds the id may be restoring the job, unless a newer job has that id.
fn may_be_coming_back(
    project: &Project,
    job: &Job,
    claims: &HashMap<JobId, Claim>,
) -> Result<bool> {
    if !project.store.dir_of(job).exists() {
        return Ok(true);
    }
    if claims.contains_key(&job.id) {
        return Ok(project.store.journal().has_job(&job.id));
    }
    let live = project.store.live(&job.id)?;
    Ok(live.is_none_or(|live| live.serial == job.serial))
}

fn throw_away_files(project: &Project, job: &Job, needed: &HashSet<Dependency>) -> Result<()> {
    let trash = Trash::of(project, job);
    // A sweeper that was still at it would make the folder again, with its notes.
    let _lock = trash.lock(project)?;
    trash::throw_away(project, &trash.dir)?;
    let dir = project.store.dir_of(job);
    if !keeps_record(job, needed) {
        trash::throw_away(project, &dir)?;
        files::remove_parent_if_empty(&dir);
        return Ok(());
    }
    for path in files::children(&dir)? {
        if !path.ends_with(RECORD) {
            trash::throw_away(project, &path)?;
        }
    }
    Ok(())
}

/// What checks changed in a check worktree belongs to no job, so it goes by its own age.
pub fn expire_check_edits(project: &Project, keep: Duration) -> Result<()> {
    let listing = git!(
        project.repo,
        "for-each-ref",
        "--format=%(committerdate:unix) %(refname)"
    )
    .arg(CHECK_WORKTREE_REFS)
    .text()?;
    let now = Odometer::read(&project.store)?.reading();
    let mut old = Vec::new();
    for (made, name) in listing.lines().filter_map(|line| line.split_once(' ')) {
        if is_older(Timestamp::from_second(made.parse()?)?, keep, now) {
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

/// The jobs that live ones depend on, which must still be known to have landed.
fn needed_records(project: &Project) -> Result<HashSet<Dependency>> {
    let live = project.store.all_live()?.jobs;
    Ok(live.into_iter().flat_map(|job| job.after).collect())
}

fn keeps_record(job: &Job, needed: &HashSet<Dependency>) -> bool {
    job.state().is_archived() || needed.contains(&job.as_dependency())
}
