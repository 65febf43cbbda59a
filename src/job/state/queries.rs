//! Reading a job's state.

use super::{Block, End, Inspection, JobState, Landed, Phase, Purpose, Step};
use crate::git::Oid;
use crate::job::{Approval, Assessment, BlockReason, Finding, Flag};

impl JobState {
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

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
