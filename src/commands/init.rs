//! `git agent init`: writes the initial settings file.

use super::{Exit, shared};
use crate::error::Result;
use crate::ops::{self, InitRequest};
use crate::ui;

/// Write a .ithyno.toml for this project
///
/// It writes the setup and the checks for Cargo, npm, pnpm, yarn, bun, Deno, uv, Poetry, pip, Go,
/// Maven, Gradle, CMake, Bundler, Composer and .NET. It prefers the project's own scripts, and a
/// 'test' target of just or make. 'git agent doctor --checks' tries them. What it writes is
/// trusted, and it never overwrites a file.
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
        ui::outcomes::initialised(&ops::init(&shared::open()?, &request)?);
        Ok(Exit::Done)
    }
}
