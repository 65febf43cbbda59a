//! Moving the base. It is written down first, so that after a kill the branch, its checkout and
//! the jobs' records all end up on the same side of it.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::checkout::{self, Checkout};
use crate::error::Result;
use crate::files::{self, Lock};
use crate::git::{self, Oid, Worktree, git};
use crate::job::{Chore, Event, Job, Project};
use crate::text;

#[derive(Serialize, Deserialize)]
pub(super) struct Advance {
    pub branch: String,
    /// None if the branch is yet to be made.
    pub from: Option<Oid>,
    pub to: Oid,
    /// As they will be once the branch has moved.
    pub jobs: Vec<Job>,
}

#[derive(Serialize, Deserialize)]
struct Intent<A> {
    advance: A,
    /// The user's spare copies of proposals, with the commit that holds each.
    spares: Vec<(Oid, Vec<PathBuf>)>,
}

fn intent_file(project: &Project) -> PathBuf {
    project.store.path("landing/intent.json")
}

/// False if someone else has moved the branch, and nothing was done.
pub(super) fn advance(project: &Project, lock: &Lock, advance: &Advance) -> Result<bool> {
    let (
        repo,
        Advance {
            branch,
            from,
            to,
            jobs,
        },
    ) = (&project.repo, advance);
    let checkout = Checkout::of(project, branch)?;
    let moved_by_others = || repo.branch_tip(branch).ok().flatten() != *from;
    if moved_by_others() {
        return Ok(false);
    }
    // Again, and for every path: the user has had the time that the checks took. Rolling back
    // relies on none of these paths holding anything of theirs.
    if let Some((checkout, from)) = checkout.as_ref().zip(from.as_ref()) {
        checkout.check(project, jobs, &repo.changed_paths(from, to)?)?;
    }
    let mut spares = Vec::new();
    for (checkout, job) in checkout
        .iter()
        .flat_map(|checkout| jobs.iter().map(move |job| (checkout, job)))
    {
        if let Some(proposal) = &job.brief.proposal {
            git!(
                repo,
                "update-ref",
                format!("{}/proposal", job.refs()),
                proposal
            )
            .run()?;
            spares.push((proposal.clone(), checkout.spare_proposal(project, job)?));
        }
    }
    let intent = Intent { advance, spares };
    files::write_json(&intent_file(project), &intent)?;
    let action = format!(
        "git agent merge {}",
        text::listed(jobs.iter().map(|job| &job.id))
    );
    let command = match &checkout {
        Some(checkout) => {
            intent
                .spares
                .iter()
                .try_for_each(|(_, paths)| checkout.remove(paths))?;
            let merge = git!(
                checkout.worktree,
                "merge",
                "--quiet",
                "--ff-only",
                "--no-overwrite-ignore",
                "--no-autostash"
            );
            git!(merge, "--no-verify-signatures", to)
                .config(&format!("branch.{branch}.mergeOptions"), "")
                .env("GIT_REFLOG_ACTION", action)
        }
        None => git!(
            repo,
            "update-ref",
            "-m",
            action,
            git::heads(branch),
            to,
            from.clone().unwrap_or(to.null())
        ),
    };
    let output = command.holding(lock).output()?;
    match settle(project, advance, &intent.spares)? {
        true => Ok(true),
        false if moved_by_others() => Ok(false),
        false => Err(output.failure()),
    }
}

/// Goes by where the branch is: files the jobs if it has moved, and restores the checkout if not.
fn settle(project: &Project, advance: &Advance, spares: &[(Oid, Vec<PathBuf>)]) -> Result<bool> {
    let (repo, tip) = (
        &project.repo,
        project.repo.branch_tip(&advance.branch).ok().flatten(),
    );
    let moved = tip
        .as_ref()
        .is_some_and(|tip| repo.contains(tip, &advance.to).unwrap_or(false));
    if moved {
        for landed in &advance.jobs {
            let live = project
                .store
                .newest(&landed.id)
                .ok()
                .flatten()
                .filter(|job| job.serial == landed.serial);
            let filed = live.map(|job| Job {
                landed: landed.landed.clone(),
                archived: landed.archived,
                ..job
            });
            filed.iter().try_for_each(|job| project.store.save(job))?;
        }
    } else if let Some(worktree) = checked_out(project, &advance.branch) {
        if let Some(from) = advance
            .from
            .as_ref()
            .filter(|from| tip.as_ref() == Some(from))
        {
            roll_back(project, &worktree, from, &advance.to)?;
        }
        spares
            .iter()
            .try_for_each(|(proposal, paths)| checkout::put_back(&worktree, proposal, paths))?;
    }
    files::remove(&intent_file(project))?;
    Ok(moved)
}

fn checked_out(project: &Project, branch: &str) -> Option<Worktree> {
    project.repo.worktrees().into_iter().find(|it| {
        project
            .repo
            .head_branch(it.git_dir())
            .ok()
            .flatten()
            .as_deref()
            == Some(branch)
    })
}

/// Git updates the files, then the index, then the branch. If it didn't get to the branch, this
/// takes back the files that it wrote or deleted. None of those held anything of the user's.
fn roll_back(project: &Project, worktree: &Worktree, from: &Oid, to: &Oid) -> Result<()> {
    let (repo, now) = (&project.repo, worktree.snapshot(&project.repo)?.files);
    let unlike_new: HashSet<_> = repo.changed_paths(to, &now)?.into_iter().collect();
    let mut written = repo.changed_paths(from, to)?;
    written.retain(|path| {
        !unlike_new.contains(path)
            || !files::occupied(&worktree.root().join(path))
                && repo.has_path(from, path).unwrap_or(false)
    });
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

/// Settles a landing that was killed. The caller holds the landing lock.
pub(super) fn resume(project: &Project) -> Result<()> {
    let Some(Intent::<Advance> { advance, spares }) = files::read_json(&intent_file(project))?
    else {
        return Ok(());
    };
    let mut locks = vec![
        project
            .repo
            .common()
            .join(format!("{}", git::heads(&advance.branch))),
    ];
    if let Some(worktree) = checked_out(project, &advance.branch) {
        locks.extend(["index", "HEAD", "ORIG_HEAD"].map(|name| worktree.git_dir().join(name)));
    }

    if project.repo.branch_tip(&advance.branch).ok().flatten() == advance.from {
        git::clear_stale_locks(&locks)?;
    }
    let finished = settle(project, &advance, &spares)?;
    project.emit(Event::Recovered {
        what: &format!("landing in '{}'", advance.branch),
        finished,
    });
    Ok(())
}

/// Settles a landing that was killed, unless one is under way.
pub fn recover(project: &Project) {
    let attempt = || match Lock::try_take(&project.store.path("locks/landing"))? {
        Some(_lock) => resume(project),
        None => Ok(()),
    };
    if let Some(Err(error)) = intent_file(project).exists().then(attempt) {
        project.emit(Event::Skipped(Chore::Recovery("a landing"), &error));
    }
}
