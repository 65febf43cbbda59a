//! A job's record and its transitions. This is plain data: `store` reads and writes it.

mod attempt;
mod attempt_summary;
mod brief;
mod closing_keywords;
mod dependency_order;
mod evidence;
mod finding;
mod flag;
mod id;
mod key;
mod landing;
mod names;
mod plan;
mod progress;
mod pull_request;
mod record;
mod runs;
mod verdict;

pub use self::attempt::ATTEMPT_LIMIT;
pub use self::attempt_summary::AttemptSummary;
pub use self::brief::{Brief, FollowUp, FollowUpState, TASK_LIMIT, checked_text};
pub use self::closing_keywords::closing_only;
pub use self::dependency_order::DependencyOrder;
pub use self::evidence::{Evidence, PassedChecks};
pub use self::finding::{Circumstance, Finding, FindingSource};
pub use self::flag::{Approval, ApprovalMethod, Assessment, Flag};
pub use self::id::JobId;
pub use self::key::JobKey;
pub use self::landing::{End, Landed, LandingEvent, Removal};
pub use self::names::{BlockReason, Stage, StepName};
pub use self::plan::{PLAN_LIMIT, Plan, PlannedJob};
pub use self::progress::{
    Block, Phase, Progress, Purpose, ReadOnlyStage, Step, Transition, WorktreeUser,
};
pub use self::pull_request::{CommentOrigin, PullRequest, PullRequestNews, PullRequestState};
pub use self::record::{Job, Pushed};
pub use self::runs::{CheckRecord, RunEnding, RunRecord, StageRecord};
pub use self::verdict::{LandingVerdict, PushOutcome};
