//! Committing whatever is in a job's worktree, with the user's hooks.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::error::{AtPath, Result};
use crate::files;
use crate::git::{self, Hooks, Oid, StatusEntry, Worktree, git};
use crate::history::{CommitMessage, HistoryReader};
use crate::job::{BlockReason, Finding, FindingSource, Job};
use crate::stage::{self, StageContext};
use crate::text::{self, MIB};

/// How many times a commit is tried. A second try is needed when a hook formats files: the hook
/// either leaves more to commit, or rejects the first commit after changing the files.
const COMMIT_TRIES: u32 = 2;

/// The size in bytes of the largest file that may be committed. Forges refuse larger files.
pub const FILE_SIZE_LIMIT: u64 = 100 * MIB as u64;

/// Git's default length of a conflict marker.
const MARKER_SIZE: usize = 7;
/// How many bytes at the start of each line are read when looking for a conflict marker.
const LONGEST_MARKER: u64 = 256;

/// The outcome of [`commit`].
#[must_use]
pub enum CommitOutcome {
    /// The worktree is clean, whether or not there was anything to commit.
    Clean,
    /// The work is not all committed, because of a problem that an agent could fix.
    Refused(BlockReason, Finding),
}

/// Commits all changes in the job's worktree. The wrong branch, an unresolved conflict, an
/// oversized file or a hook's rejection is returned as a finding, not as an error.
pub fn commit(
    context: &StageContext,
    job: &mut Job,
    message: CommitMessage,
    hooks: Hooks,
) -> Result<CommitOutcome> {
    let repo = &context.project.repo;
    let worktree = &context.worktree;
    if !context.project.is_on_branch(job, worktree)? {
        let advice = format!(
            "the worktree is not on '{}'. Finish any rebase, and bring the work to that branch.",
            job.id.branch()
        );
        return Ok(CommitOutcome::Refused(
            BlockReason::Agent,
            Finding::new(FindingSource::WrongBranch, advice),
        ));
    }
    stage::sign_pending(repo, worktree)?;
    let tip = job.require_last_commit(repo)?;
    let agent_has_committed = tip != *job.tip.as_ref().unwrap_or(&job.start);
    if agent_has_committed {
        unlink_nested_repositories(
            worktree,
            &HistoryReader::new(context.project)
                .own_change(job, &tip)?
                .upstream,
        )?;
    }

    let mut refusal = None;
    let mut attempts = 0;
    loop {
        let is_dirty = worktree.is_dirty(repo)?;
        let status = if is_dirty {
            worktree.status()?
        } else {
            Vec::new()
        };
        if let Some(finding) = unresolved_conflicts(context, job, &status)? {
            return Ok(CommitOutcome::Refused(BlockReason::Conflict, finding));
        }
        if let Some(finding) = huge_files(context, &status)? {
            return Ok(CommitOutcome::Refused(BlockReason::Checks, finding));
        }
        if !is_dirty {
            job.brief.conflicted.clear();
            return Ok(CommitOutcome::Clean);
        }
        let would_be_refused_again =
            refusal.is_some() && !status.iter().any(StatusEntry::is_unstaged);
        if attempts == COMMIT_TRIES || would_be_refused_again {
            break;
        }
        attempts += 1;
        stage_all(context, status)?;
        refusal = try_commit(context, &message.for_commit_in(context, job)?, hooks)?;
    }
    let problem = match refusal {
        Some(said) => format!("the commit was refused:\n{said}"),
        None => "files are still changing after the commit; a hook may be writing them".to_owned(),
    };
    Ok(CommitOutcome::Refused(
        BlockReason::Checks,
        Finding::new(FindingSource::Commit, problem),
    ))
}

/// Runs `git commit`. Returns the output if a hook rejected the commit, and `None` on success.
fn try_commit(context: &StageContext, message: &str, hooks: Hooks) -> Result<Option<String>> {
    let commit = git!(
        context.worktree,
        "commit",
        "--quiet",
        "--cleanup=whitespace"
    )
    .args(["-m", message])
    .hooks(hooks)
    .holding(context.lock);
    let output = context.with_hooks(commit)?;
    match output.code {
        0 => Ok(None),
        1 => Ok(Some(output.message())),
        _ => Err(output.failure()),
    }
}

