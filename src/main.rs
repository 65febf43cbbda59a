mod agents;
mod config;
mod error;
mod files;
mod git;
mod job;
mod land;
mod memory;
mod openspec;
mod process;
mod run;
mod schedule;
mod stage;
mod status;
mod text;
mod workspace;
fn main() {}
