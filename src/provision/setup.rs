//! Provisions a worktree: checks out its submodules, copies the included files and runs `setup`,
//! unless that has already been done with the same inputs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::submodules::{self, SubmoduleScope};
use super::{Includes, copy_hooks_folder};
use crate::cancel::Interrupted;
use crate::error::{Report, Result};
use crate::files::{self, Patterns};
use crate::git::{Worktree, git};
use crate::guard::{self, Rights};
use crate::job::{BlockReason, Finding, FindingSource, Job, Stage, Transition};
use crate::stage::{Completion, StageContext, virtualenv};
use crate::store::{Claim, Event, Project};
use crate::text;

/// If provisioning creates more files than this, their folders are ignored instead of each file.
const PATTERN_LIMIT: usize = 200;

const NO_VIRTUALENV: &str = "\nSetup does not get the main checkout's virtualenv, because \
    installing there would point it at this worktree. If setup needs a virtualenv, begin it with: \
    python3 -m venv .venv";

/// Provisions a job outside a run. A failure leaves it `blocked: setup`.
pub fn provision_job(project: &Project, claim: &Claim, job: &mut Job) -> Result<()> {
    let before = job.progress.clone();
    match provision(&StageContext::of_job(project, claim, job)?, job)? {
        Completion::Succeeded if job.progress.is_blocked_by(BlockReason::Setup) => {
            job.progress.apply(Transition::SetupSucceeded)?;
        }
        Completion::Succeeded => {}
        Completion::Failed(finding) => {
            project.emit(Event::SetupFailed(&job.id, &finding.message));
            job.progress.block(BlockReason::Setup, finding.message);
        }
    }
    if job.progress != before {
        claim.save(job)?;
    }
    Ok(())
}

/// Checks out missing submodules, and runs `setup` unless it has already succeeded with the same
/// commands and input files. A worktree that was never provisioned also gets the included files.
pub fn provision(context: &StageContext, job: &Job) -> Result<Completion> {
    if let Err(error) =
        submodules::update(context.project, &context.worktree, SubmoduleScope::Missing)
    {
        return setup_failure(error);
    }
    // The marker file holds the fingerprint that `setup` last succeeded with.
    let mark = provisioned_marker(context.worktree.git_dir());
    let fingerprint = fingerprint(context)?;
    let done = files::read_line(&mark)?;
    if done.as_ref() == Some(&fingerprint) {
        return Ok(Completion::Succeeded);
    }
    let completion = set_up(context, Some(job), done.is_none())?;
    if let Completion::Succeeded = completion {
        files::write(&mark, fingerprint)?;
    }
    Ok(completion)
}

/// Runs `setup`. If `is_new`, copies the hooks folder and the included files first. `job` is `None`
/// for a check worktree.
pub fn set_up(context: &StageContext, job: Option<&Job>, is_new: bool) -> Result<Completion> {
    let mut includes = None;
    if is_new {
        copy_hooks_folder(context)?;
        match Includes::of(context.project, &context.settings) {
            Ok(listed) => includes = listed,
            Err(error) => return setup_failure(error),
        }
    }
    if includes.is_none() && context.settings.setup.get()?.is_empty() {
        return Ok(Completion::Succeeded);
    }
    let changes = context
        .worktree
        .changes_with_fast_path(&context.project.repo)?;
    let own_work = changes.into_iter().map(|change| change.path).collect();
    let completion = include_and_set_up(context, includes, context.setup_rights(job)?);
    keep_out_of_commits(context, &own_work)?;
    completion
}

/// Turns an error into a failed `setup` with a finding. An interruption is returned as an error.
pub fn setup_failure(error: Report) -> Result<Completion> {
    if error.is::<Interrupted>() {
        return Err(error);
    }
    Ok(Completion::Failed(Finding::new(
        FindingSource::Stage(Stage::Setup),
        format!("{error:#}"),
    )))
}

