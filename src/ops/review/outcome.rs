//! What came of a review.

use crate::ops::{Approved, Dropped, Merged};

/// The outcome of reviewing one job.
pub enum Reviewed {
    Skipped,
    /// Only the job's message was changed.
    Reworded,
    /// This many comments were added to the job's inbox.
    Commented(usize),
    /// The job's plan was edited, and still waits for approval.
    Edited,
    Approved(Approved),
    Merged(Merged),
    Dropped(Dropped),
}
