//! Moving the base. After a kill, the branch, its checkout and the jobs' records all end up on the
//! same side of the move.

use std::collections::HashSet;
use std::path::PathBuf;

use super::Checkout;
use crate::error::Result;
use crate::files::{self, Lock};
use crate::git::{self, Git, Oid, Repo, Worktree, git};
use crate::job::{Advance, Entry, Job, Project, Recovery, Subject, Transition};
use crate::text;

#[derive(PartialEq)]
#[must_use]
pub enum Moved {
    ByUs,
    /// The branch was no longer where the landing began, and nothing was done.
    BySomeoneElse,
}

/// `lock` is the landing lock. The spares of `advance` are yet to be found.
pub fn advance(project: &Project, lock: &Lock, mut advance: Advance) -> Result<Moved> {
    let repo = &project.repo;
    let checkout = Checkout::of(repo, &advance.branch)?;
    if repo.branch_tip(&advance.branch)? != advance.from {
        return Ok(Moved::BySomeoneElse);
    }
    if let Some(checkout) = &checkout {
        // Again, and for every path: the user has had the time that the checks took. Rolling back
        // relies on none of these paths holding anything of theirs.
        if let Some(from) = &advance.from {
            checkout.check(&advance.jobs, &repo.changed_paths(from, &advance.to)?)?;
        }
        advance.spares = find_spares(repo, checkout, &advance.jobs)?;
    }

    let journal = project.store.journal();
    journal.write(&Entry::Landing(advance.clone()))?;
    let moved = move_branch(repo, checkout.as_ref(), &advance, lock);
    let outcome = settle(project, &advance)?;
    journal.clear(&Subject::Landing)?;
    if outcome == Recovery::Finished {
        return Ok(Moved::ByUs);
    }
    if repo.branch_tip(&advance.branch)? == advance.from {
        moved?;
    }
    Ok(Moved::BySomeoneElse)
}

fn find_spares(repo: &Repo, checkout: &Checkout, jobs: &[Job]) -> Result<Vec<(Oid, Vec<PathBuf>)>> {
    let mut spares = Vec::new();
    for job in jobs {
        if let Some(proposal) = &job.brief.proposal {
            git!(
                repo,
                "update-ref",
                format!("{}/proposal", job.refs()),
                proposal
            )
            .run()?;
            spares.push((proposal.clone(), checkout.spare_proposal(job)?));
        }
    }
    Ok(spares)
}

fn move_branch(
    repo: &Repo,
    checkout: Option<&Checkout>,
    advance: &Advance,
    lock: &Lock,
) -> Result<()> {
    let ids = advance.jobs.iter().map(|job| &job.id);
    let action = format!("git agent merge {}", text::listed(ids));
    let Some(checkout) = checkout else {
        let from = advance.from.clone().unwrap_or(advance.to.null());
        return git!(
            repo,
            "update-ref",
            "-m",
            action,
            git::heads(&advance.branch)
        )
        .args([&advance.to, &from])
        .holding(lock)
        .run();
    };
    for (_, paths) in &advance.spares {
        checkout.remove(paths)?;
    }
    fast_forward(&checkout.worktree, advance)
        .env("GIT_REFLOG_ACTION", action)
        .holding(lock)
        .run()
}

fn fast_forward(worktree: &Worktree, advance: &Advance) -> Git {
    git!(
        worktree,
        "merge",
        "--quiet",
        "--ff-only",
        "--no-overwrite-ignore"
    )
    .args(["--no-autostash", "--no-verify-signatures"])
    .arg(&advance.to)
    .config(&format!("branch.{}.mergeOptions", advance.branch), "")
}

/// Goes by where the branch is: files the jobs if it has moved, and restores the checkout if not.
pub(super) fn settle(project: &Project, advance: &Advance) -> Result<Recovery> {
    let repo = &project.repo;
    let tip = repo.branch_tip(&advance.branch)?;
    if let Some(tip) = &tip
        && repo.contains(tip, &advance.to)?
    {
        for job in &advance.jobs {
            file_as_landed(project, job)?;
        }
        return Ok(Recovery::Finished);
    }
    if let Some(worktree) = repo.worktree_on(&advance.branch)? {
        if let Some(from) = &advance.from
            && tip == advance.from
        {
            roll_back(repo, &worktree, from, &advance.to)?;
        }
        for (proposal, paths) in &advance.spares {
            put_back(&worktree, proposal, paths)?;
        }
    }
    Ok(Recovery::Undone)
}

/// After a kill, other commands may have changed the record since `planned` was copied from it.
fn file_as_landed(project: &Project, planned: &Job) -> Result<()> {
    let Some(mut job) = project.store.dependency(&planned.as_dependency())? else {
        return Ok(());
    };
    if let Some(landed) = planned.state().landed() {
        job.apply(Transition::Landed(landed.clone()));
    }
    if planned.state().is_archived() {
        job.apply(Transition::Archived);
    }
    project.store.save(&job)
}

/// Git updates the files, then the index, then the branch. If it didn't get to the branch, this
/// takes back the files that it wrote or deleted. None of those held anything of the user's.
fn roll_back(repo: &Repo, worktree: &Worktree, from: &Oid, to: &Oid) -> Result<()> {
    let now = worktree.snapshot(repo)?.files;
    let unlike_new: HashSet<_> = repo.changed_paths(to, &now)?.into_iter().collect();
    let mut written = Vec::new();
    for path in repo.changed_paths(from, to)? {
        let was_deleted =
            !files::occupied(&worktree.root().join(&path)) && repo.has_path(from, &path)?;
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
            from
        )
        .paths(&written)
        .run()?;
    }
    Ok(())
}

/// Writes the files of a proposal that are missing from the checkout.
fn put_back(worktree: &Worktree, proposal: &Oid, paths: &[PathBuf]) -> Result<()> {
    let missing: Vec<_> = paths
        .iter()
        .filter(|path| !files::occupied(&worktree.root().join(path)))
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
