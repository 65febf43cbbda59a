//! Merging into a job what it should be built on: the base, its own branch on the remote, and the
//! jobs that it comes after.

use std::ops::ControlFlow::{self, Break, Continue};

use std::path::PathBuf;

use super::Run;
use crate::error::{self, Result};
use crate::git::{Hooks, Oid, git};
use crate::job::{Finding, Reason};
use crate::status::{self, Source, Surveyor};
use crate::workspace::{self, Committed, Message, Realigned, submodules};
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
    /// Only a person can clear the way, and this says how.
    Impossible(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Whose {
    /// What others have pushed to the job's branch is its work.
    Own,
    Taken,
}

impl Run<'_> {
    /// It stops at the first conflict, and goes on after the next commit.
    pub(super) fn catch_up(&mut self) -> Result<CaughtUp> {
        let worktree = &self.context.worktree;
        // A rebase or a merge that is under way is for the agent to finish.
        if worktree.is_merging() || !self.context.project.is_on_branch(self.job, worktree)? {
            return Ok(CaughtUp::AsFarAsPossible);
        }
        if !workspace::take_stock(&self.context, self.job)?.is_plain()
            && let Break(stopped) = self.realign()?
        {
            return Ok(stopped);
        }
        if self.has_caught_up {
            return Ok(CaughtUp::AsFarAsPossible);
        }

        if let Some(remote) = self.context.project.remote_branch_of(self.job)?
            && let Some(commit) = remote.tip(self.repo())?
            && let Break(stopped) = self.merge_in(
                &Source {
                    name: remote.to_string(),
                    commit,
                },
                Whose::Own,
            )?
        {
            return Ok(stopped);
        }
        for source in Surveyor::new(self.context.project).sources(self.job)? {
            if let Break(stopped) = self.merge_in(&source, Whose::Taken)? {
                return Ok(stopped);
            }
        }
        self.has_caught_up = true;
        Ok(CaughtUp::AsFarAsPossible)
    }

    fn realign(&mut self) -> Result<ControlFlow<CaughtUp>> {
        if let Committed::Not(..) = self.commit_work_in_progress()? {
            return Ok(Break(CaughtUp::AsFarAsPossible));
        }
        let own = workspace::take_stock(&self.context, self.job)?;
        let (own, onto) = match workspace::realign(&self.context, self.job, own)? {
            Realigned::Yes => return Ok(Continue(())),
            Realigned::Conflict { own, onto, .. } => (own, onto),
            Realigned::Pushed(why) => {
                let advice = error::hint_of(&why).unwrap_or_default();
                return Ok(Break(CaughtUp::Impossible(format!("{why}\n{advice}"))));
            }
        };
        let bridge = workspace::bridge_to(&self.context, self.job, &own, &onto)?;
        let name = self.job.base.to_string();
        let conflicted = self.begin_merge(&bridge, &bridge)?;
        match self.conclude_merge(&name, conflicted)? {
            Committed::Not(reason, finding) => Ok(Break(CaughtUp::Obstructed(reason, finding))),
            // `rerere` or a merge driver knew the answer.
            Committed::All => self.realign(),
        }
    }

    fn commit_work_in_progress(&mut self) -> Result<Committed> {
        let message = format!("Work in progress on {}", self.job.id);
        workspace::commit(
            &self.context,
            self.job,
            Message::MadeUp(&message),
            Hooks::Run,
        )
    }

    fn merge_in(&mut self, source: &Source, whose: Whose) -> Result<ControlFlow<CaughtUp>> {
        let repo = self.repo();
        if repo.contains(&self.tip()?, &source.commit)? {
            return Ok(Continue(()));
        }
        if let Committed::Not(..) = self.commit_work_in_progress()? {
            return Ok(Break(CaughtUp::AsFarAsPossible));
        }
        let tip = self.tip()?;
        if whose == Whose::Taken {
            self.job.taken.push(source.commit.clone());
            self.save()?;
        }
        self.context.note(&format!("merging {}", source.name))?;
        let foundations =
            Surveyor::new(self.context.project).foundations(self.job, &tip, &source.commit)?;
        let bridge = status::bridge(repo, &source.commit, &tip, &foundations)?;
        let conflicted = self.begin_merge(&source.commit, &bridge)?;
        if let Committed::Not(reason, finding) = self.conclude_merge(&source.name, conflicted)? {
            return Ok(Break(CaughtUp::Obstructed(reason, finding)));
        }
        if tip == self.job.start && whose == Whose::Taken {
            self.job.start = self.tip()?;
        }
        Ok(Continue(()))
    }

    /// What the commits say that the merge in hand brings to these paths.
    fn other_side(&self, paths: &[PathBuf]) -> Result<String> {
        let merging = files::read(&self.context.worktree.git_dir().join("MERGE_HEAD"))?;
        let Some(theirs) = merging.and_then(Oid::parse) else {
            return Ok(String::new());
        };
        let commits = self
            .repo()
            .log(&theirs, &[self.tip()?], &paths[..paths.len().min(100)])?;
        let mut words = "\nThe other side's latest commits there say:".to_owned();
        for commit in commits.iter().rev().take(5) {
            words += &format!(
                "\n  {} {}",
                commit.id.short(),
                text::head(&commit.message, 1000).replace('\n', "\n    ")
            );
        }
        Ok(words)
    }

    fn conclude_merge(&mut self, name: &str, conflicted: Vec<PathBuf>) -> Result<Committed> {
        if !conflicted.is_empty() {
            let paths = text::listed(conflicted.iter().map(|path| path.display()));
            let message = format!(
                "'{name}' conflicts in {paths}\n{CONFLICT_ADVICE}{}",
                self.other_side(&conflicted)?
            );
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
        let message = format!("Merge {name} into {}", self.job.id.branch());
        workspace::commit(
            &self.context,
            self.job,
            Message::MadeUp(&message),
            Hooks::Run,
        )
    }

    /// Returns the paths in conflict. Unless it was a fast-forward, the merge is left uncommitted.
    fn begin_merge(&self, commit: &Oid, bridge: &Oid) -> Result<Vec<PathBuf>> {
        let worktree = &self.context.worktree;

        // A bridge must not end up in history: there is no fast-forward to it, and the merge is
        // recorded as one with the real commit.
        let fast_forward = if bridge == commit { "--ff" } else { "--no-ff" };
        let merge = git!(worktree, "merge", "--quiet", "--no-commit", fast_forward)
            .args([
                "--no-autostash",
                "--no-verify-signatures",
                "--no-overwrite-ignore",
            ])
            .arg("--no-squash")
            .arg(bridge)
            .holding(self.context.lock);
        let output = self.context.with_hooks(merge)?;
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
