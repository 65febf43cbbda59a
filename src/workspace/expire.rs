//! Letting go of finished jobs' saved work when it is older than `keep`.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::trash::{self, Trash};
use crate::error::Result;
use crate::files;
use crate::git::git;
use crate::job::{Claim, Job, Project};

/// No job id starts with an underscore.
pub const LANDING_REFS: &str = "refs/git-agent/_landing";

/// The finished jobs that ended at least `keep` ago, and still have something to let go of.
pub fn expired(project: &Project, keep: Duration) -> Result<Vec<Job>> {
    let saved: HashSet<_> = project
        .repo
        .refs_under("refs/git-agent/")?
        .into_iter()
        .collect();
    let needed = needed_records(project);
    let old = |job: &Job| {
        job.end
            .as_ref()
            .is_some_and(|end| Timestamp::now().duration_since(end.at).unsigned_abs() >= keep)
    };
    let holds_more = |job: &Job| saved.contains(&job.saved_ref()) || !keeps_record(job, &needed);
    Ok(project
        .store
        .all_finished()
        .into_iter()
        .filter(|job| old(job) && holds_more(job))
        .collect())
}

/// The disk space that a finished job takes outside git's objects.
pub fn footprint(project: &Project, job: &Job) -> u64 {
    files::size(&Trash::of(project, job).dir) + files::size(&project.store.finished_dir(job))
}

/// Expires these jobs. The sweeper does the slow part.
pub fn expire(project: &Project, jobs: &[Job]) -> Result<()> {
    let needed = needed_records(project);
    let refs = project.repo.refs_under("refs/git-agent/")?;
    for batch in jobs.chunks(100) {
        let mut claims: Vec<Claim> = Vec::new();
        let mut deletions = String::new();
        let mut ours = Vec::new();
        for job in batch {
            if !claims.iter().any(|claim| claim.id == job.id) {
                claims.extend(Claim::try_take(&project.store, &job.id)?);
            }
            // Someone who holds the id may be restoring this job, unless a newer one has it.
            let superseded = project
                .store
                .live(&job.id)
                .is_ok_and(|live| live.is_some_and(|it| it.serial != job.serial));
            let safe = superseded
                || (claims.iter().any(|claim| claim.id == job.id)
                    && !project.pending_file(&job.id).exists());
            if safe && project.store.finished_dir(job).exists() {
                let prefix = format!("{}/", job.refs());
                let own = refs[refs.partition_point(|name| *name < prefix)..]
                    .iter()
                    .take_while(|it| it.starts_with(&prefix));
                deletions.extend(own.map(|name| format!("delete {name}\n")));
                ours.push(job);
            }
        }
        project.lock_registry().and_then(|_registry| {
            git!(project.repo, "update-ref", "--stdin")
                .input(deletions)
                .run()
        })?;
        for job in ours {
            trash::throw_away(project, &Trash::of(project, job).dir)?;
            let dir = project.store.finished_dir(job);
            if keeps_record(job, &needed) {
                let bulk = files::children(&dir)
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|path| !path.ends_with("job.json"));
                bulk.into_iter()
                    .try_for_each(|path| trash::throw_away(project, &path))?;
            } else {
                trash::throw_away(project, &dir)?;
                dir.parent().map(std::fs::remove_dir);
            }
        }
    }
    Ok(())
}

/// What checks changed in the landing worktree belongs to no job, so it goes by its own age.
pub fn expire_landing_edits(project: &Project, keep: Duration) -> Result<()> {
    let refs = git!(
        project.repo,
        "for-each-ref",
        "--format=%(committerdate:unix) %(refname)",
        LANDING_REFS
    )
    .text()?;
    let old = |made: &str| {
        made.parse()
            .is_ok_and(|made: i64| Timestamp::now().as_second() - made >= keep.as_secs() as i64)
    };
    let lines = refs
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(made, _)| old(made));
    let deletions: String = lines.map(|(_, name)| format!("delete {name}\n")).collect();
    git!(project.repo, "update-ref", "--stdin")
        .input(deletions)
        .run()
        .map(drop)
}

/// The jobs that live ones depend on, which must still be known to have landed.
fn needed_records(project: &Project) -> HashSet<(String, u32)> {
    let dependencies = project
        .store
        .all_live()
        .jobs
        .into_iter()
        .flat_map(|job| job.after);
    dependencies
        .map(|it| (it.id.to_string(), it.serial))
        .collect()
}

fn keeps_record(job: &Job, needed: &HashSet<(String, u32)>) -> bool {
    job.archived || needed.contains(&(job.id.to_string(), job.serial))
}
