//! Holding a job until a person approves its flags. The hold is on its commits and not on its
//! state, so it is worked out afresh wherever commits are about to leave the job.

use std::collections::HashSet;
use std::path::Path;

use jiff::Timestamp;

use super::flags_of;
use super::protected::CI;
use crate::config::{FlagName, Settings};
use crate::error::Result;
use crate::files::Patterns;
use crate::git::{Oid, Repo};
use crate::job::{Approval, Consent, Flag, Job, JobId, Project, Transition};
use crate::status::{OwnChange, Surveyor};

/// The flags of the job's last assessment that wait for approval.
pub fn held_flags(settings: &Settings, job: &Job) -> Vec<Flag> {
    match job.state().assessment() {
        Some(assessment) => holding(settings, job, &assessment.flags),
        None => Vec::new(),
    }
}

/// Call it before the record is saved, so that a held job is never seen as ready.
pub fn hold_if_flagged(settings: &Settings, job: &mut Job) {
    let held = held_flags(settings, job);
    if !held.is_empty() {
        job.apply(Transition::Held {
            detail: Flag::summaries(&held),
        });
    }
}

fn holding(settings: &Settings, job: &Job, flags: &[Flag]) -> Vec<Flag> {
    flags
        .iter()
        .filter(|flag| flag.holds(&settings.hold, job.has_agents_work()))
        .cloned()
        .collect()
}

/// Records a person's word on all flags of the job's last assessment, and returns those that were
/// new.
pub fn approve(project: &Project, job: &mut Job, by: Consent) -> Result<Vec<Flag>> {
    let repo = &project.repo;
    let Some(mut assessment) = job.state().assessment().cloned() else {
        return Ok(Vec::new());
    };
    let flags: Vec<_> = assessment
        .flags
        .iter()
        .filter(|flag| !flag.approved)
        .cloned()
        .collect();
    if !flags.is_empty() {
        let OwnChange { ground, tip, .. } =
            Surveyor::new(project).own_change(job, &job.require_last_commit(repo)?)?;
        let name = format!(
            "{}/approved/{}",
            job.refs(),
            job.state().approvals().len() + 1
        );
        let (ground, tip) = repo.keep_change(&name, &ground, &tip)?;
        job.apply(Transition::Approved(Approval {
            at: Timestamp::now(),
            ground,
            tip,
            flags: flags.clone(),
            by,
        }));
    }
    for flag in &mut assessment.flags {
        flag.approved = true;
    }
    job.apply(Transition::Assessed(assessment));
    job.apply(Transition::Released);
    project.store.save(job)?;
    Ok(flags)
}

/// A flag is approved if each of its files is just what the approved change makes of today's base.
pub(super) fn mark_approved(
    repo: &Repo,
    job: &Job,
    own: &OwnChange,
    flags: &mut [Flag],
) -> Result<()> {
    for flag in flags.iter_mut() {
        flag.approved = false;
    }
    for approval in job.state().approvals().iter().rev() {
        if flags.iter().all(|flag| flag.approved) || !repo.has_object(&approval.tip)? {
            continue;
        }
        let expected = repo
            .transplant(&approval.ground, &approval.tip, &own.ground)?
            .into_tree();
        let changed_since: HashSet<_> = repo
            .changed_paths(&expected, &own.tip)?
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        for flag in flags.iter_mut() {
            let is_covered = approval.flags.iter().any(|approved| covers(approved, flag));
            flag.approved |=
                is_covered && !flag.files.iter().any(|file| changed_since.contains(file));
        }
    }
    Ok(())
}

fn covers(approved: &Flag, flag: &Flag) -> bool {
    let has_all = |old: &[String], new: &[String]| {
        new.iter()
            .collect::<HashSet<_>>()
            .is_subset(&old.iter().collect())
    };
    approved.name == flag.name
        && has_all(&approved.files, &flag.files)
        && has_all(&approved.marks, &flag.marks)
}

/// Another job whose held commits `tip` has and `base` lacks, with the flags that hold them.
pub fn carried_hold(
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
        // What that job has only taken, as from a dependency, is not its own.
        if repo.contains(base, &shared)?
            || repo.any_contains(&taken, &shared)?
            || Surveyor::new(project).is_in(other, &shared, base)?
        {
            continue;
        }
        let settings = project.settings(&other.base)?;
        let mut flags = flags_of(project, &settings, other, &shared)?.flags;
        // What took the checks to find is not looked for again, and counts where those files are as
        // they were.
        for flag in held_flags(&settings, other) {
            let mut is_there = !flags.iter().any(|found| found.name == flag.name);
            for file in flag.files.iter().map(Path::new) {
                is_there &= repo.object_at(&shared, file)? == repo.object_at(&theirs, file)?;
            }
            if is_there {
                flags.push(flag);
            }
        }
        let held = holding(&settings, other, &flags);
        if !held.is_empty() {
            return Ok(Some((other.id.clone(), held)));
        }
    }
    Ok(None)
}

/// The flags that keep a run from pushing the job's `commit`, whatever `hold` says.
pub fn unfit_to_publish(project: &Project, job: &Job, commit: &Oid) -> Result<Vec<Flag>> {
    let ci = Patterns::extending(CI, "protected", &[])?;
    let mut flags = flags_of(project, &*project.settings(&job.base)?, job, commit)?.flags;
    let changes_ci = |flag: &Flag| {
        flag.name == FlagName::Protected
            && flag.files.iter().any(|file| ci.has_file(Path::new(file)))
    };
    flags.retain(|flag| !flag.approved && (flag.name == FlagName::Secret || changes_ci(flag)));
    Ok(flags)
}
