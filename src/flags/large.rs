//! The `large` flag, and the test for two things that no job may commit: conflict markers, and
//! files so large that forges refuse them.

use super::change::JobChange;
use super::evidence::Evidence;
use crate::config::FlagName;
use crate::error::Result;
use crate::git::TEXT_LIMIT;
use crate::history::{AddedBlob, OwnChange};
use crate::job::{BlockReason, Finding, FindingSource, Flag, Job};
use crate::stage::StageContext;
use crate::text;
use crate::worktree::{FILE_SIZE_LIMIT, has_new_conflict_markers};

pub(super) fn flag(change: &JobChange, blobs: &[AddedBlob]) -> Result<Option<Flag>> {
    let mut evidence = Evidence::default();
    for (blob, size) in new_blobs_over(change, blobs, TEXT_LIMIT)? {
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

/// Returns the blobs of over `limit` bytes, with their sizes. Leaves out a file that was already
/// over the limit before the job, and a file that the job only moved.
fn new_blobs_over<'b>(
    change: &JobChange,
    blobs: &'b [AddedBlob],
    limit: u64,
) -> Result<Vec<(&'b AddedBlob, u64)>> {
    let repo = change.repo;
    let mut found = Vec::new();
    for blob in blobs {
        let size = repo.size_of(&blob.oid)?;
        if size <= limit {
            continue;
        }
        let was_there = match repo.object_at(&change.own.upstream, &blob.path)? {
            Some(old) => repo.has_object(&old)? && repo.size_of(&old)? > limit,
            None => false,
        };
        let is_moved = change
            .edits
            .iter()
            .any(|edit| edit.old.as_ref().is_some_and(|old| old.oid == blob.oid));
        if !was_there && !is_moved {
            found.push((blob, size));
        }
    }
    Ok(found)
}

/// Looks for conflict markers and oversized files in the job's commits. git-agent refuses to commit
/// these, but an agent may have committed them itself. Returns the first problem found.
pub fn find_forbidden_content(
    context: &StageContext,
    job: &Job,
    own: &OwnChange,
) -> Result<Option<(BlockReason, Finding)>> {
    if !job.has_agents_work() {
        return Ok(None);
    }
    let change = JobChange::new(context.project, &context.settings, job, own)?;
    let mut marked = Vec::new();
    for edit in &change.edits {
        if has_new_conflict_markers(context, &own.upstream, &edit.path)? {
            marked.push(edit.path.display());
        }
    }
    if !marked.is_empty() {
        let message = format!("conflict markers remain in {}", text::listed(marked));
        return Ok(Some((
            BlockReason::Conflict,
            Finding::new(FindingSource::Merge, message),
        )));
    }

    let blobs = own.added_blobs(change.repo)?;
    let huge = new_blobs_over(&change, &blobs, FILE_SIZE_LIMIT)?;
    if huge.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "the branch has a file of over 100 MiB, which forges refuse: {}\nTake it out of every \
         commit of the branch. Deleting it in a new commit is not enough.",
        text::listed(huge.iter().map(|(blob, _)| blob.path.display()))
    );
    Ok(Some((
        BlockReason::Checks,
        Finding::new(FindingSource::Commit, message),
    )))
}
