//! The table of MCP tools, and the parsing of a call. No tool approves, forces, pushes or trusts.

use std::sync::LazyLock;

use rmcp::model::{JsonObject, ToolAnnotations};
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::handlers;
use crate::error::{Result, catch_panic, refusal, refuse};
use crate::job::JobId;
use crate::ops;
use crate::store::Project;

/// Which tools a client may call. Each level includes the levels before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum ToolAccess {
    Read,
    Run,
    Land,
}

/// How a call is ordered among the calls that name the same job.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// Later calls wait for it, so that a client can send `add`, `run` and `wait` together.
    SetsUp,
    /// It waits for those, and nothing waits for it.
    Follows,
    AtOnce,
}

/// A handler, with the arguments that it is to be called with.
type Work = Box<dyn FnOnce(&Project) -> Result<String> + Send>;

struct Tool {
    description: rmcp::model::Tool,
    needs: ToolAccess,
    order: Order,
    parse: Box<dyn Fn(Value) -> serde_json::Result<Work> + Send + Sync>,
}

static TOOLS: LazyLock<[Tool; 12]> = LazyLock::new(|| {
    use Order::{AtOnce, Follows, SetsUp};
    use ToolAccess::{Land, Read, Run};
    [
        Tool::new(
            "list",
            Read,
            Follows,
            handlers::list,
            "List the jobs, with their states and conflicts.",
        ),
        Tool::new(
            "show",
            Read,
            Follows,
            handlers::show,
            "One job: its task, state, checks, flags, files, and what its agent said or asks.",
        ),
        Tool::new(
            "next",
            Read,
            Follows,
            handlers::next,
            "What is ready to land, in order, and what is blocked.",
        ),
        Tool::new(
            "diff",
            Read,
            Follows,
            handlers::diff,
            "A job's whole change.",
        ),
        Tool::new(
            "logs",
            Read,
            Follows,
            handlers::logs,
            "The end of what a job's agents and checks printed.",
        ),
        Tool::new(
            "add",
            Run,
            SetsUp,
            handlers::add,
            "Create a job, and start nothing.",
        ),
        Tool::new(
            "run",
            Run,
            SetsUp,
            handlers::run,
            "Start a job in the background, and create it if it is new. For a job that has a \
            task, 'task' is a follow-up or an answer.",
        ),
        Tool::new(
            "tell",
            Run,
            SetsUp,
            handlers::tell,
            "Give a job a follow-up or an answer, also while it runs. It starts nothing.",
        ),
        Tool::new(
            "wait",
            Run,
            Follows,
            handlers::wait,
            "Wait for a job, or else for all. If one is still queued or running afterwards, \
            call it again.",
        ),
        Tool::new(
            "stop",
            Run,
            AtOnce,
            handlers::stop,
            "End a job's run, and keep its work.",
        ),
        Tool::new(
            "merge",
            Land,
            Follows,
            handlers::merge,
            "Land a job in its base, if the merged result passes the checks.",
        ),
        Tool::new(
            "drop",
            Land,
            Follows,
            handlers::drop,
            "Discard a job, after saving its work.",
        ),
    ]
});

impl Tool {
    fn new<Arguments: DeserializeOwned + JsonSchema + Send + 'static>(
        name: &'static str,
        needs: ToolAccess,
        order: Order,
        handler: fn(&Project, Arguments) -> Result<String>,
        about: &'static str,
    ) -> Self {
        let description = rmcp::model::Tool::new(name, about, JsonObject::new())
            .with_input_schema::<Arguments>()
            .with_annotations(ToolAnnotations::new().read_only(needs == ToolAccess::Read));
        let parse = move |given| {
            let arguments = serde_json::from_value(given)?;
            Ok(Box::new(move |project: &Project| handler(project, arguments)) as Work)
        };
        Self {
            description,
            needs,
            order,
            parse: Box::new(parse),
        }
    }
}

fn allowed(access: ToolAccess) -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(move |tool| tool.needs <= access)
}

pub(super) fn list(access: ToolAccess) -> Vec<rmcp::model::Tool> {
    allowed(access)
        .map(|tool| tool.description.clone())
        .collect()
}

/// A call of a permitted tool, with validated arguments.
pub(super) struct ToolCall {
    pub job: Option<JobId>,
    pub order: Order,
    work: Work,
}

impl ToolCall {
    pub fn parse(name: &str, arguments: JsonObject, access: ToolAccess) -> Result<Self> {
        let Some(tool) = allowed(access).find(|tool| tool.description.name == name) else {
            refuse!("there is no tool '{name}' here");
        };
        let arguments = Value::Object(arguments);
        Ok(Self {
            job: JobId::deserialize(&arguments["id"]).ok(),
            order: tool.order,
            work: (tool.parse)(arguments)
                .map_err(|why| refusal!("bad arguments for '{name}': {why}"))?,
        })
    }

    pub fn perform(self, project: &Project) -> Result<String> {
        project.cancel().check()?;
        catch_panic(|| (self.work)(&ops::reopen(project)?))
    }
}
