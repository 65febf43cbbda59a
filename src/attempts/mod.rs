//! Attempts: several jobs try one task, the best is chosen, and the parent job takes over its work.

mod choose;
mod ranking;
mod related;
mod take_over;

pub use self::choose::choose;
pub use self::related::RelatedJobs;
pub use self::take_over::take_over;
