//! What can happen to a job.

use super::{End, Inspection, JobState, Landed, Purpose};
use crate::git::Oid;
use crate::job::{Approval, Assessment, BlockReason, Finding, Flag, StepName};

/// `rounds` is always how many code stages the run at hand allows: none
/// outside a run, or without a task or an agent.
#[derive(Clone, Debug)]
pub enum Transition {
    /// Its runs are for this from now on.
    Purposed(Purpose),
    /// Its branch now holds the work of an attempt, which was left in this state.
    TookOver(Box<JobState>),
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
    /// What it has passed is no longer what it has to pass, or nothing has assessed it.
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
        reason: BlockReason,
        findings: Vec<Finding>,
        rounds: u32,
    },
    Blocked {
        reason: BlockReason,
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
