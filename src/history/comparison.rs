//! Compares a job's commit with its base's commit. The result for the same commits never changes,
//! so it is cached by commit id.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::cache::Cache;
use crate::error::Result;
use crate::git::{Oid, Repo, git};
use crate::job::{Job, JobKey};
use crate::process::lock;
use crate::store::Project;

/// How a job's commit compares with its base's commit.
#[derive(Default, Serialize, Deserialize)]
pub struct BaseComparison {
    pub ahead: u32,
    pub behind: u32,
    /// The merge base, unless the two have no history in common.
    pub fork: Option<Oid>,
    /// The paths that the job has changed since the merge base.
    pub paths: Vec<String>,
    /// The files that conflict with the base, or `None` if the job merges cleanly.
    pub conflicts: Option<Vec<String>>,
    /// Whether the base has all of the job's changes through other commits, as after a squash.
    pub absorbed: bool,
}

/// Answers questions about jobs' git histories, and caches the answers.
pub struct HistoryReader<'a> {
    pub project: &'a Project,
    comparisons: Mutex<Option<Cache<Arc<BaseComparison>>>>,
    /// For a dependency and a commit, the commits of that dependency (or of its own dependencies)
    /// whose changes the commit contains.
    pub(super) landed_work: Mutex<HashMap<(JobKey, Oid), Vec<Oid>>>,
}

impl<'a> HistoryReader<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self {
            project,
            comparisons: Mutex::default(),
            landed_work: Mutex::default(),
        }
    }

    fn with_cache<T>(&self, act: impl FnOnce(&mut Cache<Arc<BaseComparison>>) -> T) -> T {
        let mut cache = lock(&self.comparisons);
        act(cache.get_or_insert_with(|| Cache::open(self.project, "facts.json")))
    }

    pub fn save_cache(&self) {
        self.with_cache(Cache::save);
    }

    /// Compares `tip` with the job's base as it is now. Returns `None` if the base is gone.
    pub fn compare_with_base(&self, job: &Job, tip: &Oid) -> Result<Option<Arc<BaseComparison>>> {
        match job.base.tip(&self.project.repo)? {
            Some(base) => self.compare_with(job, tip, &base).map(Some),
            None => Ok(None),
        }
    }

    /// Compares the job's commit `tip` with the commit `base`, using the cache if possible.
    pub fn compare_with(&self, job: &Job, tip: &Oid, base: &Oid) -> Result<Arc<BaseComparison>> {
        if tip == base {
            return Ok(Arc::new(BaseComparison {
                fork: Some(tip.clone()),
                ..BaseComparison::default()
            }));
        }
        let repo = &self.project.repo;
        let mut upstream_commits = self.landed_upstream_commits(job, tip, base)?;
        let doubtful = self.unlinked_or_withdrawn_commits(job, tip, base)?;
        let mut key = format!("{tip} {base}");
        for commit in &upstream_commits {
            key += &format!(" {commit}");
        }
        for commit in &doubtful {
            key += &format!(" ?{commit}");
        }
        if let Some(comparison) = self.with_cache(|cache| cache.get(&key)) {
            return Ok(comparison);
        }

        let mut comparison = BaseComparison {
            ahead: repo.commits_ahead(tip, base)?,
            behind: repo.commits_ahead(base, tip)?,
            ..BaseComparison::default()
        };
        let mut tip = tip.clone();
        if !doubtful.is_empty() {
            let own = self.own_change(job, &tip)?;
            tip = own.linked_tip(repo)?;
            if !own.withdrawn.is_empty() {
                upstream_commits.push(own.upstream);
            }
        }
        comparison.compare(repo, &tip, base, &upstream_commits)?;
        let comparison = Arc::new(comparison);
        self.with_cache(|cache| cache.put(key, comparison.clone()));
        Ok(comparison)
    }
}

impl BaseComparison {
    /// Fills in the merge base, the changed paths, the conflicts and `absorbed`. `ahead` must
    /// already be set.
    fn compare(
        &mut self,
        repo: &Repo,
        tip: &Oid,
        base: &Oid,
        upstream_commits: &[Oid],
    ) -> Result<()> {
        if self.ahead == 0 {
            self.fork = Some(tip.clone());
            return Ok(());
        }
        let onto = link_squashed_upstreams(repo, base, tip, upstream_commits)?;
        self.fork = repo.merge_base(tip, &onto)?;
        let Some(fork) = &self.fork else {
            return Ok(());
        };
        let paths = repo.changed_paths(fork, tip)?;
        if fork != base && !paths.is_empty() {
            let merge = repo.merge(&onto, tip)?;
            self.absorbed = merge.is_clean_with_tree(&repo.tree_of(base)?)
                || was_absorbed(repo, tip, fork, base, &paths)?;
            self.conflicts = merge.conflicts();
        }
        self.paths = paths
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        Ok(())
    }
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

/// The most commits, oldest first, that are examined among the base's commits to the job's files.
const SEARCH_LIMIT: usize = 20;

/// The most of the job's changed paths that are given to `git rev-list` to find those commits.
const PATH_LIMIT: usize = 100;

/// Returns whether some commit of the base since `fork` had all of the job's changes. This finds a
/// squashed job even if the base has changed the same lines again since.
pub(super) fn was_absorbed(
    repo: &Repo,
    tip: &Oid,
    fork: &Oid,
    base: &Oid,
    paths: &[PathBuf],
) -> Result<bool> {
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
