//! `git agent board`: opens the live dashboard.

use super::web_args::WebArgs;
use super::{Exit, shared};
use crate::error::Result;
use crate::{board, web};

/// Watch and steer all jobs in a live dashboard
///
/// The arrow keys, or j and k, select a job. Tab switches the pane between the job's log, diff and
/// details, and Page Up and Page Down scroll the pane.
///
/// r runs the job, and s stops it. R runs all jobs, with an optional budget or end time. a answers
/// the job's question and runs the job. t gives it a follow-up without running it. v reviews it in
/// the editor, o approves, p picks an attempt, m merges, A archives, d drops and u restores. q
/// quits the board, and the runs continue in the background.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent run --all --detach && git agent board
  git agent board --web")]
pub struct Args {
    #[command(flatten)]
    browser: WebArgs,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        if self.browser.web {
            web::serve(&project, self.browser.port, "/night")?;
        } else {
            board::open(&project)?;
        }
        Ok(Exit::Done)
    }
}
