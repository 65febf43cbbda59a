//! `git agent diff`: runs `git diff` on a job's change.

use std::ffi::OsString;

use super::{Exit, shared};
use crate::error::Result;
use crate::ops::{self, DiffScope};

/// Show a job's whole change, uncommitted work included
///
/// Runs 'git diff' from the merge base to the job's worktree, and includes untracked files. For a
/// finished job, shows the work as it was saved.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent diff fix-login
  git agent diff fix-login --stat -- src")]
pub struct Args {
    /// The job, then options and paths for 'git diff'. By default, the job whose worktree you are
    /// in
    #[arg(
        id = "id",
        value_name = "id> <diff options",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<OsString>,
    /// Leave out the work of the jobs that this job depends on through --after
    #[arg(long)]
    own: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let mut words = self.words.clone();
        // Clap removes a leading `--`. Put it back, so that the path after it is not taken for a
        // job id.
        let before_words = std::env::args_os().rev().nth(words.len());
        if before_words.is_some_and(|word| word == "--") {
            words.insert(0, "--".into());
        }
        let options = words
            .iter()
            .position(|word| word == "--")
            .unwrap_or(words.len());
        let is_own = self.own || words.extract_if(..options, |word| word == "--own").count() > 0;
        let scope = if is_own {
            DiffScope::Own
        } else {
            DiffScope::WithDependencies
        };
        let mut id = None;
        if words
            .first()
            .is_some_and(|word| !word.as_encoded_bytes().starts_with(b"-"))
        {
            id = Some(words.remove(0).to_string_lossy().into_owned());
        }
        if !words.iter().any(|word| word == "--") {
            words.push("--".into());
        }
        let job = shared::named_or_current_job(&project, id.as_deref())?;
        Ok(Exit::ChildCode(
            ops::diff(&project, &job, scope)?
                .args(words)
                .run_on_terminal()?,
        ))
    }
}
