//! `reverts`: the job undoes a change that reached the base after it began. An agent does that by
//! taking its own side of a whole file, or by squashing onto a base that has moved.
//!
//! Changing such a line further is no undoing, and neither is moving it.

use std::collections::{HashMap, HashSet};

use super::{Change, Evidence, hash};
use crate::config::FlagName;
use crate::error::Result;
use crate::git::{Edit, Oid, Texts, git, telling_lines};
use crate::job::Flag;

/// How many of the base's changes to one file are looked at, latest first.
const CHANGE_LIMIT: usize = 100;

pub(super) fn flag(change: &Change) -> Result<Option<Flag>> {
    let Change { repo, job, own, .. } = change;
    let base = match job.base.tip(repo)? {
        Some(base) => repo.merge_base(&own.ground, &base)?,
        None => None,
    };
    let Some(base) = base else {
        return Ok(None);
    };
    if !repo.has_object(&job.start)? || repo.contains(&job.start, &base)? {
        return Ok(None);
    }
    let mut news: HashMap<_, Vec<_>> = HashMap::new();
    for (commit, edit) in repo.edits_by_commit(&job.start, &base)? {
        news.entry(edit.path.clone())
            .or_default()
            .push((commit, edit));
    }

    let mut evidence = Evidence::default();
    let mut moved = None;
    for ours in &change.edits {
        for (commit, theirs) in news
            .get(&ours.path)
            .into_iter()
            .flatten()
            .take(CHANGE_LIMIT)
        {
            if is_the_jobs_own(change, theirs)? {
                continue;
            }
            let moved = match &moved {
                Some(moved) => moved,
                None => moved.insert(Moved::by(change)?),
            };
            if let Some((line, what)) = undoing(change, ours, theirs, moved)? {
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

/// The files and lines that the job adds anywhere.
struct Moved {
    blobs: HashSet<Oid>,
    lines: HashSet<u64>,
}

impl Moved {
    fn by(change: &Change) -> Result<Self> {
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

/// The first place where `ours` takes back some of `theirs`, and how.
fn undoing(
    change: &Change,
    ours: &Edit,
    theirs: &Edit,
    moved: &Moved,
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
    let (gained, lost) = (base.gained(), base.lost());
    let (before, after) = (telling_lines(&job.old), telling_lines(&job.new));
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
    // A binary file, a mode or a line that is there twice shows in no line of its own.
    let is_moved =
        !gained.is_empty() && gained.iter().all(|line| moved.lines.contains(&hash(line)));
    if ours.new == theirs.old && !is_moved {
        return Ok(Some((1, "the file is as it was before that".to_owned())));
    }
    Ok(None)
}

/// Whether the base's edit is one that the job began with or has landed itself, or takes back its
/// landing.
fn is_the_jobs_own(change: &Change, theirs: &Edit) -> Result<bool> {
    let job = change.job;
    let landed = job.state().landed();
    let mut own = Vec::from_iter(landed.map(|landed| &landed.tip));
    own.extend(
        job.pushed
            .as_ref()
            .map(|pushed| &pushed.tip)
            .filter(|tip| change.own.footing.contains(tip)),
    );
    let texts = change.repo.texts(theirs)?;
    // A dependency's work, which the job began on, reaches the base later too.
    if !job.after.is_empty() {
        own.push(&job.start);
    }
    for commit in own {
        if has(change, commit, theirs, &texts)? {
            return Ok(true);
        }
    }
    let Some(landed) = landed else {
        return Ok(false);
    };
    let inverse = Edit {
        path: theirs.path.clone(),
        old: theirs.new.clone(),
        new: theirs.old.clone(),
    };
    Ok(
        has(change, &landed.tip, &inverse, &change.repo.texts(&inverse)?)?
            && has(change, &landed.fork, theirs, &texts)?,
    )
}

/// Whether `commit` has the outcome of an edit.
fn has(change: &Change, commit: &Oid, edit: &Edit, texts: &Texts) -> Result<bool> {
    if !change.repo.has_object(commit)? {
        return Ok(false);
    }
    let (gained, lost) = (texts.gained(), texts.lost());
    if gained.is_empty() && lost.is_empty() {
        let is_mode_only =
            edit.old.as_ref().map(|old| &old.oid) == edit.new.as_ref().map(|new| &new.oid);
        return Ok(!is_mode_only
            && change.repo.object_at(commit, &edit.path)?
                == edit.new.as_ref().map(|new| new.oid.clone()));
    }
    let content = change.repo.text_at(commit, &edit.path)?;
    let lines = telling_lines(&content);
    Ok(gained.is_subset(&lines) && lost.is_disjoint(&lines))
}
