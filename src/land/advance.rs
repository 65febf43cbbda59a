//! Moving the base branch to land jobs. The move is journalled, so after a kill the branch, its
//! checkout and the jobs' records either all show the landing or all don't.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use super::carried;
use super::checkout::Checkout;
use crate::error::{AtPath, Result};
use crate::files::{self, Lock};
use crate::git::{self, FileEdit, Git, Oid, Repo, Worktree, git};
use crate::job::{Job, LandingEvent};

use crate::store::{
    BranchUpdate, Event, JournalEntry, JournalKey, OptionalOperation, Project, Recovery,
    RedundantFiles, SharedLock, UnfinishedOperation,
};
use crate::text;

/// Who moved the branch that [`advance`] was asked to move.
#[derive(PartialEq)]
#[must_use]
pub enum AdvanceOutcome {
    ByUs,
    /// The branch was no longer at the commit that the landing started from, so nothing landed.
    BySomeoneElse,
}

/// Moves the branch and its checkout to `advance.to`, and records the jobs as landed.
///
/// `lock` is the landing lock. This function fills in `advance.redundant_proposals` and
/// `advance.carried`, so the caller need not.
pub fn advance(
    project: &Project,
    lock: &Lock,
    mut advance: BranchUpdate,
) -> Result<AdvanceOutcome> {
    let repo = &project.repo;
    let checkout = Checkout::of(repo, &advance.branch)?;
    if repo.branch_tip(&advance.branch)? != advance.from {
        return Ok(AdvanceOutcome::BySomeoneElse);
    }
    if let Some(checkout) = &checkout {
        // Check again, this time for every changed path, since the user may have edited files while
        // the checks ran. A rollback is safe only if none of these paths holds uncommitted work.
        if let Some(from) = &advance.from {
            let paths = repo.changed_paths(from, &advance.to)?;
            // This comes first, so that a file which is edited in between fails the test below.
            for job in &advance.jobs {
                advance.carried.extend(carried::untouched_files(
                    repo,
                    &checkout.worktree,
                    job,
                    &paths,
                )?);
            }
            checkout.require_no_overwrite(&advance.jobs, &paths)?;
        }
        advance.redundant_proposals = find_redundant_proposal_files(repo, checkout, &advance.jobs)?;
    }

    let journal = project.store.journal();
    journal.write(&JournalEntry::Landing(advance.clone()))?;
    let moved = move_branch(repo, checkout.as_ref(), &advance, lock);
    let outcome = finish_or_roll_back(project, lock, &advance)?;
    journal.clear(&JournalKey::Landing)?;
    if outcome == Recovery::Finished {
        for RedundantFiles(carried, paths) in &advance.carried {
            let mut replaced = repo.changed_paths(carried, &advance.to)?;
            replaced.retain(|path| paths.contains(path));
            if !replaced.is_empty() {
                project.emit(Event::CarriedFilesReplaced(&replaced, carried));
            }
        }
        if let Some(checkout) = repo.worktree_on(&advance.branch)? {
            project.warn_on_error(
                OptionalOperation::PostMerge,
                run_post_merge_hook(repo, &checkout, lock),
            );
        }
        return Ok(AdvanceOutcome::ByUs);
    }
    if repo.branch_tip(&advance.branch)? == advance.from {
        moved?;
    }
    Ok(AdvanceOutcome::BySomeoneElse)
}

/// Returns each job's OpenSpec proposal commit with the user's redundant untracked copies of its
/// files. Also points a ref at the commit, so that the files can be recovered once deleted.
fn find_redundant_proposal_files(
    repo: &Repo,
    checkout: &Checkout,
    jobs: &[Job],
) -> Result<Vec<RedundantFiles>> {
    let mut redundant_proposals = Vec::new();
    for job in jobs {
        if let Some(proposal) = &job.brief.proposal {
            git!(
                repo,
                "update-ref",
                format!("{}/proposal", job.ref_prefix()),
                proposal
            )
            .run()?;
            redundant_proposals.push(RedundantFiles(
                proposal.clone(),
                checkout.redundant_proposal_files(job)?,
            ));
        }
    }
    Ok(redundant_proposals)
}

