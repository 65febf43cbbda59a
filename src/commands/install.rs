//! `git agent install`: writes the man pages and shell completions.

use std::path::PathBuf;

use super::{Exit, completion};
use crate::error::Result;
use crate::ops::{self, InstallRequest};
use crate::{git, ui};

/// Install the man pages and the shell completions
///
/// For 'git agent --help', git runs man, which searches <prefix>/share/man when <prefix>/bin is on
/// PATH. Without --prefix, the pages go under this program's own prefix, or under ~/.local/share if
/// that can't be written. The completions for bash, zsh and fish go under ~/.local/share.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent install
  git agent install --prefix /usr/local")]
pub struct Args {
    /// Put everything under <dir>/share
    #[arg(long, value_name = "dir")]
    prefix: Option<PathBuf>,
}

impl Args {
    pub fn run(&self, cli: clap::Command) -> Result<Exit> {
        let request = InstallRequest {
            prefix: self.prefix.as_deref().map(git::resolve_user_path),
            pages: ui::manual::pages(cli)?,
            scripts: &completion::SCRIPTS,
        };
        ui::outcomes::installed(&ops::install(request)?);
        Ok(Exit::Done)
    }
}
