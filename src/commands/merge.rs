use super::{Exit, add, shared};
use crate::config::Cleanup;
use crate::error::{Result, refuse};
use crate::job::{Chore, Claim, Event, Job, JobId, Project};
use crate::land::{self, Candidate, Options, Verdict};
use crate::{process, status, text, ui, workspace};

/// Land jobs in their base, if the merged result passes the checks
///
/// The merge is built and checked in a worktree of its own, and only then does the base move, by
/// fast-forward. Your own changes stay as they are, or the merge is refused. Several jobs are checked
/// as one batch: if that fails, the culprits are found and blocked, and the others land.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent merge fix-login
  git agent merge --all --squash")]
pub struct Merge {
    #[command(flatten)]
    landing: Landing,
}

/// Land jobs if they have not landed, and file them for good
///
/// It is 'merge', and the job's record never expires. An OpenSpec change is archived by 'openspec', in
/// a commit that lands with the merge or not at all.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent archive add-dark-mode")]
pub struct Archive {
    #[command(flatten)]
    landing: Landing,
    /// Archive an OpenSpec change that has unticked tasks
    #[arg(long)]
    allow_incomplete: bool,
}

#[derive(clap::Args)]
struct Landing {
    /// The jobs to land
    #[arg(value_name = "id", required_unless_present = "all")]
    ids: Vec<String>,
    /// Land every job that is ready, in the order that lands the most
    #[arg(short, long, conflicts_with = "ids")]
    all: bool,
    /// Make one plain commit for each job, in place of a merge commit
    #[arg(long)]
    squash: bool,
    /// Land in this branch, in place of the job's base
    #[arg(long, value_name = "branch")]
    into: Option<String>,
    /// Remove the worktree and branch afterwards, without asking
    #[arg(long, overrides_with = "no_cleanup")]
    cleanup: bool,
    /// Keep the worktree and branch
    #[arg(long)]
    no_cleanup: bool,
    /// Do not run the checks
    #[arg(long)]
    no_checks: bool,
    /// Skip git's pre-commit, pre-merge-commit and commit-msg hooks
    #[arg(long)]
    no_verify: bool,
    /// Land a job even if it is blocked. The checks still run
    #[arg(short, long)]
    force: bool,
    /// Print the plan, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

impl Merge {
    pub fn run(&self) -> Result<Exit> {
        self.landing.run(Options::default())
    }
}

impl Archive {
    pub fn run(&self) -> Result<Exit> {
        self.landing.run(Options {
            archive: true,
            allow_incomplete: self.allow_incomplete,
            ..Options::default()
        })
    }
}

impl Landing {
    fn run(&self, options: Options) -> Result<Exit> {
        let project = &shared::open_to_change()?;
        let Self {
            squash,
            no_checks,
            no_verify,
            force,
            ..
        } = *self;
        let options = Options {
            squash,
            no_checks,
            no_verify,
            force,
            into: self.into.clone(),
            ..options
        };
        let ids = if self.all {
            ready_jobs(project)?
        } else {
            shared::ids(&self.ids)?
        };
        if ids.is_empty() {
            ui::say("No job is ready to land. 'git agent next' shows what needs you.");
            return Ok(Exit::Done);
        }
        ids.iter()
            .try_for_each(|id| project.store.require_any(id).map(drop))?;
        let claims = Claim::take_all(project, &ids)?;
        let candidate = |claim| Candidate::new(project, claim, &options);
        let mut candidates = claims.iter().map(candidate).collect::<Result<Vec<_>>>()?;
        project.repo.require_identity()?;
        if options.archive {
            add::warn_of_shared_requirements(
                project,
                &candidates
                    .iter()
                    .map(|it| it.job.clone())
                    .collect::<Vec<_>>(),
            );
        }
        if self.dry_run {
            land::rehearse(project, &mut candidates, &options)?;
            ui::landing::plan(project, &candidates, &options)?;
            return Ok(Exit::done_if(
                candidates
                    .iter()
                    .all(|it| it.verdict.as_ref().is_none_or(Verdict::has_landed)),
            ));
        }
        crate::cancel::Cancel::on_signals()?;
        land::land(project, &mut candidates, &options)?;

        let verdicts = || {
            candidates
                .iter()
                .filter_map(|it| Some((it, it.verdict.as_ref()?)))
        };
        verdicts().for_each(|(candidate, verdict)| ui::landing::verdict(&candidate.job, verdict));
        let landed =
            verdicts().filter(|(it, verdict)| verdict.has_landed() && it.job.end.is_none());
        let to_remove = self.to_remove(project, landed.map(|(candidate, _)| candidate).collect());
        process::in_parallel(to_remove, |candidate| clean_up(project, candidate.claim));
        shared::after_removal(project);
        Ok(
            match verdicts().all(|(_, verdict)| matches!(verdict, Verdict::Refused(_))) {
                true => Exit::Refused,
                false => Exit::done_if(verdicts().all(|(_, verdict)| verdict.has_landed())),
            },
        )
    }

    /// The landed jobs whose worktrees are to go. It asks once, for all that it has to ask about.
    fn to_remove<'a, 'b>(
        &self,
        project: &Project,
        mut landed: Vec<&'a Candidate<'b>>,
    ) -> Vec<&'a Candidate<'b>> {
        let flag = [
            (self.cleanup, Cleanup::Always),
            (self.no_cleanup, Cleanup::Never),
        ]
        .into_iter()
        .find(|it| it.0);
        let policy = |candidate: &Candidate| {
            flag.map_or_else(|| cleanup_of(project, &candidate.job), |it| it.1)
        };
        let unsure: Vec<_> = landed
            .iter()
            .filter(|it| policy(it) == Cleanup::Ask)
            .map(|it| &it.job.id)
            .collect();
        let question = format!(
            "Remove the worktree and branch of {}?",
            text::listed(&unsure)
        );
        let agreed = !unsure.is_empty() && ui::ask(question, true).unwrap_or(true);
        landed.retain(|it| policy(it) == Cleanup::Always || (policy(it) == Cleanup::Ask && agreed));
        landed
    }
}

/// Those that the forecast says will conflict come last, and are tried all the same.
fn ready_jobs(project: &Project) -> Result<Vec<JobId>> {
    let statuses = status::survey(project, shared::live_jobs(project))?;
    let (now, later) = status::landing_order(&statuses);
    Ok(now
        .iter()
        .chain(&later)
        .map(|status| status.id.clone())
        .collect())
}

pub fn cleanup_of(project: &Project, job: &Job) -> Cleanup {
    project
        .settings(&job.base)
        .map_or(Cleanup::Never, |settings| settings.cleanup)
}

/// Removes a landed job's worktree and branch, and says whether it could.
pub fn clean_up(project: &Project, claim: &Claim) -> bool {
    let remove = || {
        let job = project.store.require_live(&claim.id)?;
        let at_what_landed = job.landed.as_ref().map(|landed| &landed.tip)
            == job.last_commit(&project.repo).as_ref();
        if !at_what_landed
            || project
                .worktree_of(&job)
                .map_or(Ok(false), |it| it.is_dirty(&project.repo))?
        {
            refuse!("there is newer work in it");
        }
        workspace::remove(project, claim, false)
    };
    let removed = remove();
    removed
        .inspect_err(|error| project.emit(Event::Skipped(Chore::Cleanup(&claim.id), error)))
        .is_ok()
}
