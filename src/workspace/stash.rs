//! All worktrees share one stash, so an agent's `git stash pop` may well get the user's.

use crate::error::Result;
use crate::git::{Merge, Oid, ReflogEntry, Repo, Version, git};
use crate::job::{Event, Job, Stage};
use crate::stage::StageContext;

/// How many of the latest stashes are looked for. An agent pops from the top.
const LIMIT: usize = 10;

/// The stash and a job's worktree, as they were before its agent's turn.
pub struct Stashes {
    entries: Vec<ReflogEntry>,
    head: Oid,
    files: Oid,
}

#[must_use]
pub enum Unstashed {
    /// The worktree has nothing of the user's stashes.
    Nothing,
    /// The stash of this subject is mixed up with the agent's own work.
    Entangled(String),
}

impl Stashes {
    /// None if the stash is empty.
    pub fn note(context: &StageContext, job: &Job) -> Result<Option<Self>> {
        let repo = &context.project.repo;
        let mut entries = repo.reflog("refs/stash")?;
        // Git names the branch in each, and the job's own are its agent's to use.
        entries.retain(|entry| !entry.message.contains(&format!(" {}: ", job.id.branch())));
        entries.truncate(LIMIT);
        if entries.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            entries,
            head: job.require_last_commit(repo)?,
            files: files_of(context)?,
        }))
    }

    /// Takes out of the worktree each stash that the agent has applied, and puts it back if it was
    /// popped.
    pub fn restore(&self, context: &StageContext, job: &Job) -> Result<Unstashed> {
        let repo = &context.project.repo;
        let left = repo.reflog("refs/stash")?;
        let mut outcome = Unstashed::Nothing;
        for stash in self.entries.iter().rev() {
            let (from, to) = change_of(repo, &stash.commit)?;
            let now = files_of(context)?;
            if !self.was_applied(repo, &from, &to, &now)? {
                continue;
            }
            if !left.iter().any(|entry| entry.commit == stash.commit) {
                git!(repo, "stash", "store", "-m", &stash.message, &stash.commit).run()?;
            }
            match repo.transplant(&to, &from, &now)? {
                Merge::Clean { tree }
                    if context.worktree.unmerged_paths()?.is_empty()
                        && !context.worktree.is_merging() =>
                {
                    self.take_out(context, &now, &tree)?;
                    context
                        .project
                        .emit(Event::Unstashed(&job.id, &stash.message));
                }
                _ => outcome = Unstashed::Entangled(stash.message.clone()),
            }
        }
        Ok(outcome)
    }

    /// Whether the turn has made most of the changes that lead from `from` to `to`.
    fn was_applied(&self, repo: &Repo, from: &Oid, to: &Oid, now: &Oid) -> Result<bool> {
        let turn = repo.edits(&self.files, now)?;
        let (mut stashed, mut found) = (0, 0);
        for edit in repo.edits(from, to)? {
            let texts = repo.texts(&edit)?;
            let lines = texts.gained();
            stashed += lines.len().max(1);
            let Some(made) = turn.iter().find(|made| made.path == edit.path) else {
                continue;
            };
            found += if made.new == edit.new {
                lines.len().max(1)
            } else {
                repo.texts(made)?.gained().intersection(&lines).count()
            };
        }
        Ok(found > 0 && found * 5 >= stashed * 4)
    }

    /// The agent's commits of this turn may have it too, so their work is left to be committed
    /// afresh.
    fn take_out(&self, context: &StageContext, now: &Oid, tree: &Oid) -> Result<()> {
        let worktree = &context.worktree;
        context.set_aside(Stage::Code)?;
        git!(worktree, "read-tree", "--reset", now).run()?;
        git!(worktree, "read-tree", "--reset", "-u", tree).run()?;
        git!(worktree, "reset", "--quiet", "--soft", &self.head).run()
    }
}

fn files_of(context: &StageContext) -> Result<Oid> {
    let repo = &context.project.repo;
    repo.internal_commit(&context.worktree.snapshot(repo)?.files, &[], "files")
}

/// The commit that a stash was made on, and one with its changes and its untracked files.
fn change_of(repo: &Repo, stash: &Oid) -> Result<(Oid, Oid)> {
    let parents = git!(repo, "rev-parse", format!("{stash}^@")).oids()?;
    let from = parents.first().unwrap_or(stash).clone();
    let Some(untracked) = parents.get(2) else {
        return Ok((from, stash.clone()));
    };
    let added: Vec<_> = repo
        .entries(untracked, None)?
        .into_iter()
        .map(|entry| {
            (
                entry.path,
                Some(Version {
                    mode: entry.mode,
                    oid: entry.oid,
                }),
            )
        })
        .collect();
    Ok((
        from,
        repo.internal_commit(&repo.tree_with(stash, &added)?, &[], "stash")?,
    ))
}
