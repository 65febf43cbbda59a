//! Prepares a check worktree so that it matches a fresh clone of a commit after `setup`, except
//! that build caches are kept.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::build_output;
use super::expire::TeardownNote;
use super::leftovers::Leftovers;
use super::setup_record::SetupRecord;
use super::slot::PoolSlot;
use crate::error::Result;
use crate::files::{self, Patterns};
use crate::git::{Oid, git};
use crate::job::{Finding, Stage};
use crate::provision::submodules::{self, SubmoduleScope};
use crate::provision::{self, Includes};
use crate::stage::{Completion, StageContext};
use crate::store::boot_id;
use crate::text;
use crate::worktree::registry;

/// The outcome of [`prepare`].
#[must_use]
pub enum Prepared {
    Ready,
    SetupFailed {
        finding: Finding,
        /// Whether `setup` is known to fail on the base too.
        fails_on_base: bool,
    },
}

/// Checks out `commit` in the slot's worktree and cleans it. Runs `setup` unless the results of an
/// earlier `setup` can be reused.
pub fn prepare(slot: &mut PoolSlot, commit: &Oid) -> Result<Prepared> {
    let environment = match environment_digest(slot) {
        Ok(digest) => digest,
        Err(error) => return Ok(prepared_from(provision::setup_failure(error)?, true)),
    };
    let wanted = fingerprint(slot, &environment, commit)?;
    if let Ok(true) = reuse(slot, commit, &wanted) {
        return Ok(Prepared::Ready);
    }

    // Run `setup` on the base first. There it has the user's credentials, so it can fetch private
    // dependencies. A commit that needs its own `setup` then finds them in the package caches.
    let settings = slot.settings();
    let base = slot.base().require_tip(&slot.project.repo)?;
    let of_base = fingerprint(slot, &environment, &base)?;
    let is_first = slot.setup.is_none();
    // Such a record means that the packages are in the caches, and that only a build is out of date.
    let has_packages = slot
        .setup
        .as_ref()
        .is_some_and(|setup| setup.fingerprint == wanted && setup.built_tree.is_some());
    let mut fails_on_base = base == *commit;
    if settings.is_guarded()
        && !settings.setup.get()?.is_empty()
        && base != *commit
        && (of_base == wanted || is_first)
        && !has_packages
    {
        // Carry on if `setup` fails on the base, since the commit may be the fix.
        fails_on_base = matches!(set_up(slot, &base, of_base.clone())?, Completion::Failed(_));
        if let Ok(true) = reuse(slot, commit, &wanted) {
            return Ok(Prepared::Ready);
        }
    }
    let completion = set_up(slot, commit, wanted)?;
    Ok(prepared_from(completion, fails_on_base))
}

fn prepared_from(completion: Completion, fails_on_base: bool) -> Prepared {
    match completion {
        Completion::Succeeded => Prepared::Ready,
        Completion::Failed(finding) => Prepared::SetupFailed {
            finding,
            fails_on_base,
        },
    }
}

/// Checks out `commit`, and deletes the files that earlier checks left behind. Returns false if the
/// earlier `setup` can't be reused, and so has to run again.
fn reuse(slot: &mut PoolSlot, commit: &Oid, fingerprint: &str) -> Result<bool> {
    slot.at_commit(commit)?;
    let tree = slot.project.repo.tree_of(commit)?;
    let Some(setup) = slot.setup.as_ref().filter(|setup| {
        setup.fingerprint == fingerprint
            && setup.built_tree.as_ref().is_none_or(|built| *built == tree)
    }) else {
        return Ok(false);
    };
    let context = slot.current()?;
    restore_submodules(&context)?;
    let leftovers = Leftovers::find(&context)?;
    if !setup.changed_files(&leftovers.files).is_empty() {
        return Ok(false);
    }
    leftovers.delete(context.root(), |path| setup.has(path))?;
    context.scratch()?.clear()?;
    TeardownNote::write(&context)?;
    Ok(true)
}

/// Runs `setup` on `commit`, and records the files that it makes. Leftover files are deleted first,
/// so that the output of an earlier `setup` can't be mistaken for this one's.
fn set_up(slot: &mut PoolSlot, commit: &Oid, fingerprint: String) -> Result<Completion> {
    slot.at_commit(commit)?;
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
    // Undo the hook's edits, so that the checks see the commit unchanged.
    if context.project.repo.may_have_hook("post-checkout")? {
        context.undo_edits(Stage::Check, commit)?;
    }
    if let Completion::Failed(finding) = provision::set_up(&context, None, true)? {
        return Ok(Completion::Failed(finding));
    }
    context.scratch()?.clear()?;
    let made = Leftovers::find(&context)?.without_bytecode();
    let has_built =
        context.settings.setup_inputs_are_default && build_output::is_among(&context, &made)?;
    let built_tree = has_built.then_some(context.project.repo.tree_of(commit)?);
    let record = SetupRecord::new(fingerprint, context.port, built_tree, &made);
    record.write(context.worktree.git_dir())?;
    slot.setup = Some(record);
    Ok(Completion::Succeeded)
}

fn restore_submodules(context: &StageContext) -> Result<()> {
    if context.worktree.submodules()?.is_empty() {
        return Ok(());
    }
    // A check can write to a submodule's index, where an assume-unchanged or skip-worktree bit
    // would hide an edit from the reset. So empty the index first if any entry has such a bit.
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
    submodules::update(context.project, &context.worktree, SubmoduleScope::All)
}

/// Returns the files that `setup` made and that the last checks have changed or deleted. Any such
/// file forces `setup` to run again.
pub fn changed_setup_files(slot: &mut PoolSlot, commit: &Oid) -> Result<Vec<PathBuf>> {
    let present = Leftovers::find(&slot.at_commit(commit)?)?.files;
    Ok(slot
        .setup
        .iter()
        .flat_map(|setup| setup.changed_files(&present))
        .collect())
}

/// Returns a digest of everything that `setup` depends on apart from the commit. It includes the
/// boot id, because a reboot stops any services that `setup` started.
fn environment_digest(slot: &PoolSlot) -> Result<String> {
    let settings = slot.settings();
    let mut parts = settings.setup.get()?.clone();
    parts.extend(settings.warm.iter().cloned());
    parts.extend(boot_id());
    if let Some(includes) = Includes::of(slot.project, &settings)? {
        for original in includes.source_files()? {
            let size_and_time = original
                .symlink_metadata()
                .map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
            parts.push(format!("{} {:?}", original.display(), size_and_time.ok()));
        }
    }
    Ok(text::digest(parts.join("\0")))
}

/// Returns a digest of `environment` and the `setup_inputs` files in `commit`. `setup` has to run
/// again when this digest changes.
fn fingerprint(slot: &PoolSlot, environment: &str, commit: &Oid) -> Result<String> {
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
