//! Flags: facts about a job's own change that a person should see, and their approval.
//! `docs/flags.md` lists them.

mod assess;
mod change;
mod cross;
mod evidence;
mod hold;
mod protected;
mod reverts;
mod secret;
mod sizes;
mod syntax;
mod weakened;

pub use self::assess::{Depth, Reassessed, assess, flags_of, has_full_assessment, reassess};
use self::change::{Blob, Change, hash};
pub use self::cross::passes_tests_of;
use self::evidence::{Evidence, quote};
pub use self::hold::{approve, carried_hold, held_flags, hold_if_flagged, unfit_to_publish};
pub use self::secret::redact;
pub use self::sizes::unfit;
