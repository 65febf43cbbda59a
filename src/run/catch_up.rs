//! Catching a job up: merging in its own branch on the remote, its base, and its dependencies.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::PathBuf;

use super::{Run, prompt};
use crate::error::{self, Result};
use crate::files;
use crate::git::{Commit, Hooks, Oid, git};
use crate::history::{self, CommitMessage, HistoryReader, UpstreamBranch};
use crate::job::{BlockReason, Finding};
use crate::provision::submodules;
use crate::worktree::{self, CommitOutcome, RealignOutcome};

/// The result of catching a job up.
#[must_use]
pub enum CatchUpOutcome {
    /// Everything is merged, or the rest must wait until the agent has finished the work that is in
    /// the worktree.
    AsFarAsPossible,
    /// A merge is under way, which the agent has to finish.
    NeedsAgent(BlockReason, Finding),
    /// Only a person can resolve the problem. The string says how.
    NeedsPerson(String),
}

/// Whether the commits being merged count as the job's own work.
#[derive(Clone, Copy, PartialEq)]
enum MergeOrigin {
    /// Commits that others have pushed to the job's branch, which count as the job's work.
    OwnBranch,
    /// Commits of the base or of a dependency.
    Upstream,
}

impl Run<'_> {
    /// Merges in everything that the job should build on. Stops at the first conflict, and is
    /// called again to merge the rest once the resolution is committed.
    pub fn catch_up(&mut self) -> Result<CatchUpOutcome> {
        let worktree = &self.context.worktree;
        // A rebase or a merge that is under way is for the agent to finish.
        if worktree.is_merging() || !self.context.project.is_on_branch(self.job, worktree)? {
            return Ok(CatchUpOutcome::AsFarAsPossible);
        }
        if !worktree::refresh_own_change(&self.context, self.job)?.can_merge_directly()
            && let Break(stopped) = self.realign()?
        {
            return Ok(stopped);
        }
        if self.has_caught_up {
            return Ok(CatchUpOutcome::AsFarAsPossible);
        }

        if let Some(remote) = self.context.project.remote_branch_of(self.job)?
            && let Some(commit) = remote.tip(self.repo())?
            && let Break(stopped) = self.merge_in(
                &UpstreamBranch {
                    name: remote.to_string(),
                    commit,
                },
                MergeOrigin::OwnBranch,
            )?
        {
            return Ok(stopped);
        }
        for source in HistoryReader::new(self.context.project).upstreams(self.job)? {
            if let Break(stopped) = self.merge_in(&source, MergeOrigin::Upstream)? {
                return Ok(stopped);
            }
        }
        self.has_caught_up = true;
        Ok(CatchUpOutcome::AsFarAsPossible)
    }

    /// Repairs the job's branch after its upstream commits were rewritten, dropped or squashed
    /// away. If that conflicts, starts a merge for the agent to resolve.
    fn realign(&mut self) -> Result<ControlFlow<CatchUpOutcome>> {
        if let CommitOutcome::Refused(..) = self.commit_work_in_progress()? {
            return Ok(Break(CatchUpOutcome::AsFarAsPossible));
        }
        let own = worktree::refresh_own_change(&self.context, self.job)?;
        let (own, onto) = match worktree::realign(&self.context, self.claim, self.job, own)? {
            RealignOutcome::Aligned => return Ok(Continue(())),
            RealignOutcome::Conflict { own, onto, .. } => (own, onto),
            RealignOutcome::Pushed(why) => {
                let advice = error::hint_of(&why).unwrap_or_default();
                return Ok(Break(CatchUpOutcome::NeedsPerson(format!(
                    "{why}\n{advice}"
                ))));
            }
        };
        let bridge =
            worktree::prepare_conflict_merge(&self.context, self.claim, self.job, &own, &onto)?;
        let name = self.job.base.to_string();
        let conflicted = self.begin_merge(&bridge, &bridge)?;
        match self.finish_merge(&name, conflicted)? {
            CommitOutcome::Refused(reason, finding) => {
                Ok(Break(CatchUpOutcome::NeedsAgent(reason, finding)))
            }
            // `rerere` or a merge driver resolved the conflict, so try again.
            CommitOutcome::Clean => self.realign(),
        }
    }

    fn commit_work_in_progress(&mut self) -> Result<CommitOutcome> {
        let message = format!("Work in progress on {}", self.job.id);
        worktree::commit(
            &self.context,
            self.job,
            CommitMessage::Routine(&message),
            Hooks::Run,
        )
    }

    fn merge_in(
        &mut self,
        source: &UpstreamBranch,
        whose: MergeOrigin,
    ) -> Result<ControlFlow<CatchUpOutcome>> {
        let repo = self.repo();
        if repo.contains(&self.tip()?, &source.commit)? {
            return Ok(Continue(()));
        }
        if let CommitOutcome::Refused(..) = self.commit_work_in_progress()? {
            return Ok(Break(CatchUpOutcome::AsFarAsPossible));
        }
        let tip = self.tip()?;
        if whose == MergeOrigin::Upstream {
            self.job.taken.push(source.commit.clone());
            self.save()?;
        }
        self.context
            .log_message(&format!("merging {}", source.name))?;
        let squashed_upstreams = HistoryReader::new(self.context.project).landed_upstream_commits(
            self.job,
            &tip,
            &source.commit,
        )?;
        let bridge =
            history::link_squashed_upstreams(repo, &source.commit, &tip, &squashed_upstreams)?;
        let conflicted = self.begin_merge(&source.commit, &bridge)?;
        if let CommitOutcome::Refused(reason, finding) =
            self.finish_merge(&source.name, conflicted)?
        {
            return Ok(Break(CatchUpOutcome::NeedsAgent(reason, finding)));
        }
        if tip == self.job.start && whose == MergeOrigin::Upstream {
            self.job.start = self.tip()?;
        }
        Ok(Continue(()))
    }

    /// Returns the commits of the other side of the merge in progress that touch `paths`.
    fn incoming_commits(&self, paths: &[PathBuf]) -> Result<Vec<Commit>> {
        let merging = files::read(&self.context.worktree.git_dir().join("MERGE_HEAD"))?;
        let Some(theirs) = merging.and_then(Oid::parse) else {
            return Ok(Vec::new());
        };
        self.repo()
            .log(&theirs, &[self.tip()?], &paths[..paths.len().min(100)])
    }

    /// Commits the merge in progress, or returns a finding that describes its conflicts.
    fn finish_merge(&mut self, name: &str, conflicted: Vec<PathBuf>) -> Result<CommitOutcome> {
        if !conflicted.is_empty() {
            let finding =
                prompt::conflict_finding(name, &conflicted, &self.incoming_commits(&conflicted)?)?;
            self.job.brief.conflicted = conflicted;
            return Ok(CommitOutcome::Refused(BlockReason::Conflict, finding));
        }
        submodules::update(
            self.context.project,
            &self.context.worktree,
            submodules::SubmoduleScope::All,
        )?;
        let message = format!("Merge {name} into {}", self.job.id.branch());
        worktree::commit(
            &self.context,
            self.job,
            CommitMessage::Merge(&message),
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
