//! git-agent gives each coding-agent job its own worktree and branch, runs agents there, checks
//! their work, and lands or discards it. `docs/architecture.md` describes the modules.

mod agents;
mod attempts;
mod board;
mod cancel;
mod checks;
mod commands;
mod config;
mod error;
mod files;
mod flags;
mod forge;
mod git;
mod guard;
mod history;
mod job;
mod land;
mod mcp;
mod memory;
mod openspec;
mod ops;
mod plans;
mod process;
mod provision;
mod publish;
mod run;
mod saved;
mod schedule;
mod stage;
mod status;
mod store;
mod text;
mod ui;
mod web;
mod worktree;

use std::io::ErrorKind;
use std::process::ExitCode;

/// The exit code that a shell reports for a program killed by SIGPIPE.
const CLOSED_PIPE: u8 = 141;

fn main() -> ExitCode {
    let code = match commands::execute(std::env::args_os().collect()) {
        Ok(exit) => exit.code(),
        Err(error) if is_closed_pipe(&error) => CLOSED_PIPE,
        Err(error) => {
            ui::fatal(&error);
            commands::Exit::Refused.code()
        }
    };
    ExitCode::from(code)
}

fn is_closed_pipe(error: &error::Report) -> bool {
    let cause = error.downcast_ref::<std::io::Error>();
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
