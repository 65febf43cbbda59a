//! `deletes`: the job deletes a large part of the project.

use std::collections::BTreeMap;
use std::path::Path;

use super::change::JobChange;
use super::evidence::Evidence;
use crate::config::FlagName;
use crate::error::Result;
use crate::git::git;
use crate::job::Flag;
use crate::text;

/// Deleting fewer than `FEW` files never raises the flag, and deleting `MANY` or more always does.
/// In between, the job must delete at least a fifth of the project's files.
const FEW: usize = 5;
const MANY: usize = 100;

pub(super) fn flag(change: &JobChange) -> Result<Option<Flag>> {
    let JobChange { repo, own, .. } = change;
    if change
        .edits
        .iter()
        .filter(|edit| edit.new.is_none())
        .count()
        < FEW
    {
        return Ok(None);
    }
    // Renamed files don't count as deleted. Git detects exact renames among any number of files,
    // and renames with edits only up to the limit given by `-l`.
    let deleted = git!(
        repo,
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        "--find-renames",
        "-l1000",
        "--diff-filter=D"
    )
    .args([&own.upstream, &own.tip])
    .path_list()?;
    let all = repo.entries(&own.upstream, None)?.len();
    if deleted.len() < FEW || (deleted.len() < MANY && deleted.len() * 5 < all) {
        return Ok(None);
    }

    let mut by_top: BTreeMap<&Path, usize> = BTreeMap::new();
    for path in &deleted {
        *by_top
            .entry(path.iter().next().unwrap_or_default().as_ref())
            .or_default() += 1;
    }
    let mut evidence = Evidence::default();
    for (top, count) in by_top {
        evidence.without_file(format!("{}: {}", top.display(), text::count(count, "file")));
    }
    evidence.files.extend(
        deleted
            .iter()
            .map(|path| path.to_string_lossy().into_owned()),
    );
    let summary = format!("it deletes {} of the project's {all} files", deleted.len());
    Ok(evidence.into_flag(FlagName::Deletes, &summary))
}
