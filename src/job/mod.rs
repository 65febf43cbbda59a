//! Jobs as they are stored: ids, records, the state folder and the locks on it.

mod brief;
mod claim;
mod event;
mod id;
mod project;
mod record;
mod store;

pub use self::brief::{Brief, Finding, FollowUp, TASK_LIMIT};
pub use self::claim::{Claim, Flag, request_stop, stop_requests};
pub use self::event::{Chore, Event, Stage, Wait};
pub use self::id::{JobId, check_name};
pub use self::project::Project;
pub use self::record::*;
pub use self::store::Store;
