//! `git agent push`: checks jobs and pushes their branches.

use super::{Exit, shared};
use crate::error::Result;
use crate::job::PushOutcome;
use crate::land::LandOptions;
use crate::ops::{self, PushRequest};
use crate::publish::PushMode;
use crate::ui;

/// Check jobs and push their branches, for a base that takes only pull requests
///
/// Only the job's own branch is pushed, and never by force. No other local branch is changed. Once
/// the pull request is merged and fetched, the job shows as merged, and 'git agent gc' cleans it
/// up.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git config agent.base origin/main
  git agent push fix-login --pr")]
pub struct Args {
    /// The jobs to push
    #[arg(required = true, value_name = "id")]
    ids: Vec<String>,
    /// Open a draft pull request with 'gh', unless the branch has one
    #[arg(long)]
    pr: bool,
    /// Archive the job first. Its OpenSpec change is archived in a commit on its branch
    #[arg(long)]
    archive: bool,
    /// Archive an OpenSpec change that has unticked tasks
    #[arg(long, requires = "archive")]
    allow_incomplete: bool,
    /// Also publish commits that the job is built on and that the remote lacks, such as your own
    /// unpushed commits
    #[arg(long)]
    with_base: bool,
    /// Push a job even if it is blocked, and approve its flags. The checks still run
    #[arg(short, long)]
    force: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let options = LandOptions {
            archive: self.archive,
            allow_incomplete: self.allow_incomplete,
            force: self.force,
            with_base: self.with_base,
            ..LandOptions::default()
        };
        let request = PushRequest {
            ids: shared::ids(&self.ids)?,
            options,
            mode: if self.pr {
                PushMode::PullRequest
            } else {
                PushMode::Branch
            },
        };
        if ui::can_ask() {
            ops::describe_hand_work(&project, &request.ids)?;
        }
        let mut all_are_pushed = true;
        for (job, push_result) in ops::push(&project, &request)? {
            ui::landing::print_push_outcome(&job, &push_result);
            all_are_pushed &= matches!(push_result, Ok(PushOutcome::Pushed { .. }));
        }
        Ok(Exit::done_if(all_are_pushed))
    }
}
