//! `--carry`: starting a job with a copy of the uncommitted work in the user's checkout.

use crate::error::{Result, refuse};
use crate::git::{Hooks, MergeResult, Oid, Worktree, git};
use crate::history::CommitMessage;
use crate::job::Job;
use crate::stage::StageContext;
use crate::store::Project;
use crate::text;

/// Returns the checkout that the command was typed in, or the main one from a job's worktree.
pub fn users_checkout(project: &Project) -> Result<Option<Worktree>> {
    Ok(match project.job_here()? {
        None => project.repo.current_worktree(),
        Some(_) => project.repo.main_worktree(),
    })
}

/// Records the checkout's uncommitted work, and changes nothing there. As with a stash, the commit
/// has the files, its first parent is HEAD, and its second has the index.
pub fn record_uncommitted(project: &Project) -> Result<Oid> {
    let repo = &project.repo;
    repo.require_identity()?;
    let Some(checkout) = users_checkout(project)? else {
        refuse!("there is no checkout here to carry work from");
    };
    if checkout.is_merging() || !checkout.unmerged_paths()?.is_empty() {
        refuse!("a merge is under way in your checkout"; "finish it, or abort it");
    }
    let snapshot = checkout.snapshot(repo)?;
    let head = git!(checkout, "rev-parse", "--verify", "HEAD").oid()?;
    let edits = repo.edits(&head, &snapshot.files)?;
    if edits.is_empty() {
        refuse!("your checkout has no uncommitted work to carry"; "leave out --carry");
    }
    if let Some(nested) = edits
        .iter()
        .find(|edit| edit.new.as_ref().is_some_and(|new| new.is_submodule()))
    {
        refuse!("'{}' is a repository of its own, which can't be carried", nested.path.display(); "commit it, or have git ignore it");
    }
    let index = repo.internal_commit(&snapshot.index, &[&head], "index")?;
    repo.internal_commit(&snapshot.files, &[&head, &index], "uncommitted work")
}

/// Commits the carried work in a new job, as the start of the job's own change.
pub(super) fn commit_carried(context: &StageContext, job: &mut Job) -> Result<()> {
    // An attempt starts from its parent job's branch, which already has the work.
    let Some(carried) = job
        .brief
        .carried
        .clone()
        .filter(|_| job.attempt_of.is_none())
    else {
        return Ok(());
    };
    let (repo, worktree) = (&context.project.repo, &context.worktree);
    let head = git!(repo, "rev-parse", format!("{carried}^1")).oid()?;
    let tree = match repo.apply_change(&head, &carried, &job.start)? {
        MergeResult::Clean { tree } => tree,
        MergeResult::Conflict { paths, .. } => refuse!(
            "your uncommitted work conflicts with {} in {}", job.base, text::listed(paths);
            "choose the branch that you are on with --base"
        ),
    };
    git!(worktree, "read-tree", "-m", "-u", "HEAD", tree).run()?;
    let message =
        CommitMessage::Generated("Carry over uncommitted work").for_commit_in(context, job)?;
    job.brief
        .routine_subjects
        .extend(message.lines().next().map(String::from));
    let commit = git!(
        worktree,
        "commit",
        "--quiet",
        "--allow-empty",
        "-m",
        message
    )
    .hooks(Hooks::Skip);
    context.with_hooks(commit)?.require_success()?;
    job.tip = Some(job.require_last_commit(repo)?);
    git!(
        repo,
        "update-ref",
        format!("{}/carried", job.ref_prefix()),
        carried
    )
    .run()
}
