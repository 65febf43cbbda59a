//! The command line: parsing, dispatch and exit codes. Each command has a file with its arguments,
//! its help text and the function that runs it.

mod add;
mod approve;
mod board;
mod cli;
mod completion;
mod diff;
mod doctor;
mod drop;
mod exit;
mod gc;
mod init;
mod install;
mod internal;
mod list;
mod logs;
mod mcp;
mod memory;
mod merge;
mod next;
mod notify;
mod path;
mod pick;
mod plan;
mod push;
mod restore;
mod revert;
mod review;
mod root;
mod run;
mod shared;
mod show;
mod stop;
mod tell;
mod trial;
mod trust;
mod wait;
mod web_args;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches};

use self::cli::{Cli, Command};
pub use self::exit::Exit;
use crate::config::SensitiveSettings;
use crate::error::Result;
use crate::git::{self, Repo};
use crate::stage::Caller;
use crate::ui;

/// Parses the command line and runs the command.
pub fn execute(args: Vec<OsString>) -> Result<Exit> {
    color_eyre::config::HookBuilder::blank()
        .display_env_section(false)
        .install()?;
    if let Some(exit) = internal::execute(&args)? {
        return Ok(exit);
    }
    let mut parser = Cli::command();
    let template = ui::manual::grouped_help(&parser);
    parser = parser.help_template(template);
    let cli = match parser
        .try_get_matches_from(args)
        .and_then(|matches| Cli::from_arg_matches(&matches))
    {
        Ok(cli) => cli,
        Err(usage) => {
            usage.print()?;
            return Ok(if usage.use_stderr() {
                Exit::Usage
            } else {
                Exit::Done
            });
        }
    };
    if cli.quiet {
        ui::set_quiet();
    }
    if cli.verbose {
        git::trace_with(ui::trace);
    }
    let command = cli.command.unwrap_or(Command::List(list::Args::default()));
    let result = command.run();
    // Commands check for trust before they change anything, so it is safe to run the command again
    // once the user has trusted the settings.
    if let Err(error) = &result
        && let Some(untrusted) = error.downcast_ref::<SensitiveSettings>()
    {
        let repo = Repo::discover()?;
        if !Caller::of(&repo.location).is_nested() && ui::outcomes::ask_for_trust(untrusted) {
            crate::ops::trust_shown(&shared::open()?, untrusted)?;
            return command.run();
        }
    }
    result
}
