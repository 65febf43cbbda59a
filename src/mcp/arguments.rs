//! The arguments of the tools. Each tool's schema is derived from its type here, doc comments
//! included, so those are written for the model that calls it.

use std::time::Duration;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

use crate::config::Period;
use crate::job::JobId;

/// The default timeout of `wait`. It is under a minute, after which some clients abandon a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OneJob {
    /// The job's name.
    #[schemars(with = "String")]
    pub id: JobId,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewJob {
    /// The job's name. A new job without one is named for its task.
    #[schemars(with = "Option<String>")]
    pub id: Option<JobId>,
    /// What to do, in full.
    pub task: Option<String>,
    /// The jobs whose work it builds on.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub after: Vec<JobId>,
    /// The agent that codes, such as claude or codex.
    pub agent: Option<String>,
    /// The model for that agent.
    pub model: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FollowUp {
    /// The job's name.
    #[schemars(with = "String")]
    pub id: JobId,
    /// The follow-up or the answer, in full.
    pub task: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// The job's name.
    #[schemars(with = "Option<String>")]
    pub id: Option<JobId>,
    /// Such as 90s or 10m. The default is 50s.
    #[schemars(with = "Option<String>")]
    timeout: Option<Timeout>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a length of time, such as \"90s\"")]
enum Timeout {
    Seconds(u32),
    Written(Period),
}

impl Wait {
    pub fn timeout(&self) -> Duration {
        match self.timeout {
            Some(Timeout::Seconds(seconds)) => Duration::from_secs(seconds.into()),
            Some(Timeout::Written(period)) => period.0,
            None => DEFAULT_WAIT,
        }
    }
}
