//! `git agent next`: shows what is ready and what needs the user.

use super::{Exit, shared};
use crate::error::Result;
use crate::ui::agenda::Agenda;
use crate::{ops, ui};

/// Say what is ready, what needs you, and what to type for each
///
/// Lists the jobs that runs have landed since you last looked, and then the ready jobs, in the
/// order that lets the most jobs land. After them come the blocked jobs with their reasons, the
/// remaining jobs, and the open findings in project memory.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent next")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let morning = ops::next(&project)?;
        let agenda = Agenda::new(&morning);
        if self.json {
            ui::json::print(&agenda)?;
        } else {
            agenda.page().show(&project.repo)?;
            ops::mark_seen(&project, &morning.unseen)?;
        }
        Ok(Exit::Done)
    }
}
