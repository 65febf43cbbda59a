//! Copying an OpenSpec change from the user's checkout into a job, copying its ticked tasks back,
//! and archiving it.

use std::fs;
use std::path::PathBuf;

use crate::error::{AtPath, Result, refuse};
use crate::files::{self, Copier};
use crate::git::{self, Hooks, Oid, Worktree, git};
use crate::guard::Rights;
use crate::history::CommitMessage;
use crate::job::{Job, JobId};
use crate::openspec::{self, OpenSpecChange};
use crate::stage::StageContext;
use crate::store::{Claim, Project};

/// Finds the OpenSpec change named `id`, searching upwards from the current directory. At each
/// level it looks in the user's checkout, and then in the commit `start`.
pub(super) fn find(project: &Project, id: &JobId, start: &Oid) -> Result<Option<OpenSpecChange>> {
    for package in current_subfolder(project)?.ancestors() {
        let mut change = OpenSpecChange::new(id.as_str(), package);
        if let Some(source) = checkout_with_change(project, &change)? {
            let ignored =
                git!(source, "check-ignore", "--quiet", "--", change.folder()).text_if_any()?;
            change.is_ignored = ignored.is_some() && !change.is_in(&project.repo, start)?;
            return Ok(Some(change));
        }
        if change.is_in(&project.repo, start)? {
            return Ok(Some(change));
        }
    }
    Ok(None)
}

