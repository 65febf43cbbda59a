//! The command line: parsing, dispatch and exit codes. Each command has a file with its arguments,
//! its help text and the function that runs it.

mod add;
mod approve;
mod board;
mod completion;
mod diff;
mod doctor;
mod drop;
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
mod trust;
mod wait;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::SensitiveSettings;
use crate::error::Result;
use crate::git::{self, Repo};
use crate::{ops, ui};

/// Run coding agents in worktrees of their own, and land what passes
///
/// Each job gets a worktree and a branch. Agents work there unattended and in parallel, and their
/// work is checked and reviewed. Your checkout changes only when you merge, and nothing is removed
/// before it is saved. With no command, it lists the jobs.
#[derive(Parser)]
#[command(
    name = "git-agent",
    bin_name = "git agent",
    version,
    max_term_width = 100,
    after_help = "Examples:
  git agent init
  git agent run -m 'Fix the redirect after login'
  git agent review"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print each git command as it runs
    #[arg(short, long, global = true, display_order = 100)]
    verbose: bool,
    /// Print no progress
    #[arg(short, long, global = true, display_order = 100)]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    Add(add::Args),
    Run(run::Args),
    Plan(plan::Args),
    Review(review::Args),
    Approve(approve::Args),
    Pick(pick::Args),
    Merge(merge::MergeArgs),
    Archive(merge::ArchiveArgs),
    Push(push::Args),
    Revert(revert::Args),
    Drop(drop::Args),
    Restore(restore::Args),
    Stop(stop::Args),
    Tell(tell::Args),
    Wait(wait::Args),
    List(list::Args),
    Show(show::Args),
    Logs(logs::Args),
    Diff(diff::Args),
    Path(path::Args),
    Next(next::Args),
    Memory(memory::Args),
    Root(root::Args),
    Board(board::Args),
    Init(init::Args),
    Trust(trust::Args),
    Doctor(doctor::Args),
    Gc(gc::Args),
    Install(install::Args),
    Mcp(mcp::Args),
}

/// How a command ended, which decides the exit code.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done,
    /// Some of the work did not succeed: for example, a job is blocked or did not land.
    Partial,
    /// The command was refused, or failed altogether.
    Refused,
    /// The command line is invalid.
    Usage,
    /// The exit code of a child program, which is passed on unchanged.
    ChildCode(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Partial => 1,
            Self::Refused => 128,
            Self::Usage => 129,
            Self::ChildCode(code) => code,
        }
    }

    fn done_if(all_well: bool) -> Self {
        if all_well { Self::Done } else { Self::Partial }
    }
}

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
        if !ops::is_nested(&repo.location) && ui::outcomes::ask_for_trust(untrusted) {
            untrusted.trust(&repo)?;
            return command.run();
        }
    }
    result
}

impl Command {
    fn run(&self) -> Result<Exit> {
        match self {
            Self::Add(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Plan(args) => args.run(),
            Self::Pick(args) => args.run(),
            Self::Review(args) => args.run(),
            Self::Revert(args) => args.run(),
            Self::Approve(args) => args.run(),
            Self::Merge(args) => args.run(),
            Self::Archive(args) => args.run(),
            Self::Push(args) => args.run(),
            Self::Drop(args) => args.run(),
            Self::Restore(args) => args.run(),
            Self::Stop(args) => args.run(),
            Self::Tell(args) => args.run(),
            Self::Wait(args) => args.run(),
            Self::List(args) => args.run(),
            Self::Show(args) => args.run(),
            Self::Logs(args) => args.run(),
            Self::Diff(args) => args.run(),
            Self::Path(args) => args.run(),
            Self::Next(args) => args.run(),
            Self::Memory(args) => args.run(),
            Self::Root(args) => args.run(),
            Self::Board(args) => args.run(),
            Self::Init(args) => args.run(),
            Self::Trust(args) => args.run(),
            Self::Doctor(args) => args.run(),
            Self::Gc(args) => args.run(),
            Self::Mcp(args) => args.run(),
            Self::Install(args) => args.run(Cli::command()),
        }
    }
}
