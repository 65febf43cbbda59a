//! Using an OpenSpec change, `openspec/changes/<id>/`, as a job's task. Archiving is delegated to
//! the `openspec` program.

mod change;
mod requirements;
mod schema;
mod tasks;

pub use self::change::OpenSpecChange;
pub use self::tasks::{TaskCounts, count_tasks, equal_ignoring_ticks, unticked, with_ticks_of};
