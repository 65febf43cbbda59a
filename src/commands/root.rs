//! `git agent root`: prints the top folder of this worktree or of the main checkout.

use std::path::Path;

use super::Exit;
use crate::error::Result;
use crate::git::Location;
use crate::ui;

/// Print the top of this worktree, or of the main checkout
///
/// It reads the filesystem alone, and starts no git. Where there is no main checkout, or nothing
/// leads back to it, --main prints this worktree's top.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cd \"$(git agent root --main)\"")]
pub struct Args {
    /// Print the main checkout's top, also from inside a job
    #[arg(long)]
    main: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let location = Location::current()?;
        let root: &Path = match (&location.main, &location.here) {
            (Some(main), _) if self.main => main,
            (_, Some(here)) => here,
            (_, None) => location.home(),
        };
        ui::print_path(root)?;
        Ok(Exit::Done)
    }
}
