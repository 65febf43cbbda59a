//! Making a check worktree what a fresh clone of a commit is after `setup`, with its caches kept.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::expire::TeardownNote;
use super::leftovers::Leftovers;
use super::setup_record::SetupRecord;
use super::slot::Slot;
use crate::error::Result;
use crate::files::{self, Patterns};
use crate::git::{Oid, git};
use crate::job::{Finding, Stage, boot_id};
use crate::provision::{self, Includes};
use crate::stage::{Completion, StageContext};
use crate::text;
use crate::workspace::registry;
use crate::workspace::submodules::{self, Which};

#[must_use]
pub enum Prepared {
    Ready,
    SetupFailed {
        finding: Finding,
        fails_on_base: bool,
    },
}

pub fn prepare(slot: &mut Slot, commit: &Oid) -> Result<Prepared> {
    let environment = match environment_digest(slot) {
        Ok(digest) => digest,
        Err(error) => return Ok(failed(provision::setup_failure(error)?, true)),
    };
    let wanted = fingerprint(slot, &environment, commit)?;
    if let Ok(true) = reuse(slot, commit, &wanted) {
        return Ok(Prepared::Ready);
    }

    // On the base `setup` has the user's credentials, so it can fetch private dependencies. They are
    // in the package caches afterwards, for a commit that needs a `setup` of its own.
    let settings = slot.settings();
    let base = slot.base().require_tip(&slot.project.repo)?;
    let of_base = fingerprint(slot, &environment, &base)?;
    let is_first = slot.setup.is_none();
    let mut fails_on_base = base == *commit;
    if settings.is_guarded()
        && !settings.setup.get()?.is_empty()
        && base != *commit
        && (of_base == wanted || is_first)
    {
        // If this fails, the commit may be what mends it.
        fails_on_base = matches!(set_up(slot, &base, of_base.clone())?, Completion::Failed(_));
        if let Ok(true) = reuse(slot, commit, &wanted) {
            return Ok(Prepared::Ready);
        }
    }
    let completion = set_up(slot, commit, wanted)?;
    Ok(failed(completion, fails_on_base))
}

fn failed(completion: Completion, fails_on_base: bool) -> Prepared {
    match completion {
        Completion::Succeeded => Prepared::Ready,
        Completion::Failed(finding) => Prepared::SetupFailed {
            finding,
            fails_on_base,
        },
    }
}

/// Puts `commit` in the worktree, and deletes what checks have left. False if `setup` has to run.
fn reuse(slot: &mut Slot, commit: &Oid, fingerprint: &str) -> Result<bool> {
    slot.holding(commit)?;
    let Some(setup) = slot
        .setup
        .as_ref()
        .filter(|setup| setup.fingerprint == fingerprint)
    else {
        return Ok(false);
    };
    let context = slot.current()?;
    restore_submodules(&context)?;
    let leftovers = Leftovers::find(&context)?;
    if !setup.spoiled(&leftovers.files).is_empty() {
        return Ok(false);
    }
    leftovers.delete(context.root(), |path| setup.has(path))?;
    context.scratch()?.clear()?;
    TeardownNote::write(&context)?;
    Ok(true)
}

/// Begins from the commit alone, so that nothing of an earlier `setup` passes for this one's.
fn set_up(slot: &mut Slot, commit: &Oid, fingerprint: String) -> Result<Completion> {
    slot.holding(commit)?;
    slot.forget_setup()?;
    let context = slot.current()?;
    files::remove(&context.worktree.own_excludes())?;
    if let Err(error) = restore_submodules(&context) {
        return provision::setup_failure(error);
    }
    Leftovers::find(&context)?.delete(context.root(), |_| false)?;
    TeardownNote::write(&context)?;

    provision::copy_hooks_folder(&context)?;
    registry::run_post_checkout(&context, None, commit)?;
    // The checks are to see the commit, and not what the hook has made of it.
    if context.project.repo.may_have_hook("post-checkout")? {
        context.undo_edits(Stage::Check, commit)?;
    }
    if let Completion::Failed(finding) = provision::set_up(&context, None, true)? {
        return Ok(Completion::Failed(finding));
    }
    context.scratch()?.clear()?;
    let made = Leftovers::find(&context)?.without_bytecode();
    let record = SetupRecord::new(fingerprint, context.port, &made);
    record.write(context.worktree.git_dir())?;
    slot.setup = Some(record);
    Ok(Completion::Succeeded)
}

fn restore_submodules(context: &StageContext) -> Result<()> {
    if context.worktree.submodules()?.is_empty() {
        return Ok(());
    }
    // A check can write a submodule's own index, where a mark would hide an edit.
    let reset = r#"test -z "$(git ls-files -v | grep -v ^H)" || git read-tree --empty; git reset --quiet --hard"#;
    git!(
        context.worktree,
        "submodule",
        "--quiet",
        "foreach",
        "--recursive",
        reset
    )
    .run()?;
    submodules::update(context.project, &context.worktree, Which::All)
}

/// The files of `setup` that the last checks have changed. Any such file makes `setup` run again.
pub fn spoiled_files(slot: &mut Slot, commit: &Oid) -> Result<Vec<PathBuf>> {
    let present = Leftovers::find(&slot.holding(commit)?)?.files;
    Ok(slot
        .setup
        .iter()
        .flat_map(|setup| setup.spoiled(&present))
        .collect())
}

/// A digest of what `setup` depends on beside the commit. A reboot ends the services that it started.
fn environment_digest(slot: &Slot) -> Result<String> {
    let settings = slot.settings();
    let mut parts = settings.setup.get()?.clone();
    parts.extend(settings.warm.iter().cloned());
    parts.extend(boot_id());
    if let Some(includes) = Includes::of(slot.project, &settings)? {
        for original in includes.originals()? {
            let facts = original
                .symlink_metadata()
                .map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
            parts.push(format!("{} {:?}", original.display(), facts.ok()));
        }
    }
    Ok(text::digest(parts.join("\0")))
}

fn fingerprint(slot: &Slot, environment: &str, commit: &Oid) -> Result<String> {
    let settings = slot.settings();
    let mut parts = vec![environment.to_owned()];
    if !settings.setup.get()?.is_empty() {
        let inputs = Patterns::new("setup_inputs", &settings.setup_inputs)?;
        for entry in slot.project.repo.entries(commit, None)? {
            if inputs.has_file(&entry.path) {
                parts.push(format!("{} {}", entry.path.display(), entry.oid));
            }
        }
    }
    Ok(text::digest(parts.join("\0")))
}
