//! `--carry`: starting a job with a copy of the uncommitted work in the user's checkout.

use std::path::Path;

use crate::error::{Result, refuse};
use crate::files::Patterns;
use crate::git::{Hooks, MergeResult, Oid, Repo, Worktree, git};
use crate::history::CommitMessage;
use crate::job::Job;
use crate::stage::StageContext;
use crate::store::{Event, Project};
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
///
/// The work will be committed, and may be pushed. So untracked files that match `private` stay behind,
/// and so do edits that the user has hidden from git, which is a common way to keep a password local.
pub fn record_uncommitted(project: &Project, private: &Patterns) -> Result<Oid> {
    let repo = &project.repo;
    repo.require_identity()?;
    let Some(checkout) = users_checkout(project)? else {
        refuse!("there is no checkout here to carry work from");
    };
    if checkout.is_merging() || !checkout.unmerged_paths()?.is_empty() {
        refuse!("a merge is under way in your checkout"; "finish it, or abort it");
    }
    let untracked =
        git!(checkout, "ls-files", "-z", "--others", "--exclude-standard").path_list()?;
    let (left_out, untracked): (Vec<_>, Vec<_>) = untracked
        .into_iter()
        .partition(|path| private.has_file(Path::new(path.file_name().unwrap_or_default())));
    if !left_out.is_empty() {
        project.emit(Event::NotCarried(&left_out));
    }
    let snapshot = checkout.visible_snapshot(repo, &left_out)?;
    let head = git!(checkout, "rev-parse", "--verify", "HEAD").oid()?;
    let edits = repo.edits(&head, &snapshot.files)?;
    if edits.is_empty() {
        refuse!(
            "the files in your checkout are as in HEAD, so there is nothing to carry";
            "leave out --carry"
        );
    }
    if let Some(nested) = edits
        .iter()
        .find(|edit| edit.new.as_ref().is_some_and(|new| new.is_submodule()))
    {
        refuse!(
            "'{}' is a repository of its own, which can't be carried", nested.path.display();
            "commit it, or have git ignore it"
        );
    }
    if !untracked.is_empty() {
        project.emit(Event::CarryingUntracked(&untracked));
    }
    let index = repo.internal_commit(&snapshot.index, &[&head], "index")?;
    repo.internal_commit(&snapshot.files, &[&head, &index], "uncommitted work")
}

/// Returns whether `tree` is just the job's carried work on top of `upstream`.
pub fn is_only_carried_work(repo: &Repo, job: &Job, upstream: &Oid, tree: &Oid) -> Result<bool> {
    match &job.brief.carried {
        Some(carried) if repo.has_object(carried)? => {
            Ok(apply(repo, carried, upstream)?.into_tree() == *tree)
        }
        _ => Ok(false),
    }
}

fn apply(repo: &Repo, carried: &Oid, onto: &Oid) -> Result<MergeResult> {
    let head = git!(repo, "rev-parse", format!("{carried}^1")).oid()?;
    repo.apply_change(&head, carried, onto)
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
    let tree = match apply(repo, &carried, &job.start)? {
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
