//! `git agent mcp`: starts the Model Context Protocol server.

use super::{Exit, shared};
use crate::error::Result;
use crate::mcp::{self, ToolAccess};
use crate::stage::Caller;

/// Let an agent create and run jobs, through the Model Context Protocol
///
/// Runs an MCP server on standard input and output, with the tools list, show, next, diff, logs,
/// add, run, tell, wait and stop. Runs start in the background. No tool can approve, force, push or
/// trust. A server that is started inside a job's stage has only the read-only tools.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claude mcp add git-agent -- git agent mcp")]
pub struct Args {
    /// Add the tools merge and drop
    #[arg(long)]
    allow_landing: bool,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        let access = if Caller::of_mcp_server(&project)? != Caller::User {
            ToolAccess::Read
        } else if self.allow_landing {
            ToolAccess::Land
        } else {
            ToolAccess::Run
        };
        mcp::serve(&project, access)?;
        Ok(Exit::Done)
    }
}
