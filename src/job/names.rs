//! The names of steps, stages and reasons for blocking, as they appear on the command line, in the
//! environment and in JSON.

use serde::{Deserialize, Serialize};

/// A step of a run, as `--from` and the field `stage` name it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum StepName {
    Code,
    Commit,
    #[value(alias = "check")]
    Checks,
    Review,
    Verify,
    #[value(skip)]
    Plan,
    #[value(skip)]
    Judge,
}

/// The kind of a stage. These are the values of `GIT_AGENT_STAGE`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Setup,
    Code,
    Check,
    Review,
    Verify,
    Plan,
    Judge,
    Teardown,
    Command,
}

impl Stage {
    pub fn has_agent(self) -> bool {
        self.uses_code_agent() || matches!(self, Self::Review | Self::Verify | Self::Judge)
    }

    /// Returns whether the code agent is the one that runs this stage.
    pub fn uses_code_agent(self) -> bool {
        matches!(self, Self::Code | Self::Plan)
    }
}

/// Why a job is blocked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BlockReason {
    Question,
    NoChange,
    Checks,
    Review,
    Conflict,
    Timeout,
    /// The job's agent hit a usage limit or an outage, and the run didn't wait for it to end.
    Limit,
    /// The agent's API key or login was refused.
    Login,
    Budget,
    /// A stage used up processes or disk space that others need.
    Resources,
    Agent,
    Setup,
    Dependency,
    /// The job has passed, but is held until a person approves its flags.
    Approval,
    /// The job has written its plan, which awaits a person's approval.
    Plan,
    /// git-agent itself failed, or one of its git commands or disk operations did.
    Internal,
}

crate::text::display_as_serialized!(StepName, Stage, BlockReason);
