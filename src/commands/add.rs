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
/// Each job gets the worktree .worktrees/<id> and the branch agent/<id>. The worktree gets the
/// files that .worktreeinclude names, its submodules and ten ports. Then the 'setup' commands run,
/// and the worktree's path is printed. The job's task is the text of -m or -F, or an OpenSpec
/// change with the same id. No agent starts until 'git agent run'.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent add fix-login -m 'Fix the redirect after login'
  git agent add docs --after fix-login -F task.md
  git agent add --plan jobs.toml")]
pub struct Args {
    /// Names for the jobs: letters, digits, '.', '_' and '-'. By default, a name is made from the
    /// task's first words
    #[arg(required_unless_present_any = ["issue", "label", "plan", "finding", "message", "file"], value_name = "id")]
    ids: Vec<String>,
    /// Create the jobs in this TOML file, either all or none. Each [[job]] has the keys 'id' and
    /// 'task', and may have 'after' and 'check'
    #[arg(long, value_name = "file", conflicts_with_all = ["ids", "issue", "label", "message", "file", "carry", "attach"])]
    plan: Option<PathBuf>,
    /// Create the job issue-<n> from this GitHub issue, using 'gh'. The job's pull request closes
    /// the issue
    #[arg(long, value_name = "n", conflicts_with_all = ["ids", "label", "message", "file"])]
    issue: Option<u64>,
    /// Create a job for each open issue with this label, unless the issue has had a job before
    #[arg(long, value_name = "name", conflicts_with_all = ["ids", "message", "file"])]
    label: Option<String>,
    /// Create a job from this finding, and remove the finding from the list in 'git agent next'
    #[arg(long, value_name = "name", conflicts_with_all = ["ids", "plan", "issue", "label", "message", "file"])]
    finding: Option<String>,
    #[command(flatten)]
    text: TextArgs,
    /// The agent that codes: claude, codex, gemini, opencode, or one of your own
    #[arg(long, value_name = "name")]
    agent: Option<String>,
    #[command(flatten)]
    origin: NewJobArgs,
    /// Start with a copy of the uncommitted work in your checkout
    #[arg(long)]
    carry: bool,
}

/// How a new job starts.
#[derive(clap::Args)]
pub struct NewJobArgs {
    /// The branch that the job starts from and lands in. With 'run', an existing job's work is
    /// replayed on this base
    #[arg(long, value_name = "rev")]
    base: Option<String>,
    /// Start from the work of job <id>, and land only after that job has landed
    #[arg(long, value_name = "id")]
    after: Vec<String>,

    /// The model that the code agent is to use
    #[arg(long, value_name = "name", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// A shell command that this job must pass, in addition to the project's checks
    #[arg(long, value_name = "command", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    check: Vec<String>,

    #[command(flatten)]
    attachments: AttachArgs,
}

impl NewJobArgs {
    pub fn parse(&self, agent: Option<&String>, carry: bool) -> Result<ops::NewJobOptions> {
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
            carry,
            attachments: self.attachments.read()?,
        })
    }
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let job_options = self.origin.parse(self.agent.as_ref(), self.carry)?;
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
