//! Agents, and the command lines that start them. An agent is one of the built-in clients, a program
//! that speaks the Agent Client Protocol, or a custom command.

mod acp;
mod agent;
mod built_in;
mod claude;
mod client;
mod client_files;
mod codex;
mod codex_rollout;
mod footprint;
mod gemini;
mod invocation;
mod meter;
mod opencode;
mod outcome;
mod roles;
mod transcript;
mod usage;
mod window;

pub use self::acp::{BRIDGE_COMMAND, KnownAgent, installed_acp_agents, run_bridge};
pub use self::agent::Agent;
pub use self::built_in::{CLIENTS, check_known, first_installed, login_folders};
pub use self::client::{Client, EndSignal};
pub use self::client_files::Cloud;
pub use self::footprint::Footprint;
pub use self::invocation::{Invocation, TurnRequest};
pub use self::meter::Meter;
pub use self::outcome::{AgentOutcome, BreakCause, Unavailable, UnavailableCause};
pub use self::roles::{AgentChoice, Roles};
pub use self::transcript::{REFUSALS_LIMIT, Transcript};
pub use self::usage::{CumulativeUsage, Usage};
pub use self::window::{UsageWindow, past_reserve};
