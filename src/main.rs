mod agents;
mod config;
mod error;
mod files;
mod git;
mod job;
mod memory;
mod openspec;
mod process;
mod stage;
mod text;
mod workspace;
fn main() {}
