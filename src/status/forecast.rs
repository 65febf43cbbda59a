//! Which jobs would conflict with each other, from real merges of the pairs that share a path.

use std::collections::{BTreeSet, HashMap};

use super::Status;
use super::facts::Cache;
use crate::error::Result;
use crate::git::Oid;
use crate::job::Project;
use crate::process;

pub(super) fn forecast(project: &Project, statuses: &mut [Status]) -> Result<()> {
    let pairs = overlapping(statuses);
    if pairs.is_empty() {
        return Ok(());
    }
    let tips: Vec<_> = statuses.iter().map(|status| status.tip.clone()).collect();
    let commits = |&(one, other): &(usize, usize)| tips[one].as_ref().zip(tips[other].as_ref());
    let key = |(one, other): (&Oid, &Oid)| format!("{one} {other}");
    let mut cache = Cache::<Option<Vec<String>>>::open(project, "pairs.json");

    let unknown: Vec<_> = pairs
        .iter()
        .filter_map(commits)
        .filter(|&pair| cache.get(&key(pair)).is_none())
        .collect();
    let batches: Vec<_> = unknown
        .chunks(unknown.len().div_ceil(process::cores()).clamp(16, 5000))
        .collect();
    let merged = process::in_parallel(batches, |batch| (batch, project.repo.merges(batch)));
    // A pair that git can't merge at all, such as in a shallow clone, has no forecast.
    for (&pair, merge) in merged
        .into_iter()
        .flat_map(|(batch, merges)| batch.iter().zip(merges.unwrap_or_default()))
    {
        cache.put(key(pair), merge.conflicts());
    }
    for pair in &pairs {
        let Some(files) = commits(pair)
            .and_then(|commits| cache.get(&key(commits)))
            .flatten()
        else {
            continue;
        };
        // Jobs that forked at different times differ by the base's changes too. A conflict with
        // those is in a file that only one of them touched, and isn't the other's doing.
        let touches =
            |at: usize, file: &str| paths(&statuses[at]).iter().any(|path| related(path, file));
        let files: Vec<_> = files
            .into_iter()
            .filter(|file| touches(pair.0, file) && touches(pair.1, file))
            .collect();
        for (at, other) in [*pair, (pair.1, pair.0)]
            .into_iter()
            .filter(|_| !files.is_empty())
        {
            let other = statuses[other].id.clone();
            statuses[at].conflict_files.insert(other, files.clone());
        }
    }
    statuses
        .iter_mut()
        .for_each(|status| status.conflicts = status.conflict_files.keys().cloned().collect());
    cache.save();
    Ok(())
}

fn paths(status: &Status) -> &[String] {
    status
        .facts
        .as_ref()
        .filter(|_| !status.state.has_landed())
        .map_or(&[], |facts| &facts.paths)
}

/// The same path, or a file and something in a folder of that name. Git names such a file
/// `<path>~<commit>` in a conflict.
fn related(path: &str, file: &str) -> bool {
    let file = file
        .rsplit_once('~')
        .filter(|(_, side)| Oid::parse(side).is_some())
        .map_or(file, |(file, _)| file);
    path.strip_prefix(file)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The pairs of jobs that land in the same branch and have changed a path in common.
fn overlapping(statuses: &[Status]) -> BTreeSet<(usize, usize)> {
    let mut changers: HashMap<(Option<&str>, &str), Vec<usize>> = HashMap::new();
    for (at, status) in statuses.iter().enumerate() {
        paths(status).iter().for_each(|path| {
            changers
                .entry((status.job.base.branch(), path))
                .or_default()
                .push(at)
        });
    }
    let mut pairs = BTreeSet::new();
    for (&(base, path), jobs) in &changers {
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        for others in folders
            .chain([path])
            .filter_map(|path| changers.get(&(base, path)))
        {
            let both = jobs.iter().flat_map(|&one| {
                others
                    .iter()
                    .map(move |&other| (one.min(other), one.max(other)))
            });
            pairs.extend(both.filter(|(one, other)| one != other));
        }
    }
    pairs
}
