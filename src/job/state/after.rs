//! What each transition makes of a job's state.

use super::{Block, Inspection, JobState, Phase, Purpose, Step, Transition};
use crate::git::Oid;
use crate::job::{BlockReason, Finding, Stage, StepName};

impl JobState {
    /// A transition that means nothing in the job's phase changes nothing.
    pub fn after(mut self, transition: Transition) -> Self {
        use Phase::{Blocked, Open, Ready, Underway};

        match (self.phase.clone(), transition) {
            (_, Transition::Purposed(purpose)) => {
                self.purpose = purpose;
                self.phase = Open;
            }
            (_, Transition::TookOver(attempt)) => return self.take_over(*attempt),
            // Whatever was vouched for or under way was for the old task.
            (_, Transition::Told) => {
                self.phase = Open;
                self.failed_with_base = None;
                self.reviewed = None;
                self.left = None;
            }
            (_, Transition::Heard) => {
                self.rounds = self.rounds.max(1);
                self.reviewed = None;
                self.go_to(self.own_step());
            }
            (_, Transition::ForgeFound(findings)) => {
                self.findings.extend(findings);
                return self.after(Transition::Heard);
            }
            (_, Transition::BaseFailsToo { tree }) => self.failed_with_base = Some(tree),
            (_, Transition::BaseCleared) => self.failed_with_base = None,
            (Blocked(block), Transition::SetUp) if block.reason == BlockReason::Setup => {
                self.phase = Open
            }
            (_, Transition::RunBegan { from, rounds }) => self.begin_run(from, rounds),

            (_, Transition::Resumed) => self.left = None,

            (Underway(Step::Code), Transition::AlsoFound(finding)) => self.findings.push(finding),
            (Underway(Step::Code), Transition::Coded) => self.go_to(Step::Commit),
            (Underway(Step::CatchUp { passed }), Transition::Committed { tree, .. })
                if tree == passed =>
            {
                self.become_ready(tree);
            }
            (
                Underway(Step::Commit | Step::CatchUp { .. }),
                Transition::Committed { commit, .. },
            ) => {
                self.go_to(Step::Checks { commit });
            }
            (Underway(Step::Checks { commit }), Transition::StepPassed { .. }) => {
                self.go_to(Step::Review { commit })
            }
            (Underway(Step::Review { commit }), Transition::StepPassed { .. }) => {
                self.go_to(Step::Verify { commit })
            }
            (Underway(Step::Verify { .. }), Transition::StepPassed { tree }) => {
                self.become_ready(tree)
            }
            (Underway(step), Transition::Edited) if step.judged().is_some() => {
                self.go_to(Step::Commit)
            }

            (_, Transition::InspectionBegan(inspection)) => self.begin_inspection(inspection),
            (_, Transition::InspectionEnded) => self.inspection = None,
            (_, Transition::ChecksPassed { tree, checks }) => {
                self.checked = Some(tree);
                self.checked_by = Some(checks);
            }
            (Ready { .. } | Underway(Step::CatchUp { .. }), Transition::Outdated) => {
                self.go_to(Step::Commit)
            }

            (_, Transition::Assessed(assessment)) => self.assessment = Some(assessment),
            (_, Transition::Queried(flags)) => self.queried.extend(flags),
            (Ready { .. }, Transition::Held { detail }) => {
                self.block(BlockReason::Approval, detail)
            }
            (_, Transition::Approved(approval)) => self.approvals.push(approval),
            (
                Blocked(Block {
                    reason: BlockReason::Approval,
                    resume: Step::CatchUp { passed },
                    ..
                }),
                Transition::Released,
            ) => self.become_ready(passed),
            (_, Transition::ChecksFailed) => self.checked = None,
            (_, Transition::ReviewPassed { tree }) => self.reviewed = Some(tree),
            (Ready { tree }, Transition::Amended { from, to }) if tree == from => {
                self.phase = Ready { tree: to }
            }

            (
                _,
                Transition::SentBack {
                    reason,
                    findings,
                    rounds,
                },
            ) => self.send_back(reason, findings, rounds),
            (_, Transition::Blocked { reason, detail }) => self.block(reason, detail),
            (Underway(_) | Blocked(_), Transition::Left { files }) => self.left = Some(files),

            (_, Transition::Landed(landed)) => {
                self.landed_before.extend(
                    self.landed
                        .take()
                        .filter(|earlier| earlier.tip != landed.tip),
                );
                self.landed = Some(landed);
            }
            (_, Transition::Reverted(by)) => self.reverted_by = Some(by),
            (_, Transition::Reapplied) => {
                self.landed = None;
                self.landed_before.clear();
                self.reverted_by = None;
                self.archived = false;
            }
            (_, Transition::Archived) => self.archived = true,
            (_, Transition::Removed(end)) => self.end = Some(end),
            (_, Transition::Restored) => self.end = None,
            _ => {}
        }
        self
    }

