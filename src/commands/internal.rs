//! Internal subcommands, which git-agent and its completion scripts run. They are matched before
//! clap is set up, which keeps them out of the help and avoids the cost of building the parser.

use std::ffi::OsString;
use std::sync::Arc;

use clap::CommandFactory;

use super::cli::Cli;
use super::{Exit, completion, notify};
use crate::error::Result;
use crate::process::supervisor::{self, HELPER_COMMAND, STAGE_COMMAND};
use crate::store::Project;
use crate::{agents, git, guard, ops, saved, stage, ui};

/// The exit code that a shell gives for a program that it cannot run.
const CANNOT_RUN: u8 = 127;

/// Runs the internal subcommand that `args` names. Returns `None` if they name none.
pub(super) fn execute(args: &[OsString]) -> Result<Option<Exit>> {
    let [_, command, rest @ ..] = args else {
        return Ok(None);
    };
    match (command.to_str(), rest) {
        (Some(STAGE_COMMAND), [input, program, args @ ..]) => {
            return Ok(Some(child_exit(supervisor::supervise_stage(
                input.as_ref(),
                program,
                args,
            ))));
        }
        (Some(HELPER_COMMAND), [program, args @ ..]) => {
            return Ok(Some(child_exit(supervisor::supervise_helper(
                program, args,
            ))));
        }
        (Some(guard::ENTER_COMMAND), [policy, program, args @ ..]) => {
            let Err(error) = guard::enter(policy.as_ref(), program, args);
            return Ok(Some(child_exit(Err(error))));
        }
        (Some(guard::INSIDE_COMMAND), [tasks, program, args @ ..]) => {
            let Err(error) = guard::finish_entering(tasks, program, args);
            return Ok(Some(child_exit(Err(error))));
        }
        (Some(git::FILTER_COMMAND), [script, path @ ..]) => {
            let project = Project::open(Arc::new(|_| ()))?;
            return Ok(Some(child_exit(stage::run_filter(&project, script, path))));
        }
        (Some(agents::BRIDGE_COMMAND), [resume, model, program, args @ ..]) => {
            agents::run_bridge(
                &resume.to_string_lossy(),
                &model.to_string_lossy(),
                program,
                args,
            )?;
        }
        (Some(saved::SWEEP_COMMAND), []) => ops::sweep(&Project::open(Arc::new(|_| ()))?)?,
        (Some(ops::RUNNER_COMMAND), []) => {
            let project = Project::open(ui::listener())?;
            ui::jobs::print_summary(&notify::with_notifications(&project, ops::serve_detached)?)?;
        }
        (Some(completion::COMMAND), [_separator, words @ ..]) => {
            let words: Vec<_> = words
                .iter()
                .map(|word| word.to_string_lossy().into_owned())
                .collect();
            ui::print_raw(completion::complete(Cli::command(), &words).as_bytes())?;
        }
        _ => return Ok(None),
    }
    Ok(Some(Exit::Done))
}

/// Passes on a child's exit code. If the child could not be run, prints the error and gives 127.
fn child_exit(supervised: Result<u8>) -> Exit {
    match supervised {
        Ok(code) => Exit::ChildCode(code),
        Err(error) => {
            ui::fatal(&error);
            Exit::ChildCode(CANNOT_RUN)
        }
    }
}
