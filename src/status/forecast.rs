//! Forecasts which jobs would conflict with each other, by merging each pair of jobs that have
//! changed the same path.

use std::collections::{BTreeSet, HashMap};

use super::Status;
use crate::git::Oid;
use crate::history::Cache;
use crate::store::{OptionalOperation, Project};
use crate::{process, text};

/// The fewest merges for which it is worth starting another git process.
const SMALLEST_BATCH: usize = 16;
const LARGEST_BATCH: usize = 5000;

/// Two jobs, as indices into the list of statuses, with their last commits.
struct Pair {
    one: usize,
    other: usize,
    commits: (Oid, Oid),
}

impl Pair {
    fn key(&self) -> String {
        format!("{} {}", self.commits.0, self.commits.1)
    }
}

/// For each pair of commits, the conflicting files, or `None` if the commits merge cleanly.
type Conflicts = Cache<Option<Vec<String>>>;

/// Fills in `conflicts` and `conflict_files` in each status.
pub(super) fn forecast(project: &Project, statuses: &mut [Status]) {
    let pairs = overlapping(statuses);
    if pairs.is_empty() {
        return;
    }
    let mut cache = Conflicts::open(project, "pairs.json");
    merge_unknown(project, &pairs, &mut cache);
    for pair in &pairs {
        let mut files = cache.get(&pair.key()).flatten().unwrap_or_default();
        // Jobs that forked at different times also differ by the base's changes. A conflict with
        // the base's changes, in a file that only one job touched, isn't caused by the other job.
        files.retain(|file| {
            touches(&statuses[pair.one], file) && touches(&statuses[pair.other], file)
        });
        if files.is_empty() {
            continue;
        }
        for (this, that) in [(pair.one, pair.other), (pair.other, pair.one)] {
            let rival = statuses[that].id.clone();
            statuses[this].conflict_files.insert(rival, files.clone());
        }
    }
    for status in statuses {
        status.conflicts = status.conflict_files.keys().cloned().collect();
    }
    cache.save();
}

/// Merges the pairs that aren't in the cache, in parallel batches, and caches the results.
fn merge_unknown(project: &Project, pairs: &[Pair], cache: &mut Conflicts) {
    let unknown: Vec<_> = pairs
        .iter()
        .filter(|pair| cache.get(&pair.key()).is_none())
        .collect();
    let batch_size = unknown
        .len()
        .div_ceil(process::cores())
        .clamp(SMALLEST_BATCH, LARGEST_BATCH);
    let merged = process::in_parallel(unknown.chunks(batch_size).collect(), |batch| {
        let commits: Vec<_> = batch
            .iter()
            .map(|pair| (&pair.commits.0, &pair.commits.1))
            .collect();
        (batch, project.repo.merge_pairs(&commits))
    });
    for (batch, merges) in merged {
        // Git can't merge every pair, for instance in a shallow clone.
        let Some(merges) = project.warn_on_error(OptionalOperation::Forecast, merges) else {
            continue;
        };
        for (pair, merge) in batch.iter().zip(merges) {
            cache.put(pair.key(), merge.conflicts());
        }
    }
}

/// Returns the paths that a job has changed, or none if the job has landed.
fn paths(status: &Status) -> &[String] {
    match &status.comparison {
        Some(comparison) if !status.state.has_landed() => &comparison.paths,
        _ => &[],
    }
}

/// Returns whether the job has changed this file, or anything inside a folder of the same name.
fn touches(status: &Status, file: &str) -> bool {
    // In a conflict with a folder, git names the file `<path>~<commit>`.
    let file = match file.rsplit_once('~') {
        Some((path, side)) if Oid::parse(side).is_some() => path,
        _ => file,
    };
    let mut rests = paths(status)
        .iter()
        .filter_map(|path| path.strip_prefix(file));
    rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Returns the pairs of jobs that will land in the same branch and have changed the same path.
fn overlapping(statuses: &[Status]) -> Vec<Pair> {
    let mut changers: HashMap<(Option<&str>, &str), Vec<usize>> = HashMap::new();
    for (position, status) in statuses.iter().enumerate() {
        for path in paths(status) {
            changers
                .entry((status.job.base.branch(), path))
                .or_default()
                .push(position);
        }
    }
    let mut positions = BTreeSet::new();
    for (&(branch, path), jobs) in &changers {
        // One job may have a file where another has a folder.
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        let others = folders
            .chain([path])
            .filter_map(|path| changers.get(&(branch, path)));
        for &other in others.flatten() {
            for &one in jobs.iter().filter(|&&one| one != other) {
                positions.insert((one.min(other), one.max(other)));
            }
        }
    }
    let mut pairs = Vec::new();
    for (one, other) in positions {
        // A job and its attempts can't conflict, since only one of them will ever land.
        if statuses[one].job.family_key() == statuses[other].job.family_key() {
            continue;
        }
        if let Some(commits) = statuses[one].tip.clone().zip(statuses[other].tip.clone()) {
            pairs.push(Pair {
                one,
                other,
                commits,
            });
        }
    }
    pairs
}

impl Status {
    /// Returns the name and the conflicting files of everything that the job conflicts with: its
    /// base first, then other jobs.
    pub fn conflicts_with_files(&self) -> Vec<(&str, &[String])> {
        let mut conflicts = Vec::new();
        if self.conflicts_with_base == Some(true) {
            conflicts.push((self.base.as_str(), self.base_conflict_files.as_slice()));
        }
        for (id, files) in &self.conflict_files {
            conflicts.push((id.as_str(), files));
        }
        conflicts
    }

    /// Describes each of the job's conflicts in one line of text.
    pub fn conflict_lines(&self) -> Vec<String> {
        self.conflicts_with_files()
            .into_iter()
            .map(|(name, files)| format!("conflicts with {name} in {}", text::listed(files)))
            .collect()
    }
}
