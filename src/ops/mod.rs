//! The operations behind the commands. Each is a function that takes a typed request, emits events
//! as it works, and returns a typed outcome. The command line, the board and the MCP server all
//! call these functions, and do the formatting and printing themselves.

mod add;
mod add_finding;
mod answer;
mod approve;
mod diff;
mod doctor;
mod drop;
mod editor;
mod gc;
mod hand_work;
mod init;
mod install;
mod issues;
mod list;
mod logs;
mod merge;
mod next;
mod open;
mod per_job;
mod pick;
mod plan;
mod push;
mod restore;
mod revert;
mod review;
mod run;
mod selection;
mod show;
mod stop;
mod sweep;
mod tell;
mod trial;
mod trust;
mod wait;

pub use self::add::{AddRequest, NewJobOptions, add};
pub use self::add_finding::add_finding;
pub use self::answer::{Answered, answer};
pub use self::approve::{Approved, approve};
pub use self::diff::{DiffScope, diff};
pub use self::doctor::{Caution, Diagnosis, DoctorRequest, Fault, doctor, try_checks};
pub use self::drop::{Dropped, drop, drop_job};
pub use self::gc::{Collected, GcRequest, gc};
pub use self::hand_work::describe_hand_work;
pub use self::init::{InitRequest, Initialised, Written, checks_to_offer, init};
pub use self::install::{InstallRequest, Installed, install};
pub use self::issues::{Issues, add_issues};
pub use self::list::{ListRequest, list, list_with_recent};
pub use self::logs::log_file;
pub use self::merge::{MergeRequest, Merged, Preview, clean_up, merge, preview_merge};
pub use self::next::{NextReport, mark_seen, next, next_without_sizes};
pub use self::open::{open, reopen};
pub use self::per_job::PerJob;
pub use self::pick::pick;
pub use self::plan::{add_plan, approve_plan};
pub use self::push::{PushRequest, push};
pub use self::restore::{Restored, restore};
pub use self::revert::revert;
pub use self::review::{Decision, Extent, Look, Preamble, Reviewed, review, reword, to_review};
pub use self::run::{
    InteractiveRequest, Program, RUNNER_COMMAND, RunMode, RunOutcome, RunReport, RunRequest,
    Targets, run, run_interactive, serve_detached,
};
pub use self::selection::{JobNames, Selection};
pub use self::show::{find, show};
pub use self::stop::{Stopped, stop};
pub use self::sweep::sweep;
pub use self::tell::{FileLine, FollowUpDelivery, TellRequest, tell};
pub use self::trial::try_jobs;
pub use self::trust::{trust, trust_shown};
pub use self::wait::wait;
