use super::{Exit, shared};
use crate::error::Result;
use crate::memory::{Kind, Memory};
use crate::ui::morning::Report;
use crate::{status, ui};

/// Say what is ready, what needs you, and what to type for each
///
/// The ready jobs come in the order that lands the most of them. Then come the blocked ones with their
/// reasons, and the open findings in project memory.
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
        let project = &shared::open()?;
        let statuses = status::survey(project, shared::live_jobs(project))?;
        let findings = Memory(&project.store)
            .list()
            .into_iter()
            .filter(|note| note.kind == Kind::Finding);
        let report = Report::new(&statuses, findings.collect());
        if self.json {
            ui::print_json(&report)
        } else {
            report.page().show(&project.repo)
        }
        .map(|()| Exit::Done)
    }
}
