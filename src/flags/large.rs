//! The `large` flag.

use super::evidence::Evidence;
use crate::config::FlagName;
use crate::error::Result;
use crate::git::TEXT_LIMIT;
use crate::history::AddedBlobs;
use crate::job::Flag;

pub(super) fn flag(blobs: &AddedBlobs) -> Result<Option<Flag>> {
    let mut evidence = Evidence::default();
    for (blob, size) in blobs.newly_over(TEXT_LIMIT)? {
        let remark = if blob.is_superseded {
            ", in an earlier commit"
        } else {
            ""
        };
        evidence.in_file(
            &blob.path,
            &format!("{}{remark}", indicatif::HumanBytes(size)),
        );
        evidence.marks.push(blob.oid.to_string());
    }
    Ok(evidence.into_flag(FlagName::Large, "it adds a file of over 5 MiB"))
}
