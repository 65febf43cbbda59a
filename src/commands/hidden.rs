//! What the program asks of itself. It is kept out of the help, and away from the parser's cost.

use std::ffi::OsString;
use std::sync::Arc;

use clap::CommandFactory;

use super::{Cli, Exit, completion, notify};
use crate::error::Result;
use crate::job::Project;
use crate::process::supervisor::{self, HELPER_COMMAND, STAGE_COMMAND};
use crate::{git, guard, ops, stage, ui, workspace};

/// What a shell gives for a program that it can't run.
const CANNOT_RUN: u8 = 127;

/// None if the command line is not one of these.
pub(super) fn execute(args: &[OsString]) -> Result<Option<Exit>> {
    let [_, command, rest @ ..] = args else {
        return Ok(None);
    };
    match (command.to_str(), rest) {
        (Some(STAGE_COMMAND), [input, program, args @ ..]) => {
            return Ok(Some(passed(supervisor::supervise_stage(
                input.as_ref(),
                program,
                args,
            ))));
        }
        (Some(HELPER_COMMAND), [program, args @ ..]) => {
            return Ok(Some(passed(supervisor::supervise_helper(program, args))));
        }
        (Some(guard::ENTER_COMMAND), [policy, program, args @ ..]) => {
            let Err(error) = guard::enter(policy.as_ref(), program, args);
            return Ok(Some(passed(Err(error))));
        }
        (Some(guard::INSIDE_COMMAND), [tasks, program, args @ ..]) => {
            let Err(error) = guard::finish_entering(tasks, program, args);
            return Ok(Some(passed(Err(error))));
        }
        (Some(git::FILTER_COMMAND), [script, path @ ..]) => {
            let project = Project::open(Arc::new(|_| ()))?;
            return Ok(Some(passed(stage::run_filter(&project, script, path))));
        }
        (Some(workspace::SWEEP_COMMAND), []) => ops::sweep(&Project::open(Arc::new(|_| ()))?)?,
        (Some(ops::RUNNER_COMMAND), []) => {
            let project = Project::open(ui::listener())?;
            ui::jobs::summary(&notify::during(&project, ops::serve_detached)?)?;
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

fn passed(supervised: Result<u8>) -> Exit {
    match supervised {
        Ok(code) => Exit::Passed(code),
        Err(error) => {
            ui::fatal(&error);
            Exit::Passed(CANNOT_RUN)
        }
    }
}
