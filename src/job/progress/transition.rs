//! What can happen to a job, and what each event does to its progress.

use super::phase::Block;
use super::state::WorktreeUser;
use super::{Phase, Progress, Purpose, ReadOnlyStage, Step};
use crate::error::{Result, refuse};
use crate::git::Oid;
use crate::job::{BlockReason, Finding, StepName};

/// An event that changes a job's progress.
///
/// Where an event has `rounds`, that is how many code stages the current run allows. It is zero outside
/// a run, and if the job has no task or no agent.
#[derive(Clone, Debug)]
pub enum Transition {
    PurposeChanged(Purpose),
    /// The job's branch now has the work of an attempt, which had made this progress.
    TookOver(Box<Progress>),
    /// The user has given the job a task, an answer or a follow-up, outside a run.
    FollowUpAdded,
    FollowUpAddedWhileRunning,
    /// The job's pull request has these new comments or failures.
    FeedbackReceived(Vec<Finding>),
    /// Provisioning has succeeded in a job that was blocked by `setup`.
    SetupSucceeded,
    RunBegan {
        from: Option<StepName>,
        rounds: u32,
    },
    /// The run has got its slot, and may change the worktree from now on.
    WorktreeEntered,
    /// The run has let go of the worktree, and left the files of this tree.
    WorktreeLeft {
        files: Oid,
    },
    /// Merging the base before the code stage gave a conflict, which the agent must resolve too.
    ConflictFound(Finding),
    Coded,
    /// The agent was sent back because the checks failed on its commit, and has changed nothing.
    LeftUnchanged,
    Committed {
        commit: Oid,
        tree: Oid,
    },
    /// The worktree no longer has the commit that was being judged.
    EditedWhileJudged,
    ReadOnlyStageBegan(ReadOnlyStage),
    ReadOnlyStageEnded,
    /// The checks have failed on this tree, and some of them fail on the base too.
    BaseFailsToo {
        tree: Oid,
    },
    /// Only flaky checks have failed and no round is left, so the checks are repeated.
    Rechecked,
    /// The checks have passed, or have failed through no fault of the base.
    BaseNotToBlame,
    /// The checks, the review or the verify step has passed this tree.
    StepPassed {
        tree: Oid,
    },
    /// The base's checks have changed since the job passed, or its flags were never computed.
    EvidenceOutdated,
    /// The job has flags that wait for a person's approval, which `detail` sums up.
    Held {
        detail: String,
    },
    /// No flag holds the job any more.
    Released,
    /// git-agent has added a commit of its own to a ready job, and its tree has passed the checks.
    Amended {
        tree: Oid,
    },
    /// The job needs rework. It goes back to its agent if a round is left, and is blocked if not.
    SentBack {
        reason: BlockReason,
        findings: Vec<Finding>,
        rounds: u32,
    },
    Blocked {
        reason: BlockReason,
        detail: String,
    },
}

