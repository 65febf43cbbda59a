//! Keeping a job's branch free of commits that its upstreams no longer have. If an upstream (the
//! base or a dependency) was rewritten, reset or dropped, the job's own work is replayed on the
//! current upstreams, and the old branch is saved.

use crate::error::{Report, Result, refusal};
use crate::git::{Base, MergeResult, Oid, Repo, git};
use crate::history::{HistoryReader, OwnChange, commit_tree, merge_upstreams, replay};
use crate::job::Job;
use crate::provision::submodules;
use crate::stage::StageContext;
use crate::store::{Claim, Event};

/// The outcome of [`realign`].
#[must_use]
pub enum RealignOutcome {
    /// The branch holds only current upstream commits and the job's own work.
    Aligned,
    /// The branch is unchanged, because the job's own work conflicts with `onto` in `paths`.
    Conflict {
        own: OwnChange,
        onto: Oid,
        paths: Vec<String>,
    },
    /// The branch is unchanged, because it has been pushed and a replay would need a forced push.
    Pushed(Report),
}

/// Updates the job's list of upstream commits (`taken`), and returns the job's own change. The
/// caller saves the record.
pub fn refresh_own_change(context: &StageContext, job: &mut Job) -> Result<OwnChange> {
    let reader = HistoryReader::new(context.project);
    let tip = job.require_last_commit(&context.project.repo)?;
    reader.note_taken(job, &tip)?;
    let own = reader.own_change(job, &tip)?;
    if own.can_merge_directly() {
        forget_superseded(&context.project.repo, job, &tip)?;
    }
    Ok(own)
}

/// Drops from `job.taken` the commits that are not in `tip`, or are ancestors of other entries.
fn forget_superseded(repo: &Repo, job: &mut Job, tip: &Oid) -> Result<()> {
    let mut kept = Vec::new();
    for commit in std::mem::take(&mut job.taken) {
        if repo.contains(tip, &commit)? {
            kept.push(commit);
        }
    }
    // Keep the merge base with the base branch even if a dependency's commit contains it, since the
    // base may later be reset to before that commit.
    let base = match job.base.tip(repo)? {
        Some(base) => repo.merge_base(tip, &base)?,
        None => None,
    };
    let base = base.filter(|base| kept.contains(base));
    job.taken = repo.independent_commits(kept)?;
    if let Some(base) = base
        && !job.taken.contains(&base)
    {
        job.taken.push(base);
    }
    Ok(())
}

/// Fixes the job's history so that merging it brings in only its own work.
///
/// Upstream commits that are in the job's files but not in its history are linked by a merge
/// commit. If an upstream has lost commits that the job took, the job's work is replayed without
/// them. `own` must come from [`refresh_own_change`], and the worktree must be clean.
pub fn realign(
    context: &StageContext,
    claim: &Claim,
    job: &mut Job,
    own: OwnChange,
) -> Result<RealignOutcome> {
    let repo = &context.project.repo;
    if own.can_merge_directly() {
        return Ok(RealignOutcome::Aligned);
    }
    if own.withdrawn.is_empty() {
        let mut parents = vec![&own.tip];
        parents.extend(&own.unlinked);
        let message = format!("Merge {} into {}", job.base, job.id.branch());
        let linked = commit_tree(context, job, &repo.tree_of(&own.tip)?, &parents, &message)?;
        move_branch(context, job, &linked)?;
        return Ok(RealignOutcome::Aligned);
    }

    if let Some(refusal) = refusal_if_pushed(context, job, &own)? {
        return Ok(RealignOutcome::Pushed(refusal));
    }
    let onto = merge_upstreams(context, job)?;
    let tree = match repo.apply_change(&own.upstream, &own.tip, &onto)? {
        MergeResult::Clean { tree } => tree,
        MergeResult::Conflict { paths, .. } => {
            return Ok(RealignOutcome::Conflict { own, onto, paths });
        }
    };
    let tip = replay(context, job, &own, &onto, &tree)?;

    let saved = job.save_replaced_tip(repo, &own.tip)?;
    move_branch(context, job, &tip)?;
    job.start = if tip == onto || !repo.has_object(&job.start)? {
        onto.clone()
    } else {
        repo.merge_base(&job.start, &onto)?.unwrap_or(onto.clone())
    };
    job.taken.clear();
    job.tip = None;
    job.pushed = None;
    HistoryReader::new(context.project).note_taken(job, &onto)?;
    if tip != onto {
        job.tip = Some(tip);
    }
    claim.save(job)?;
    context.log_message(&format!(
        "replayed its own work; the old branch is saved as {saved}"
    ))?;
    context.project.emit(Event::Replayed {
        job: &job.id,
        saved: &saved,
    });
    Ok(RealignOutcome::Aligned)
}

/// Prepares a merge in which an agent can resolve a [`RealignOutcome::Conflict`], and returns the commit
/// to merge. That commit is recorded as taken, but no upstream has it, so the next [`realign`]
/// drops it along with the other withdrawn commits.
pub fn prepare_conflict_merge(
    context: &StageContext,
    claim: &Claim,
    job: &mut Job,
    own: &OwnChange,
    onto: &Oid,
) -> Result<Oid> {
    let repo = &context.project.repo;
    let bridge = repo.internal_commit(&repo.tree_of(onto)?, &[onto, &own.upstream], "bridge")?;
    job.taken.extend([own.upstream.clone(), bridge.clone()]);
    claim.save(job)?;
    move_branch(context, job, &own.linked_tip(repo)?)?;
    Ok(bridge)
}

/// Returns the error to report if the job's branch has been pushed, and `None` if it can be
/// replayed.
fn refusal_if_pushed(context: &StageContext, job: &Job, own: &OwnChange) -> Result<Option<Report>> {
    let project = context.project;
    let Some(theirs @ Base::Remote { remote, .. }) = &project.remote_branch_of(job)? else {
        return Ok(None);
    };
    let Some(pushed) = theirs.tip(&project.repo)? else {
        return Ok(None);
    };
    if project.repo.merge_base(&pushed, &own.tip)?.is_none() {
        return Ok(None);
    }
    Ok(Some(refusal!(
        "it is built on commits that have since been rewritten or dropped, and leaving them out \
         would take a forced push to '{theirs}'";
        "delete that branch, and run the job again: git push {remote} --delete {}", job.id.branch()
    )))
}

/// Resets the job's branch to `to`, and updates its worktree and submodules to match.
pub fn move_branch(context: &StageContext, job: &Job, to: &Oid) -> Result<()> {
    git!(
        context.worktree,
        "switch",
        "--quiet",
        "--no-overwrite-ignore",
        "--no-track"
    )
    .args(["-C", &job.id.branch()])
    .arg(to)
    .holding(context.lock)
    .run()?;
    submodules::update(
        context.project,
        &context.worktree,
        submodules::SubmoduleScope::All,
    )
}
