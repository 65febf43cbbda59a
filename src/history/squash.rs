//! Recognises work that has landed as a squash or a rebase, and so is not in its base's history.

use std::path::PathBuf;

use crate::error::Result;
use crate::git::{MergeResult, Oid, Repo, git};

/// The most commits, oldest first, that are examined among the base's commits to the job's files.
const SEARCH_LIMIT: usize = 20;

/// The most of the job's changed paths that are given to `git rev-list` to find those commits.
const PATH_LIMIT: usize = 100;

/// Returns whether `base` has all the changes that `tip` made to `paths` since `fork`. That is so
/// if `merge`, the merge of the two, changes nothing. It is also so if an earlier commit of the
/// base had all the changes, and the base has edited the same lines again since.
pub(super) fn is_absorbed(
    repo: &Repo,
    merge: &MergeResult,
    tip: &Oid,
    fork: &Oid,
    base: &Oid,
    paths: &[PathBuf],
) -> Result<bool> {
    if merge.is_clean_with_tree(&repo.tree_of(base)?) {
        return Ok(true);
    }
    let listing = git!(
        repo,
        "rev-list",
        "--reverse",
        format!("{fork}..{base}"),
        "--"
    )
    .env("GIT_LITERAL_PATHSPECS", "1")
    .args(paths.iter().take(PATH_LIMIT))
    .text()?;
    let commits: Vec<_> = listing
        .lines()
        .filter_map(Oid::parse)
        .take(SEARCH_LIMIT)
        .collect();
    let pairs: Vec<_> = commits.iter().map(|commit| (commit, tip)).collect();
    for (commit, merge) in commits.iter().zip(repo.merge_pairs(&pairs)?) {
        if merge.is_clean_with_tree(&repo.tree_of(commit)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns a commit with the tree of `onto`, and the history that `onto` would have if the given
/// upstream commits had been merged into it instead of squashed. When `tip` is merged with the
/// result, git doesn't mistake the upstream changes that both sides have for a conflict.
pub fn link_squashed_upstreams(
    repo: &Repo,
    onto: &Oid,
    tip: &Oid,
    upstream_commits: &[Oid],
) -> Result<Oid> {
    let mut parents = vec![onto.clone()];
    for commit in upstream_commits {
        if let Some(shared) = repo.merge_base(tip, commit)?
            && !repo.contains(onto, &shared)?
        {
            parents.push(shared);
        }
    }
    if parents.len() == 1 {
        return Ok(onto.clone());
    }
    repo.internal_commit(&repo.tree_of(onto)?, &Vec::from_iter(&parents), "bridge")
}