impl Progress {
    /// Applies a transition. If it makes no sense in the current phase, returns an error and
    /// changes nothing.
    pub fn apply(&mut self, transition: Transition) -> Result<()> {
        use Phase::{Blocked, Open, Ready, Underway};

        match (self.phase.clone(), transition) {
            (_, Transition::PurposeChanged(purpose)) => {
                self.purpose = purpose;
                self.phase = Open;
            }
            (_, Transition::TookOver(attempt)) if self.purpose == Purpose::Choose => {
                self.take_over(*attempt)
            }
            (_, Transition::FollowUpAdded) => {
                self.phase = Open;
                self.failed_with_base = None;
            }
            (_, Transition::FollowUpAddedWhileRunning) => self.return_to_agent(),
            (_, Transition::FeedbackReceived(findings)) => {
                self.findings.extend(findings);
                self.return_to_agent();
            }
            (Blocked(block), Transition::SetupSucceeded) if block.reason == BlockReason::Setup => {
                self.phase = Open
            }

            (_, Transition::RunBegan { from, rounds }) => self.begin_run(from, rounds),
            (_, Transition::WorktreeEntered) => self.worktree_user = WorktreeUser::Run,
            (_, Transition::WorktreeLeft { files }) if self.worktree_user == WorktreeUser::Run => {
                self.worktree_user = WorktreeUser::RunLeft(files);
            }
            (Underway(Step::Code), Transition::ConflictFound(finding)) => {
                self.findings.push(finding)
            }
            (Underway(Step::Code), Transition::Coded) => {
                self.is_unchanged_since_failure = false;
                self.go_to(Step::Commit)
            }
            (Underway(Step::Code), Transition::LeftUnchanged) => {
                self.is_unchanged_since_failure = true;
                self.go_to(Step::Commit)
            }
            (Underway(Step::CatchUp { passed }), Transition::Committed { tree, .. })
                if tree == passed =>
            {
                self.become_ready(tree)
            }
            (
                Underway(Step::Commit | Step::CatchUp { .. }),
                Transition::Committed { commit, .. },
            ) => self.go_to(Step::Checks { commit }),
            (Underway(Step::Checks { .. }), Transition::BaseFailsToo { tree }) => {
                self.failed_with_base = Some(tree)
            }
            (Underway(Step::Checks { .. }) | Ready { .. }, Transition::Rechecked)
                if !self.was_rechecked =>
            {
                self.was_rechecked = true;
                self.go_to(Step::Commit)
            }
            (Underway(Step::Checks { .. }), Transition::BaseNotToBlame) => {
                self.failed_with_base = None
            }
            (Underway(Step::Checks { commit }), Transition::StepPassed { .. }) => {
                if std::mem::take(&mut self.is_unchanged_since_failure) {
                    self.rounds_lost_to_flakes += 1;
                }
                self.go_to(Step::Review { commit })
            }
            (Underway(Step::Review { commit }), Transition::StepPassed { .. }) => {
                self.go_to(Step::Verify { commit })
            }
            (Underway(Step::Verify { .. }), Transition::StepPassed { tree }) => {
                self.become_ready(tree)
            }
            (Underway(step), Transition::EditedWhileJudged) if step.judged().is_some() => {
                self.go_to(Step::Commit)
            }
            (Underway(_), Transition::ReadOnlyStageBegan(stage)) => {
                self.read_only_stage = Some(stage)
            }
            (_, Transition::ReadOnlyStageEnded) if self.read_only_stage.is_some() => {
                self.read_only_stage = None
            }

            (Ready { .. } | Underway(Step::CatchUp { .. }), Transition::EvidenceOutdated) => {
                self.go_to(Step::Commit)
            }
            (Ready { .. }, Transition::Held { detail }) => {
                self.block(BlockReason::Approval, detail)
            }
            (
                Blocked(Block {
                    reason: BlockReason::Approval,
                    resume: Step::CatchUp { passed },
                    ..
                }),
                Transition::Released,
            ) => self.become_ready(passed),
            (Ready { .. }, Transition::Amended { tree }) => self.phase = Ready { tree },

            (
                _,
                Transition::SentBack {
                    reason,
                    findings,
                    rounds,
                },
            ) => self.send_back(reason, findings, rounds),
            (_, Transition::Blocked { reason, detail }) => self.block(reason, detail),

            (phase, transition) => refuse!(
                "the transition {transition:?} is impossible in the phase {phase:?}";
                "this is a bug in git-agent, and the job's work is not affected"
            ),
        }
        Ok(())
    }

    /// Blocks the job, which is possible in any phase.
    pub fn block(&mut self, reason: BlockReason, detail: String) {
        if reason == BlockReason::Plan {
            self.findings.clear();
        }
        let resume = match reason {
            BlockReason::NoChange => self.purpose.main_step(),
            BlockReason::Checks if self.failed_with_base.is_some() => Step::Commit,
            _ => self.first_step(None),
        };
        self.phase = Phase::Blocked(Block {
            reason,
            detail,
            resume,
        });
    }

    /// An attempt that was held makes the job ready, since the job's own flags decide its hold.
    fn take_over(&mut self, attempt: Self) {
        *self = Self {
            read_only_stage: None,
            worktree_user: self.worktree_user.clone(),
            ..attempt
        };
        if let Some(tree) = self.passed().cloned() {
            self.become_ready(tree);
        }
    }

    /// An interrupted run keeps its count of rounds. Any other run starts counting again.
    fn begin_run(&mut self, from: Option<StepName>, allowed: u32) {
        let step = self.first_step(from);
        let is_resumed = from.is_none() && matches!(self.phase, Phase::Underway(_));
        if is_resumed {
            self.rounds = self.rounds.min(allowed + self.rounds_lost_to_flakes);
        } else {
            self.rounds = 0;
            self.rounds_lost_to_flakes = 0;
            self.was_rechecked = false;
            self.is_unchanged_since_failure = false;
        }
        if step.takes_a_round() {
            self.rounds = self.rounds.max(1);
        }
        self.go_to(step);
    }

    /// New instructions are no fault of the agent's, so they don't use up a round.
    fn return_to_agent(&mut self) {
        self.rounds = self.rounds.max(1);
        self.go_to(self.purpose.main_step());
    }

    fn go_to(&mut self, step: Step) {
        self.phase = Phase::Underway(step);
    }

    fn become_ready(&mut self, tree: Oid) {
        self.phase = Phase::Ready { tree };
        self.findings.clear();
    }

    fn send_back(&mut self, reason: BlockReason, findings: Vec<Finding>, allowed: u32) {
        let detail = Finding::join(&findings);
        self.findings = findings;
        if self.has_round_left(allowed) {
            self.rounds += 1;
            self.go_to(self.purpose.main_step());
            return;
        }
        let is_from_landing = !matches!(self.phase, Phase::Underway(_));
        let resume = match reason {
            // A conflict at landing is not in the job's worktree yet. The commit step merges the
            // base, and so meets whatever conflict there is by then.
            BlockReason::Conflict if is_from_landing => Step::Commit,
            // Once the base is fixed, the job's work may pass as it is.
            BlockReason::Checks if self.failed_with_base.is_some() => Step::Commit,
            _ => self.purpose.main_step(),
        };
        self.phase = Phase::Blocked(Block {
            reason,
            detail,
            resume,
        });
    }
}
