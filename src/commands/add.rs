//! `git agent add`: creates jobs from a task, a plan file or issues.

use std::path::PathBuf;

use super::Exit;
use super::shared::{self, AttachArgs, TextArgs};
use crate::agents::AgentChoice;
use crate::error::Result;
use crate::job::{PLAN_LIMIT, Plan, TASK_LIMIT};
use crate::ops::{self, AddRequest, Issues, PerJob};
use crate::ui;

/// Create jobs, each with a worktree and a branch
///
/// Each job gets the worktree .worktrees/<id> and the branch agent/<id>, then the files that
/// .worktreeinclude names, its submodules, ten ports and 'setup'. Its path is printed. The text of
/// -m or -F is its task, and so is an OpenSpec change of the same id. No agent starts until 'run'.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent add fix-login -m 'Fix the redirect after login'
  git agent add docs --after fix-login -F task.md
  git agent add --plan jobs.toml")]
pub struct Args {
    /// Names for the jobs: letters, digits, '.', '_' and '-'. Without one, the task's first words
    /// are taken
    #[arg(required_unless_present_any = ["issue", "label", "plan", "finding", "message", "file"], value_name = "id")]
    ids: Vec<String>,
    /// Create all the jobs of this TOML file, or none. Each [[job]] has id and task, and may have
    /// after and check
    #[arg(long, value_name = "file", conflicts_with_all = ["ids", "issue", "label", "message", "file", "carry", "attach"])]
    plan: Option<PathBuf>,
    /// Make the job issue-<n> from this issue, through 'gh'. Its pull request closes it
    #[arg(long, value_name = "n", conflicts_with_all = ["ids", "label", "message", "file"])]
    issue: Option<u64>,
    /// The same for each open issue with this label that was never taken before
    #[arg(long, value_name = "name", conflicts_with_all = ["ids", "message", "file"])]
    label: Option<String>,
    /// Make a job of this finding, which 'next' lists, and take it off that list
    #[arg(long, value_name = "name", conflicts_with_all = ["ids", "plan", "issue", "label", "message", "file"])]
    finding: Option<String>,
    #[command(flatten)]
    text: TextArgs,
    /// The agent that codes: claude, codex, gemini, opencode, or one of your own
    #[arg(long, value_name = "name")]
    agent: Option<String>,
    #[command(flatten)]
    origin: NewJobArgs,
}

/// How a new job starts.
#[derive(clap::Args)]
pub struct NewJobArgs {
    /// The branch that the job starts from and lands in. A job that exists is moved there
    #[arg(long, value_name = "rev")]
    base: Option<String>,
    /// Build on this job, and land after it
    #[arg(long, value_name = "id")]
    after: Vec<String>,

    /// The model that the code agent is to use
    #[arg(long, value_name = "name", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// A shell command that this job must pass, beside the project's checks
    #[arg(long, value_name = "command", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    check: Vec<String>,
    /// Start with a copy of the uncommitted work in your checkout
    #[arg(long)]
    carry: bool,
    #[command(flatten)]
    attachments: AttachArgs,
}

impl NewJobArgs {
    pub fn parse(&self, agent: Option<&String>) -> Result<ops::NewJobOptions> {
        Ok(ops::NewJobOptions {
            base: self.base.clone(),
            after: shared::ids(&self.after)?,
            choice: AgentChoice {
                agent: agent.cloned(),
                model: self.model.clone(),
            },
            checks: self.check.clone(),
            issue: None,
            for_an_agent: false,
            carry: self.carry,
            attachments: self.attachments.read()?,
        })
    }
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let job_options = self.origin.parse(self.agent.as_ref())?;
        let added = if let Some(file) = &self.plan {
            let plan = Plan::parse(
                &shared::read_file(file, PLAN_LIMIT)?,
                &file.to_string_lossy(),
            )?;
            PerJob {
                done: ops::add_plan(&project, &plan, &job_options)?,
                failures: Vec::new(),
            }
        } else if let Some(name) = &self.finding {
            ops::add_finding(&project, name, job_options)?
        } else if let Some(number) = self.issue {
            ops::add_issues(&project, &Issues::One(number), &job_options)?
        } else if let Some(label) = &self.label {
            ops::add_issues(&project, &Issues::Labelled(label.clone()), &job_options)?
        } else {
            ops::add(
                &project,
                AddRequest {
                    names: shared::names(&self.ids)?,
                    task: self.text.read(TASK_LIMIT)?,
                    job_options,
                },
            )?
        };
        let exit = shared::report_failures(&added.failures, added.done.len());
        for new in &added.done {
            ui::print_path(&new.path)?;
        }
        if added
            .done
            .iter()
            .any(|new| new.job.progress.blocked().is_some())
        {
            return Ok(Exit::Partial);
        }
        Ok(exit)
    }
}
