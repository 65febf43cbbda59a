//! Running a stage, which is one run of an agent, a check, `setup` or `teardown` in a worktree.
//! This module provides the stage's environment, guard, timeouts and log.

mod agent;
mod agent_watcher;
mod attended;
mod borrowed_settings;
mod build_caches;
mod caller;
mod checkout_paths;
mod confinement;
mod context;
mod environment;
mod hooks;
mod launch;
mod log;
mod outbox;
mod private_git;
mod signing;
mod standalone;
mod undo_edits;
pub mod virtualenv;
mod wrap;

pub use self::agent::AgentTurnResult;
pub use self::agent_watcher::AgentProgress;
pub use self::attended::run_attended;
pub use self::build_caches::own_cargo_target;
pub use self::caller::{Caller, require_unnested, require_user};
pub use self::context::StageContext;
pub use self::environment::unique_name;
pub use self::launch::Completion;
pub use self::log::LogPart;
pub use self::outbox::{EVIDENCE, OUTBOX, OutboxContents, ReviewVerdict};
pub use self::private_git::PrivateGit;
pub use self::signing::sign_pending;
pub use self::standalone::{run_filter, run_without_repository};
pub use self::wrap::WrapperFailed;
