//! `git agent trust`: trusts the settings in the team's file.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Allow the commands in .ithyno.toml to run
///
/// Anyone who can commit to the project can edit .ithyno.toml. So a setting there needs your trust
/// if it runs a program, loosens or turns off the guard (the sandbox for agents), or points outside
/// the checkout. This command prints those settings and records their hash in .git/config. When
/// they change, you have to trust them again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent trust")]
pub struct Args {
    /// Trust the version of the file on this branch
    #[arg(long, value_name = "rev")]
    base: Option<String>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let trusted = ops::trust(&shared::open()?, self.base.as_deref())?;
        ui::outcomes::trusted(&trusted);
        Ok(Exit::Done)
    }
}
