//! Catching a job up: merging in its own branch on the remote, its base, and its dependencies.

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

/// The result of catching a job up.
#[must_use]
pub(super) enum CaughtUp {
    /// Everything is merged, or the rest must wait until the agent has finished the work that is in
    /// the worktree.
    AsFarAsPossible,
    /// A merge is under way, which the agent has to finish.
    Obstructed(Reason, Finding),
    /// Only a person can resolve the problem. The string says how.
    Impossible(String),
}

/// Whether the commits being merged count as the job's own work.
#[derive(Clone, Copy, PartialEq)]
enum Whose {
    /// Commits that others have pushed to the job's branch, which count as the job's work.
    Own,
    /// Commits of the base or of a dependency.
    Taken,
}

impl Run<'_> {
    /// Merges in everything that the job should build on. Stops at the first conflict, and is
    /// called again to merge the rest once the resolution is committed.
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

    /// Repairs the job's branch after its upstream commits were rewritten, dropped or squashed
    /// away. If that conflicts, starts a merge for the agent to resolve.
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
            // `rerere` or a merge driver resolved the conflict, so try again.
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

    /// Returns, for the agent, the latest commit messages of the other side of the merge in
    /// progress, limited to commits that touch `paths`.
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

    /// Commits the merge in progress, or returns a finding that describes its conflicts.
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

    /// Starts a merge of `commit`, and returns the paths in conflict. Unless it is a fast-forward,
    /// the merge is left uncommitted. `bridge` is what git is given to merge: either `commit`, or a
    /// temporary commit with the same tree and extra parents that avoid false conflicts.
    fn begin_merge(&self, commit: &Oid, bridge: &Oid) -> Result<Vec<PathBuf>> {
        let worktree = &self.context.worktree;

        // A bridge commit must not end up in history. So the branch never fast-forwards to one,
        // and `MERGE_HEAD` is rewritten to name the real commit.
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
