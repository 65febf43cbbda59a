//! Plans: an agent divides a goal into jobs, and a person's approval creates them.

mod create;
mod disk_space;
mod write;

pub use self::create::{create_batch, draft_plan, lock_batch, recover_batch};
pub use self::disk_space::has_room_for_includes;
pub use self::write::{job_template_of, write_plan};
