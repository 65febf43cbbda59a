//! The command line as a whole: the global options, and the list of subcommands.

use clap::{CommandFactory, Parser, Subcommand};

use super::exit::Exit;
use super::trial;
use super::{
    add, approve, board, diff, doctor, drop, gc, init, install, list, logs, mcp, memory, merge,
    next, path, pick, plan, push, restore, revert, review, root, run, show, stop, tell, trust,
    wait,
};
use crate::error::Result;

/// Run coding agents in worktrees of their own, and land what passes
///
/// Each job gets a worktree and a branch. Agents work there unattended and in parallel, and their
/// work is checked and reviewed. To land a job is to merge it into its base branch. Your checkout
/// changes only when you merge, and nothing is removed before it is saved. With no command, 'git
/// agent' lists the jobs.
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
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    /// Print each git command as it runs
    #[arg(short, long, global = true, display_order = 100)]
    pub(super) verbose: bool,
    /// Print no progress
    #[arg(short, long, global = true, display_order = 100)]
    pub(super) quiet: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    Add(add::Args),
    Run(run::Args),
    Plan(plan::Args),
    Review(review::Args),
    Try(trial::Args),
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

impl Command {
    pub(super) fn run(&self) -> Result<Exit> {
        match self {
            Self::Add(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Plan(args) => args.run(),
            Self::Pick(args) => args.run(),
            Self::Review(args) => args.run(),
            Self::Try(args) => args.run(),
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
