//! The version of the storage format, and the migration of records from earlier formats.
//!
//! A record is upgraded in memory as it is read, and is written in the new format when it is next
//! saved. Nothing is rewritten in bulk, so a runner from an older release that is still running
//! does no harm.

mod from_1;
mod from_2;

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Result, WrapErr};
use crate::files;
use crate::job::FollowUp;

pub(super) const FORMAT: u32 = 3;

/// Reads a job's record or a journal entry in any released format. Returns `None` if the file
/// doesn't exist.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = files::read(path)? else {
        return Ok(None);
    };
    if let Ok(current) = serde_json::from_slice(&bytes) {
        return Ok(Some(current));
    }
    let damaged = || format!("'{}' is damaged", path.display());
    let mut stored: Value = serde_json::from_slice(&bytes).wrap_err_with(damaged)?;
    from_1::upgrade(&mut stored);
    from_2::upgrade(&mut stored);
    serde_json::from_value(stored)
        .map(Some)
        .wrap_err_with(damaged)
}

/// Reads a job's inbox in any released format. A missing file is an empty inbox.
pub(super) fn read_inbox(path: &Path) -> Result<Vec<FollowUp>> {
    let mut entries: Vec<Value> = files::read_json(path)?.unwrap_or_default();
    entries.iter_mut().for_each(from_2::upgrade_inbox_entry);
    serde_json::from_value(entries.into())
        .wrap_err_with(|| format!("'{}' is damaged", path.display()))
}
