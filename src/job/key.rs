//! The key of a job, which tells it apart from other jobs that have had its id.

use serde::{Deserialize, Serialize};

use super::JobId;

/// A job's key: its id plus its serial. A later job that reuses the id has a different key.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobKey {
    pub id: JobId,
    pub serial: u32,
}
