//! What several commands have in common: opening the project, naming jobs, taking text.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::Exit;
use crate::error::{AtPath, Report, Result, refuse};
use crate::git::{self, Location};
use crate::job::{Job, JobId, Project};
use crate::{land, text, ui, workspace};

/// Opens the project for a command that only reads.
pub fn open() -> Result<Project> {
    let project = Project::open(ui::listen)?;
    let (version, config) = rayon::join(
        || project.repo.require_modern_git(),
        || project.repo.config(),
    );
    version?;
    ui::follow(config?);
    if !is_nested() {
        workspace::settle(&project);
        land::recover(&project);
        workspace::sweep_if_due(&project);
    }
    Ok(project)
}

/// Opens the project for a command that changes jobs.
pub fn open_to_change() -> Result<Project> {
    if is_nested() {
        refuse!(
            "jobs cannot be changed from inside an unattended stage, or from a hook that git-agent fired";
            "commands that only read, such as list, show and diff, work here"
        );
    }
    open()
}

/// Whether a git-agent at work on this same repository is waiting for this process. It holds locks
/// that a change would wait on for ever.
pub fn is_nested() -> bool {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let (stage, hook) = (
        variable("GIT_AGENT_STAGE").filter(|stage| stage != "command"),
        variable(git::HOOK_VARIABLE),
    );
    let Some(location) = (stage.is_some() || hook.is_some())
        .then(Location::current)
        .and_then(Result::ok)
    else {
        return false;
    };
    let same_project = variable("GIT_AGENT_ROOT").is_none_or(|root| root == location.home());
    (stage.is_some() && same_project) || hook.is_some_and(|common| common == location.common)
}

/// Parses ids, and drops repeats.
pub fn ids(words: &[String]) -> Result<Vec<JobId>> {
    let mut seen = std::collections::HashSet::new();
    words
        .iter()
        .filter(|word| seen.insert(*word))
        .map(|word| word.parse())
        .collect()
}

/// Parses the ids of jobs that must all be live.
pub fn live_ids(project: &Project, words: &[String]) -> Result<Vec<JobId>> {
    let ids = ids(words)?;
    ids.iter()
        .try_for_each(|id| project.store.require_live(id).map(drop))?;
    Ok(ids)
}

/// The job that was named, or else the one whose worktree this is.
pub fn job_or_here(project: &Project, word: Option<&str>) -> Result<Job> {
    match word.map(str::parse).transpose()? {
        Some(id) => project.store.require_any(&id),
        None => match project.job_here() {
            Some(job) => Ok(job),
            None => {
                refuse!("no job was named, and this is not a job's worktree"; "'git agent list' shows the jobs")
            }
        },
    }
}

/// The live jobs, with a warning for each record that can't be read.
pub fn live_jobs(project: &Project) -> Vec<Job> {
    let live = project.store.all_live();
    live.damaged
        .iter()
        .for_each(|(_, error)| ui::caution(error));
    live.jobs
}

/// Hands the slow part of removal to the sweeper.
pub fn after_removal(project: &Project) {
    land::close_if_idle(project).unwrap_or_else(|error| ui::caution(&error));
    workspace::start_sweeper(project);
    if project
        .repo
        .location
        .here
        .as_ref()
        .is_some_and(|here| !here.exists())
    {
        ui::hint(format!(
            "the folder that you are in is gone: cd {}",
            text::quoted(&project.repo.home().to_string_lossy())
        ));
    }
}

#[derive(clap::Args)]
pub struct Text {
    /// The text. Several are joined as paragraphs
    #[arg(short, long, value_name = "text", allow_hyphen_values = true)]
    message: Vec<String>,
    /// Read the text from a file, or from standard input if that is '-'
    #[arg(short = 'F', long, value_name = "file", conflicts_with = "message")]
    file: Option<PathBuf>,
}

impl Text {
    pub fn read(&self, limit: usize) -> Result<Option<String>> {
        let content = match &self.file {
            None if self.message.is_empty() => return Ok(None),
            None => text::read(self.message.join("\n\n").as_bytes(), "the text", limit)?,
            Some(file) if file == Path::new("-") => {
                if std::io::stdin().is_terminal() {
                    ui::say("(reading from standard input; end with Ctrl-D)");
                }
                text::read(std::io::stdin(), "standard input", limit)?
            }
            Some(file) => text::read(
                std::fs::File::open(as_typed(file)).at(file)?,
                format!("'{}'", file.display()),
                limit,
            )?,
        };
        if content.trim().is_empty() {
            refuse!("the text is empty");
        }
        Ok(Some(content.trim_matches('\n').trim_end().to_owned()))
    }
}

/// An alias starts at the top of the worktree, and is told where the user was.
pub fn as_typed(path: &Path) -> PathBuf {
    let prefix = std::env::var_os("GIT_PREFIX")
        .map(PathBuf::from)
        .filter(|prefix| prefix.is_dir());
    prefix.unwrap_or_default().join(path)
}

/// Reports what failed for some of `total` jobs. If it failed for them all, that is fatal.
pub fn conclude(mut failures: Vec<Report>, total: usize) -> Result<Exit> {
    let fatal = if failures.len() == total {
        failures.pop()
    } else {
        None
    };
    failures.iter().for_each(ui::report);
    fatal.map_or(Ok(Exit::done_if(failures.is_empty())), Err)
}