fn include_and_set_up(
    context: &StageContext,
    includes: Option<Includes>,
    rights: Rights,
) -> Result<Completion> {
    if let Some(includes) = includes {
        match includes.copy_to(context) {
            // Exclude the copies, so a secret stays uncommitted even if `.gitignore` is rewritten.
            Ok(copied) => context.worktree.exclude(&copied)?,
            Err(error) => return setup_failure(error),
        }
    }
    for command in context.settings.setup.get()? {
        let completion = context.setup_or_teardown(Stage::Setup, command, rights)?;
        if let Completion::Failed(mut finding) = completion {
            if virtualenv::of_checkout(&context.project.repo)?.is_some() {
                finding.message += NO_VIRTUALENV;
            }
            if context.settings.is_guarded() {
                finding.message += &guard_hint(context, rights)?;
            }
            return Ok(Completion::Failed(finding));
        }
    }
    Ok(Completion::Succeeded)
}

fn guard_hint(context: &StageContext, rights: Rights) -> Result<String> {
    if rights == Rights::UserCredentials {
        return Ok(format!(
            "\nIf it works in your checkout, {}.",
            guard::GUARD_HINT
        ));
    }
    let withheld = guard::withheld(context.project, &context.settings)?;
    let names: Vec<_> = withheld.iter().map(ToString::to_string).collect();
    Ok(format!(
        "\nThis tree holds an agent's work, so the guard kept these from setup: {}. The setting \
         'readable' allows a path, and 'pass_env' a variable. Agents then get it too.",
        names.join(", ")
    ))
}

/// Returns a digest of the `setup` commands and the tracked files that match `setup_inputs`.
fn fingerprint(context: &StageContext) -> Result<String> {
    let mut parts = context.settings.setup.get()?.clone();
    if !parts.is_empty() {
        let inputs = Patterns::new("setup_inputs", &context.settings.setup_inputs)?;
        for path in git!(context.worktree, "ls-files", "-z").path_list()? {
            if inputs.has_file(&path) {
                let file = context.root().join(&path);
                // Submodules, and files that a sparse checkout leaves out, count as empty.
                let content = if file.is_file() {
                    files::read(&file)?
                } else {
                    None
                };
                parts.push(format!(
                    "{} {}",
                    path.display(),
                    text::digest(content.unwrap_or_default())
                ));
            }
        }
    }
    Ok(text::digest(parts.join("\0")))
}

/// Makes the worktree ignore the files that provisioning created, and saves and undoes its edits to
/// tracked files. The paths in `own_work` had changed before provisioning, and are left alone.
fn keep_out_of_commits(context: &StageContext, own_work: &HashSet<PathBuf>) -> Result<()> {
    let worktree = &context.worktree;
    let mut made = Vec::new();
    let mut edited = Vec::new();
    for change in worktree.changes_with_fast_path(&context.project.repo)? {
        if own_work.contains(&change.path) {
            continue;
        }
        if change.is_untracked() {
            made.push(change.path);
        } else {
            edited.push(change.path);
        }
    }
    if made.len() > PATTERN_LIMIT {
        made = collapse_to_folders(worktree, &made, own_work)?;
    }
    worktree.exclude(&made)?;
    if !edited.is_empty() {
        context.save_edits(Stage::Setup)?;
        git!(
            worktree,
            "restore",
            "--quiet",
            "--source=HEAD",
            "--staged",
            "--worktree"
        )
        .paths(&edited)
        .run()?;
    }
    Ok(())
}

/// Replaces each path in `made` with the topmost untracked folder that contains it, unless that
/// folder also contains the job's own work.
fn collapse_to_folders(
    worktree: &Worktree,
    made: &[PathBuf],
    own_work: &HashSet<PathBuf>,
) -> Result<Vec<PathBuf>> {
    let topmost = git!(
        worktree,
        "ls-files",
        "-z",
        "--others",
        "--exclude-standard",
        "--directory"
    )
    .path_list()?;
    let mut topmost: HashSet<&Path> = topmost.iter().map(PathBuf::as_path).collect();
    for folder in own_work.iter().flat_map(|path| path.ancestors()) {
        topmost.remove(folder);
    }
    let mut paths: Vec<PathBuf> = Vec::new();
    for path in made {
        let folder = path.ancestors().find(|folder| topmost.contains(folder));
        paths.push(folder.unwrap_or(path).to_owned());
    }
    paths.dedup();
    Ok(paths)
}

/// Returns the path of the marker file which records that a worktree is provisioned. Code that
/// removes a worktree's included files or caches must delete the marker, so that the worktree is
/// provisioned again before its checks run.
pub fn provisioned_marker(git_dir: &Path) -> PathBuf {
    git_dir.join("git-agent-provisioned")
}
