//! The output of `git agent memory`.

use super::{Page, Table, UserMessage};
use crate::error::Result;
use crate::memory::{Note, NoteKind};
use crate::store::Project;

pub fn list(project: &Project, notes: Vec<Note>) -> Result<()> {
    if notes.is_empty() {
        UserMessage::progress("No notes. Add one with: git agent memory add <name> -m '<text>'")
            .print();
        return Ok(());
    }
    let mut table = Table::new(&["NAME", "KIND", "TITLE"]);
    for note in notes {
        table.row([note.name, note.kind.to_string(), note.title]);
    }
    table.page().show(&project.repo)
}

pub fn show(project: &Project, notes: &[Note]) -> Result<()> {
    let mut page = Page::new();
    for note in notes {
        page.line(note.read()?.trim_end());
    }
    page.show(&project.repo)
}

pub fn saved(kind: NoteKind, name: &str) {
    UserMessage::result(format!("Saved the {kind} '{name}'.")).print();
}

pub fn removed(name: &str) {
    UserMessage::result(format!("Removed '{name}'.")).print();
}
