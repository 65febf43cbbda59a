//! What git's history says about a job: its own change, whether it has landed, and what it would
//! conflict with. Also replays a job's commits, and words the commits that git-agent makes.

mod added_blobs;
mod cache;
mod comparison;
mod dependencies;
pub mod landed;
mod landed_change;
mod message;
mod own_change;
mod replay;
mod squash;
mod upstream_commits;

pub use self::added_blobs::{AddedBlob, AddedBlobs};
pub use self::cache::Cache;
pub use self::comparison::{BaseComparison, HistoryReader};
pub use self::dependencies::{dependency_on, lost_dependencies};
pub use self::message::{
    CommitMessage, message_for_commits, message_from, message_from_task, message_of_job,
    subject_of_job,
};
pub use self::own_change::{OwnChange, UpstreamBranch};
pub use self::replay::{commit_tree, merge_upstreams, replay};
pub use self::squash::link_squashed_upstreams;
