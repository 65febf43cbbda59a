//! Which flags hold a job until a person approves them.

use std::path::Path;

use super::flags_of;
use super::protected::CI_PATHS;
use crate::config::{FlagName, Settings};
use crate::error::Result;
use crate::files::Patterns;
use crate::git::Oid;
use crate::history::HistoryReader;
use crate::job::{Flag, Job, JobId, Transition};
use crate::store::Project;

/// Returns the flags in the job's last assessment that hold the job until they are approved.
pub fn held_flags(settings: &Settings, job: &Job) -> Vec<Flag> {
    flags_that_hold(settings, job, job.evidence.flags())
}

/// Holds a ready job if any of its flags needs approval. Call this before saving the job's record,
/// so that a held job is never seen as ready.
pub fn hold_if_flagged(settings: &Settings, job: &mut Job) -> Result<()> {
    let held = held_flags(settings, job);
    if job.progress.is_ready() && !held.is_empty() {
        let detail = Flag::summaries(&held);
        job.progress.apply(Transition::Held { detail })?;
    }
    Ok(())
}

fn flags_that_hold(settings: &Settings, job: &Job, flags: &[Flag]) -> Vec<Flag> {
    // Nobody chose the carried files one by one, as they would for a commit of their own.
    let is_unreviewed = job.has_agents_work() || job.brief.carried.is_some();
    flags
        .iter()
        .filter(|flag| flag.holds(&settings.hold, is_unreviewed))
        .cloned()
        .collect()
}

/// Looks for a job among `others` with held commits that are in `tip` but not in `base`. Returns
/// the first such job, and the flags that hold those commits.
pub fn find_held_commits(
    project: &Project,
    others: &[Job],
    tip: &Oid,
    base: &Oid,
) -> Result<Option<(JobId, Vec<Flag>)>> {
    let repo = &project.repo;
    for other in others {
        let Some(theirs) = other.last_commit(repo)? else {
            continue;
        };
        if !repo.has_object(&theirs)? {
            continue;
        }
        let Some(shared) = repo.merge_base(tip, &theirs)? else {
            continue;
        };
        let mut taken = Vec::new();
        for commit in &other.taken {
            if repo.has_object(commit)? {
                taken.push(commit.clone());
            }
        }
        // Skip commits that are already in the base, and commits that the other job only took from
        // an upstream, such as a dependency. Those are not its own work.
        if repo.contains(base, &shared)?
            || repo.any_contains(&taken, &shared)?
            || HistoryReader::new(project).is_work_in(other, &shared, base)?
        {
            continue;
        }
        let settings = project.settings(&other.base)?;
        let mut flags = flags_of(project, &settings, other, &shared)?.flags;
        // The checks are not run again here. A flag from the other job's last assessment still
        // applies if its files are the same in the shared commit as in that job's last commit.
        for flag in held_flags(&settings, other) {
            let mut is_there = !flags.iter().any(|found| found.name == flag.name);
            for file in flag.files.iter().map(Path::new) {
                is_there &= repo.object_at(&shared, file)? == repo.object_at(&theirs, file)?;
            }
            if is_there {
                flags.push(flag);
            }
        }
        let held = flags_that_hold(&settings, other, &flags);
        if !held.is_empty() {
            return Ok(Some((other.id.clone(), held)));
        }
    }
    Ok(None)
}

/// Returns the flags that stop a run from pushing the job's `commit`, whatever the `hold` setting
/// is: an unapproved `secret`, and an unapproved `protected` that includes a CI file.
pub fn flags_blocking_push(project: &Project, job: &Job, commit: &Oid) -> Result<Vec<Flag>> {
    let ci = Patterns::extending(CI_PATHS, "protected", &[])?;
    let mut flags = flags_of(project, &*project.settings(&job.base)?, job, commit)?.flags;
    let changes_ci = |flag: &Flag| {
        flag.name == FlagName::Protected
            && flag.files.iter().any(|file| ci.has_file(Path::new(file)))
    };
    flags.retain(|flag| !flag.approved && (flag.name == FlagName::Secret || changes_ci(flag)));
    Ok(flags)
}
