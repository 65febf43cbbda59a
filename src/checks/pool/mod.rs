//! The pool of worktrees in which checks run. The pool is a cache: it is outside the checkout,
//! contains nobody's work, outlives the jobs, and is rebuilt if it is damaged.

mod build_output;
mod expire;
mod leftovers;
mod migrate;
mod prepare;
mod setup_record;
mod slot;

pub use self::expire::{Expiry, PoolSize, expire_pool, pool_size};

pub use self::migrate::remove_legacy_worktrees;
pub(super) use self::prepare::{Prepared, changed_setup_files, prepare};
pub use self::slot::BASE_SUBJECT;
pub(super) use self::slot::{PoolSlot, SlotUser};
