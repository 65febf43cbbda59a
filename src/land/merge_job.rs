//! Making the commits that land one job. Git makes them in a real worktree, so that merge drivers,
//! hooks and signing all apply as they would for the user.

use super::screen::LandingWork;
use super::{Clearance, LandOptions, LandingCandidate};
use crate::cancel::Interrupted;
use crate::error::{Result, refusal};
use crate::flags::CredentialScanner;
use crate::git::{Git, Hooks, MergeResult, Oid, git};
use crate::history::{self, CommitMessage, HistoryReader};
use crate::job::LandingVerdict;
use crate::process::HelperOutput;
use crate::stage::StageContext;
use crate::text::{self, KIB};
use crate::worktree;

/// Advice that is removed from git's error message, because it applies to the landing worktree,
/// which the user shouldn't touch.
const GIT_COMMIT_ADVICE: &str = "Not committing merge; use 'git commit' to complete the merge.";

/// The commit that lands a job, or the verdict if that commit couldn't be made.
pub(super) enum JobMergeOutcome {
    Merged(Oid),
    Failed(LandingVerdict),
}

/// The merge of one job, in a worktree that has `onto` checked out.
pub(super) struct JobMerge<'a> {
    pub context: &'a StageContext<'a>,
    pub reader: &'a HistoryReader<'a>,
    pub candidate: &'a LandingCandidate<'a>,
    pub onto: &'a Oid,
    /// The jobs of the batch that are already merged into `onto`.
    pub ahead: &'a [&'a LandingCandidate<'a>],
    pub options: &'a LandOptions,
}

