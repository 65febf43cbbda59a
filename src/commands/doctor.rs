use super::{Exit, shared};
use crate::error::Result;
use crate::status::health;
use crate::ui;

/// Find what is wrong with jobs and with the set-up
///
/// Problems are jobs that were damaged from outside: a worktree or branch deleted, the repository moved
/// or copied, a record that can't be read. Warnings are things that will get in the way. It exits with
/// 1 if a problem remains.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent doctor --fix")]
pub struct Args {
    /// Mend the problems. No file in a worktree is overwritten
    #[arg(long)]
    fix: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &if self.fix {
            shared::open_to_change()
        } else {
            shared::open()
        }?;
        let faults = health::faults(project);
        for (id, fault) in &faults {
            let (wrong, cure) = ui::health::fault(fault);
            match self.fix.then(|| health::mend(project, id, fault)) {
                None => ui::print(format!("{id}: {wrong}"))?,
                Some(Ok(())) => ui::print(format!("{id}: {wrong}: {cure}"))?,
                Some(Err(error)) => {
                    ui::failure(format!("{id}: {wrong}, and mending it failed"), &error)
                }
            }
        }
        let usable = health::cautions(project)
            .map(|found| ui::health::cautions(&found))
            .inspect_err(ui::report)
            .is_ok();
        if faults.is_empty() && usable {
            ui::done("No problems found.");
        } else if !faults.is_empty() && !self.fix {
            ui::hint("'git agent doctor --fix' mends these, and loses no work");
        }
        Ok(Exit::done_if(
            usable && (faults.is_empty() || (self.fix && health::faults(project).is_empty())),
        ))
    }
}
