//! `git agent memory`: adds, lists, shows and removes the notes in project memory.

use super::Exit;
use super::shared::{self, TextArgs};
use crate::error::{Result, refuse};
use crate::memory::{NOTE_LIMIT, NoteKind};
use crate::ui;

/// Keep notes that every job's agents are shown
///
/// Project memory is a set of Markdown notes, shared by all worktrees and listed in every prompt.
/// Agents add notes by writing files in $GIT_AGENT_OUTBOX. A finding is a note about a problem, and
/// 'git agent next' shows it until you remove it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent memory add tests -m 'The tests need redis running'
  git agent memory list")]
pub struct Args {
    #[command(subcommand)]
    action: Option<MemorySubcommand>,
}

#[derive(clap::Subcommand)]
enum MemorySubcommand {
    /// Write a note, or append to the note with that name
    #[command(
        after_help = "Examples:\n  git agent memory add flaky-login --finding -m 'The \
        login test fails one time in ten'"
    )]
    Add {
        /// The note's name: letters, digits, '.', '_' and '-'
        #[arg(value_name = "name")]
        name: String,
        #[command(flatten)]
        text: TextArgs,
        /// Record the note as a finding, which 'git agent next' shows
        #[arg(long)]
        finding: bool,
    },
    /// List the findings and notes
    #[command(after_help = "Examples:\n  git agent memory list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a note
    #[command(after_help = "Examples:\n  git agent memory show flaky-login")]
    Show {
        /// The note
        #[arg(value_name = "name")]
        name: String,
    },
    /// Remove a note, or close a finding
    #[command(after_help = "Examples:\n  git agent memory remove flaky-login")]
    Remove {
        /// The note
        #[arg(value_name = "name")]
        name: String,
    },
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open()?;
        match &self.action {
            Some(MemorySubcommand::Add {
                name,
                text,
                finding,
            }) => {
                let Some(content) = text.read(NOTE_LIMIT)? else {
                    refuse!("a note needs text"; "give it with -m or -F")
                };
                let kind = if *finding {
                    NoteKind::Finding
                } else {
                    NoteKind::Note
                };
                ui::memory::saved(kind, &project.memory().add(kind, name, &content)?);
            }
            Some(MemorySubcommand::List { json: true }) => {
                ui::json::notes(&project.memory().list()?)?
            }
            Some(MemorySubcommand::List { json: false }) | None => {
                ui::memory::list(&project, project.memory().list()?)?
            }
            Some(MemorySubcommand::Show { name }) => {
                ui::memory::show(&project, &project.memory().find(name)?)?
            }
            Some(MemorySubcommand::Remove { name }) => {
                project.memory().remove(name)?;
                ui::memory::removed(name);
            }
        }
        Ok(Exit::Done)
    }
}
