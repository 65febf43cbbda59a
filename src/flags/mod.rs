//! Flags: facts about a job's own change that a person should see, and their approval.
//! `docs/flags.md` lists them.

mod approval;
mod assess;
mod change;
mod check_scripts;
mod credentials;
mod cross_checks;
mod deletes;
mod dependencies;
mod evidence;
mod highlight;
mod hold;
mod large;
mod manifest;
mod protected;
mod reverts;
mod secret;
mod shortcut;
mod special_cases;
mod syntax;
mod test_changes;
mod test_code;
mod unfinished;
mod untested;
mod weakened;

pub use self::approval::approve;
pub use self::assess::{
    AssessmentDepth, Reassessed, assess, flags_of, has_full_assessment, reassess,
};
pub use self::credentials::CredentialScanner;
pub use self::cross_checks::passes_tests_of;
pub use self::highlight::{TokenKind, tokens};
pub use self::hold::{find_held_commits, flags_blocking_push, held_flags, hold_if_flagged};
pub use self::secret::credential_file_names;
