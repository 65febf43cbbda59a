//! The folder that agents speak through. It is inside the worktree, since that is the one place
//! that every client's sandbox can write.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::Site;
use crate::error::{AtPath, Result, refusal, refuse};
use crate::files;
use crate::job::{Chore, Event, Finding};
use crate::memory::{Kind, Memory, NOTE_LIMIT};
use crate::text::{self, KIB};

pub const OUTBOX: &str = ".agent-outbox";

const FILE_LIMIT: usize = 64 * KIB;
/// How many notes, and how many findings, one stage may add to project memory.
const NOTES_LIMIT: usize = 50;

/// What a stage left in the outbox.
pub struct Post {
    pub question: Option<String>,
    pub handoff: Option<String>,
    pub message: Option<String>,
    pub verdict: Result<Verdict>,
}

pub struct Verdict {
    pub passed: bool,
    pub summary: Option<String>,
    pub findings: Vec<Finding>,
}

pub(super) fn empty(root: &Path) -> Result<()> {
    let outbox = root.join(OUTBOX);
    files::remove(&outbox)?;
    // Not `create_dir_all`: a worktree that was deleted meanwhile must not come back as a folder.
    let folders = [outbox.clone()]
        .into_iter()
        .chain(Kind::ALL.map(|kind| outbox.join(kind.folder())));
    folders
        .into_iter()
        .try_for_each(|folder| fs::create_dir(&folder).at(&folder))
}

/// Takes everything out of the outbox, and files the notes in project memory.
pub(super) fn collect(site: &Site) -> Result<Post> {
    let outbox = site.root().join(OUTBOX);
    let warn = |error| {
        site.project
            .emit(Event::Skipped(Chore::Outbox(&site.name), &error))
    };
    for kind in Kind::ALL {
        let notes = files::children(&outbox.join(kind.folder())).unwrap_or_default();
        if notes.len() > NOTES_LIMIT {
            warn(refusal!(
                "{}/ holds more than the limit of {NOTES_LIMIT} files",
                kind.folder()
            ));
        }
        for file in notes.iter().take(NOTES_LIMIT) {
            let name = files::name(file).trim_end_matches(".md");
            let add = |content: Option<String>| match content {
                Some(content) => Memory(&site.project.store)
                    .add(kind, name, &content)
                    .map(drop),
                None => Ok(()),
            };
            read(file, NOTE_LIMIT).and_then(add).unwrap_or_else(warn);
        }
    }
    let optional = |name: &str| {
        read(&outbox.join(name), FILE_LIMIT)
            .map_err(warn)
            .ok()
            .flatten()
    };
    // A question that can't be read is still a question.
    let question = read(&outbox.join("question.md"), FILE_LIMIT)
        .unwrap_or_else(|error| Some(error.to_string()));
    let verdict = read(&outbox.join("verdict.json"), FILE_LIMIT)
        .and_then(|content| parse_verdict(content.as_deref()));
    let post = Post {
        question,
        handoff: optional("handoff.md"),
        message: optional("message.txt"),
        verdict,
    };
    files::remove(&outbox)?;
    Ok(post)
}

/// A pipe would block for ever, and a symlink could pass off any file as the agent's words.
fn read(path: &Path, limit: usize) -> Result<Option<String>> {
    let Ok(metadata) = path.symlink_metadata() else {
        return Ok(None);
    };
    let name = path.file_name().unwrap_or_default().display();
    if !metadata.is_file() {
        refuse!("{name} is not a plain file");
    }
    let content = text::printable(&text::read(fs::File::open(path).at(path)?, name, limit)?);
    Ok(Some(content.trim().to_owned()).filter(|content| !content.is_empty()))
}

fn parse_verdict(content: Option<&str>) -> Result<Verdict> {
    #[derive(Deserialize)]
    struct Written {
        verdict: Word,
        summary: Option<String>,
        findings: Option<Vec<WrittenFinding>>,
    }
    #[derive(Deserialize, PartialEq)]
    #[serde(rename_all = "kebab-case")]
    enum Word {
        Pass,
        NeedsRework,
    }
    #[derive(Deserialize)]
    struct WrittenFinding {
        message: String,
        severity: Option<String>,
        file: Option<String>,
        /// Models write `"12"` and `"12-14"` too, which is no reason to lose a verdict.
        #[serde(default)]
        line: Value,
    }

    let Some(content) = content else {
        refuse!("it wrote no verdict.json")
    };
    let written: Written = serde_json::from_str(content)
        .map_err(|why| refusal!("verdict.json is malformed: {why}"))?;
    // JSON can spell the control characters that reading the file dropped.
    let clean = |words: Option<String>| words.as_deref().map(text::printable);
    let finding = |it: WrittenFinding| Finding {
        severity: clean(it.severity),
        file: clean(it.file),
        line: it
            .line
            .as_u64()
            .or_else(|| it.line.as_str()?.split('-').next()?.trim().parse().ok()),
        ..Finding::new("", text::printable(&it.message))
    };
    let findings = written
        .findings
        .into_iter()
        .flatten()
        .map(finding)
        .collect();
    Ok(Verdict {
        passed: written.verdict == Word::Pass,
        summary: clean(written.summary),
        findings,
    })
}
