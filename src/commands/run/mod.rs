mod attend;
mod detach;
mod draft;

use std::ffi::OsString;

use self::draft::Draft;
use super::add::{self, Origin};
use super::shared::{self, Text};
use super::{Exit, merge};
use crate::cancel::Cancel;
use crate::config::Cleanup;
use crate::error::{Result, refuse};
use crate::job::{Claim, Event, Job, Project, Standing, Step, TASK_LIMIT};
use crate::land::Verdict;
use crate::process::{self};
use crate::run::{Options, Plan};
use crate::schedule::{self, Entry, Scheduler};
use crate::stage::guard;
use crate::status::{self, State, Surveyor};
use crate::ui;

/// Have agents work on jobs until they pass
///
/// An agent codes, its work is committed, the checks run, and agents review and verify it. What they
/// find goes back to the first agent, for up to 'rounds' rounds. A job that doesn't exist yet is
/// created. For one that has a task, the text of -m or -F is a follow-up, or the answer to its
/// question. An interrupted job goes on from its stage, and a ready one catches up with its base.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent run fix-login -m 'Fix the redirect after login'
  git agent run --all --merge --detach
  git agent run fix-login --from checks
  git agent run fix-login -- npm test")]
pub struct Args {
    /// The jobs to run
    #[arg(value_name = "id", required_unless_present = "all")]
    ids: Vec<String>,
    /// Run the jobs with a task that are open, interrupted, or blocked by a limit or a dependency
    #[arg(short, long, conflicts_with_all = ["ids", "base", "after"])]
    all: bool,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    origin: Origin,
    /// How many jobs may be at work at once, across all invocations
    #[arg(short, long, value_name = "n", value_parser = clap::value_parser!(u32).range(1..))]
    jobs: Option<u32>,
    /// How many code stages a job may have in this run
    #[arg(long, value_name = "n", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Start at this stage. With 'checks', it vouches for work done by hand
    #[arg(long, value_name = "stage")]
    from: Option<Step>,
    /// Land the jobs that become ready, and hand back those that fail to land
    #[arg(long)]
    merge: bool,
    /// Go on in the background, also after the terminal has closed
    #[arg(short, long)]
    detach: bool,
    /// Open the code agent on your terminal, in the job's worktree
    #[arg(short, long, conflicts_with_all = ["all", "jobs", "rounds", "from", "merge", "detach"])]
    interactive: bool,
    /// Run this command in the job's worktree instead, and exit with its status
    #[arg(last = true, value_name = "command")]
    #[arg(conflicts_with_all = ["all", "jobs", "rounds", "from", "merge", "detach", "interactive"])]
    command: Vec<OsString>,
    /// This is the background half of `--detach`.
    #[arg(long, hide = true)]
    detached: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &shared::open_to_change()?;
        let text = self.text.read(TASK_LIMIT)?;
        if self.interactive || !self.command.is_empty() {
            return attend::attend(self, project, text);
        }
        let ids = if self.all {
            schedule::select_all(project, self.merge, ui::jobs::skipped)?
        } else {
            shared::ids(&self.ids)?
        };
        if ids.is_empty() {
            ui::say("No job is waiting to run. 'git agent next' shows what needs you.");
            return Ok(Exit::Done);
        }
        let drafts = self.draft(project, &ids, text)?;
        let options = Options {
            agent: self.origin.agent.clone(),
            rounds: self.rounds,
            from: self.from,
        };
        let plans = drafts
            .iter()
            .map(|draft| Plan::new(project, &draft.job, &options))
            .collect::<Result<Vec<_>>>()?;
        project.repo.require_identity()?;
        self.forewarn(project, &drafts, &plans)?;

        let commit =
            |(draft, plan): (Draft, Plan)| draft.commit(project).map(|draft| (draft, plan));
        let (mut ready, mut failures) = (Vec::new(), Vec::new());
        for result in process::in_parallel(drafts.into_iter().zip(plans).collect(), commit) {
            result.map_or_else(|error| failures.push(error), |pair| ready.push(pair));
        }
        let exit = shared::conclude(failures, ids.len())?;
        if !self.detached {
            add::warn_of_shared_requirements(
                project,
                &ready
                    .iter()
                    .map(|(draft, _)| draft.job.clone())
                    .collect::<Vec<_>>(),
            );
        }
        let outcome = if self.detach {
            detach::start(
                self,
                &ready
                    .into_iter()
                    .map(|(draft, _)| draft.job.id)
                    .collect::<Vec<_>>(),
            )?
        } else {
            self.dispatch(project, ready)?
        };
        Ok(if outcome == Exit::Done { exit } else { outcome })
    }

    /// Refuses the jobs that a run would do no good, and says what it will go without.
    fn forewarn(&self, project: &Project, drafts: &[Draft], plans: &[Plan]) -> Result<()> {
        let surveyor = Surveyor::new(project);
        for Draft { job, .. } in drafts.iter().filter(|draft| !draft.is_new) {
            let (id, worktree) = (&job.id, project.require_worktree(job)?);
            // An agent may have been stopped in the middle of a rebase, which is for it to finish.
            if job.progress().is_none() {
                project.require_on_branch(job)?;
            }
            let was_ready = matches!(job.standing, Standing::Passed { .. });
            if was_ready
                && self.from.is_none()
                && surveyor.job_has_landed(job)
                && !worktree.is_dirty(&project.repo)?
            {
                refuse!("job '{id}' has landed"; "give it more to do with -m, or clean it up with 'git agent gc'");
            }
        }
        if !self.detached {
            let absences = plans
                .iter()
                .map(|plan| guard::absence(&plan.settings))
                .collect::<Result<Vec<_>>>()?;
            absences
                .into_iter()
                .flatten()
                .take(1)
                .for_each(|why| project.emit(Event::Unguarded(why)));
            if self.merge
                && plans
                    .iter()
                    .any(|plan| plan.settings.checks.get().is_ok_and(Vec::is_empty))
            {
                project.emit(Event::NoChecks);
            }
        }
        Ok(())
    }

    fn dispatch(&self, project: &Project, ready: Vec<(Draft, Plan)>) -> Result<Exit> {
        Cancel::on_signals()?;
        let enter =
            |(draft, plan): (Draft, Plan)| Entry::new(project, draft.claim, draft.job, plan);
        let entries = ready.into_iter().map(enter).collect::<Result<_>>()?;
        if self.detached {
            detach::let_go(project)?;
        }
        let landed = |claim: &Claim, job: &Job, verdict: &_| {
            ui::landing::verdict(job, verdict);
            // Nobody is there to be asked.
            if Verdict::has_landed(verdict) && merge::cleanup_of(project, job) != Cleanup::Never {
                merge::clean_up(project, claim);
            }
        };
        let scheduler = Scheduler::new(project, entries, self.jobs);
        let done = if self.merge {
            scheduler.landing(&landed)
        } else {
            scheduler
        }
        .run()?;
        if self.merge {
            shared::after_removal(project);
        }
        let current = |job: &Job| {
            status::quick(
                project,
                project
                    .store
                    .newest(&job.id)
                    .ok()
                    .flatten()
                    .unwrap_or(job.clone()),
            )
        };
        let mut statuses: Vec<_> = done.iter().map(current).collect();
        statuses.sort_by_key(|status| status.job.created);
        ui::jobs::summary(&statuses)?;
        let made_it = |state: State| state.has_landed() || (state == State::Ready && !self.merge);
        Ok(Exit::done_if(
            statuses.iter().all(|status| made_it(status.state)),
        ))
    }
}
