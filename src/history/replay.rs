//! Replays a job's own commits on its current upstreams. This only creates commits:
//! `worktree::realign` moves the job's branch to them.

use super::message::{CommitMessage, message_for_commits};
use super::{HistoryReader, OwnChange};
use crate::error::Result;
use crate::git::{MergeResult, Oid, Repo, git};
use crate::job::Job;
use crate::stage::StageContext;

/// A job with more commits than this is replayed as one squashed commit.
const COMMIT_LIMIT: usize = 100;

/// Merges the job's current upstreams into one commit to replay on. An upstream that conflicts with
/// the others is left out, and is merged later when the job catches up.
pub fn merge_upstreams(context: &StageContext, job: &Job) -> Result<Oid> {
    let repo = &context.project.repo;
    let mut sources = HistoryReader::new(context.project).upstreams(job)?;
    // Dependencies come last in the list, and the job's work is the most likely to need them.
    let mut merged = match sources.pop() {
        Some(last) => last.commit,
        None => job.base.require_tip(repo)?,
    };
    for source in sources.into_iter().rev() {
        if repo.contains(&source.commit, &merged)? {
            merged = source.commit;
        } else if !repo.contains(&merged, &source.commit)?
            && repo.merge_base(&merged, &source.commit)?.is_some()
            && let MergeResult::Clean { tree } = repo.merge(&merged, &source.commit)?
        {
            let message = format!("Merge {} into {}", source.name, job.id.branch());
            merged = commit_tree(context, job, &tree, &[&merged, &source.commit], &message)?;
        }
    }
    Ok(merged)
}

/// Replays the job's work on `onto` and returns the new tip, whose tree is `tree`. Commits are
/// copied one by one if that produces `tree`, and are squashed into one commit otherwise.
pub fn replay(
    context: &StageContext,
    job: &Job,
    own: &OwnChange,
    onto: &Oid,
    tree: &Oid,
) -> Result<Oid> {
    let repo = &context.project.repo;
    if *tree == repo.tree_of(onto)? {
        return Ok(onto.clone());
    }
    let listing = git!(
        repo,
        "rev-list",
        "--reverse",
        "--topo-order",
        "--no-merges",
        "--parents"
    )
    .arg(&own.tip)
    .arg("--not")
    .args(&own.upstream_commits)
    .text()?;
    let mut commits = Vec::new();
    for (commit, parent) in listing.lines().filter_map(|line| line.split_once(' ')) {
        commits.extend(Oid::parse(commit).zip(Oid::parse(parent)));
    }
    if commits.len() <= COMMIT_LIMIT
        && let Some(tip) = replay_each(repo, &commits, onto)?
        && repo.tree_of(&tip)? == *tree
    {
        return Ok(tip);
    }
    if let [(only, _)] = &commits[..] {
        return repo.copy_commit(only, tree, &[onto]);
    }
    commit_tree(
        context,
        job,
        tree,
        &[onto],
        &message_for_commits(job, &repo.log(&own.tip, &own.upstream_commits, &[])?),
    )
}

/// Creates a commit without touching the worktree or moving a branch. The message is reworded if
/// the user's `commit-msg` hook rejects it.
pub fn commit_tree(
    context: &StageContext,
    job: &Job,
    tree: &Oid,
    parents: &[&Oid],
    message: &str,
) -> Result<Oid> {
    let repo = &context.project.repo;
    repo.user_commit(
        tree,
        parents,
        &CommitMessage::Generated(message).for_commit_in(context, job)?,
    )
}

/// Cherry-picks each `(commit, parent)` pair on `onto`, skipping commits that become empty. Returns
/// the new tip, or `None` if a commit conflicts.
fn replay_each(repo: &Repo, commits: &[(Oid, Oid)], onto: &Oid) -> Result<Option<Oid>> {
    let mut tip = onto.clone();
    for (commit, parent) in commits {
        let MergeResult::Clean { tree } = repo.apply_change(parent, commit, &tip)? else {
            return Ok(None);
        };
        if tree != repo.tree_of(&tip)? {
            tip = repo.copy_commit(commit, &tree, &[&tip])?;
        }
    }
    Ok(Some(tip))
}
