use super::{Exit, shared};
use crate::error::Result;
use crate::job::{Claim, Flag, request_stop};
use crate::ui;

/// End runs, and keep their work
///
/// It returns when everything that the jobs' stages started has ended. They are then interrupted, and
/// 'run' goes on from the stage that each was in. A job that 'run --merge' was about to land stays
/// ready, and the others land without it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent stop fix-login
  git agent stop --all")]
pub struct Args {
    /// The jobs to stop
    #[arg(value_name = "id", required_unless_present = "all")]
    ids: Vec<String>,
    /// Stop every job that is running or queued
    #[arg(short, long, conflicts_with = "ids")]
    all: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &shared::open_to_change()?;
        let ids = if self.all {
            project.store.live_ids()
        } else {
            shared::live_ids(project, &self.ids)?
        };
        let (mut held, idle): (Vec<_>, Vec<_>) = ids
            .iter()
            .partition(|id| Flag::Held.is_up(&project.store, id));
        match self.all {
            true if held.is_empty() => ui::say("No job is running."),
            true => {}
            false => idle
                .iter()
                .for_each(|id| ui::say(format!("{id} is not running."))),
        }
        // The queued ones first, so that none of them starts in the slot of one that has stopped.
        held.sort_by_key(|id| Flag::Running.is_up(&project.store, id));
        held.iter()
            .try_for_each(|id| request_stop(&project.store, id))?;
        for id in held {
            Claim::take_from_runner(project, id)?;
            ui::done(format!("Stopped {id}."));
        }
        Ok(Exit::Done)
    }
}
