use super::Exit;
use super::shared::{self, Text};
use crate::error::Result;
use crate::job::{Brief, Claim, Dependency, Job, JobId, Project, Reason, Standing, TASK_LIMIT};
use crate::workspace::{self, Blueprint};
use crate::{agents, openspec, process, schedule, ui};

/// Create jobs, each with a worktree and a branch
///
/// Each job gets the worktree .worktrees/<id> and the branch agent/<id>, then the files that
/// .worktreeinclude names, its submodules, ten ports and 'setup'. Its path is printed. The text of
/// -m or -F is its task, and so is an OpenSpec change of the same id. No agent starts until 'run'.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent add fix-login -m 'Fix the redirect after login'
  git agent add docs --after fix-login -F task.md")]
pub struct Args {
    /// Names for the jobs: letters, digits, '.', '_' and '-'
    #[arg(required = true, value_name = "id")]
    ids: Vec<String>,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    origin: Origin,
}

/// How a new job starts.
#[derive(clap::Args)]
pub struct Origin {
    /// The branch that a new job starts from and lands in
    #[arg(long, value_name = "rev")]
    pub base: Option<String>,
    /// Build on this job, and land after it
    #[arg(long, value_name = "id")]
    after: Vec<String>,
    /// The agent that codes: claude, codex, gemini, opencode, or one of your own
    #[arg(long, value_name = "name")]
    pub agent: Option<String>,
}

impl Origin {
    pub fn dependencies(&self, project: &Project, ids: &[JobId]) -> Result<Vec<Dependency>> {
        schedule::link(project, ids, &shared::ids(&self.after)?)
    }

    pub fn blueprint(
        &self,
        project: &Project,
        task: Option<String>,
        after: Vec<Dependency>,
    ) -> Result<Blueprint> {
        let base = project.base(self.base.as_deref())?;
        self.agent
            .iter()
            .try_for_each(|name| agents::check_known(&*project.settings(&base)?, name))?;
        Blueprint::new(
            project,
            base,
            Brief {
                task,
                agent: self.agent.clone(),
                ..Brief::default()
            },
            after,
        )
    }
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let (project, ids) = (&shared::open_to_change()?, shared::ids(&self.ids)?);
        let after = self.origin.dependencies(project, &ids)?;
        let blueprint = self
            .origin
            .blueprint(project, self.text.read(TASK_LIMIT)?, after)?;
        let claims = Claim::take_all(project, &ids)?;
        claims
            .iter()
            .try_for_each(|claim| blueprint.check(project, claim))?;

        let sketches = claims
            .iter()
            .map(|claim| (claim, blueprint.sketch(project, &claim.id)))
            .collect();
        let make = |(claim, sketch): (&Claim, Job)| {
            let mut job = workspace::create(project, claim, sketch)?;
            workspace::provision_job(project, claim, &mut job).map(|()| job)
        };
        let (mut made, mut failures) = (Vec::new(), Vec::new());
        for result in process::in_parallel(sketches, make) {
            result.map_or_else(|error| failures.push(error), |job| made.push(job));
        }
        warn_of_shared_requirements(project, &made);
        let provisioned = made.iter().filter(|job| report_setup(job)).count();
        let exit = shared::conclude(failures, ids.len())?;
        made.iter()
            .try_for_each(|job| ui::print_path(project.require_worktree(job)?.root()))?;
        Ok(if provisioned < made.len() {
            Exit::Partial
        } else {
            exit
        })
    }
}

/// Whether the job's setup went well. If not, it says why.
pub fn report_setup(job: &Job) -> bool {
    let Standing::Blocked(block) = &job.standing else {
        return true;
    };
    if block.reason == Reason::Setup {
        ui::error(format!("{}: setup failed: {}", job.id, block.detail));
        ui::hint(format!(
            "the job stays, and 'git agent run {}' tries setup again",
            job.id
        ));
    }
    block.reason != Reason::Setup
}

/// OpenSpec archives both of two changes to one requirement, and the later silently wins.
pub fn warn_of_shared_requirements(project: &Project, jobs: &[Job]) {
    if !jobs.iter().any(|job| job.brief.openspec) {
        return;
    }
    let touched = |job: Job| {
        Some((
            openspec::touched_requirements(project.worktree_of(&job)?.root(), &job.id),
            job.id,
        ))
    };
    let all: Vec<_> = project
        .store
        .all_live()
        .jobs
        .into_iter()
        .filter_map(touched)
        .collect();
    for (at, (ours, one)) in all.iter().enumerate() {
        for (theirs, other) in all[..at]
            .iter()
            .filter(|(_, other)| jobs.iter().any(|job| job.id == *one || job.id == *other))
        {
            for requirement in ours.intersection(theirs) {
                ui::warn(format!(
                    "'{other}' and '{one}' both modify the requirement '{requirement}'; the one archived last wins"
                ));
            }
        }
    }
}
