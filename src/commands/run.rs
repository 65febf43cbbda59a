//! `git agent run`: runs jobs unattended, or runs an agent or a command on the terminal.

use std::ffi::OsString;

use super::add::NewJobArgs;
use super::shared::{self, TextArgs};
use super::{Exit, notify};
use crate::config::Reserve;
use crate::error::{Result, refuse};
use crate::job::JobId;
use crate::job::{ATTEMPT_LIMIT, StepName, TASK_LIMIT};
use crate::ops::JobNames;
use crate::ops::{
    self, InitRequest, InteractiveRequest, Program, RunMode, RunOutcome, RunRequest, Targets,
};
use crate::status::{State, Status};
use crate::store::Project;
use crate::{schedule, ui};

/// Have agents work on jobs until they pass
///
/// An agent writes code, its work is committed, the checks run, and agents review and verify the
/// result. Failed checks and review findings go back to the coding agent for another round, up to
/// --rounds.
///
/// A job that doesn't exist yet is created, with the text of -m or -F as its task. If the job
/// already has a task, the text is a follow-up, or the answer to the job's question. An interrupted
/// job resumes at the stage that it was in. A ready job is brought up to date with its base.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent run fix-login -m 'Fix the redirect after login'
  git agent run --all --merge --detach
  git agent run fix-race -F task.md --agent claude --agent codex
  git agent run fix-login --from checks
  git agent run fix-login -- npm test")]
