//! Merging into a job what it should be built on: the base, its own branch on the remote, and the
//! jobs that it comes after.

use std::path::PathBuf;

use super::Run;
use crate::error::Result;
use crate::git::{Hooks, Oid, git};
use crate::job::{Finding, Reason};
use crate::status::{self, Surveyor};
use crate::workspace::{self, Committed, submodules};
use crate::{files, text};

const CONFLICT_ADVICE: &str = "The merge is under way. Resolve it so that both sides' intent is \
    kept, and leave no markers. Where a file has none (it is binary, or one side deleted it), \
    write, delete or `touch` it to show your choice.";

#[must_use]
pub(super) enum CaughtUp {
    /// Wholly, or until the agent has finished what is in the worktree.
    AsFarAsPossible,
    /// A merge is under way, which the agent has to finish.
    Obstructed(Reason, Finding),
}

struct Source {
    name: String,
    commit: Oid,
    /// What others pushed to the job's branch is its work. The rest is only what it starts from.
    is_own_work: bool,
}

impl Run<'_> {
    /// It stops at the first conflict, and goes on after the next commit.
    pub(super) fn catch_up(&mut self) -> Result<CaughtUp> {
        let worktree = &self.context.worktree;
        // A rebase or a merge that is under way is for the agent to finish.
        if self.has_caught_up
            || worktree.is_merging()
            || !self.context.project.is_on_branch(self.job, worktree)?
        {
            return Ok(CaughtUp::AsFarAsPossible);
        }
        for source in self.sources()? {
            if self.repo().contains(&self.tip()?, &source.commit)? {
                continue;
            }
            let message = format!("Work in progress on {}", self.job.id);
            if let Committed::Not(..) =
                workspace::commit(&self.context, self.job, &message, Hooks::Run)?
            {
                return Ok(CaughtUp::AsFarAsPossible);
            }
            if let Committed::Not(reason, finding) = self.merge_in(&source)? {
                return Ok(CaughtUp::Obstructed(reason, finding));
            }
        }
        self.has_caught_up = true;
        Ok(CaughtUp::AsFarAsPossible)
    }

    fn sources(&self) -> Result<Vec<Source>> {
        let project = self.context.project;
        let repo = self.repo();
        let mut sources = Vec::new();
        if let Some(remote) = project.remote_branch_of(self.job)?
            && let Some(commit) = remote.tip(repo)?
        {
            sources.push(Source {
                name: remote.to_string(),
                commit,
                is_own_work: true,
            });
        }
        let Some(base) = self.job.base.tip(repo)? else {
            return Ok(sources);
        };
        sources.push(Source {
            name: self.job.base.to_string(),
            commit: base.clone(),
            is_own_work: false,
        });
        let surveyor = Surveyor::new(project);
        for dependency in &self.job.after {
            // Having landed isn't enough, if that was in some other branch than this job's base.
            if let Some(other) = project.store.dependency(dependency)?
                && let Some(commit) = other.last_commit(repo)?
                && !surveyor.is_in(&other, &commit, &base)?
            {
                sources.push(Source {
                    name: other.id.branch(),
                    commit,
                    is_own_work: false,
                });
            }
        }
        Ok(sources)
    }

    fn merge_in(&mut self, source: &Source) -> Result<Committed> {
        let had_work = self.tip()? != self.job.start;
        self.context.note(&format!("merging {}", source.name))?;
        let conflicted = self.begin_merge(&source.commit)?;
        if !conflicted.is_empty() {
            let paths = text::listed(conflicted.iter().map(|path| path.display()));
            let message = format!("'{}' conflicts in {paths}\n{CONFLICT_ADVICE}", source.name);
            self.job.brief.conflicted = conflicted;
            return Ok(Committed::Not(
                Reason::Conflict,
                Finding::new("merge", message),
            ));
        }
        submodules::update(
            self.context.project,
            &self.context.worktree,
            submodules::Which::All,
        )?;
        let message = format!("Merge {} into {}", source.name, self.job.id.branch());
        let committed = workspace::commit(&self.context, self.job, &message, Hooks::Run)?;
        if !had_work && !source.is_own_work {
            self.job.start = self.tip()?;
        }
        Ok(committed)
    }

    /// Returns the paths in conflict. Unless it was a fast-forward, the merge is left uncommitted.
    fn begin_merge(&self, commit: &Oid) -> Result<Vec<PathBuf>> {
        let worktree = &self.context.worktree;
        let tip = self.tip()?;
        let foundations =
            Surveyor::new(self.context.project).foundations(self.job, &tip, commit)?;
        let bridge = status::bridge(self.repo(), commit, &tip, &foundations)?;
        // A bridge must not end up in history: there is no fast-forward to it, and the merge is
        // recorded as one with the real commit.
        let fast_forward = if bridge == *commit { "--ff" } else { "--no-ff" };
        let output = git!(worktree, "merge", "--quiet", "--no-commit", fast_forward)
            .args([
                "--no-autostash",
                "--no-verify-signatures",
                "--no-overwrite-ignore",
            ])
            .arg("--no-squash")
            .arg(&bridge)
            .holding(self.context.lock)
            .output()?;
        if worktree.is_merging() {
            files::write(
                &worktree.git_dir().join("MERGE_HEAD"),
                format!("{commit}\n"),
            )?;
        } else if !output.succeeded() {
            return Err(output.failure());
        }
        if output.succeeded() {
            return Ok(Vec::new());
        }
        worktree.unmerged_paths()
    }
}