/// Updates the checkout's files, then moves the branch by name, and then corrects the checkout if
/// the user switched branches meanwhile. `git merge` won't do, because it would move whichever
/// branch is checked out by the time it runs.
fn move_branch(
    repo: &Repo,
    checkout: Option<&Checkout>,
    advance: &BranchUpdate,
    lock: &Lock,
) -> Result<()> {
    let Some(checkout) = checkout else {
        update_ref(repo.git(), advance, lock)?;
        return match repo.worktree_on(&advance.branch)? {
            Some(switched_to) => update_files(&switched_to, advance, lock),
            None => Ok(()),
        };
    };
    let worktree = &checkout.worktree;
    for RedundantFiles(_, paths) in &advance.redundant_proposals {
        checkout.remove(paths)?;
    }
    for files in &advance.carried {
        carried::give_way(worktree, files)?;
    }
    let moved = update_files(worktree, advance, lock)
        .and_then(|()| update_ref(worktree.git().allow_hooks(), advance, lock));
    if !repo.is_on_branch(worktree.git_dir(), &advance.branch)? {
        if let (Some(from), Some(head)) = (&advance.from, repo.head(worktree.git_dir())?) {
            roll_back(repo, worktree, &head, from, &advance.to)?;
        }
    } else if let (Ok(()), Some(from)) = (&moved, &advance.from) {
        git!(worktree, "update-ref", "ORIG_HEAD", from)
            .holding(lock)
            .run()?;
    }
    moved
}

fn update_files(worktree: &Worktree, advance: &BranchUpdate, lock: &Lock) -> Result<()> {
    // The refresh fails if the user has edited a file. That matters only if the landing changes the
    // same file, in which case `read-tree` fails below.
    git!(worktree, "update-index", "-q", "--refresh")
        .holding(lock)
        .output()?;
    git!(worktree, "read-tree", "-m", "-u")
        .args(&advance.from)
        .arg(&advance.to)
        .holding(lock)
        .run()
}

fn update_ref(git: Git, advance: &BranchUpdate, lock: &Lock) -> Result<()> {
    let ids = advance.jobs.iter().map(|job| &job.id);
    let action = format!("git agent merge {}", text::listed(ids));
    let from = advance.from.clone().unwrap_or(advance.to.null());
    git.args([
        "update-ref",
        "-m",
        &action,
        &git::branch_ref(&advance.branch),
    ])
    .args([&advance.to, &from])
    .holding(lock)
    .run()
}

/// Runs the `post-merge` hook. As in git, the hook's exit status is ignored.
fn run_post_merge_hook(repo: &Repo, worktree: &Worktree, lock: &Lock) -> Result<()> {
    if repo.may_have_hook("post-merge")? {
        git!(
            worktree,
            "hook",
            "run",
            "--ignore-missing",
            "post-merge",
            "--",
            "0"
        )
        .allow_hooks()
        .holding(lock)
        .output()?;
    }
    Ok(())
}

/// Completes or undoes a landing, according to where the branch is. If the branch contains the new
/// commit, the jobs are recorded as landed. Otherwise the checkout is restored.
fn finish_or_roll_back(project: &Project, lock: &Lock, advance: &BranchUpdate) -> Result<Recovery> {
    let repo = &project.repo;
    let tip = repo.branch_tip(&advance.branch)?;
    if let Some(tip) = &tip
        && repo.contains(tip, &advance.to)?
    {
        for job in &advance.jobs {
            log_landing(project, lock, job)?;
        }
        return Ok(Recovery::Finished);
    }
    if let Some(worktree) = repo.worktree_on(&advance.branch)? {
        let mut committed = Vec::new();
        // The branch has moved on if the user committed in the middle of the landing.
        if let (Some(from), Some(tip)) = (&advance.from, &tip) {
            roll_back(repo, &worktree, tip, from, &advance.to)?;
            committed = repo.changed_paths(from, tip)?;
        }
        for RedundantFiles(proposal, paths) in &advance.redundant_proposals {
            restore_proposal_files(&worktree, proposal, paths)?;
        }
        for files in &advance.carried {
            carried::put_back(repo, &worktree, &committed, files)?;
        }
    }
    Ok(Recovery::Undone)
}

/// Logs that a job has landed, and that the job which it reverts, if any, is reverted.
fn log_landing(project: &Project, lock: &Lock, job: &Job) -> Result<()> {
    let store = &project.store;
    let Some(landed) = job.landing.last() else {
        return Ok(());
    };
    if let Some(key) = &job.reverts
        && let Some(original) = store.find_by_key(key)?
    {
        store
            .landing_log(&original)
            .append(lock, LandingEvent::Reverted(landed.clone()))?;
    }
    let event = LandingEvent::Landed {
        landing: landed.clone(),
        is_archived: job.landing.is_archived(),
    };
    store.landing_log(job).append(lock, event)
}

