//! Project memory: Markdown notes and open findings, shared by all worktrees.

use std::path::PathBuf;

use serde::Serialize;

use crate::cancel::Cancel;
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::text::{self, KIB, check_name};

/// The maximum size in bytes of one note's file.
pub const NOTE_LIMIT: usize = 64 * KIB;

/// Whether an entry of project memory is a plain note or an open finding.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteKind {
    Note,
    /// A problem that nobody has dealt with yet.
    Finding,
}

crate::text::display_as_serialized!(NoteKind);

impl NoteKind {
    pub const ALL: [Self; 2] = [Self::Finding, Self::Note];

    /// Returns the name of the folder for this kind, in both the state folder and the outbox.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Note => "memory",
            Self::Finding => "findings",
        }
    }
}

/// One Markdown file of project memory.
#[derive(Serialize)]
pub struct Note {
    pub name: String,
    pub kind: NoteKind,
    pub title: String,
    pub path: PathBuf,
}

impl Note {
    pub fn read(&self) -> Result<String> {
        let content = files::read_text(&self.path, self.path.display(), NOTE_LIMIT)?;
        Ok(content.unwrap_or_default())
    }
}

/// A project's memory.
pub struct Memory<'a> {
    /// The folder that has a subfolder for each kind of note.
    pub folder: PathBuf,
    /// The file that writers lock.
    pub lock_file: PathBuf,
    pub cancel: &'a Cancel,
}

impl Memory<'_> {
    /// Appends `content` to the named note unless it is already there, so that no other writer's text
    /// is lost. A full note continues in `<name>-2`, and so on. Returns the name of the note that holds
    /// the text.
    pub fn add(&self, kind: NoteKind, name: &str, content: &str) -> Result<String> {
        check_name(name, "name for a note")?;
        let content = text::printable(content.trim()) + "\n";
        if content.len() > NOTE_LIMIT {
            refuse!(
                "note '{name}' is larger than the limit of {} KiB",
                NOTE_LIMIT / KIB
            );
        }
        let _lock = self.lock()?;
        let mut part = name.to_owned();
        let mut number = 1;
        loop {
            let path = self.folder.join(kind.folder()).join(format!("{part}.md"));
            let whole = match files::read(&path)? {
                Some(old) if has_lines(&old, &content) => return Ok(part),
                Some(old) => [&old, "\n".as_bytes(), content.as_bytes()].concat(),
                None => content.clone().into_bytes(),
            };
            if whole.len() <= NOTE_LIMIT {
                files::write(&path, whole)?;
                return Ok(part);
            }
            number += 1;
            part = format!("{name}-{number}");
        }
    }

    /// Lists the findings and then the notes, each sorted by name. A note that can't be read gets the
    /// error as its title.
    pub fn list(&self) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        for kind in NoteKind::ALL {
            for path in files::children(&self.folder.join(kind.folder()))? {
                let Some(name) = files::name(&path).strip_suffix(".md") else {
                    continue;
                };
                let mut note = Note {
                    name: name.to_owned(),
                    kind,
                    title: String::new(),
                    path,
                };
                let content = note.read().unwrap_or_else(|error| format!("({error:#})"));
                note.title = text::title(&content, 120);
                notes.push(note);
            }
        }
        Ok(notes)
    }

    /// Returns the note and the finding with this name, or an error if neither exists.
    pub fn find(&self, name: &str) -> Result<Vec<Note>> {
        let (found, others): (Vec<_>, Vec<_>) =
            self.list()?.into_iter().partition(|note| note.name == name);
        if !found.is_empty() {
            return Ok(found);
        }
        match text::nearest(name, others.iter().map(|note| note.name.as_str())) {
            Some(meant) => refuse!("there is no note '{name}'"; "did you mean '{meant}'?"),
            None => refuse!("there is no note '{name}'"; "'git agent memory list' shows the notes"),
        }
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let notes = self.find(name)?;
        let _lock = self.lock()?;
        for note in notes {
            files::remove(&note.path)?;
        }
        Ok(())
    }

    /// Returns those folders of project memory that exist.
    pub fn folders(&self) -> Vec<PathBuf> {
        NoteKind::ALL
            .map(|kind| self.folder.join(kind.folder()))
            .into_iter()
            .filter(|folder| folder.is_dir())
            .collect()
    }

    fn lock(&self) -> Result<Lock> {
        Lock::wait(&self.lock_file, self.cancel)
    }
}

fn has_lines(note: &[u8], lines: &str) -> bool {
    let note = String::from_utf8_lossy(note);
    note.starts_with(lines) || note.contains(&format!("\n{lines}"))
}
