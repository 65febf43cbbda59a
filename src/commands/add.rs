use super::Exit;
use super::shared::{self, Text};
use crate::agents::Choice;
use crate::error::Result;
use crate::job::TASK_LIMIT;
use crate::ops::{self, AddRequest, Issues};
use crate::ui;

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
    #[arg(required_unless_present_any = ["issue", "label"], value_name = "id")]
    ids: Vec<String>,
    /// Make the job issue-<n> from this issue, through 'gh'. Its pull request closes it
    #[arg(long, value_name = "n", conflicts_with_all = ["ids", "label", "message", "file"])]
    issue: Option<u64>,
    /// The same for each open issue with this label that was never taken before
    #[arg(long, value_name = "name", conflicts_with_all = ["ids", "message", "file"])]
    label: Option<String>,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    origin: Origin,
}

/// How a new job starts.
#[derive(clap::Args)]
pub struct Origin {
    /// The branch that the job starts from and lands in. A job that exists is moved there
    #[arg(long, value_name = "rev")]
    base: Option<String>,
    /// Build on this job, and land after it
    #[arg(long, value_name = "id")]
    after: Vec<String>,
    /// The agent that codes: claude, codex, gemini, opencode, or one of your own
    #[arg(long, value_name = "name")]
    agent: Option<String>,
    /// The model that the code agent is to use
    #[arg(long, value_name = "name", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// A shell command that this job must pass, beside the project's checks
    #[arg(long, value_name = "command", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    check: Vec<String>,
}

impl Origin {
    pub fn parse(&self) -> Result<ops::Origin> {
        Ok(ops::Origin {
            base: self.base.clone(),
            after: shared::ids(&self.after)?,
            choice: Choice {
                agent: self.agent.clone(),
                model: self.model.clone(),
            },
            checks: self.check.clone(),
            issue: None,
        })
    }
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let origin = self.origin.parse()?;
        let added = match self
            .issue
            .map(Issues::One)
            .or(self.label.clone().map(Issues::Labelled))
        {
            Some(issues) => ops::add_issues(&project, &issues, &origin)?,
            None => ops::add(
                &project,
                AddRequest {
                    ids: shared::ids(&self.ids)?,
                    task: self.text.read(TASK_LIMIT)?,
                    origin,
                },
            )?,
        };
        let exit = shared::report_failures(&added.failures, added.done.len());
        for new in &added.done {
            ui::print_path(&new.path)?;
        }
        if added
            .done
            .iter()
            .any(|new| new.job.state().blocked().is_some())
        {
            return Ok(Exit::Partial);
        }
        Ok(exit)
    }
}
