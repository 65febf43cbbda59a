//! Refuses what must never be in a job's commits: conflict markers, and files too large for a
//! forge. The worktree is examined before git-agent commits, and the branch afterwards, since an
//! agent can also commit by itself.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result};
use crate::files;
use crate::git::{Oid, StatusEntry, Worktree, git};
use crate::history::{AddedBlobs, OwnChange};
use crate::job::{BlockReason, Finding, FindingSource, Job};
use crate::stage::StageContext;
use crate::text::{self, MIB};

/// The size in bytes of the largest file that may be committed. Forges refuse larger files.
const FILE_SIZE_LIMIT: u64 = 100 * MIB as u64;

/// Git's default length of a conflict marker.
const MARKER_SIZE: usize = 7;

/// How many bytes at the start of each line are read when looking for a conflict marker.
const LONGEST_MARKER: u64 = 256;

/// The paths that stop a job's work from being accepted.
#[derive(Default)]
struct Forbidden {
    with_markers: Vec<PathBuf>,
    /// Conflicted files that have no markers, and that nobody has touched since the merge began.
    unresolved: Vec<PathBuf>,
    huge_uncommitted: Vec<PathBuf>,
    huge_committed: Vec<PathBuf>,
}

impl Forbidden {
    /// Returns the finding for the agent. Conflicts come first, since resolving one may remove a file.
    fn into_finding(self) -> Option<(BlockReason, Finding)> {
        let listed = |paths: &[PathBuf]| text::listed(paths.iter().map(|path| path.display()));
        let mut conflicts = Vec::new();
        if !self.with_markers.is_empty() {
            conflicts.push(format!(
                "conflict markers remain in {}",
                listed(&self.with_markers)
            ));
        }
        if !self.unresolved.is_empty() {
            let paths = listed(&self.unresolved);
            conflicts.push(format!(
                "no side was chosen for {paths}: write, delete or `touch` each"
            ));
        }
        if !conflicts.is_empty() {
            let finding = Finding::new(FindingSource::Merge, conflicts.join("; "));
            return Some((BlockReason::Conflict, finding));
        }
        let message = if !self.huge_uncommitted.is_empty() {
            format!(
                "{} would be committed, and forges refuse a file of over 100 MiB. Delete it, or \
                 have git ignore it.",
                listed(&self.huge_uncommitted)
            )
        } else if !self.huge_committed.is_empty() {
            format!(
                "the branch has a file of over 100 MiB, which forges refuse: {}\nTake it out of \
                 every commit of the branch. Deleting it in a new commit is not enough.",
                listed(&self.huge_committed)
            )
        } else {
            return None;
        };
        Some((
            BlockReason::Checks,
            Finding::new(FindingSource::Commit, message),
        ))
    }
}

/// Returns why the changes that `status` lists may not be committed: conflict markers, an
/// unresolved conflict or a huge file. Returns `None` if they may be.
pub(super) fn forbidden_in_worktree(
    context: &StageContext,
    job: &Job,
    status: &[StatusEntry],
) -> Result<Option<(BlockReason, Finding)>> {
    let worktree = &context.worktree;
    let is_merging = worktree.is_merging();
    let merge_began = files::modified_at(&worktree.git_dir().join("MERGE_HEAD"));
    let head = job.require_last_commit(&context.project.repo)?;
    let base = job.base.tip(&context.project.repo)?.unwrap_or(head.clone());
    let unmerged: BTreeSet<_> = status
        .iter()
        .filter(|change| change.is_unmerged())
        .map(|change| &change.path)
        .collect();
    let mut suspects = unmerged.clone();
    suspects.extend(&job.brief.conflicted);
    // During a merge, skip fully staged files. The merge brings in files that the job never
    // touched, and any markers in those are not the job's.
    let own_changes = status
        .iter()
        .filter(|change| !is_merging || change.is_unstaged());
    suspects.extend(own_changes.map(|change| &change.path));

    let mut found = Forbidden::default();
    for path in suspects {
        let written = files::changed_at(&context.root().join(path));
        let was_conflicted = unmerged.contains(path) || job.brief.conflicted.contains(path);
        if has_new_conflict_markers(context, if was_conflicted { &base } else { &head }, path)? {
            found.with_markers.push(path.clone());
        } else if unmerged.contains(path) && written.is_some() && written <= merge_began {
            // The file is binary, or the other side deleted it.
            found.unresolved.push(path.clone());
        }
    }
    // Files in Git LFS, and files that a merge brings in, may have any size.
    for change in status.iter().filter(|change| change.is_new()) {
        let metadata = context.root().join(&change.path).symlink_metadata();
        if metadata.is_ok_and(|metadata| metadata.len() > FILE_SIZE_LIMIT)
            && (change.is_untracked() || !is_merging)
            && attribute(worktree, "filter", &change.path)? != "lfs"
        {
            found.huge_uncommitted.push(change.path.clone());
        }
    }
    Ok(found.into_finding())
}

