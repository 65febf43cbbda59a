//! A job's state, and the one function that changes it.
//!
//! ```text
//!            run                                                                   run
//!   Open ──────────▶ Code ─▶ Commit ─▶ Checks ─▶ Review ─▶ Verify ─▶ Ready ─────▶ CatchUp
//!    ▲                ▲        │         │ ▲       │         │        │  ▲          │ │
//!    │ told           └────────┴─────────┴─│───────┴─────────┴────────┘  └──────────┘ │
//!    │                 sent back, or heard │                               no news    │
//!   any ──▶ Blocked ── run ──▶ its step    └──────────────────────────────────────────┘
//!
//!   Ready ── held ──▶ Blocked: approval ── released ──▶ Ready
//! ```
//!
//! Whether a runner is at work, and whether the worktree still holds what passed, are not stored:
//! `status` derives those from locks and from git.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Approval, Assessment, Finding, Flag, Reason, Stage, StepName};
use crate::git::Oid;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobState {
    phase: Phase,
    /// How many code stages the latest run has begun.
    rounds: u32,
    /// What the next code stage has to fix.
    findings: Vec<Finding>,
    /// The tree on which at least one check last ran and all passed.
    checked: Option<Oid>,
    /// The digest of those checks. Format 1 had none.
    checked_by: Option<String>,
    /// The tree on which checks last failed that fail on the base too.
    failed_with_base: Option<Oid>,
    assessment: Option<Assessment>,
    /// The flags that its agent was asked to mend or explain.
    queried: Vec<Flag>,
    approvals: Vec<Approval>,
    /// The tree that the last review passed.
    reviewed: Option<Oid>,
    inspection: Option<Inspection>,
    /// The files as an unfinished run left them, to tell a person's later edits from the agent's.
    left: Option<Oid>,
    landed: Option<Landed>,
    /// Its landings before that one, oldest first.
    landed_before: Vec<Landed>,
    /// The landing of the job that has undone them.
    reverted_by: Option<Landed>,
    archived: bool,
    end: Option<End>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Open,
    /// Without a runner to hold the job, this is `interrupted`.
    Underway(Step),
    Blocked(Block),
    Ready {
        tree: Oid,
    },
}

/// What a run does next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Code,
    Commit,
    /// The commit step of a job that was ready. If it ends on the same tree, the job still is.
    CatchUp {
        passed: Oid,
    },
    Checks {
        commit: Oid,
    },
    Review {
        commit: Oid,
    },
    Verify {
        commit: Oid,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub reason: Reason,
    pub detail: String,
    /// Where the next run picks up.
    pub resume: Step,
}

/// A stage that may only look at `commit` has begun, and its edits have yet to be undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub stage: Stage,
    pub commit: Oid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    /// The job's last commit at the time.
    pub tip: Oid,
    /// The merge base just before, which landing makes impossible to find again.
    pub fork: Oid,
    pub branch: String,
    /// The commit that the landing was made on, if git-agent made it.
    #[serde(default)]
    pub onto: Option<Oid>,
    /// What that branch moved to.
    pub commit: Oid,
}

/// The removal of a job's worktree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub at: Timestamp,
    /// When the [`super::Odometer`] read zero, by the same clock as `at`. Format 1 had none.
    #[serde(default)]
    pub origin: Option<Timestamp>,
    pub how: Removal,
    /// The last commit of the job's branch, unless the branch was gone.
    pub tip: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    Dropped,
    /// After landing.
    CleanedUp,
}

/// What can happen to a job. `rounds` is always how many code stages the run at hand allows: none
/// outside a run, or without a task or an agent.
#[derive(Clone, Debug)]
pub enum Transition {
    /// The user gave it a task, an answer or a follow-up.
    Told,
    /// The user did that while a run has the job.
    Heard,
    /// Its pull request has had these comments or failures.
    ForgeFound(Vec<Finding>),
    /// The checks have failed on this tree, and some of them fail on the base too.
    BaseFailsToo {
        tree: Oid,
    },
    /// The base has had no part in how the checks went.
    BaseCleared,
    /// Provisioning succeeded outside a run.
    SetUp,
    RunBegan {
        from: Option<StepName>,
        rounds: u32,
    },
    /// The run has got its slot, and the worktree is its to change.
    Resumed,
    /// Catching up before the code stage left this for the agent too.
    AlsoFound(Finding),
    Coded,
    Committed {
        commit: Oid,
        tree: Oid,
    },
    /// The worktree no longer holds the commit that was being judged.
    Edited,
    InspectionBegan(Inspection),
    InspectionEnded,
    /// At least one check ran on this tree, and all passed.
    ChecksPassed {
        tree: Oid,
        checks: String,
    },
    Assessed(Assessment),
    /// These flags are about to go back to the agent.
    Queried(Vec<Flag>),
    /// It has flags that wait for a person, which `detail` sums up.
    Held {
        detail: String,
    },
    Approved(Approval),
    /// No flag holds it any more.
    Released,
    /// The checks have changed since it became ready, or nothing has assessed it.
    Outdated,
    /// The checks have failed outside a run.
    ChecksFailed,
    ReviewPassed {
        tree: Oid,
    },
    /// The step of checks, review or verify has nothing against this tree.
    StepPassed {
        tree: Oid,
    },
    /// git-agent's own commit has replaced a tree, and the checks have passed on the new one.
    Amended {
        from: Oid,
        to: Oid,
    },
    SentBack {
        reason: Reason,
        findings: Vec<Finding>,
        rounds: u32,
    },
    Blocked {
        reason: Reason,
        detail: String,
    },
    /// A run let go of the worktree before the job was ready.
    Left {
        files: Oid,
    },
    Landed(Landed),
    Reverted(Landed),
    /// Its branch has its reverted work again, as work that is yet to land.
    Reapplied,
    Archived,
    Removed(End),
    Restored,
}

