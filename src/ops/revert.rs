//! `revert`: undoes a landed job, by creating a new job with the reverse change and landing that.

use super::{MergeRequest, Merged, Selection, merge};
use crate::error::{Result, refuse};
use crate::git::{Base, Hooks, MergeResult, Oid, Repo, git};
use crate::history::{self, CommitMessage, HistoryReader, landed};
use crate::job::{Brief, Job, JobId};
use crate::land::LandOptions;
use crate::stage::{StageContext, require_unnested};
use crate::store::{Event, Project};
use crate::text;
use crate::worktree::{self, CommitOutcome, JobTemplate};

pub fn revert(project: &Project, id: &JobId) -> Result<Merged> {
    require_unnested(project)?;
    project.repo.require_identity()?;
    let original = landed_job(project, id)?;
    let dependants = landed_dependants(project, &original)?;
    if !dependants.is_empty() {
        project.emit(Event::DependantsLanded(id, &dependants));
    }
    let reverting = create(project, original)?;
    merge(
        project,
        &MergeRequest {
            jobs: Selection::These(vec![reverting]),
            options: LandOptions::default(),
            cleanup: None,
        },
    )
}

/// Returns the job to revert. Refuses a job that hasn't landed, or that already has a revert.
fn landed_job(project: &Project, id: &JobId) -> Result<Job> {
    let repo = &project.repo;
    let mut job = project.store.require_any(id)?;
    if landed::active_revert(repo, &job)?.is_some() {
        refuse!(
            "job '{id}' is reverted already";
            "to land it again: git agent restore {id} && git agent merge {id}"
        );
    }
    for other in project.store.all_live()?.jobs {
        if other.reverts == Some(job.key()) && other.landing.last().is_none() {
            refuse!(
                "the job '{}' is there to revert it already", other.id;
                "land that with 'git agent merge {0}', or if it is blocked: git agent run {0} \
                 --merge",
                other.id
            );
        }
    }
    if let Some(tip) = job.last_commit(repo)?
        && job.landing.last().is_none()
        && HistoryReader::new(project).has_landed(&job, &tip)?
    {
        history::note_landed(repo, &mut job, &tip)?;
    }
    let is_there = match job.landing.last() {
        Some(landed) => match Base::parse(repo, &landed.branch)?.tip(repo)? {
            Some(now) => repo.contains(&now, &landed.commit)?,
            None => false,
        },
        None => false,
    };
    if !is_there {
        refuse!(
            "job '{id}' has not landed, or its landing has been rewritten";
            "'git agent drop {id}' discards a job that has yet to land"
        );
    }
    Ok(job)
}

/// Returns the jobs that depend on `job`, have landed, and haven't been reverted.
fn landed_dependants(project: &Project, job: &Job) -> Result<Vec<JobId>> {
    let store = &project.store;
    let mut dependants = Vec::new();
    for other in [store.all_finished()?.jobs, store.all_live()?.jobs].concat() {
        if other.after.contains(&job.key())
            && other.landing.last().is_some()
            && landed::active_revert(&project.repo, &other)?.is_none()
        {
            dependants.push(other.id);
        }
    }
    Ok(dependants)
}

/// Creates the job that reverts `original`, and commits the reverse change in it. The new job
/// starts at the landing commit, where the change is simplest to undo. A conflict with later
/// commits is then handled like any other job's conflict with its base.
fn create(project: &Project, original: Job) -> Result<JobId> {
    let repo = &project.repo;
    let landed = original
        .landing
        .last()
        .expect("only a landed job gets here");
    let tree = tree_without_landings(repo, &original, &landed.commit)?;
    let base = if original.base.branch() == Some(&landed.branch) {
        original.base.clone()
    } else {
        Base::parse(repo, &landed.branch)?
    };
    let message = format!(
        "Revert \"{}\"\n\nThis undoes the job {}, which landed as {}.",
        original.title(),
        original.id,
        landed.commit.short()
    );
    let task = format!(
        "{message}\n\nThe first commit of this branch does that. Keep what has come since, and \
         make it work without that job."
    );
    let template = JobTemplate::new(
        project,
        base,
        Brief {
            task: Some(task),
            ..Brief::default()
        },
        Vec::new(),
    )?;

    let wanted = format!(
        "revert-{}",
        text::head(original.id.as_str(), 180).trim_end_matches(['…', '.'])
    );
    let claim = worktree::claim_free_id(project, &wanted.parse()?)?;
    let id = claim.id.clone();
    let mut draft = template.draft(project, &id)?;
    JobTemplate::require_available(project, &draft)?;
    draft.start = landed.commit.clone();
    draft.taken = vec![landed.commit.clone()];
    draft.reverts = Some(original.key());
    let mut job = worktree::create(project, &claim, draft)?;

    let context = StageContext::of_job(project, &claim, &job)?;
    git!(context.worktree, "read-tree", "--reset", "-u", tree)
        .holding(claim.lock())
        .run()?;
    if let CommitOutcome::Refused(_, finding) = worktree::commit(
        &context,
        &mut job,
        CommitMessage::Generated(&message),
        Hooks::Run,
    )? {
        refuse!(
            "the revert cannot be committed: {}", finding.message;
            "'git agent run {id}' hands it to an agent"
        );
    }
    job.tip = job.last_commit(repo)?;
    claim.save(&job)?;
    Ok(id)
}

/// Returns the tree of `commit` with all of the job's landings undone.
fn tree_without_landings(repo: &Repo, job: &Job, commit: &Oid) -> Result<Oid> {
    let mut without = commit.clone();
    for landed in job.landing.all().iter().rev() {
        if !repo.contains(commit, &landed.commit)? {
            continue;
        }
        let (after, before) = match &landed.onto {
            Some(onto) => (&landed.commit, onto),
            None => (&landed.tip, &landed.fork),
        };
        match repo.apply_change(after, before, &without)? {
            MergeResult::Clean { tree } => without = repo.internal_commit(&tree, &[], "undone")?,
            MergeResult::Conflict { paths, .. } => {
                refuse!(
                    "what job '{}' landed as {} has been changed since, in {}",
                    job.id, landed.commit.short(), text::listed(paths);
                    "have an agent undo it: git agent run <id> -m 'Revert …'"
                )
            }
        }
    }
    repo.tree_of(&without)
}
