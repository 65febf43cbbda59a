use super::{Exit, shared};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::job::Claim;
use crate::land::{self, Candidate, Delivery, Options, Push};
use crate::ui;

/// Check jobs and push their branches, for a base that takes only pull requests
///
/// Only the job's own branch is pushed, and never by force. No local branch but the job's moves. Once
/// the pull request is merged and fetched, the job shows as merged, and 'gc' cleans it up.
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
    /// Push a job even if it is blocked. The checks still run
    #[arg(short, long)]
    force: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &shared::open_to_change()?;
        let Self {
            archive,
            allow_incomplete,
            force,
            ..
        } = *self;
        let options = Options {
            archive,
            allow_incomplete,
            force,
            ..Options::default()
        };
        let claims = Claim::take_all(project, &shared::live_ids(project, &self.ids)?)?;
        let prepare = |claim| {
            let candidate = Candidate::new(project, claim, &options)?;
            Ok((Push::new(project, &candidate.job, self.pr)?, candidate))
        };
        let prepared = claims.iter().map(prepare).collect::<Result<Vec<_>>>()?;
        project.repo.require_identity()?;
        Cancel::on_signals()?;
        let mut all_pushed = true;
        for (how, mut candidate) in prepared {
            let delivery = land::push(project, &mut candidate, &how, &options);
            match &delivery {
                Ok(delivery) => ui::landing::delivery(&candidate.job, delivery),
                Err(error) => ui::failure(&candidate.job.id, error),
            }
            all_pushed &= matches!(delivery, Ok(Delivery::Pushed { .. }));
        }
        Ok(Exit::done_if(all_pushed))
    }
}