/// Returns whether the user's checkout has a change named `id`, where [`find`] would look for one.
pub(super) fn is_in_checkout(project: &Project, id: &JobId) -> Result<bool> {
    for package in current_subfolder(project)?.ancestors() {
        if checkout_with_change(project, &OpenSpecChange::new(id.as_str(), package))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the folder that the user ran the command in, relative to the root of its worktree.
fn current_subfolder(project: &Project) -> Result<PathBuf> {
    let folder = std::env::current_dir()?.join(git::resolve_user_path("".as_ref()));
    match project
        .repo
        .location
        .here
        .as_deref()
        .map(|top| folder.strip_prefix(top))
    {
        Some(Ok(inside)) => Ok(inside.components().collect()),
        _ => Ok(PathBuf::new()),
    }
}

/// Returns the user's checkout that contains the change: the current worktree if that is not a
/// job's, or else the main checkout.
fn checkout_with_change(project: &Project, change: &OpenSpecChange) -> Result<Option<Worktree>> {
    let has_it = |worktree: &Worktree| change.exists(worktree.root());
    if let Some(here) = project.repo.current_worktree()
        && has_it(&here)
        && project.job_here()?.is_none()
    {
        return Ok(Some(here));
    }
    Ok(project.repo.main_worktree().filter(has_it))
}

/// Updates the job with the user's later edits to an uncommitted OpenSpec change. Does nothing once
/// work on the job has begun.
pub fn refresh_proposal(project: &Project, claim: &Claim, job: &mut Job) -> Result<()> {
    if job.attempt_of.is_some() || job.last_commit(&project.repo)?.as_ref() != Some(&job.start) {
        return Ok(());
    }
    let change = job.openspec_change();
    let is_as_proposed = match &change.copied {
        Some(digest) => *digest == change.digest(project.require_worktree(job)?.root())?,
        None => job.brief.proposal.as_ref() == Some(&job.start),
    };
    if !is_as_proposed {
        return Ok(());
    }
    let worktree = project.require_on_branch(job)?;
    if !worktree.is_dirty(&project.repo)? {
        import_change(
            &StageContext::in_worktree(project, claim, job, worktree)?,
            job,
        )?;
    }
    Ok(())
}

/// Copies the user's version of the job's OpenSpec change into its worktree, and commits the copy
/// unless git ignores the change.
pub(super) fn import_change(context: &StageContext, job: &mut Job) -> Result<()> {
    let (project, worktree) = (context.project, &context.worktree);
    if !job.brief.openspec {
        return Ok(());
    }
    let mut change = job.openspec_change();
    let source = checkout_with_change(project, &change)?;
    match &source {
        Some(source) if change.is_ignored => {
            copy_ignored(&change, source, worktree)?;
            change.copied = Some(change.digest(worktree.root())?);
        }
        // An attempt starts from its parent job's branch, which already has the change.
        Some(source) if job.attempt_of.is_none() => commit_if_different(context, job, source)?,
        _ => {}
    }
    change.read_schema(source.as_ref().unwrap_or(worktree).root())?;
    job.brief.change = Some(change);
    Ok(())
}

/// Copies a change that git ignores into `worktree`. If the worktree has no OpenSpec folder at all,
/// the whole folder is copied, so that the specs and schemas are there too.
fn copy_ignored(change: &OpenSpecChange, source: &Worktree, worktree: &Worktree) -> Result<()> {
    let mut folder = change.openspec_folder();
    if worktree.root().join(&folder).exists() {
        folder = change.folder();
    }
    worktree.exclude(std::slice::from_ref(&folder))?;
    replace(source, worktree, folder)
}

fn replace(source: &Worktree, worktree: &Worktree, folder: PathBuf) -> Result<()> {
    files::remove(&worktree.root().join(&folder))?;
    Copier::new().tree(&source.root().join(&folder), &worktree.root().join(&folder))
}

fn commit_if_different(context: &StageContext, job: &mut Job, source: &Worktree) -> Result<()> {
    let (project, worktree) = (context.project, &context.worktree);
    let folder = job.openspec_change().folder();
    let is_uncommitted = source
        .changes()?
        .iter()
        .any(|change| change.path.starts_with(&folder));
    if !is_uncommitted && job.openspec_change().exists(worktree.root()) {
        return Ok(());
    }
    replace(source, worktree, folder.clone())?;
    git!(worktree, "add", "--all", "--sparse")
        .paths([&folder])
        .run()?;
    if worktree.is_dirty(&project.repo)? {
        let message = CommitMessage::Generated(&format!("propose: {}", job.id))
            .for_commit_in(context, job)?;
        let commit = git!(worktree, "commit", "--quiet", "-m", message).hooks(Hooks::Skip);
        context.with_hooks(commit)?.require_success()?;
        job.start = job.require_last_commit(&project.repo)?;
        job.brief.proposal = Some(job.start.clone());
    }
    Ok(())
}

/// Copies the job's ticked tasks to the user's copy of an ignored change, and returns the checkout
/// that has that copy. Fails if a task list differs in anything but its ticks.
pub fn copy_ticks_to_checkout(project: &Project, job: &Job) -> Result<Option<Worktree>> {
    let change = job.openspec_change();
    let (Some(source), Some(worktree)) = (
        checkout_with_change(project, &change)?,
        project.worktree_of(job)?,
    ) else {
        return checkout_with_change(project, &change);
    };
    let ticked = change.task_lists(worktree.root())?;
    for (path, theirs) in change.task_lists(source.root())? {
        let Some((_, ours)) = ticked.iter().find(|(other, _)| *other == path) else {
            continue;
        };
        if !openspec::equal_ignoring_ticks(ours, &theirs) {
            refuse!(
                "its {} differs from yours in more than ticked tasks",
                path.display()
            );
        }
        let file = source.root().join(&path);
        files::write(
            &file,
            openspec::with_ticks_of(&fs::read_to_string(&file).at(&file)?, ours),
        )?;
    }
    Ok(Some(source))
}

/// Archives the job's OpenSpec change in a commit of its own. After a failure, the caller must
/// reset the worktree.
pub fn commit_archive(context: &StageContext, job: &Job, hooks: Hooks) -> Result<()> {
    let generated = format!("archive: {}", job.openspec_change().id);
    let message = match hooks {
        Hooks::Run => CommitMessage::Generated(&generated).for_commit_in(context, job)?,
        Hooks::Skip => generated,
    };
    let change = job.openspec_change();
    let repo = &context.project.repo;
    if let Some(head) = repo.head(context.worktree.git_dir())? {
        change.require_current(repo, context.root(), &head)?;
    }
    change.archive(context.root(), |openspec| {
        context.run_helper(openspec, Rights::Minimal)
    })?;
    git!(context.worktree, "add", "--all", "--sparse")
        .paths([&change.openspec_folder()])
        .run()?;
    let commit = git!(context.worktree, "commit", "--quiet", "-m", message).hooks(hooks);
    context.with_hooks(commit)?.require_success()?;
    Ok(())
}