    /// The step that a run would begin with, given its `--from`.
    pub fn first_step(&self, from: Option<StepName>) -> Step {
        if self.purpose != Purpose::Code {
            return self.own_step();
        }
        match (from, &self.phase) {
            (Some(StepName::Code), _) | (None, Phase::Open) => Step::Code,
            // The later steps judge a commit, so that comes first.
            (Some(_), _) => Step::Commit,
            (None, Phase::Underway(step)) => step.clone(),
            (None, Phase::Blocked(block)) => block.resume.clone(),
            (None, Phase::Ready { tree }) => Step::CatchUp {
                passed: tree.clone(),
            },
        }
    }

    /// The step in which the job's task is done.
    fn own_step(&self) -> Step {
        match self.purpose {
            Purpose::Code => Step::Code,
            Purpose::Plan => Step::Plan,
            Purpose::Choose => Step::Choose,
        }
    }

    /// All that was found about the attempt's commit holds for the job. A person's approval was of
    /// the attempt.
    fn take_over(self, attempt: Self) -> Self {
        let mut taken = Self {
            approvals: self.approvals,
            inspection: None,
            end: None,
            ..attempt
        };
        if let Some(tree) = taken.passed().cloned() {
            taken.become_ready(tree);
        }
        taken
    }

    fn begin_run(&mut self, from: Option<StepName>, allowed: u32) {
        let step = self.first_step(from);
        let goes_on = from.is_none() && matches!(self.phase, Phase::Underway(_));
        self.rounds = if goes_on { self.rounds.min(allowed) } else { 0 };
        if step.takes_a_round() {
            self.rounds = self.rounds.max(1);
        }
        self.go_to(step);
    }

    pub(super) fn is_bases_failure(&self, reason: BlockReason) -> bool {
        reason == BlockReason::Checks && self.failed_with_base.is_some()
    }

    fn go_to(&mut self, step: Step) {
        self.phase = Phase::Underway(step);
    }

    fn become_ready(&mut self, tree: Oid) {
        self.phase = Phase::Ready { tree };
        self.findings.clear();
    }

    /// A stage that runs again takes back its earlier word.
    fn begin_inspection(&mut self, inspection: Inspection) {
        match inspection.stage {
            Stage::Check => self.checked = None,
            Stage::Review => self.reviewed = None,
            _ => {}
        }
        self.inspection = Some(inspection);
    }

    /// To the code stage if a round is left, and otherwise blocked with the findings.
    fn send_back(&mut self, reason: BlockReason, findings: Vec<Finding>, allowed: u32) {
        let detail = Finding::join(&findings);
        self.findings = findings;
        if self.rounds < allowed {
            self.rounds += 1;
            self.go_to(self.own_step());
            return;
        }
        // A conflict at landing is in no worktree yet. The next run meets it as it is by then.
        let is_from_landing = !matches!(self.phase, Phase::Underway(_));
        // And once a failing base is mended, the work may well pass as it is.
        let resume = if (reason == BlockReason::Conflict && is_from_landing)
            || self.is_bases_failure(reason)
        {
            Step::Commit
        } else {
            self.own_step()
        };
        self.phase = Phase::Blocked(Block {
            reason,
            detail,
            resume,
        });
    }

    fn block(&mut self, reason: BlockReason, detail: String) {
        if reason == BlockReason::Plan {
            self.findings.clear();
        }
        let resume = match reason {
            BlockReason::NoChange => self.own_step(),
            _ if self.is_bases_failure(reason) => Step::Commit,
            _ => self.first_step(None),
        };
        self.phase = Phase::Blocked(Block {
            reason,
            detail,
            resume,
        });
    }
}
