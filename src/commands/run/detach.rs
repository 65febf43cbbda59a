//! `--detach`: the jobs are prepared in the foreground, where refusals can be seen, and then a
//! second process takes them over in a session of its own.

use std::io::Read;

use super::Args;
use crate::commands::Exit;
use crate::error::{AtPath, Result};
use crate::job::{JobId, Project};
use crate::text::{self, MIB};
use crate::{git, process, ui};

/// What the second process says last, once it holds the jobs.
const TAKEN: &[u8] = b"\0";

pub(super) fn start(args: &Args, ids: &[JobId]) -> Result<Exit> {
    let options = [
        args.jobs.map(|jobs| format!("--jobs={jobs}")),
        args.rounds.map(|rounds| format!("--rounds={rounds}")),
        args.from.map(|step| format!("--from={step}")),
        args.origin
            .agent
            .as_ref()
            .map(|agent| format!("--agent={agent}")),
        args.merge.then(|| "--merge".to_owned()),
    ];
    let words = ["run", "--detached"]
        .map(String::from)
        .into_iter()
        .chain(options.into_iter().flatten());
    let (mut reader, writer) = std::io::pipe()?;
    // The worktree that the user stands in may be gone by morning.
    let location = git::Location::current()?;
    let command = git::environment().apply(&process::myself(
        words.chain(ids.iter().map(JobId::to_string)),
    )?);
    let child = command
        .dir(location.home())
        .stdin_null()
        .stderr_to_stdout()
        .stdout_file(writer)
        .start()?;
    drop(command);
    let mut said = Vec::new();
    reader.read_to_end(&mut said)?;
    if !said.ends_with(TAKEN) {
        ui::relay(&String::from_utf8_lossy(&said));
        return Ok(Exit::Passed(process::exit_code(child.wait()?.status)));
    }
    ui::done(format!("Running in the background: {}", text::listed(ids)));
    ui::suggest(
        "watch with 'git agent board' or 'git agent logs -f <id>', and end with 'git agent stop'",
    );
    Ok(Exit::Done)
}

/// Leaves the terminal and the first process behind. From here on, messages go to `runner.log`.
pub(super) fn let_go(project: &Project) -> Result<()> {
    process::leave_terminal();
    let path = project.store.path("runner.log");
    let log = std::fs::File::options()
        .append(true)
        .create(true)
        .open(&path)
        .at(&path)?;
    if log.metadata()?.len() > MIB as u64 {
        log.set_len(0)?;
    }
    let _ = ui::print_raw(TAKEN);
    rustix::stdio::dup2_stdout(&log)?;
    Ok(rustix::stdio::dup2_stderr(&log)?)
}
