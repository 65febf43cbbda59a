//! Finds the warnings that `doctor` gives: things that will cause trouble although no job is
//! damaged.

use std::path::{Component, Path};

use crate::agents::{AgentChoice, Roles};
use crate::config::{NestingHazard, Settings};
use crate::error::{Report, Result};
use crate::git::Base;
use crate::job::{Brief, JobId};
use crate::saved::trash;
use crate::store::Project;
use crate::worktree::JobTemplate;
use crate::{files, guard, provision};

/// A problem with the project's settings or environment.
pub enum Caution {
    /// The error that `add` or `run` would fail with.
    Refused(Report),
    /// The guard is turned off.
    Unguarded,
    NoChecks,
    /// The saved work of finished jobs is large. The size is in bytes.
    MuchSavedWork(u64),
    /// A branch under `agent/` that belongs to no live job.
    StrayBranch(String),
    /// These variables, in files that every job gets a copy of, name a database.
    SharedDatabase(Vec<String>),
    /// `core.bare` is set in a repository that has a checkout.
    CoreBareSet,
    /// `core.hooksPath` points into the folder of the jobs' worktrees.
    HooksInAJob(String),
    /// Node searches parent folders, so a job may use the main checkout's packages.
    NodeSearchesParents,
    /// One of the project's tools misbehaves because the worktrees are inside the checkout.
    Nested(NestingHazard),
    /// Cargo searches parent folders, so a job may use the main checkout's workspace or config.
    CargoSearchesParents,
}

pub(super) fn find(project: &Project) -> Result<Vec<Caution>> {
    let base = project.base(None)?;
    let settings = project.settings(&base)?;
    let mut found = Vec::new();
    if settings.sensitive.is_trusted(&project.repo)? {
        found.extend(run_cautions(project, base, &settings)?);
        found.extend(shared_database(project, &settings)?);
    } else {
        found.push(Caution::Refused((*settings.sensitive).clone().into()));
    }
    found.extend(stray_branches(project)?);
    found.extend(trash::size_if_large(project)?.map(Caution::MuchSavedWork));
    let repo = &project.repo;
    if repo.location.bare && repo.common().ends_with(".git") && repo.common().join("index").exists()
    {
        found.push(Caution::CoreBareSet);
    }
    if let Some(hooks) = repo.config()?.get("core.hooksPath")
        && let Ok(dir) = settings.worktree_dir.get()
        && Path::new(hooks).is_absolute()
        && Path::new(hooks).starts_with(repo.home().join(dir))
    {
        found.push(Caution::HooksInAJob(hooks.to_owned()));
    }
    if let Some(main) = &project.repo.location.main
        && let Ok(dir) = settings.worktree_dir.get()
        && main.join(dir).starts_with(&**main)
        && !dir.components().any(|part| part == Component::ParentDir)
    {
        found.extend(nested_worktree_cautions(main, dir, settings.is_guarded())?);
    }
    Ok(found)
}

/// Returns the warnings about what a run needs: a base, an identity, an agent, a guard and checks.
fn run_cautions(project: &Project, base: Base, settings: &Settings) -> Result<Vec<Caution>> {
    let mut found = Vec::new();
    if let Err(why) = JobTemplate::new(project, base, Brief::default(), Vec::new()) {
        found.push(Caution::Refused(why));
    }
    if let Err(why) = project.repo.require_identity() {
        found.push(Caution::Refused(why));
    }
    if let Err(why) = require_code_agent(project, settings) {
        found.push(Caution::Refused(why));
    }
    match guard::backend(settings) {
        Ok(Some(_)) => {}
        Ok(None) => found.push(Caution::Unguarded),
        Err(why) => found.push(Caution::Refused(why)),
    }
    if settings.checks.get()?.is_empty() {
        found.push(Caution::NoChecks);
    }
    Ok(found)
}

pub fn shared_database(project: &Project, settings: &Settings) -> Result<Option<Caution>> {
    let variables = provision::shared_databases(project, settings)?;
    Ok((!variables.is_empty()).then_some(Caution::SharedDatabase(variables)))
}

fn require_code_agent(project: &Project, settings: &Settings) -> Result<()> {
    Roles::new(settings, project.repo.home(), AgentChoice::default())?.require_code()?;
    Ok(())
}

fn stray_branches(project: &Project) -> Result<Vec<Caution>> {
    let live = project.store.live_ids()?;
    let mut found = Vec::new();
    for name in project.repo.refs_under("refs/heads/agent/")? {
        let branch = name.trim_start_matches("refs/heads/");
        if JobId::of_branch(branch).is_none_or(|id| !live.contains(&id)) {
            found.push(Caution::StrayBranch(branch.to_owned()));
        }
    }
    Ok(found)
}

/// Returns a warning for each tool that misbehaves when the worktrees are inside the main checkout,
/// in its folder `dir`.
fn nested_worktree_cautions(main: &Path, dir: &Path, is_guarded: bool) -> Result<Vec<Caution>> {
    let read = |name: &str| files::read_line(&main.join(name)).map(Option::unwrap_or_default);
    let mut found = Vec::new();
    if main.join("package.json").exists() && !is_guarded {
        found.push(Caution::NodeSearchesParents);
    }
    found.extend(
        NestingHazard::all(main, dir)?
            .into_iter()
            .map(Caution::Nested),
    );
    if read("Cargo.toml")?.contains("[workspace") || main.join(".cargo/config.toml").exists() {
        found.push(Caution::CargoSearchesParents);
    }
    Ok(found)
}