/// Undoes the writes and deletions of an update from `from` to `to`, in a checkout whose HEAD is
/// `head`. None of those paths held uncommitted work before the update. A file that the user has
/// edited since is left alone.
fn roll_back(repo: &Repo, worktree: &Worktree, head: &Oid, from: &Oid, to: &Oid) -> Result<()> {
    let mut edits = repo.edits(from, to)?;
    let unlike_head: HashSet<_> = repo.changed_paths(head, to)?.into_iter().collect();
    edits.retain(|edit| unlike_head.contains(&edit.path));
    let mut written = Vec::new();
    // Delete half-written files first: if the disk is full, the later steps need the space.
    for edit in &edits {
        if is_half_written(worktree, edit)? {
            files::remove(&worktree.root().join(&edit.path))?;
        }
    }
    let now = worktree.snapshot(repo)?.files;
    let unlike_new: HashSet<_> = repo.changed_paths(to, &now)?.into_iter().collect();
    for FileEdit { path, .. } in edits {
        let was_deleted =
            !files::exists_no_follow(&worktree.root().join(&path)) && repo.has_path(head, &path)?;
        if was_deleted || !unlike_new.contains(&path) {
            written.push(path);
        }
    }
    if !written.is_empty() {
        git!(worktree, "reset", "--quiet", "--no-refresh", to)
            .paths(&written)
            .run()?;
        git!(
            worktree,
            "restore",
            "--quiet",
            "--staged",
            "--worktree",
            "--source",
            head
        )
        .paths(&written)
        .run()?;
    }
    Ok(())
}

/// Returns whether the file on disk is a truncated copy of its new content.
fn is_half_written(worktree: &Worktree, edit: &FileEdit) -> Result<bool> {
    let path = worktree.root().join(&edit.path);
    let (Some(new), Ok(metadata)) = (&edit.new, path.symlink_metadata()) else {
        return Ok(false);
    };
    if new.is_submodule() || !metadata.is_file() || new.oid.is_content_of(&path)? {
        return Ok(false);
    }
    if let Some(old) = &edit.old
        && old.oid.is_content_of(&path)?
    {
        return Ok(false);
    }
    // A filter such as Git LFS makes the file longer than its blob, so the lengths say nothing.
    let mut whole = worktree.read_filtered_blob(&new.oid, &edit.path)?;
    let is_start = files::same_content(
        whole.by_ref().take(metadata.len()),
        File::open(&path).at(&path)?,
    )?;
    Ok(is_start && whole.read(&mut [0])? > 0)
}

/// Restores from the `proposal` commit each of `paths` that is missing from the checkout.
fn restore_proposal_files(worktree: &Worktree, proposal: &Oid, paths: &[PathBuf]) -> Result<()> {
    let missing: Vec<_> = paths
        .iter()
        .filter(|path| !files::exists_no_follow(&worktree.root().join(path)))
        .collect();
    if !missing.is_empty() {
        git!(
            worktree,
            "restore",
            "--quiet",
            "--worktree",
            "--overlay",
            "--source"
        )
        .arg(proposal)
        .paths(missing)
        .run()?;
    }
    Ok(())
}

/// Takes the landing lock, waiting if necessary, and recovers any interrupted landing.
pub fn lock_landing(project: &Project) -> Result<Lock> {
    let lock = match project.try_lock(SharedLock::Landing)? {
        Some(lock) => lock,
        None => {
            project.emit(Event::WaitingToLand);
            project.lock(SharedLock::Landing)?
        }
    };
    recover_landing(project, &lock)?;
    Ok(lock)
}

/// Finishes or undoes the landing that the journal has, if any.
pub fn recover_landing(project: &Project, lock: &Lock) -> Result<()> {
    let journal = project.store.journal();
    let Some(JournalEntry::Landing(update)) = journal.read(&JournalKey::Landing)? else {
        return Ok(());
    };
    let mut locked = vec![project.repo.common().join(git::branch_ref(&update.branch))];
    if let Some(checkout) = project.repo.worktree_on(&update.branch)? {
        locked.extend(checkout.lockable_files());
    }
    project.clear_stale_git_locks(&locked)?;

    let recovery = finish_or_roll_back(project, lock, &update)?;
    journal.clear(&JournalKey::Landing)?;
    project.emit(Event::Recovered(
        UnfinishedOperation::LandingIn(&update.branch),
        recovery,
    ));
    Ok(())
}
