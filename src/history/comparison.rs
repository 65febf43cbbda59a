//! Compares a job's commit with its base's commit. The result for the same commits never changes,
//! so it is cached by commit id.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::squash::{is_absorbed, link_squashed_upstreams};
use crate::error::Result;
use crate::git::{Oid, Repo};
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
        // Upstream commits that the job has in its files but not in its history, or that its
        // upstreams have lost. Git's own merge base is wrong for a job that has any.
        let out_of_place = self.unlinked_or_withdrawn_commits(job, tip, base)?;
        let mut key = format!("{tip} {base}");
        for commit in &upstream_commits {
            key += &format!(" {commit}");
        }
        for commit in &out_of_place {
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
        if !out_of_place.is_empty() {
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
            self.absorbed = is_absorbed(repo, &merge, tip, fork, base, &paths)?;
            self.conflicts = merge.conflicts();
        }
        self.paths = paths
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        Ok(())
    }
}