pub struct Args {
    /// The jobs to run. With no id, -m or -F creates a job named after the task's first words. With
    /// no id and no text, the job whose worktree you are in is run
    #[arg(value_name = "id")]
    ids: Vec<String>,
    /// Run every job that has a task and is open, interrupted, or blocked by a usage limit, an
    /// outage, a login, a dependency or a failing base. With --merge or --pr, ready jobs are
    /// included
    #[arg(short, long, conflicts_with_all = ["ids", "base", "after", "carry", "attach"])]
    all: bool,
    #[command(flatten)]
    text: TextArgs,
    /// The agent that codes: claude, codex, gemini, opencode, or one of your own. If you name
    /// several, each makes an attempt, and the best is kept
    #[arg(long, value_name = "name")]
    agent: Vec<String>,
    /// Try the task this many times, in jobs <id>.1, <id>.2 and so on, and keep the best
    #[arg(
        long,
        value_name = "n",
        value_parser = clap::value_parser!(u32).range(1..=i64::from(ATTEMPT_LIMIT)),
        conflicts_with_all = ["all", "from", "interactive", "command"]
    )]
    attempts: Option<u32>,
    #[command(flatten)]
    origin: NewJobArgs,
    /// Start with a copy of the uncommitted work in your checkout
    #[arg(long)]
    carry: bool,
    /// How many jobs may run at once, across all git-agent processes
    #[arg(short, long, value_name = "n", value_parser = clap::value_parser!(u32).range(1..))]
    jobs: Option<u32>,
    /// How many rounds of coding and checking a job gets in this run
    #[arg(long, value_name = "n", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Start at this stage. Use 'checks' to check and review work done by hand
    #[arg(long, value_name = "stage")]
    from: Option<StepName>,
    /// Land the jobs that become ready. A job that fails to land goes back to its agent
    #[arg(long)]
    merge: bool,
    /// Push the jobs that become ready, and open or update a pull request for each
    #[arg(long, conflicts_with_all = ["merge", "interactive", "command"])]
    pr: bool,
    /// Stop the agents once this command has spent this many dollars
    #[arg(long, value_name = "usd", value_parser = schedule::parse_budget, conflicts_with_all = ["interactive", "command"])]
    budget: Option<f64>,
    /// Leave this share of a subscription's usage windows for yourself, such as 25%
    #[arg(long, value_name = "share", conflicts_with_all = ["interactive", "command"])]
    reserve: Option<Reserve>,
    /// Start no agent after this time of day or length of time, such as 07:00 or 90m
    #[arg(long, value_name = "time", value_parser = schedule::parse_until, conflicts_with_all = ["interactive", "command"])]
    until: Option<jiff::Timestamp>,
    /// Run in the background, and continue after the terminal closes
    #[arg(short, long)]
    detach: bool,
    /// Open the code agent on your terminal, in the job's worktree
    #[arg(short, long, conflicts_with_all = ["attach", "all", "jobs", "rounds", "from", "merge", "detach"])]
    interactive: bool,
    /// With -i, resume the conversation of the agent that did the work
    #[arg(long, requires = "interactive", conflicts_with_all = ["agent", "model", "message", "file"])]
    resume: bool,
    /// Run this command in the job's worktree instead of an agent, and exit with its status. With
    /// nothing after '--', open your shell there
    #[arg(last = true, value_name = "command")]
    #[arg(conflicts_with_all = ["attach", "all", "jobs", "rounds", "from", "merge", "detach", "interactive"])]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let mut ids = shared::ids(&self.ids)?;
        if ids.is_empty() && !self.all && !self.text.is_given() {
            let Some(job) = project.job_here()? else {
                return Ok(shared::no_job_named());
            };
            ids.push(job.id);
        }
        let is_plain_run =
            !self.all && self.from.is_none() && !self.interactive && self.command.is_empty();
        if self.agent.len() > 1 && !is_plain_run {
            refuse!(
                "several --agent options start attempts, which can't be combined with \
                 --all, --from, -i or a command"
            );
        }
        if self.resume {
            self.run_interactively(&project, &ids, Program::Resumed)
        } else if self.interactive {
            self.run_interactively(&project, &ids, Program::Agent)
        } else if !self.command.is_empty() {
            self.run_interactively(&project, &ids, Program::Command(self.command.clone()))
        } else if std::env::args_os().last().is_some_and(|last| last == "--")
            && !self.all
            && !self.text.is_given()
        {
            self.run_interactively(&project, &ids, Program::Command(shared::users_shell()))
        } else {
            self.run_unattended(&project, ids)
        }
    }

    /// Runs an agent or a command on the user's terminal, in the job's worktree.
    fn run_interactively(
        &self,
        project: &Project,
        ids: &[JobId],
        program: Program,
    ) -> Result<Exit> {
        let [id] = ids else {
            refuse!("name one job: a terminal can only be in one worktree");
        };
        let request = InteractiveRequest {
            id: id.clone(),
            text: self.text.read(TASK_LIMIT)?,
            job_options: self.origin.parse(self.agent.first(), self.carry)?,
            program,
        };
        Ok(Exit::ChildCode(ops::run_interactive(project, &request)?))
    }

    fn run_unattended(&self, project: &Project, ids: Vec<JobId>) -> Result<Exit> {
        let mode = self.work()?;
        let agent = if let RunMode::Normal = mode {
            self.agent.first()
        } else {
            None
        };
        let request = RunRequest {
            jobs: if self.all {
                Targets::All
            } else if ids.is_empty() {
                Targets::Named(JobNames::FromTask)
            } else {
                Targets::Named(JobNames::Given(ids.clone()))
            },
            mode,
            text: self.text.read(TASK_LIMIT)?,
            job_options: self.origin.parse(agent, self.carry)?,
            rounds: self.rounds,
            from: self.from,
            schedule: schedule::SchedulerOptions {
                slots: self.jobs,
                merge: self.merge,
                pull_requests: self.pr,
                budget_usd: self.budget,
                until: self.until,
                reserve: self.reserve,
            },
            detach: self.detach,
        };
        // With new text, an agent works next and describes the commit.
        if ui::can_ask() && request.text.is_none() {
            ops::describe_hand_work(project, &ids)?;
        }
        if ui::can_ask()
            && let Some(starter) = ops::checks_to_offer(project)?
            && ui::init::ask_to_use_checks(&starter)
        {
            let slash_commands = false;
            ops::init(project, &InitRequest { slash_commands })?;
            ui::init::wrote_settings();
            return run_and_report(&project.reloaded(), request);
        }
        run_and_report(project, request)
    }

    /// Decides between an ordinary run and several attempts. If there are more attempts than named
    /// agents, the agents are assigned in rotation.
    fn work(&self) -> Result<RunMode> {
        let count = match self.attempts {
            Some(count) if (count as usize) < self.agent.len() => {
                refuse!("--attempts {count} is fewer than the agents that are named")
            }
            Some(count) => count as usize,
            None if self.agent.len() > 1 => self.agent.len(),
            None => return Ok(RunMode::Normal),
        };
        let mut agents = self.agent.iter().cycle();
        let mut choices = Vec::new();
        for _ in 0..count {
            choices.push(self.origin.parse(agents.next(), self.carry)?.choice);
        }
        Ok(RunMode::Attempts(choices))
    }
}

/// Runs the request with notifications, prints the summary and returns the exit status.
pub(super) fn run_and_report(project: &Project, request: RunRequest) -> Result<Exit> {
    let options = request.schedule;
    let ran = notify::with_notifications(project, |project| ops::run(project, request))?;
    let exit = shared::report_failures(&ran.failures, ran.outcome.job_count());
    let RunOutcome::Ended(jobs) = &ran.outcome else {
        ui::outcomes::detached_or_idle(&ran.outcome).print();
        return Ok(exit);
    };
    ui::jobs::print_summary(jobs)?;
    ui::outcomes::warn_if_folder_is_gone(project);
    if !jobs
        .iter()
        .all(|job| job.has_succeeded() && !is_ready_but_undelivered(job, options))
    {
        return Ok(Exit::Partial);
    }
    Ok(exit)
}

/// Returns whether a job is still only ready, although `--merge` should have landed it or `--pr`
/// should have pushed it and opened a pull request.
fn is_ready_but_undelivered(job: &Status, options: schedule::SchedulerOptions) -> bool {
    let is_published = job.pushed && job.pr_url.is_some();
    job.state == State::Ready && (options.merge || (options.pull_requests && !is_published))
}
