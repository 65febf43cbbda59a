//! A job's progress, and the questions that it answers.

use serde::{Deserialize, Serialize};

use super::phase::Block;
use super::{Phase, Purpose, Step};
use crate::git::Oid;
use crate::job::{BlockReason, Finding, Stage, StepName};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub(super) purpose: Purpose,
    pub(super) phase: Phase,
    /// How many code stages the latest run has begun.
    pub(super) rounds: u32,
    /// How many of those were not needed, because the checks failed and then passed on the same work.
    pub(super) rounds_lost_to_flakes: u32,
    /// Whether the checks have failed, and the agent has changed nothing since.
    pub(super) is_unchanged_since_failure: bool,
    /// Whether the latest run has repeated a flaky check for want of a round. It may do that once.
    pub(super) was_rechecked: bool,
    /// What the next code stage has to fix.
    pub(super) findings: Vec<Finding>,
    /// The tree that last failed the checks, if the base failed some of the same checks.
    pub(super) failed_with_base: Option<Oid>,
    pub(super) read_only_stage: Option<ReadOnlyStage>,
    pub(super) worktree_user: WorktreeUser,
}

/// Who last had the job's worktree, which says whose any uncommitted edits are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeUser {
    #[default]
    Person,
    /// A run has the worktree, or had it when its runner was killed. Every edit is the run's.
    Run,
    /// A run has left the files of this tree. Any difference from it is a person's.
    RunLeft(Oid),
}

/// A read-only stage that has begun on `commit`, and whose edits have yet to be undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadOnlyStage {
    pub stage: Stage,
    pub commit: Oid,
}

impl Progress {
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Ready { .. })
    }

    /// Returns whether the job has passed every step, and only waits for approval of its flags.
    pub fn is_held(&self) -> bool {
        self.passed().is_some() && !self.is_ready()
    }

    pub fn is_blocked_by(&self, reason: BlockReason) -> bool {
        self.blocked().is_some_and(|block| block.reason == reason)
    }

    /// Returns the step of a run that is under way or was interrupted.
    pub fn step(&self) -> Option<&Step> {
        match &self.phase {
            Phase::Underway(step) => Some(step),
            _ => None,
        }
    }

    pub fn blocked(&self) -> Option<&Block> {
        match &self.phase {
            Phase::Blocked(block) => Some(block),
            _ => None,
        }
    }

    pub fn rounds(&self) -> u32 {
        self.rounds
    }

    /// Returns whether a run that allows this many rounds can send the job to its agent again.
    pub fn has_round_left(&self, allowed: u32) -> bool {
        allowed > 0 && self.rounds < allowed + self.rounds_lost_to_flakes
    }

    /// Returns whether the rounds are spent, and the checks have not yet been repeated for that reason.
    pub fn may_be_rechecked(&self, allowed: u32) -> bool {
        allowed > 0 && !self.has_round_left(allowed) && !self.was_rechecked
    }

    /// Returns the round to show to people. The steps before a run's first code stage count as
    /// part of round 1.
    pub fn round(&self) -> u32 {
        self.rounds.max(1)
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Returns the tree that has passed every step, if the job is ready or held.
    pub fn passed(&self) -> Option<&Oid> {
        match &self.phase {
            Phase::Ready { tree }
            | Phase::Blocked(Block {
                reason: BlockReason::Approval,
                resume: Step::CatchUp { passed: tree },
                ..
            }) => Some(tree),
            _ => None,
        }
    }

    pub fn failed_with_base(&self) -> Option<&Oid> {
        self.failed_with_base.as_ref()
    }

    /// Returns whether the job is blocked by checks that its base fails too.
    pub fn waits_for_base(&self) -> bool {
        self.is_blocked_by(BlockReason::Checks) && self.failed_with_base.is_some()
    }

    pub fn read_only_stage(&self) -> Option<&ReadOnlyStage> {
        self.read_only_stage.as_ref()
    }

    pub fn worktree_user(&self) -> &WorktreeUser {
        &self.worktree_user
    }

    /// Returns the step that a run would begin with, given its `--from`.
    pub fn first_step(&self, from: Option<StepName>) -> Step {
        if self.purpose != Purpose::Code {
            return self.purpose.main_step();
        }
        match (from, &self.phase) {
            (Some(StepName::Code), _) | (None, Phase::Open) => Step::Code,
            // The later steps judge a commit, so the work has to be committed first.
            (Some(_), _) => Step::Commit,
            (None, Phase::Underway(step)) => step.clone(),
            (None, Phase::Blocked(block)) => block.resume.clone(),
            (None, Phase::Ready { tree }) => Step::CatchUp {
                passed: tree.clone(),
            },
        }
    }
}