impl JobMerge<'_> {
    /// Merges the job and archives its OpenSpec change, as far as each is needed.
    pub fn make(&self, work: LandingWork) -> Result<JobMergeOutcome> {
        let repo = &self.context.project.repo;
        // A job earlier in the batch may already have brought in all of this job's commits.
        if work == LandingWork::Merge
            && !repo.contains(self.onto, &self.candidate.tip)?
            && let Clearance::Stopped(verdict) = self.merge()?
        {
            return Ok(JobMergeOutcome::Failed(verdict));
        }
        if self.candidate.archives_change {
            match self.archive() {
                Ok(()) => {}
                Err(error) if error.is::<Interrupted>() => return Err(error),
                Err(error) => return Ok(JobMergeOutcome::Failed(LandingVerdict::Rejected(error))),
            }
        }
        let head = repo.head(self.context.worktree.git_dir())?;
        head.map(JobMergeOutcome::Merged)
            .ok_or_else(|| refusal!("the landing worktree has lost its HEAD"))
    }

    fn merge(&self) -> Result<Clearance> {
        let worktree = &self.context.worktree;
        let merge = git!(worktree, "merge", "--quiet", "--no-edit", "--no-autostash")
            .arg(self.commit_to_merge()?)
            // A resolution that `rerere` stages would hide the conflict, and has passed no review.
            .config("rerere.autoUpdate", "false");
        let merged = if self.options.squash {
            self.run(merge.args(["--squash", "--ff"]))?
        } else {
            self.run(merge.args([
                "--no-ff",
                "--commit",
                "-m",
                &self.message(&self.merge_message()?)?,
            ]))?
        };
        if !merged.succeeded() {
            let unmerged = worktree.unmerged_paths()?;
            if unmerged.is_empty() {
                return Ok(Clearance::Stopped(rejection(&merged)));
            }
            let paths = unmerged
                .iter()
                .map(|path| path.to_string_lossy().into_owned());
            return Ok(Clearance::Stopped(LandingVerdict::Conflict(
                paths.collect(),
            )));
        }
        if self.options.squash {
            let message = self.message(&self.squash_message()?)?;
            let committed = self.run(git!(
                worktree,
                "commit",
                "--quiet",
                "--allow-empty",
                "-m",
                message
            ))?;
            if !committed.succeeded() {
                return Ok(Clearance::Stopped(rejection(&committed)));
            }
        }
        Ok(Clearance::Allowed)
    }

    fn run(&self, command: Git) -> Result<HelperOutput> {
        let command = command.hooks(self.options.hooks).holding(self.context.lock);
        self.context.with_hooks(command)
    }

    fn archive(&self) -> Result<()> {
        let change = self.candidate.job.openspec_change();
        if !self.options.allow_incomplete {
            change.require_done(self.context.root())?;
        }
        worktree::commit_archive(self.context, &self.candidate.job, self.options.hooks)
    }

    /// Returns the commit to merge, which is normally the job's tip. If a dependency landed as a
    /// squash, which would cause a false conflict, returns a merge of the tip with `onto` instead.
    fn commit_to_merge(&self) -> Result<Oid> {
        let repo = &self.context.project.repo;
        let LandingCandidate {
            job, tip, target, ..
        } = self.candidate;
        for other in self.ahead {
            if job.after.contains(&other.job.key()) {
                self.reader
                    .assume_work_in(&other.job, &other.tip, self.onto);
            }
        }
        let squashed_upstreams = self.reader.landed_upstream_commits(job, tip, self.onto)?;
        let bridge = history::link_squashed_upstreams(repo, self.onto, tip, &squashed_upstreams)?;
        if bridge != *self.onto
            && let MergeResult::Clean { tree } = repo.merge(tip, &bridge)?
        {
            let message = format!("Merge {target} into {}", job.id.branch());
            return repo.user_commit(&tree, &[tip, self.onto], &self.generated_message(&message)?);
        }
        Ok(tip.clone())
    }

    fn message(&self, generated: &str) -> Result<String> {
        match &self.options.message {
            Some(given) => Ok(given.clone()),
            None => self.generated_message(generated),
        }
    }

    /// Redacts a generated commit message. Unless hooks are skipped, also looks for a wording that
    /// the `commit-msg` hook accepts.
    fn generated_message(&self, message: &str) -> Result<String> {
        // The message quotes the task and the job's commit messages, which may contain credentials.
        let message =
            CredentialScanner::of_job(self.context.project, &self.candidate.job)?.redact(message);
        if self.options.hooks == Hooks::Skip {
            return Ok(message);
        }
        CommitMessage::Generated(&message).for_commit_in(self.context, &self.candidate.job)
    }

    fn merge_message(&self) -> Result<String> {
        let branch = self.candidate.job.id.branch();
        let summary = text::title(&self.squash_message()?, 4 * KIB);
        Ok(format!("Merge branch '{branch}'\n\n{summary}"))
    }

    /// Returns the job's message for the commits that this landing brings.
    fn squash_message(&self) -> Result<String> {
        let LandingCandidate { job, tip, .. } = self.candidate;
        let mut others = self.reader.own_change(job, tip)?.upstream_commits;
        others.extend([self.onto.clone(), job.start.clone()]);
        Ok(history::message_for_commits(
            job,
            &self.context.project.repo.log(tip, &others, &[])?,
        ))
    }
}

fn rejection(output: &HelperOutput) -> LandingVerdict {
    let said = output.message().replace(GIT_COMMIT_ADVICE, "");
    LandingVerdict::Rejected(refusal!("git would not make its commit: {}", said.trim()))
}

/// For a dry run: merges the job onto `onto` in the object store, where no hook runs. The job's
/// branch has not been realigned, so the merge allows for upstream commits that are gone.
pub(super) fn predict_merge(
    reader: &HistoryReader,
    candidate: &LandingCandidate,
    onto: &Oid,
) -> Result<JobMergeOutcome> {
    let repo = &reader.project.repo;
    let own = reader.own_change(&candidate.job, &candidate.tip)?;
    let tip = own.linked_tip(repo)?;
    let mut upstream_commits = reader.landed_upstream_commits(&candidate.job, &tip, onto)?;
    if !own.withdrawn.is_empty() {
        upstream_commits.push(own.upstream);
    }
    let linked = history::link_squashed_upstreams(repo, onto, &tip, &upstream_commits)?;
    Ok(match repo.merge(&linked, &tip)? {
        MergeResult::Conflict { paths, .. } => {
            JobMergeOutcome::Failed(LandingVerdict::Conflict(paths))
        }
        MergeResult::Clean { tree } => {
            JobMergeOutcome::Merged(repo.internal_commit(&tree, &[onto, &tip], "dry run")?)
        }
    })
}
