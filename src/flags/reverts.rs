//! `reverts`: the job undoes a change that reached the base after the job began. An agent can cause
//! this by resolving a conflict with its own version of the whole file, or by squashing its commits
//! onto a base that has moved.
//!
//! Editing a line that the base added doesn't count as undoing it, and neither does moving it.

use std::collections::{HashMap, HashSet};

use super::change::{JobChange, hash};
use super::evidence::Evidence;
use crate::config::FlagName;
use crate::error::Result;
use crate::git::{FileEdit, FileTexts, Oid, git, significant_lines};
use crate::job::Flag;

/// How many of the base's edits to one file are examined, starting from the latest.
const CHANGE_LIMIT: usize = 100;

pub(super) fn flag(change: &JobChange) -> Result<Option<Flag>> {
    let JobChange { repo, job, own, .. } = change;
    let base = match job.base.tip(repo)? {
        Some(base) => repo.merge_base(&own.upstream, &base)?,
        None => None,
    };
    let Some(base) = base else {
        return Ok(None);
    };
    if !repo.has_object(&job.start)? || repo.contains(&job.start, &base)? {
        return Ok(None);
    }
    let mut base_edits: HashMap<_, Vec<_>> = HashMap::new();
    for (commit, edit) in repo.edits_by_commit(&job.start, &base)? {
        base_edits
            .entry(edit.path.clone())
            .or_default()
            .push((commit, edit));
    }

    let mut evidence = Evidence::default();
    let mut moved = None;
    for ours in &change.edits {
        for (commit, theirs) in base_edits
            .get(&ours.path)
            .into_iter()
            .flatten()
            .take(CHANGE_LIMIT)
        {
            if is_exempt(change, theirs)? {
                continue;
            }
            let moved = match &moved {
                Some(moved) => moved,
                None => moved.insert(AddedContent::by(change)?),
            };
            if let Some((line, what)) = find_revert(change, ours, theirs, moved)? {
                let subject = git!(
                    repo,
                    "log",
                    "-1",
                    "--no-show-signature",
                    "--format=%s",
                    commit,
                    "--"
                )
                .text()?;
                evidence.at_line(
                    &ours.path,
                    line,
                    &format!("{} \"{subject}\": {what}", commit.short()),
                );
                break;
            }
        }
    }
    let summary = format!(
        "it undoes a change that reached {} after the job began",
        job.base
    );
    Ok(evidence.into_flag(FlagName::Reverts, &summary))
}

/// The new files and the hashes of the lines that the job adds anywhere. Removed content that
/// appears here was moved, and not deleted.
struct AddedContent {
    blobs: HashSet<Oid>,
    lines: HashSet<u64>,
}

impl AddedContent {
    fn by(change: &JobChange) -> Result<Self> {
        let mut moved = Self {
            blobs: HashSet::new(),
            lines: HashSet::new(),
        };
        for edit in &change.edits {
            if let (None, Some(new)) = (&edit.old, &edit.new) {
                moved.blobs.insert(new.oid.clone());
            }
            moved.lines.extend(
                change
                    .repo
                    .texts(edit)?
                    .added_lines()
                    .iter()
                    .map(|(_, line)| hash(line)),
            );
        }
        Ok(moved)
    }
}

/// Finds the first place where the job's edit `ours` undoes part of the base's edit `theirs`.
/// Returns the line number and a description.
fn find_revert(
    change: &JobChange,
    ours: &FileEdit,
    theirs: &FileEdit,
    moved: &AddedContent,
) -> Result<Option<(usize, String)>> {
    if ours.new.is_none()
        && ours
            .old
            .as_ref()
            .is_some_and(|old| moved.blobs.contains(&old.oid))
    {
        return Ok(None);
    }
    let job = change.repo.texts(ours)?;
    let base = change.repo.texts(theirs)?;
    let (gained, lost) = (base.gained_lines(), base.lost_lines());
    let (before, after) = (significant_lines(&job.old), significant_lines(&job.new));
    for hunk in job.hunks() {
        let restored = hunk
            .added
            .iter()
            .find(|line| lost.contains(*line) && !before.contains(*line));
        if let Some(line) = restored {
            return Ok(Some((hunk.line, format!("it brings back `{line}`"))));
        }
        let is_gone = |line: &&&str| {
            gained.contains(**line) && !after.contains(**line) && !moved.lines.contains(&hash(line))
        };
        if hunk.added.is_empty()
            && let Some(line) = hunk.removed.iter().find(is_gone)
        {
            return Ok(Some((hunk.line, format!("it removes `{line}`"))));
        }
    }
    // Comparing sets of lines misses a change to a binary file, to a mode or to a duplicated line,
    // so also test whether the whole file is back to its earlier version.
    let is_moved =
        !gained.is_empty() && gained.iter().all(|line| moved.lines.contains(&hash(line)));
    if ours.new == theirs.old && !is_moved {
        return Ok(Some((
            1,
            "the file is as it was before that commit".to_owned(),
        )));
    }
    Ok(None)
}

/// Whether the base's edit `theirs` is exempt from the flag. It is exempt if the job started with
/// that edit, if it is the job's own landed work, or if it reverts the job's landing.
fn is_exempt(change: &JobChange, theirs: &FileEdit) -> Result<bool> {
    let job = change.job;
    let landed = job.landing.last();
    let mut own = Vec::from_iter(landed.map(|landed| &landed.tip));
    own.extend(
        job.pushed
            .as_ref()
            .map(|pushed| &pushed.tip)
            .filter(|tip| change.own.upstream_commits.contains(tip)),
    );
    let texts = change.repo.texts(theirs)?;
    // A job starts on its dependencies' work, and that work also reaches the base later.
    if !job.after.is_empty() {
        own.push(&job.start);
    }
    for commit in own {
        if reflects_edit(change, commit, theirs, &texts)? {
            return Ok(true);
        }
    }
    let Some(landed) = landed else {
        return Ok(false);
    };
    let inverse = FileEdit {
        path: theirs.path.clone(),
        old: theirs.new.clone(),
        new: theirs.old.clone(),
    };
    Ok(
        reflects_edit(change, &landed.tip, &inverse, &change.repo.texts(&inverse)?)?
            && reflects_edit(change, &landed.fork, theirs, &texts)?,
    )
}

/// Whether the file in `commit` reflects `edit`: it has the lines that the edit added, and none of
/// the lines that the edit removed. If the edit changes no lines, the blobs are compared.
fn reflects_edit(
    change: &JobChange,
    commit: &Oid,
    edit: &FileEdit,
    texts: &FileTexts,
) -> Result<bool> {
    if !change.repo.has_object(commit)? {
        return Ok(false);
    }
    let (gained, lost) = (texts.gained_lines(), texts.lost_lines());
    if gained.is_empty() && lost.is_empty() {
        let is_mode_only =
            edit.old.as_ref().map(|old| &old.oid) == edit.new.as_ref().map(|new| &new.oid);
        return Ok(!is_mode_only
            && change.repo.object_at(commit, &edit.path)?
                == edit.new.as_ref().map(|new| new.oid.clone()));
    }
    let content = change.repo.text_at(commit, &edit.path)?;
    let lines = significant_lines(&content);
    Ok(gained.is_subset(&lines) && lost.is_disjoint(&lines))
}
