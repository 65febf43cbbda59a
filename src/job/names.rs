//! The words for steps, stages and reasons, as the command line, the environment and JSON have
//! them.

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

/// The values of `GIT_AGENT_STAGE`.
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
        self.is_the_code_agents() || matches!(self, Self::Review | Self::Verify | Self::Judge)
    }

    pub fn is_the_code_agents(self) -> bool {
        matches!(self, Self::Code | Self::Plan)
    }
}

/// Why a job is blocked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Question,
    NoChange,
    Checks,
    Review,
    Conflict,
    Timeout,
    Limit,
    /// Its agent's key or login was refused.
    Login,
    Budget,
    /// A stage took the processes or the disk space that others need.
    Resources,
    Agent,
    Setup,
    Dependency,
    /// It has passed, and has a flag that a person must approve.
    Approval,
    /// Its plan is written, and waits for a person's approval.
    Plan,
    /// git-agent itself failed, or git or the disk did while working for it.
    Internal,
}

/// Has an enum's variants display as the words that JSON has for them.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_serialized;

display_as_serialized!(StepName, Stage, Reason);
