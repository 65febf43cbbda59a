//! `git agent root`: prints the top folder of this worktree or of the main checkout.

use std::path::Path;

use super::Exit;
use crate::error::Result;
use crate::git::Location;
use crate::ui;

/// Print the top folder of this worktree, or of the main checkout
///
/// Reads only the filesystem, and does not run git. If there is no main checkout, or it cannot be
/// found from here, --main prints this worktree's top folder.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cd \"$(git agent root --main)\"")]
pub struct Args {
    /// Print the main checkout's top folder, even from inside a job's worktree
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
