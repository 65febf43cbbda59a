//! `git agent review`: opens jobs in the editor for a decision or comments.

use super::web_args::WebArgs;
use super::{Exit, merge, shared};
use crate::error::Result;
use crate::job::JobId;
use crate::ops::{self, Extent, Reviewed};
use crate::store::Project;
use crate::ui;
use crate::web;

/// Review jobs in git's editor: comment, approve, merge or drop
///
/// Opens each job as a file in the editor. Line 1 is your decision: leave it at 'skip', or change
/// it to approve, merge or drop. Lines that start with '#' describe the job, and lines that start
/// with '>' are its diff. Any text that you add is a comment on the line above it, and is sent to
/// the job as by 'git agent tell'. Comments need the decision 'skip'.
///
/// After a comment or a decision, the next review shows only what the job has changed since. To
/// stop going through the jobs, leave the editor with an error, as with vim's :cq.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent review
  git agent review fix-login --full
  git agent review --web")]
pub struct Args {
    /// The jobs. By default, those that are ready or waiting for approval, in landing order
    #[arg(value_name = "id")]
    ids: Vec<String>,
    /// Show the whole change, and not only what is new since your last review
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    browser: WebArgs,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let mut ids = shared::ids(&self.ids)?;
        for id in &ids {
            project.store.require_live(id)?;
        }
        if self.browser.web {
            let page = ids.first().map_or("/".to_owned(), |id| {
                format!("/job?id={id}&full={}", self.full)
            });
            web::serve(&project, self.browser.port, &page)?;
            return Ok(Exit::Done);
        }
        if ids.is_empty() {
            ids = ops::to_review(&project)?;
        }
        if ids.is_empty() {
            ui::review::nothing_to_review().print();
        }
        let mut all_well = true;
        for id in &ids {
            all_well &= self.review(&ops::reopen(&project)?, id)? == Exit::Done;
            project.cancel().check()?;
        }
        Ok(Exit::done_if(all_well))
    }

    fn review(&self, project: &Project, id: &JobId) -> Result<Exit> {
        let extent = if self.full {
            Extent::Full
        } else {
            Extent::SinceLastReview
        };
        match ops::review(project, id, extent, ui::review::preamble)? {
            Reviewed::Edited => ui::review::edited(id).print(),
            Reviewed::Reworded => ui::review::reworded(id).print(),
            Reviewed::Skipped => ui::review::skipped(id).print(),
            Reviewed::Commented(comments) => ui::review::commented(id, comments).print(),
            Reviewed::Approved(approved) => ui::flags::approved(&approved).print(),
            Reviewed::Dropped(dropped) => ui::outcomes::dropped(&dropped).print(),
            Reviewed::Merged(merged) => return merge::report_and_clean_up(project, merged),
        }
        Ok(Exit::Done)
    }
}
