//! How far a job has got with its task. It changes only by a [`Transition`].
//!
//! ```text
//!            run                                                                   run
//!   Open ──────────▶ Code ─▶ Commit ─▶ Checks ─▶ Review ─▶ Verify ─▶ Ready ─────▶ CatchUp
//!    ▲                ▲        │         │ ▲       │         │        │  ▲          │ │
//!    │ follow-up      └────────┴─────────┴─│───────┴─────────┴────────┘  └──────────┘ │
//!    │                 sent back           │                              same tree   │
//!   any ──▶ Blocked ── run ──▶ its step    └──────────────────────────────────────────┘
//!
//!   Ready ── held ──▶ Blocked: approval ── released ──▶ Ready
//!
//!   A plan:           Open ── run ──▶ Plan ──▶ Blocked: plan
//!   With attempts:    Open ── run ──▶ Choose ── took over ──▶ the phase of that attempt
//! ```
//!
//! Whether a runner is working on the job, and whether the worktree still has the tree that passed,
//! are not stored. `status` derives those from locks and from git.

mod phase;
mod state;
mod transition;

pub use self::phase::{Block, Phase, Purpose, Step};
pub use self::state::{Progress, ReadOnlyStage, WorktreeUser};
pub use self::transition::Transition;

#[cfg(test)]
mod tests;
