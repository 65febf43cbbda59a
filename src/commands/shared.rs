//! Code that several commands share: opening the project, parsing job ids and reading `-m` or `-F`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::IsTerminal;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Exit;
use crate::error::{AtPath, Report, Result};
use crate::error::{refusal, refuse};
use crate::job::{Job, JobId};
use crate::ops::{self, JobNames, Selection};
use crate::store::Attachment;
use crate::store::Project;
use crate::{git, text, ui};

/// Opens the project with a listener that prints its events, and applies git's colour setting.
pub fn open() -> Result<Project> {
    let project = ops::open(ui::listener())?;
    ui::configure_color(project.repo.config()?);
    Ok(project)
}

/// Parses job ids, and removes duplicates.
pub fn ids(words: &[String]) -> Result<Vec<JobId>> {
    let mut seen = HashSet::new();
    let mut ids = Vec::new();
    for word in words {
        let is_new = seen.insert(word);
        if is_new {
            ids.push(word.parse()?);
        }
    }
    Ok(ids)
}

/// Parses the ids of jobs that may be new. If none is given, an id will be derived from the task.
pub fn names(words: &[String]) -> Result<JobNames> {
    if words.is_empty() {
        return Ok(JobNames::FromTask);
    }
    Ok(JobNames::Given(ids(words)?))
}

/// Returns the jobs selected by a command that takes either ids or `--all`.
pub fn selection(all: bool, words: &[String]) -> Result<Selection> {
    if all {
        return Ok(Selection::All);
    }
    Ok(Selection::These(ids(words)?))
}

/// Returns the named job or, if none is named, the job whose worktree contains the current folder.
pub fn named_or_current_job(project: &Project, word: Option<&str>) -> Result<Job> {
    match word {
        Some(word) => ops::find(project, Some(&word.parse()?)),
        None => ops::find(project, None),
    }
}

pub fn users_shell() -> Vec<OsString> {
    vec![
        std::env::var_os("SHELL")
            .filter(|shell| !shell.is_empty())
            .unwrap_or("/bin/sh".into()),
    ]
}

/// Says that a command needs a job, and that this is not a job's worktree.
pub fn no_job_named() -> Exit {
    ui::fatal(
        &refusal!("no job was named, and this is not a job's worktree"; "'git agent list' shows the jobs"),
    );
    Exit::Usage
}

/// Prints the errors of the jobs that failed, and returns the exit status. If every job failed, the
/// command counts as refused.
pub fn report_failures(failures: &[Report], succeeded: usize) -> Exit {
    for failure in failures {
        ui::UserMessage::error(failure).print();
    }
    if failures.is_empty() {
        Exit::Done
    } else if succeeded == 0 {
        Exit::Refused
    } else {
        Exit::Partial
    }
}

#[derive(clap::Args)]
pub struct TextArgs {
    /// The text of the task, follow-up or note. Several -m values are joined as paragraphs
    #[arg(short, long, value_name = "text", allow_hyphen_values = true)]
    message: Vec<String>,
    /// Read the text from a file. '-' means standard input
    #[arg(short = 'F', long, value_name = "file", conflicts_with = "message")]
    file: Option<PathBuf>,
}

impl TextArgs {
    pub fn is_given(&self) -> bool {
        !self.message.is_empty() || self.file.is_some()
    }

    /// Returns the text of `-m` or `-F`, or `None` if neither was given. Text that is blank or
    /// longer than `limit` bytes is an error.
    pub fn read(&self, limit: usize) -> Result<Option<String>> {
        let content = match &self.file {
            None if self.message.is_empty() => return Ok(None),
            None => text::read(self.message.join("\n\n").as_bytes(), "the text", limit)?,
            Some(file) => read_file(file, limit)?,
        };
        text::trimmed_non_empty(&content).map(Some)
    }
}

#[derive(clap::Args)]
pub struct AttachArgs {
    /// Give the agent a copy of this file, such as a screenshot or a log. It is never committed
    #[arg(long, value_name = "file")]
    attach: Vec<PathBuf>,
}

impl AttachArgs {
    pub fn read(&self) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for file in &self.attach {
            let mut content = Vec::new();
            let path = git::resolve_user_path(file);
            if path.is_dir() {
                refuse!(
                    "'{}' is a folder, and only files can be attached",
                    file.display()
                );
            }
            let opened = File::open(path).at(file)?;
            opened
                .take(Attachment::LIMIT as u64 + 1)
                .read_to_end(&mut content)
                .at(file)?;
            if content.len() > Attachment::LIMIT {
                refuse!(
                    "'{}' is larger than the limit of 20 MiB for an attachment",
                    file.display()
                );
            }
            let name = text::printable(&file.file_name().unwrap_or_default().to_string_lossy())
                .replace('\n', " ");
            attachments.push(Attachment { name, content });
        }
        Ok(attachments)
    }
}

/// Reads a file that the user has named, or standard input if the name is `-`.
pub fn read_file(file: &Path, limit: usize) -> Result<String> {
    if file != Path::new("-") {
        return text::read(
            File::open(git::resolve_user_path(file)).at(file)?,
            format!("'{}'", file.display()),
            limit,
        );
    }
    if std::io::stdin().is_terminal() {
        ui::outcomes::reading_from_terminal();
    }
    text::read(std::io::stdin(), "standard input", limit)
}