/// Returns a finding if the job's own commits have conflict markers or a huge file. The worktree
/// must be at the job's last commit. A job that only a person has worked on is accepted as it is.
pub fn forbidden_in_commits(
    context: &StageContext,
    job: &Job,
    own: &OwnChange,
) -> Result<Option<(BlockReason, Finding)>> {
    if !job.has_agents_work() {
        return Ok(None);
    }
    let repo = &context.project.repo;
    let edits = repo.edits(&own.upstream, &own.tip)?;
    let mut found = Forbidden::default();
    for edit in &edits {
        if has_new_conflict_markers(context, &own.upstream, &edit.path)? {
            found.with_markers.push(edit.path.clone());
        }
    }
    let blobs = AddedBlobs::of(repo, own, &edits)?;
    for (blob, _) in blobs.newly_over(FILE_SIZE_LIMIT)? {
        found.huge_committed.push(blob.path.clone());
    }
    Ok(found.into_finding())
}

/// Returns whether the worktree's file at `path` has more conflict markers than it has in the
/// commit `before`. As in git, a file whose real content looks like markers can opt out with a
/// longer `conflict-marker-size` attribute.
fn has_new_conflict_markers(context: &StageContext, before: &Oid, path: &Path) -> Result<bool> {
    let file = context.root().join(path);
    if file.is_symlink() || !file.is_file() {
        return Ok(false);
    }
    let lengths = marker_lengths(&mut File::open(&file).at(&file)?)?;
    if lengths.is_empty() {
        return Ok(false);
    }
    let size = attribute(&context.worktree, "conflict-marker-size", path)?
        .parse()
        .unwrap_or(MARKER_SIZE);
    // The inner merge of a recursive merge writes slightly longer markers.
    let count = |lengths: Vec<usize>| {
        lengths
            .into_iter()
            .filter(|length| (size..=size + 2).contains(length))
            .count()
    };
    let old = context
        .project
        .repo
        .read_file(before, path, marker_lengths)?
        .unwrap_or_default();
    Ok(count(lengths) > count(old))
}

fn attribute(worktree: &Worktree, name: &str, path: &Path) -> Result<String> {
    let fields = git!(worktree, "check-attr", "-z", name, "--", path).records()?;
    Ok(String::from_utf8_lossy(&fields.last().cloned().unwrap_or_default()).into_owned())
}

/// Returns the length of each run of `<` or `>` that starts a line and looks like a conflict
/// marker.
fn marker_lengths(content: &mut dyn Read) -> Result<Vec<usize>> {
    let mut content = BufReader::new(content);
    let mut lengths = Vec::new();
    let mut start = Vec::new();
    while content
        .by_ref()
        .take(LONGEST_MARKER)
        .read_until(b'\n', &mut start)?
        > 0
    {
        if let Some(&mark @ (b'<' | b'>')) = start.first() {
            let length = start.iter().take_while(|&&byte| byte == mark).count();
            if length >= MARKER_SIZE && start.get(length) == Some(&b' ') {
                lengths.push(length);
            }
        }
        if !start.ends_with(b"\n") {
            content.skip_until(b'\n')?;
        }
        start.clear();
    }
    Ok(lengths)
}