/// Stages every change, treating nested repositories as plain folders.
///
/// `git add` would stage a nested repository as a gitlink to a commit that nobody else has. Once
/// the index has a placeholder entry inside the folder, git stages the folder's files instead.
fn stage_all(context: &StageContext, mut status: Vec<StatusEntry>) -> Result<()> {
    let worktree = &context.worktree;
    while status.iter().any(StatusEntry::is_nested_repository) {
        let empty = git!(worktree, "hash-object", "-w", "--stdin").oid()?;
        let mut entries = Vec::new();
        for nested in status.iter().filter(|change| change.is_nested_repository()) {
            entries.extend(format!("100644 {empty}\t").bytes());
            entries.extend(files::path_bytes(&nested.path));
            entries.extend(b".placeholder\0");
        }
        git!(worktree, "update-index", "-z", "--add", "--index-info")
            .input(entries)
            .run()?;
        status = worktree.status()?;
    }
    git!(worktree, "add", "--all", "--sparse")
        .holding(context.lock)
        .run()
}

/// Removes from the index any gitlink that the job added and that `.gitmodules` doesn't declare.
fn unlink_nested_repositories(worktree: &Worktree, upstream: &Oid) -> Result<()> {
    let mut links = git!(worktree, "diff-index", "--cached", "-z", "--name-only")
        .arg("--diff-filter=AT")
        .arg(upstream)
        .path_list()?;
    links.retain(|path| files::exists_no_follow(&worktree.root().join(path).join(".git")));
    if links.is_empty() {
        return Ok(());
    }
    for submodule in worktree.submodules()? {
        links.retain(|link| *link != submodule.path);
    }
    git!(worktree, "update-index", "-z", "--force-remove", "--stdin")
        .input(git::nul_joined(&links))
        .run()
}

/// Returns a finding if any conflict is unresolved. A file is unresolved if it has new conflict
/// markers, or if it is unmerged and has not been touched since the merge began. The second test
/// catches conflicts without markers: binary files, and files that the other side deleted.
fn unresolved_conflicts(
    context: &StageContext,
    job: &Job,
    status: &[StatusEntry],
) -> Result<Option<Finding>> {
    let merge_began = files::modified_at(&context.worktree.git_dir().join("MERGE_HEAD"));
    let unmerged: BTreeSet<_> = status
        .iter()
        .filter(|change| change.is_unmerged())
        .map(|change| &change.path)
        .collect();
    let mut suspects = unmerged.clone();
    suspects.extend(&job.brief.conflicted);
    // During a merge, skip fully staged files. The merge brings in files that the job never
    // touched, and any markers in those are not the job's.
    let is_merging = context.worktree.is_merging();
    suspects.extend(
        status
            .iter()
            .filter(|change| !is_merging || change.is_unstaged())
            .map(|change| &change.path),
    );
    let head = job.require_last_commit(&context.project.repo)?;
    let base = job.base.tip(&context.project.repo)?.unwrap_or(head.clone());

    let mut marked = Vec::new();
    let mut untouched = Vec::new();
    for path in suspects {
        let written = files::changed_at(&context.root().join(path));
        let was_conflicted = unmerged.contains(path) || job.brief.conflicted.contains(path);
        if has_new_conflict_markers(context, if was_conflicted { &base } else { &head }, path)? {
            marked.push(path.display());
        } else if unmerged.contains(path) && written.is_some() && written <= merge_began {
            untouched.push(path.display());
        }
    }
    let mut problems = Vec::new();
    if !marked.is_empty() {
        problems.push(format!(
            "conflict markers remain in {}",
            text::listed(marked)
        ));
    }
    if !untouched.is_empty() {
        let paths = text::listed(untouched);
        problems.push(format!(
            "no side was chosen for {paths}: write, delete or `touch` each"
        ));
    }
    if problems.is_empty() {
        return Ok(None);
    }
    Ok(Some(Finding::new(
        FindingSource::Merge,
        problems.join("; "),
    )))
}

/// Returns whether the worktree's file at `path` has more conflict markers than it has in the
/// commit `before`. As in git, a file whose real content looks like markers can opt out with a
/// longer `conflict-marker-size` attribute.
pub fn has_new_conflict_markers(context: &StageContext, before: &Oid, path: &Path) -> Result<bool> {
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

/// Returns a finding if a new file is over [`FILE_LIMIT`]. Files in Git LFS, and files that a merge
/// brings in, are exempt.
fn huge_files(context: &StageContext, status: &[StatusEntry]) -> Result<Option<Finding>> {
    let mut huge = Vec::new();
    for change in status.iter().filter(|change| change.is_new()) {
        let size = context
            .root()
            .join(&change.path)
            .symlink_metadata()
            .map_or(0, |metadata| metadata.len());
        if size > FILE_SIZE_LIMIT
            && (change.is_untracked() || !context.worktree.is_merging())
            && attribute(&context.worktree, "filter", &change.path)? != "lfs"
        {
            huge.push(change.path.display());
        }
    }
    if huge.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "{} would be committed, and forges refuse a file of over 100 MiB. Delete it, or have git \
         ignore it.",
        text::listed(huge)
    );
    Ok(Some(Finding::new(FindingSource::Commit, message)))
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