impl JobState {
    /// A transition that means nothing in the job's phase changes nothing.
    pub fn after(mut self, transition: Transition) -> Self {
        use Phase::{Blocked, Open, Ready, Underway};

        match (self.phase.clone(), transition) {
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
                self.go_to(Step::Code);
            }
            (_, Transition::ForgeFound(findings)) => {
                self.findings.extend(findings);
                return self.after(Transition::Heard);
            }
            (_, Transition::BaseFailsToo { tree }) => self.failed_with_base = Some(tree),
            (_, Transition::BaseCleared) => self.failed_with_base = None,
            (Blocked(block), Transition::SetUp) if block.reason == Reason::Setup => {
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
            (Underway(Step::CatchUp { .. }), Transition::Outdated) => self.go_to(Step::Commit),

            (_, Transition::Assessed(assessment)) => self.assessment = Some(assessment),
            (_, Transition::Queried(flags)) => self.queried.extend(flags),
            (Ready { .. }, Transition::Held { detail }) => self.block(Reason::Approval, detail),
            (_, Transition::Approved(approval)) => self.approvals.push(approval),
            (
                Blocked(Block {
                    reason: Reason::Approval,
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

    fn begin_run(&mut self, from: Option<StepName>, allowed: u32) {
        let step = self.first_step(from);
        let goes_on = from.is_none() && matches!(self.phase, Phase::Underway(_));
        self.rounds = if goes_on { self.rounds.min(allowed) } else { 0 };
        if step == Step::Code {
            self.rounds = self.rounds.max(1);
        }
        self.go_to(step);
    }

    fn is_bases_failure(&self, reason: Reason) -> bool {
        reason == Reason::Checks && self.failed_with_base.is_some()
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
    fn send_back(&mut self, reason: Reason, findings: Vec<Finding>, allowed: u32) {
        let detail = Finding::join(&findings);
        self.findings = findings;
        if self.rounds < allowed {
            self.rounds += 1;
            self.go_to(Step::Code);
            return;
        }
        // A conflict at landing is in no worktree yet. The next run meets it as it is by then.
        let is_from_landing = !matches!(self.phase, Phase::Underway(_));
        // And once a failing base is mended, the work may well pass as it is.
        let resume =
            if (reason == Reason::Conflict && is_from_landing) || self.is_bases_failure(reason) {
                Step::Commit
            } else {
                Step::Code
            };
        self.phase = Phase::Blocked(Block {
            reason,
            detail,
            resume,
        });
    }

    fn block(&mut self, reason: Reason, detail: String) {
        let resume = match reason {
            Reason::NoChange => Step::Code,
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

impl JobState {
    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Ready { .. })
    }

    /// The step of a run that is under way, or was interrupted.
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

    /// The round as people are told it. Steps before a run's first code stage are part of round 1.
    pub fn round(&self) -> u32 {
        self.rounds.max(1)
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn checked(&self) -> Option<&Oid> {
        self.checked.as_ref()
    }

    pub fn checked_by(&self) -> Option<&str> {
        self.checked_by.as_deref()
    }

    /// The tree that has passed every stage, in a job that is ready or only waits for approval.
    pub fn passed(&self) -> Option<&Oid> {
        match &self.phase {
            Phase::Ready { tree }
            | Phase::Blocked(Block {
                reason: Reason::Approval,
                resume: Step::CatchUp { passed: tree },
                ..
            }) => Some(tree),
            _ => None,
        }
    }

    pub fn failed_with_base(&self) -> Option<&Oid> {
        self.failed_with_base.as_ref()
    }

    /// Whether it is blocked by checks that the base fails too.
    pub fn waits_for_base(&self) -> bool {
        self.blocked()
            .is_some_and(|block| self.is_bases_failure(block.reason))
    }

    pub fn assessment(&self) -> Option<&Assessment> {
        self.assessment.as_ref()
    }

    pub fn queried(&self) -> &[Flag] {
        &self.queried
    }

    pub fn approvals(&self) -> &[Approval] {
        &self.approvals
    }

    pub fn reviewed(&self) -> Option<&Oid> {
        self.reviewed.as_ref()
    }

    pub fn inspection(&self) -> Option<&Inspection> {
        self.inspection.as_ref()
    }

    pub fn left(&self) -> Option<&Oid> {
        self.left.as_ref()
    }

    pub fn landed(&self) -> Option<&Landed> {
        self.landed.as_ref()
    }

    /// Oldest first.
    pub fn landings(&self) -> impl DoubleEndedIterator<Item = &Landed> {
        self.landed_before.iter().chain(&self.landed)
    }

    pub fn reverted_by(&self) -> Option<&Landed> {
        self.reverted_by.as_ref()
    }

    pub fn is_archived(&self) -> bool {
        self.archived
    }

    pub fn end(&self) -> Option<&End> {
        self.end.as_ref()
    }
}

impl Step {
    pub fn name(&self) -> StepName {
        match self {
            Self::Code => StepName::Code,
            Self::Commit | Self::CatchUp { .. } => StepName::Commit,
            Self::Checks { .. } => StepName::Checks,
            Self::Review { .. } => StepName::Review,
            Self::Verify { .. } => StepName::Verify,
        }
    }

    /// The commit that this step judges, if it judges one.
    pub fn judged(&self) -> Option<&Oid> {
        match self {
            Self::Checks { commit } | Self::Review { commit } | Self::Verify { commit } => {
                Some(commit)
            }
            Self::Code | Self::Commit | Self::CatchUp { .. } => None,
        }
    }
}

#[cfg(test)]
mod tests;
