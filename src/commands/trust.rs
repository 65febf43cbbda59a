//! `git agent trust`: trusts the settings in the team's file.

use super::{Exit, shared};
use crate::error::Result;
use crate::{ops, ui};

/// Allow the commands in .ithyno.toml to run
///
/// The file comes with a clone, so whatever in it runs a program, widens the guard, turns it off or
/// points outside the checkout waits for this. It prints those settings and adds their hash to
/// .git/config. When they change, they need trust again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent trust")]
pub struct Args {
    /// Trust the file as this base has it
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
