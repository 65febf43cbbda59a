//! Project memory: Markdown notes and open findings, shared by all worktrees.

use std::fs;
use std::path::PathBuf;

use serde::Serialize;

use crate::error::{AtPath, Result, refusal, refuse};
use crate::files::{self, Lock};
use crate::job::{Store, check_name};
use crate::text::{self, KIB};

pub const NOTE_LIMIT: usize = 64 * KIB;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Note,
    /// Something wrong that nobody has dealt with yet.
    Finding,
}

crate::job::display_as_serialized!(Kind);

impl Kind {
    pub const ALL: [Self; 2] = [Self::Finding, Self::Note];

    /// The same in the state folder and in the outbox.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Note => "memory",
            Self::Finding => "findings",
        }
    }
}

#[derive(Serialize)]
pub struct Note {
    pub name: String,
    pub kind: Kind,
    pub title: String,
    pub path: PathBuf,
}

impl Note {
    pub fn read(&self) -> Result<String> {
        text::read(
            fs::File::open(&self.path).at(&self.path)?,
            self.path.display(),
            NOTE_LIMIT,
        )
    }
}

pub struct Memory<'a>(pub &'a Store);

impl Memory<'_> {
    /// Adds to the note of that name, and so never loses what another writer put there. When the
    /// note is full, it goes on in `<name>-2`. Returns the name that holds the text.
    pub fn add(&self, kind: Kind, name: &str, content: &str) -> Result<String> {
        check_name(name, "name for a note")?;
        let content = text::printable(content.trim()) + "\n";
        if content.len() > NOTE_LIMIT {
            refuse!(
                "note '{name}' is larger than the limit of {} KiB",
                NOTE_LIMIT / KIB
            );
        }
        self.0.prepare()?;
        let _lock = Lock::wait(
            &self.0.path("locks/memory"),
            &crate::cancel::Cancel::default(),
        )?;
        let mut part = name.to_owned();
        for next in 2.. {
            let path = self.0.path(kind.folder()).join(format!("{part}.md"));
            let whole = match files::optional(fs::read_to_string(&path)).at(&path)? {
                Some(old) if format!("\n{old}").contains(&format!("\n{content}")) => break,
                Some(old) => format!("{old}\n{content}"),
                None => content.clone(),
            };
            if whole.len() <= NOTE_LIMIT {
                files::write(&path, whole)?;
                break;
            }
            part = format!("{name}-{next}");
        }
        Ok(part)
    }

    /// Findings, then notes, each by name.
    pub fn list(&self) -> Vec<Note> {
        let note = |kind, path: PathBuf| {
            let name = files::name(&path).strip_suffix(".md")?.to_owned();
            let note = Note {
                name,
                kind,
                title: String::new(),
                path,
            };
            Some(Note {
                title: text::title(&note.read().unwrap_or_default(), 120),
                ..note
            })
        };
        let of_kind = |kind: Kind| {
            files::children(&self.0.path(kind.folder()))
                .unwrap_or_default()
                .into_iter()
                .filter_map(move |path| note(kind, path))
        };
        Kind::ALL.into_iter().flat_map(of_kind).collect()
    }

    /// The note and the finding of that name: at least one.
    pub fn find(&self, name: &str) -> Result<Vec<Note>> {
        let (found, others): (Vec<_>, Vec<_>) =
            self.list().into_iter().partition(|note| note.name == name);
        if !found.is_empty() {
            return Ok(found);
        }
        Err(
            match text::nearest(name, others.iter().map(|note| &*note.name)) {
                Some(meant) => refusal!("there is no note '{name}'"; "did you mean '{meant}'?"),
                None => {
                    refusal!("there is no note '{name}'"; "'git agent memory list' shows the notes")
                }
            },
        )
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let notes = self.find(name)?;
        let _lock = Lock::wait(
            &self.0.path("locks/memory"),
            &crate::cancel::Cancel::default(),
        )?;
        notes.iter().try_for_each(|note| files::remove(&note.path))
    }
}
