//! All worktrees share one git config. `setup` and hooks run outside the guard, and what they set
//! there for a job is set for the user's checkout too.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::files;
use crate::git::GitConfig;
use crate::job::{Chore, Event, Project};

/// Sections that the user, git and git-agent itself change as a matter of course.
const EVERYDAY: [&str; 5] = ["agent.", "branch.", "lfs.", "remote.", "submodule."];

/// Runs `work`, and reports the settings that have changed meanwhile.
pub fn watching_config<T>(project: &Project, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let file = project.repo.common().join("config");
    let before = files::read(&file)?;
    let outcome = work();
    if files::read(&file)? != before {
        project.tolerate(
            Chore::CompareConfig,
            report(project, before.unwrap_or_default()),
        );
    }
    outcome
}

fn report(project: &Project, before: Vec<u8>) -> Result<()> {
    let now = files::read(&project.repo.common().join("config"))?.unwrap_or_default();
    let (old, new) = (settings_in(project, before)?, settings_in(project, now)?);
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    for key in keys {
        let (old, new) = (
            old.get(key).map(String::as_str),
            new.get(key).map(String::as_str),
        );
        if old != new && !EVERYDAY.iter().any(|section| key.starts_with(section)) {
            project.emit(Event::ConfigChanged { key, old, new });
        }
    }
    Ok(())
}

fn settings_in(project: &Project, content: Vec<u8>) -> Result<BTreeMap<String, String>> {
    let config = GitConfig::parse(project.repo.git(), content)?;
    Ok(config
        .entries()
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect())
}
