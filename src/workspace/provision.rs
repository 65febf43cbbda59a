//! What a worktree needs before it can build: included files, submodules and `setup`.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use super::submodules::{self, Which};
use super::{include, registry};
use crate::error::{Report, Result, refusal};
use crate::git::{Change, Worktree, git};
use crate::job::{Chore, Claim, Event, Finding, Job, Project, Reason, Stage, Standing};
use crate::stage::{Shelled, Site};
use crate::{files, text};

/// In the worktree's git directory: a digest of what `setup` last succeeded with. Without it, the
/// worktree has yet to get its included files too.
pub(super) const MARK: &str = "git-agent-provisioned";

/// Above this many new files, they are ignored by the folder.
const PATTERN_LIMIT: usize = 200;

/// Does whatever the worktree hasn't had yet, or needs again.
pub fn provision(site: &Site) -> Result<Shelled> {
    let mark = site.worktree.git_dir().join(MARK);
    let (done, wanted) = (fs::read_to_string(&mark).ok(), fingerprint(site)?);
    let failed = |error: Report| Ok(Shelled::Failed(Finding::new("setup", format!("{error:#}"))));
    if let Err(error) = submodules::update(site.project, &site.worktree, Which::Missing) {
        return failed(error);
    }
    if done.as_ref() == Some(&wanted) {
        return Ok(Shelled::Passed);
    }
    let setup = site.settings.setup.get()?;
    let mut outcome = Shelled::Passed;
    if !setup.is_empty() || (done.is_none() && include::is_wanted(site)?) {
        let before: HashSet<_> = changes(site)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        match done.is_none().then(|| include::copy(site)).transpose() {
            // An agent may rewrite `.gitignore`, and a copied secret must stay out of commits even then.
            Ok(copied) => exclude(&site.worktree, &copied.unwrap_or_default())?,
            Err(error) => outcome = failed(error)?,
        }
        for command in setup {
            if matches!(outcome, Shelled::Passed) {
                outcome = site.shell(Stage::Setup, command, command, site.settings.timeout)?;
            }
        }
        keep_out_of_commits(site, &before)?;
    }
    if matches!(outcome, Shelled::Passed) {
        files::write(&mark, wanted)?;
    }
    Ok(outcome)
}

/// Provisions a job outside a run. A failure leaves it `blocked: setup`.
pub fn provision_job(project: &Project, claim: &Claim, job: &mut Job) -> Result<()> {
    let site = Site::of_job(project, claim, job, project.require_worktree(job)?)?;
    if let Shelled::Failed(finding) = provision(&site)? {
        job.block(
            Reason::Setup,
            finding.message,
            job.progress().cloned().unwrap_or_default(),
        );
        return project.store.save(job);
    }
    if matches!(&job.standing, Standing::Blocked(block) if block.reason == Reason::Setup) {
        job.standing = Standing::Open;
        project.store.save(job)?;
    }
    Ok(())
}

/// Nothing that goes wrong here may keep a worktree from being removed.
pub fn teardown(site: &Site) {
    let warn = |error: Report| {
        site.project
            .emit(Event::Skipped(Chore::Teardown(&site.name), &error))
    };
    for command in site
        .settings
        .teardown
        .get()
        .map_err(warn)
        .into_iter()
        .flatten()
    {
        match site.shell(Stage::Teardown, command, command, site.settings.timeout) {
            Ok(Shelled::Failed(finding)) => warn(refusal!("{}", finding.message)),
            Ok(_) => {}
            Err(error) => warn(error),
        }
    }
}

/// The `setup` commands and the files that they depend on.
fn fingerprint(site: &Site) -> Result<String> {
    let mut parts = site.settings.setup.get()?.clone();
    if !parts.is_empty() {
        let inputs = include::matcher(
            site.root(),
            "setup_inputs",
            site.settings.setup_inputs.iter().map(String::as_str),
        )?;
        let tracked = git!(site.worktree, "ls-files", "-z").path_list()?;
        for path in tracked
            .iter()
            .filter(|path| inputs.matched_path_or_any_parents(path, false).is_ignore())
        {
            parts.push(format!(
                "{} {}",
                path.display(),
                text::digest(fs::read(site.root().join(path)).unwrap_or_default())
            ));
        }
    }
    Ok(text::digest(parts.join("\0")))
}

fn changes(site: &Site) -> Result<Vec<Change>> {
    if site.worktree.is_dirty(&site.project.repo)? {
        site.worktree.changes()
    } else {
        Ok(Vec::new())
    }
}

/// Has this worktree ignore the files that provisioning made, and undoes its edits to tracked ones.
fn keep_out_of_commits(site: &Site, before: &HashSet<PathBuf>) -> Result<()> {
    let new = changes(site)?
        .into_iter()
        .filter(|change| !before.contains(&change.path));
    let (made, edited): (Vec<_>, Vec<_>) = new.partition(Change::is_untracked);
    let mut made: Vec<_> = made.into_iter().map(|change| change.path).collect();
    if made.len() > PATTERN_LIMIT {
        let folders = git!(
            site.worktree,
            "ls-files",
            "-z",
            "--others",
            "--exclude-standard",
            "--directory"
        )
        .path_list()?;
        for folder in folders
            .into_iter()
            .filter(|folder| !before.iter().any(|own| own.starts_with(folder)))
        {
            let count = made.len();
            made.retain(|path| !path.starts_with(&folder));
            made.extend((made.len() < count).then_some(folder));
        }
    }
    exclude(&site.worktree, &made)?;
    if !edited.is_empty() {
        site.set_aside(Stage::Setup)?;
        let paths = edited.iter().map(|change| &change.path);
        git!(
            site.worktree,
            "restore",
            "--quiet",
            "--source=HEAD",
            "--staged",
            "--worktree"
        )
        .paths(paths)
        .run()?;
    }
    Ok(())
}

fn exclude(worktree: &Worktree, paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    // That is the worktree's own file once it exists. Until then it is the user's, which the
    // worktree's own must go on standing in for.
    let configured = git!(
        worktree,
        "config",
        "--type=path",
        "--get",
        "core.excludesFile"
    )
    .text()
    .ok()
    .map(PathBuf::from);
    let config_home = std::env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or(std::env::home_dir().map(|it| it.join(".config")));
    let current = configured.or(config_home.map(|dir| dir.join("git/ignore")));
    let mut content = current
        .and_then(|file| fs::read(file).ok())
        .unwrap_or_default();
    content.push(b'\n');
    content.extend(paths.iter().flat_map(|path| registry::exact_pattern(path)));
    files::write(&worktree.own_excludes(), content)
}
