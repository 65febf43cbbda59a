use super::{Exit, shared};
use crate::error::Result;
use crate::job::{Finding, FollowUp, RunRecord};
use crate::status::{self, Status};
use crate::ui;

/// Show one job: its task, its runs and what was found
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent show fix-login")]
pub struct Args {
    /// The job. In a job's worktree, it is that job by default
    #[arg(value_name = "id")]
    id: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Shown<'a> {
    version: u32,
    #[serde(flatten)]
    status: &'a Status,
    task: Option<&'a str>,
    follow_ups: &'a [FollowUp],
    findings: &'a [Finding],
    handoff: Option<&'a str>,
    review: Option<&'a str>,
    /// The folder with its log, and the prompts of each run under `runs/<n>/`.
    records: String,
    runs: &'a [RunRecord],
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &shared::open()?;
        let job = shared::job_or_here(project, self.id.as_deref())?;
        let others = project
            .store
            .all_live()
            .jobs
            .into_iter()
            .filter(|other| job.end.is_none() && other.id != job.id);
        let status =
            &status::survey(project, [job.clone()].into_iter().chain(others).collect())?[0];
        if !self.json {
            return ui::jobs::show(project, status)
                .show(&project.repo)
                .map(|()| Exit::Done);
        }
        let brief = &job.brief;
        ui::print_json(&Shown {
            version: 1,
            status,
            task: brief.task.as_deref(),
            follow_ups: &brief.follow_ups,
            findings: &brief.findings,
            handoff: brief.handoff.as_deref(),
            review: brief.review.as_deref(),
            records: project.store.dir_of(&job).to_string_lossy().into_owned(),
            runs: &job.runs,
        })?;
        Ok(Exit::Done)
    }
}
