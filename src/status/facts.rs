//! What history says about a job's commit and its base's. It can't change for those two commits,
//! so it is kept by their ids.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::landed;
use crate::error::Result;
use crate::files;
use crate::git::{Oid, Repo};
use crate::job::{Job, Project};

#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    pub ahead: u32,
    pub behind: u32,
    /// The merge base, unless the two have no history in common.
    pub fork: Option<Oid>,
    /// What the job has changed since then.
    pub paths: Vec<String>,
    /// None if it merges cleanly.
    pub conflicts: Option<Vec<String>>,
    /// The base has all of its changes, by way of other commits.
    pub absorbed: bool,
}

/// Answers by key, in a file that holds what the last listing used. Losing it only costs time.
pub(super) struct Cache<T> {
    file: std::path::PathBuf,
    known: HashMap<String, T>,
    used: HashSet<String>,
    changed: bool,
}

impl<T: Clone + Serialize + DeserializeOwned> Cache<T> {
    pub fn open(project: &Project, name: &str) -> Self {
        let file = project.store.path("cache").join(name);
        let known = files::read_json(&file).ok().flatten().unwrap_or_default();
        Self {
            file,
            known,
            used: HashSet::new(),
            changed: false,
        }
    }

    pub fn get(&mut self, key: &str) -> Option<T> {
        self.used.insert(key.to_owned());
        self.known.get(key).cloned()
    }

    pub fn put(&mut self, key: String, value: T) {
        self.known.insert(key, value);
        self.changed = true;
    }

    pub fn save(&mut self) {
        if self.changed {
            self.known.retain(|key, _| self.used.contains(key));
            let _ = serde_json::to_vec(&self.known).map(|bytes| files::write(&self.file, bytes));
        }
    }
}

pub struct Surveyor<'a> {
    pub project: &'a Project,
    cache: Mutex<Cache<Arc<Facts>>>,
}

impl<'a> Surveyor<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self {
            project,
            cache: Mutex::new(Cache::open(project, "facts.json")),
        }
    }

    fn cache(&self) -> MutexGuard<'_, Cache<Arc<Facts>>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn remember(&self) {
        self.cache().save();
    }

    /// None if the job's base is gone.
    pub fn facts(&self, job: &Job, tip: &Oid) -> Result<Option<Arc<Facts>>> {
        job.base
            .tip(&self.project.repo)
            .ok()
            .flatten()
            .map(|base| self.facts_against(job, tip, &base))
            .transpose()
    }

    pub fn facts_against(&self, job: &Job, tip: &Oid, base: &Oid) -> Result<Arc<Facts>> {
        if tip == base {
            return Ok(Arc::new(Facts {
                fork: Some(tip.clone()),
                ..Facts::default()
            }));
        }
        let landed = self.foundations(job, base);
        let key = [tip, base]
            .into_iter()
            .chain(&landed)
            .map(Oid::to_string)
            .collect::<Vec<_>>()
            .join(" ");
        if let Some(facts) = self.cache().get(&key) {
            return Ok(facts);
        }
        let facts = Arc::new(gather(&self.project.repo, tip, base, &landed)?);
        self.cache().put(key, facts.clone());
        Ok(facts)
    }
}

fn gather(repo: &Repo, tip: &Oid, base: &Oid, landed: &[Oid]) -> Result<Facts> {
    let (ahead, behind) = (
        repo.commits_ahead(tip, base)?,
        repo.commits_ahead(base, tip)?,
    );
    let mut facts = Facts {
        ahead,
        behind,
        ..Facts::default()
    };
    if ahead == 0 {
        return Ok(Facts {
            fork: Some(tip.clone()),
            ..facts
        });
    }
    let onto = if behind == 0 {
        base.clone()
    } else {
        bridge(repo, base, tip, landed)?
    };
    facts.fork = if behind == 0 {
        Some(base.clone())
    } else {
        repo.merge_base(tip, &onto).ok().flatten()
    };
    let Some(fork) = &facts.fork else {
        return Ok(facts);
    };
    let paths = repo.changed_paths(fork, tip)?;
    if behind > 0 && !paths.is_empty() {
        let merge = repo.merge(&onto, tip)?;
        facts.absorbed = merge.is_clean_and_gives(&repo.tree_of(base)?)
            || landed::was_absorbed(repo, tip, fork, base, &paths)?;
        facts.conflicts = merge.conflicts();
    }
    facts.paths = paths
        .iter()
        .map(|path| path.to_string_lossy().into_owned())
        .collect();
    Ok(facts)
}

/// `onto` as it would be if the `landed` commits that `tip` builds on had been merged into it and
/// not squashed. Merging with this, git doesn't take their changes for a conflict.
pub fn bridge(repo: &Repo, onto: &Oid, tip: &Oid, landed: &[Oid]) -> Result<Oid> {
    let mut parents = vec![onto.clone()];
    for shared in landed
        .iter()
        .filter_map(|commit| repo.merge_base(tip, commit).ok().flatten())
    {
        if !repo.contains(onto, &shared)? {
            parents.push(shared);
        }
    }
    match parents.len() {
        1 => Ok(onto.clone()),
        _ => repo.internal_commit(
            &repo.tree_of(onto)?,
            &parents.iter().collect::<Vec<_>>(),
            "bridge",
        ),
    }
}
