//! Signing the commits that stages have made. A stage has no access to the signing key, so if
//! `commit.gpgSign` is set, git-agent signs the commits after they have been copied back.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::error::{Result, WrapErr};
use crate::files;
use crate::git::{self, Oid, Repo, Worktree, git};

/// Returns the path of the file that lists the commits waiting for a signature, parents first.
fn unsigned_list_path(git_dir: &Path) -> PathBuf {
    git_dir.join("git-agent-unsigned")
}

fn read_list(git_dir: &Path) -> Result<Vec<Oid>> {
    Ok(Oid::all_in(&files::read(&unsigned_list_path(git_dir))?.unwrap_or_default()).collect())
}

/// Records commits for [`sign_pending`] to sign, if the user signs commits. Signing may ask for a
/// passphrase or fail, so it is kept separate from copying a stage's work back.
pub(super) fn record_unsigned(repo: &Repo, git_dir: &Path, commits: &[Oid]) -> Result<()> {
    if commits.is_empty() || !git_dir.exists() || !repo.config()?.is_true("commit.gpgSign") {
        return Ok(());
    }
    let all = [&read_list(git_dir)?, commits].concat();
    files::write(&unsigned_list_path(git_dir), git::oid_lines(&all))
}

/// Replaces the stages' unsigned commits at the tip of HEAD with signed copies. No other commit is
/// ever rewritten, so a stage's commit that lies below one of the user's stays unsigned.
pub fn sign_pending(repo: &Repo, worktree: &Worktree) -> Result<()> {
    let pending = read_list(worktree.git_dir())?;
    let Some(head) = repo.head(worktree.git_dir())? else {
        return Ok(());
    };
    if !pending.contains(&head) {
        return Ok(());
    }

    let mut wanted = HashSet::from([head.clone()]);
    let mut unsigned = Vec::new();
    for commit in pending.iter().rev() {
        if wanted.remove(commit) {
            let parents = git!(repo, "rev-parse", format!("{commit}^@")).oids()?;
            wanted.extend(parents.iter().cloned());
            unsigned.push((commit, parents));
        }
    }

    let mut signed: HashMap<&Oid, Oid> = HashMap::new();
    for (commit, parents) in unsigned.iter().rev() {
        let parents: Vec<_> = parents
            .iter()
            .map(|parent| signed.get(parent).unwrap_or(parent))
            .collect();
        let copy = repo
            .copy_commit(commit, &repo.tree_of(commit)?, &parents)
            .wrap_err_with(|| format!("cannot sign commit {}", commit.short()))?;
        signed.insert(commit, copy);
    }
    git!(worktree, "update-ref", "-m", "git agent: sign", "HEAD")
        .args([&signed[&head], &head])
        .run()?;
    files::remove(&unsigned_list_path(worktree.git_dir()))
}
