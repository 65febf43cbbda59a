//! What makes a bare worktree usable: included files, `setup` and `teardown`, ports and submodules.

mod caches;
mod include;
pub mod ports;
mod setup;
mod shared_databases;
pub mod submodules;
mod teardown;

pub use self::caches::{BYTECODE, Regenerable};
pub use self::include::{Includes, copy_hooks_folder};
pub use self::setup::{provision, provision_job, provisioned_marker, set_up, setup_failure};
pub use self::shared_databases::shared_databases;
pub use self::teardown::teardown;
