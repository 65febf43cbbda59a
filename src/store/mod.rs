//! The state folder: where jobs' records are kept, the locks on them, and the journal. `Project`
//! pairs that folder with its repository, and is the context that every command works in.

mod attachments;
mod attempts;
mod claim;
mod event;
mod format;
mod garbage;
mod inbox;
mod journal;
mod landing_log;
mod presence;
mod project;
mod pull_request_news;
mod records;
mod retention_clock;
mod timeline;
mod unreported;
mod unseen_landings;
mod usage_log;

pub use self::attachments::Attachment;
pub use self::claim::{Claim, IfRunning, request_stop, stop_requests};
pub use self::event::{
    Event, HoldoffWait, OptionalOperation, Recheck, Recovery, RunLimit, SkipReason,
    UnfinishedOperation, WaitReason,
};
pub use self::garbage::{delete_garbage, move_to_garbage};
pub use self::inbox::Inbox;
pub use self::journal::{BranchUpdate, JournalEntry, JournalKey, PlanBatch, RedundantFiles};
pub use self::presence::Presence;
pub use self::project::{EventListener, POOL_PREFIX, Project, SharedLock};
pub use self::records::{RECORD_FILE, Store};
pub use self::retention_clock::{RetentionClock, boot_id};
pub use self::timeline::{Activity, Span, TIMELINE_FILE};
pub use self::unseen_landings::UnseenLanding;
pub use self::usage_log::{RecentUsage, UsageLog};
