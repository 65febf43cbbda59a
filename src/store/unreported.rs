//! Remembers which jobs were run in the background, until `wait` has told how each run ended.

use std::path::PathBuf;

use super::Store;
use crate::error::Result;
use crate::files;
use crate::job::JobId;

impl Store {
    pub fn mark_unreported(&self, id: &JobId) -> Result<()> {
        files::write(&self.unreported_marker(id), "")
    }

    pub fn mark_reported(&self, id: &JobId) -> Result<()> {
        files::remove(&self.unreported_marker(id))
    }

    pub fn is_unreported(&self, id: &JobId) -> bool {
        self.unreported_marker(id).exists()
    }

    fn unreported_marker(&self, id: &JobId) -> PathBuf {
        self.live_dir(id).join("unreported")
    }
}
