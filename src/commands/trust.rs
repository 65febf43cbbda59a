use super::{Exit, shared};
use crate::config::FILE;
use crate::error::Result;
use crate::ui;

/// Allow the commands in .ithyno.toml to run
///
/// The file comes with a clone, so whatever in it runs a program, turns the guard off or points outside
/// the checkout waits for this. It prints those settings and adds their hash to .git/config. When they
/// change, they need trust again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent trust")]
pub struct Args {
    /// Trust the file as this base has it
    #[arg(long, value_name = "rev")]
    base: Option<String>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open_to_change()?;
        let sensitive = &project
            .settings(&project.base(self.base.as_deref())?)?
            .sensitive;
        project
            .lock_registry()
            .and_then(|_registry| sensitive.trust(&project.repo))?;
        match &sensitive.lines[..] {
            [] => ui::done(format!(
                "Nothing in {FILE} on '{}' needs trust.",
                sensitive.base
            )),
            lines => ui::done(format!(
                "Trusted these settings of {FILE} on '{}':\n    {}",
                sensitive.base,
                lines.join("\n    ")
            )),
        }
        Ok(Exit::Done)
    }
}
