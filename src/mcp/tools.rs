//! The table of MCP tools, with their arguments, and the parsing and running of a tool call. No
//! tool approves, forces, pushes or trusts.

use std::sync::{Arc, mpsc};

use serde_json::{Map, Value, json};

use super::handlers::{self, Arguments};
use super::truncate;
use crate::cancel::Cancel;
use crate::error::{Result, catch_panic, refuse};
use crate::store::{Event, Project};
use crate::ui::{self, UserMessage};
use crate::{ops, text};

/// Which tools a client may call. Each level includes the levels before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum ToolAccess {
    Read,
    Run,
    Land,
}

struct Tool {
    name: &'static str,
    needs: ToolAccess,
    required: &'static [&'static str],
    optional: &'static [&'static str],
    about: &'static str,
    call: fn(&Project, &Arguments) -> Result<String>,
}

/// The arguments of the tools that can create a job.
const NEW_JOB: &[&str] = &["id", "task", "after", "agent", "model"];

static TOOLS: [Tool; 12] = [
    Tool {
        name: "list",
        needs: ToolAccess::Read,
        required: &[],
        optional: &[],
        call: handlers::list,
        about: "List the jobs, with their states and conflicts.",
    },
    Tool {
        name: "show",
        needs: ToolAccess::Read,
        required: &["id"],
        optional: &[],
        call: handlers::show,
        about: "One job: its task, state, checks, flags, files, and what its agent said or asks.",
    },
    Tool {
        name: "next",
        needs: ToolAccess::Read,
        required: &[],
        optional: &[],
        call: handlers::next,
        about: "What is ready to land, in order, and what is blocked.",
    },
    Tool {
        name: "diff",
        needs: ToolAccess::Read,
        required: &["id"],
        optional: &[],
        call: handlers::diff,
        about: "A job's whole change.",
    },
    Tool {
        name: "logs",
        needs: ToolAccess::Read,
        required: &["id"],
        optional: &[],
        call: handlers::logs,
        about: "The end of what a job's agents and checks printed.",
    },
    Tool {
        name: "add",
        needs: ToolAccess::Run,
        required: &[],
        optional: NEW_JOB,
        call: handlers::add,
        about: "Create a job, and start nothing.",
    },
    Tool {
        name: "run",
        needs: ToolAccess::Run,
        required: &[],
        optional: NEW_JOB,
        call: handlers::run,
        about: "Start a job in the background, and create it if it is new. For a job that has a \
            task, 'task' is a follow-up or an answer.",
    },
    Tool {
        name: "tell",
        needs: ToolAccess::Run,
        required: &["id", "task"],
        optional: &[],
        call: handlers::tell,
        about: "Give a job a follow-up or an answer, also while it runs. It starts nothing.",
    },
    Tool {
        name: "wait",
        needs: ToolAccess::Run,
        required: &[],
        optional: &["id", "timeout"],
        call: handlers::wait,
        about: "Wait for a job, or else for all. If one is still queued or running afterwards, \
            call it again.",
    },
    Tool {
        name: "stop",
        needs: ToolAccess::Run,
        required: &["id"],
        optional: &[],
        call: handlers::stop,
        about: "End a job's run, and keep its work.",
    },
    Tool {
        name: "merge",
        needs: ToolAccess::Land,
        required: &["id"],
        optional: &[],
        call: handlers::merge,
        about: "Land a job in its base, if the merged result passes the checks.",
    },
    Tool {
        name: "drop",
        needs: ToolAccess::Land,
        required: &["id"],
        optional: &[],
        call: handlers::drop,
        about: "Discard a job, after saving its work.",
    },
];

/// Returns the JSON Schema of an argument. The last arm is for `timeout`.
fn schema_of(argument: &str) -> Value {
    let words = |about: &str| json!({"type": "string", "description": about});
    match argument {
        "id" => words("The job's name. A new job without one is named for its task."),
        "task" => words("What to do, in full."),
        "agent" => words("The agent that codes, such as claude or codex."),
        "model" => words("The model for that agent."),
        "after" => json!({
            "type": "array",
            "items": {"type": "string"},
            "description": "The jobs whose work it builds on.",
        }),
        _ => words("Such as 90s or 10m. The default is 50s."),
    }
}

/// Describes the tools that `access` allows, for the response to `tools/list`.
pub(super) fn list(access: ToolAccess) -> Vec<Value> {
    let mut listed = Vec::new();
    for tool in TOOLS.iter().filter(|tool| tool.needs <= access) {
        let properties: Map<_, _> = tool
            .arguments()
            .map(|name| (name.to_owned(), schema_of(name)))
            .collect();
        listed.push(json!({
            "name": tool.name,
            "description": tool.about,
            "inputSchema": {
                "type": "object",
                "properties": properties,
                "required": tool.required,
                "additionalProperties": false,
            },
            "annotations": {"readOnlyHint": tool.needs == ToolAccess::Read},
        }));
    }
    listed
}

impl Tool {
    fn arguments(&self) -> impl Iterator<Item = &'static str> {
        self.required.iter().chain(self.optional).copied()
    }
}

/// A call of a permitted tool, with validated arguments.
pub(super) struct ToolCall {
    tool: &'static Tool,
    arguments: Arguments,
}

impl ToolCall {
    pub fn parse(params: &Value, access: ToolAccess) -> Result<Self> {
        let name = &params["name"];
        let Some(tool) = TOOLS
            .iter()
            .find(|tool| name == tool.name && tool.needs <= access)
        else {
            refuse!("there is no tool {name} here");
        };
        let given: Option<Map<_, _>> = serde_json::from_value(params["arguments"].clone())?;
        let given = given.unwrap_or_default();
        if let Some(unknown) = given
            .keys()
            .find(|key| !tool.arguments().any(|known| known == *key))
        {
            refuse!("{name} has no argument '{unknown}'");
        }
        if let Some(missing) = tool
            .required
            .iter()
            .find(|key| given.get(**key).is_none_or(Value::is_null))
        {
            refuse!("{name} needs the argument '{missing}'");
        }
        Ok(Self {
            tool,
            arguments: serde_json::from_value(given.into())?,
        })
    }

    pub fn is_wait(&self) -> bool {
        self.tool.name == "wait"
    }

    /// Runs the tool, and returns its result in MCP's format. Any warnings follow in a second text
    /// item.
    pub fn perform(&self, project: &Project, cancel: &Cancel) -> Value {
        let (sender, warnings) = mpsc::channel();
        let project = project.with_listener(Arc::new(move |event: Event| {
            if let Some(message) = ui::describe(&event).filter(UserMessage::is_warning_or_error) {
                let _ = sender.send(message.plain());
            }
        }));
        let outcome = catch_panic(|| {
            (self.tool.call)(
                &ops::reopen(&project.cancelled_by(cancel))?,
                &self.arguments,
            )
        });
        let is_error = outcome.is_err();
        let mut texts =
            vec![outcome.unwrap_or_else(|error| {
                truncate::truncate_text(&UserMessage::error(&error).plain())
            })];
        let warnings: Vec<_> = warnings.try_iter().collect();
        if !warnings.is_empty() {
            texts.push(text::head(&warnings.join("\n"), truncate::LIMIT / 8));
        }
        let content: Vec<_> = texts
            .iter()
            .map(|text| json!({"type": "text", "text": text}))
            .collect();
        json!({"content": content, "isError": is_error})
    }
}
