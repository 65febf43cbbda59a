//! `git agent init`: writes the initial settings file.

use super::{Exit, shared};
use crate::error::Result;
use crate::ops::{self, InitRequest};
use crate::ui;

/// Write a .ithyno.toml for this project
///
/// The file gets the setup and the checks for Cargo, npm, pnpm, yarn, bun, Deno, uv, Poetry, pip, Go,
/// Maven, Gradle, CMake, Bundler, Composer and .NET, in workspaces and subfolders too. The checks are
/// the project's build, linters, type checkers and tests, and whatever they leave out is named.
/// 'git agent doctor --checks' tries them. The new file is trusted, and no file is overwritten.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent init
  git agent init --slash-commands")]
pub struct Args {
    /// Also write /ithy-opsx:dispatch, /ithy-opsx:merge and /ithy-opsx:archive for Claude Code
    #[arg(long)]
    slash_commands: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let request = InitRequest {
            slash_commands: self.slash_commands,
        };
        ui::init::initialised(&ops::init(&shared::open()?, &request)?);
        Ok(Exit::Done)
    }
}
