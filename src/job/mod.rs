//! Stored jobs: their ids, records and states, the state folder, and the locks that guard it.

mod attempt;
mod brief;
mod claim;
mod event;
mod flag;
mod format;
mod id;
mod inbox;
mod journal;
mod names;
mod plan;
mod presence;
mod project;
mod record;
mod retention_clock;
mod state;
mod store;
mod verdict;

pub use self::attempt::{ATTEMPT_LIMIT, AttemptSummary};
pub use self::brief::{Brief, Finding, FollowUp, TASK_LIMIT};
pub use self::claim::{Claim, IfRunning, request_stop, stop_requests};
pub use self::event::{
    Event, HoldoffWait, OptionalOperation, Recheck, Recovery, RunLimit, SkipReason,
    UnfinishedOperation, WaitReason,
};
pub use self::flag::{Approval, ApprovalMethod, Assessment, Flag};
pub use self::id::{JobId, check_name};
pub use self::inbox::Inbox;
pub use self::journal::{BranchUpdate, Journal, JournalEntry, JournalKey, PlanBatch};
pub(crate) use self::names::display_as_serialized;
pub use self::names::{BlockReason, Stage, StepName};
pub use self::plan::{PLAN_LIMIT, Plan, PlannedJob};
pub use self::presence::Presence;
pub use self::project::{EventListener, POOL_PREFIX, Project, SharedLock};
pub use self::record::{
    CheckRecord, Job, JobKey, PullRequest, Pushed, RunRecord, StageRecord, Usage,
};
pub use self::retention_clock::{RetentionClock, boot_id};
pub use self::state::{
    End, Inspection, JobState, Landed, Phase, Purpose, Removal, Step, Transition,
};
pub use self::store::{RECORD_FILE, Records, Store};
pub use self::verdict::{LandingVerdict, PushOutcome};
