//! Committing whatever is in a job's worktree, with the user's hooks.

use super::forbidden::forbidden_in_worktree;
use crate::error::Result;
use crate::files;
use crate::git::{self, Hooks, Oid, StatusEntry, Worktree, git};
use crate::history::{CommitMessage, HistoryReader};
use crate::job::{BlockReason, Finding, FindingSource, Job};
use crate::stage::{self, StageContext};
use std::collections::BTreeSet;

/// How many times a commit is tried. A second try is needed when a hook formats files: the hook
/// either leaves more to commit, or rejects the first commit after changing the files.
const COMMIT_TRIES: u32 = 2;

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
        if let Some((reason, finding)) = forbidden_in_worktree(context, job, &status)? {
            return Ok(CommitOutcome::Refused(reason, finding));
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
        let merge_subject = format!("Merge {} into {}", job.base, job.id.branch());
        let of_merge = CommitMessage::Merge(&merge_subject);
        if attempts == 1 && !job.brief.conflicted.is_empty() {
            commit_resolution_alone(context, job, of_merge, hooks)?;
        }
        let message = match message {
            CommitMessage::Generated(_) | CommitMessage::Routine(_) if worktree.is_merging() => {
                of_merge
            }
            _ => message,
        };
        let text = message.for_commit_in(context, job)?;
        if let CommitMessage::Routine(_) = message {
            job.brief
                .routine_subjects
                .extend(text.lines().next().map(str::to_owned));
        }
        refusal = try_commit(context, &text, hooks)?;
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

/// Commits a merge in progress with only the resolution of its conflicts, and leaves the other staged
/// changes for a commit of their own. `git log -p` would hide them in a merge commit.
///
/// The merge stays in progress if there are no other changes, or if a hook rejects it without them.
fn commit_resolution_alone(
    context: &StageContext,
    job: &Job,
    message: CommitMessage,
    hooks: Hooks,
) -> Result<()> {
    let worktree = &context.worktree;
    if !worktree.is_merging() {
        return Ok(());
    }
    // `AUTO_MERGE` is the tree that git's merge left in the worktree, with its conflict markers.
    let Some(as_merged) =
        git!(worktree, "rev-parse", "--verify", "-q", "AUTO_MERGE").oid_if_any()?
    else {
        return Ok(());
    };
    let mut others = git!(
        worktree,
        "diff-index",
        "--cached",
        "-z",
        "--name-only",
        &as_merged
    )
    .path_list()?;
    let conflicted: BTreeSet<_> = job.brief.conflicted.iter().collect();
    others.retain(|path| !conflicted.contains(path));
    if others.is_empty() {
        return Ok(());
    }
    let staged = git!(worktree, "write-tree").oid()?;
    let stage_others_from = |tree: &Oid| {
        git!(
            worktree,
            "restore",
            "--staged",
            "--ignore-skip-worktree-bits",
            "--source",
            tree
        )
        .paths(&others)
        .run()
    };
    stage_others_from(&as_merged)?;
    let committed = try_commit(context, &message.for_commit_in(context, job)?, hooks);
    stage_others_from(&staged)?;
    committed.map(drop)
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
