mod attend;
mod detach;

use std::ffi::OsString;

use super::add::{self, Origin};
use super::shared::{self, Text};
use super::{Exit, merge};
use crate::error::{Result, refuse};
use crate::job::{Claim, Event, Job, JobId, Project, Step, TASK_LIMIT};
use crate::process::{self, Cancel};
use crate::run::{Options, Plan};
use crate::schedule::{self, Entry, Scheduler};
use crate::stage::guard;
use crate::status::{self, State, Surveyor};
use crate::text::KIB;
use crate::ui;
use crate::workspace::{self, Blueprint};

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

/// A claimed job with what it has been told, which isn't saved yet.
struct Draft {
    claim: Claim,
    job: Job,
    is_new: bool,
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
        let (drafts, blueprint) = self.draft(project, &ids, text)?;
        let options = Options { agent: self.origin.agent.clone(), rounds: self.rounds, from: self.from };
        let plans = drafts.iter().map(|draft| Plan::new(project, &draft.job, &options)).collect::<Result<Vec<_>>>()?;
        project.repo.require_identity()?;
        self.forewarn(project, &drafts, &plans)?;

        let commit =
            |(draft, plan): (Draft, Plan)| draft.commit(project, blueprint.as_ref()).map(|draft| (draft, plan));
        let (mut ready, mut failures) = (Vec::new(), Vec::new());
        for result in process::in_parallel(drafts.into_iter().zip(plans).collect(), process::cores(), commit) {
            result.map_or_else(|error| failures.push(error), |pair| ready.push(pair));
        }
        let exit = shared::conclude(failures, ids.len())?;
        if !self.detached {
            add::warn_of_shared_requirements(
                project,
                &ready.iter().map(|(draft, _)| draft.job.clone()).collect::<Vec<_>>(),
            );
        }
        let outcome = if self.detach {
            detach::start(self, &ready.into_iter().map(|(draft, _)| draft.job.id).collect::<Vec<_>>())?
        } else {
            self.dispatch(project, ready)?
        };
        Ok(if outcome == Exit::Done { exit } else { outcome })
    }

    /// Claims the jobs and works out what each would be. It changes nothing.
    fn draft(&self, project: &Project, ids: &[JobId], text: Option<String>) -> Result<(Vec<Draft>, Option<Blueprint>)> {
        let after = self.origin.dependencies(project, ids)?;
        let (mut drafts, mut blueprint) = (Vec::new(), None);
        for claim in Claim::take_all(project, ids)? {
            workspace::resume(project, &claim)?;
            let id = &claim.id;
            let Some(mut job) = project.store.live(id)? else {
                let plan =
                    blueprint.take().map_or_else(|| self.origin.blueprint(project, text.clone(), after.clone()), Ok)?;
                let job = plan.sketch(project, id);
                if !job.brief.has_task() && self.command.is_empty() {
                    return Err(no_such_job(project, id));
                }
                plan.check(project, &claim)?;
                blueprint = Some(plan);
                drafts.push(Draft { claim, job, is_new: true });
                continue;
            };
            let worktree = project.require_worktree(&job)?;
            if self.origin.base.is_some() && project.base(self.origin.base.as_deref())? != job.base {
                refuse!("job '{id}' already has the base '{}'", job.base; "to land it elsewhere, use 'merge --into <branch>'");
            }
            job.brief.openspec |= crate::openspec::exists(worktree.root(), id);
            job.after.retain(|old| !after.iter().any(|new| new.id == old.id));
            job.after.extend(after.iter().cloned());
            if text.is_some() && job.brief.has_task() && self.from > Some(Step::Code) {
                refuse!("a follow-up is for the code stage, and --from skips that"; "leave out one or the other");
            }
            text.iter().for_each(|text| job.tell(text.clone()));
            if job.brief.size() > TASK_LIMIT {
                refuse!("the task of job '{id}' and its follow-ups would pass the limit of {} KiB", TASK_LIMIT / KIB);
            }
            drafts.push(Draft { claim, job, is_new: false });
        }
        Ok((drafts, blueprint))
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
            let was_ready = matches!(job.standing, crate::job::Standing::Passed { .. });
            if was_ready && self.from.is_none() && surveyor.job_has_landed(job) && !worktree.is_dirty(&project.repo)? {
                refuse!("job '{id}' has landed"; "give it more to do with -m, or clean it up with 'git agent gc'");
            }
        }
        if !self.detached {
            let absences = plans.iter().map(|plan| guard::absence(&plan.settings)).collect::<Result<Vec<_>>>()?;
            absences.into_iter().flatten().take(1).for_each(|why| project.emit(Event::Unguarded(why)));
            if self.merge && plans.iter().any(|plan| plan.settings.checks.get().is_ok_and(Vec::is_empty)) {
                project.emit(Event::NoChecks);
            }
        }
        Ok(())
    }

    fn dispatch(&self, project: &Project, ready: Vec<(Draft, Plan)>) -> Result<Exit> {
        Cancel::on_signals()?;
        let enter = |(draft, plan): (Draft, Plan)| Entry::new(project, draft.claim, draft.job, plan);
        let entries = ready.into_iter().map(enter).collect::<Result<_>>()?;
        if self.detached {
            detach::let_go(project)?;
        }
        let landed = |claim: &Claim, job: &Job, verdict: &_| {
            ui::landing::verdict(job, verdict);
            // Nobody is there to be asked.
            if crate::land::Verdict::has_landed(verdict)
                && merge::cleanup_of(project, job) != crate::config::Cleanup::Never
            {
                merge::clean_up(project, claim);
            }
        };
        let scheduler = Scheduler::new(project, entries, self.jobs);
        let done = if self.merge { scheduler.landing(&landed) } else { scheduler }.run()?;
        if self.merge {
            shared::after_removal(project);
        }
        let current =
            |job: &Job| status::quick(project, project.store.newest(&job.id).ok().flatten().unwrap_or(job.clone()));
        let mut statuses: Vec<_> = done.iter().map(current).collect();
        statuses.sort_by_key(|status| status.job.created);
        ui::jobs::summary(&statuses)?;
        let made_it = |state: State| state.has_landed() || (state == State::Ready && !self.merge);
        Ok(Exit::done_if(statuses.iter().all(|status| made_it(status.state))))
    }
}

impl Draft {
    fn commit(mut self, project: &Project, blueprint: Option<&Blueprint>) -> Result<Self> {
        match blueprint.filter(|_| self.is_new) {
            Some(blueprint) => self.job = workspace::create(project, &self.claim, blueprint)?,
            None => workspace::refresh_proposal(project, &mut self.job).and_then(|()| project.store.save(&self.job))?,
        }
        Ok(self)
    }
}

fn no_such_job(project: &Project, id: &JobId) -> crate::error::Report {
    let ids = project.store.live_ids();
    let create = format!("to create it, give it a task: git agent run {id} -m '<task>'");
    match (project.store.newest(id), crate::text::nearest(id.as_str(), ids.iter().map(JobId::as_str))) {
        (Ok(Some(_)), _) => crate::error::refusal!("job '{id}' is finished"; "'git agent restore {id}' brings it back"),
        (_, Some(meant)) => crate::error::refusal!("there is no job '{id}'"; "did you mean '{meant}'?\n{create}"),
        _ => crate::error::refusal!("there is no job '{id}'"; "{create}"),
    }
}
