//! Removes check worktrees that are no longer used, after running `teardown` in them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::migrate::remove_legacy_worktrees;
use super::setup_record::SetupRecord;
use super::slot::{OWNER_LINK, PoolSlot, teardown_user};
use crate::config::GuardSettings;
use crate::error::Result;
use crate::files::{self, Lock};
use crate::git::{self, Location};
use crate::provision;
use crate::stage::{self, StageContext};
use crate::store::{self, POOL_PREFIX, Project};

const MAX_IDLE_TIME: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// Which check worktrees to remove.
#[derive(Clone, Copy, PartialEq)]
pub enum Expiry {
    /// The worktrees that have been idle for two weeks.
    Idle,
    /// All the worktrees that are not in use.
    Now,
}

/// A file beside a check worktree with everything needed to run `teardown` if the repository is
/// deleted. The file's modification time records when the worktree was last used.
#[derive(Serialize, Deserialize)]
pub(super) struct TeardownNote {
    commands: Vec<String>,
    variables: BTreeMap<String, String>,
    guard: GuardSettings,
}

fn teardown_note_path(worktree: &Path) -> PathBuf {
    worktree.with_extension("json")
}

impl TeardownNote {
    pub fn write(context: &StageContext) -> Result<()> {
        let variables = [
            ("GIT_AGENT_ID", context.id.clone()),
            (
                "GIT_AGENT_NAME",
                stage::unique_name(context.project, &context.id),
            ),
            ("GIT_AGENT_PORT", context.port.to_string()),
            ("GIT_AGENT_STAGE", "teardown".to_owned()),
            ("GIT_AGENT_WORKTREE", context.root().display().to_string()),
        ];
        let note = Self {
            // Untrusted `teardown` commands are skipped, as they are for a job.
            commands: context.settings.teardown.get().cloned().unwrap_or_default(),
            variables: variables
                .map(|(name, value)| (name.to_owned(), value))
                .into(),
            guard: context.settings.guard_settings()?,
        };
        files::write_json(&teardown_note_path(context.root()), &note)
    }

    fn run(self, project: &Project, root: &Path) -> Result<()> {
        let settings = project.default_settings()?.with_guard_settings(self.guard);
        let mut env = git::environment();
        for (name, value) in self.variables {
            env.set(name, value);
        }
        for command in &self.commands {
            stage::run_without_repository(project, &settings, root, command, env.clone())?;
        }
        Ok(())
    }
}

/// The disk usage of the check worktrees in bytes, split by whether they are due to be removed.
#[derive(Default)]
pub struct PoolSize {
    pub expiring: u64,
    pub staying: u64,
}

/// Returns the id of each of the repository's check worktrees, and its folder if that still exists.
fn worktrees(project: &Project) -> Result<Vec<(String, Option<PathBuf>)>> {
    let mut found = Vec::new();
    for git_dir in files::children(&project.repo.common().join(Location::POOL))? {
        let worktree = project.repo.worktree_of(&git_dir);
        let folder = worktree.map(|worktree| worktree.root().to_owned());
        found.push((files::name(&git_dir).to_owned(), folder));
    }
    Ok(found)
}

fn is_due(folder: &Path, expiry: Expiry) -> bool {
    let idle = files::age(&teardown_note_path(folder)).or(files::age(folder));
    expiry == Expiry::Now || idle.is_some_and(|idle| idle > MAX_IDLE_TIME)
}

pub fn pool_size(project: &Project, expiry: Expiry) -> Result<PoolSize> {
    let mut size = PoolSize::default();
    for folder in worktrees(project)?
        .into_iter()
        .filter_map(|(_, folder)| folder)
    {
        if is_due(&folder, expiry) {
            size.expiring += files::size(&folder);
        } else {
            size.staying += files::size(&folder);
        }
    }
    Ok(size)
}

/// Removes the check worktrees that `expiry` selects, and the pools of deleted repositories. The
/// slow deletion of this repository's worktrees is left to the sweeper.
pub fn expire_pool(project: &Project, expiry: Expiry) -> Result<()> {
    remove_legacy_worktrees(project)?;
    for (id, folder) in worktrees(project)? {
        if folder.as_ref().is_none_or(|folder| is_due(folder, expiry))
            && let Some(lock) = PoolSlot::try_lock(project, &id)?
        {
            let mut slot = PoolSlot::new(project, id, lock, teardown_user(project)?);
            // Test again under the lock, since the slot may have been used in the meantime.
            match project.repo.worktree_of(&slot.git_dir()) {
                Some(worktree) if is_due(worktree.root(), expiry) => {
                    let folder = worktree.root().to_owned();
                    slot.port = SetupRecord::read(&slot.git_dir())?.map_or(0, |setup| setup.port);
                    // A worktree used only for merges has no teardown note, and needs no teardown.
                    if teardown_note_path(&folder).exists() {
                        provision::teardown(&slot.context(worktree), None);
                    }
                    slot.discard(&folder)?;
                    files::remove(&teardown_note_path(&folder))?;
                }
                Some(_) => {}
                None => store::move_to_garbage(project, &slot.git_dir())?,
            }
        }
    }
    remove_orphaned_pools(project)
}

/// Tears down and deletes the neighbouring pools whose repository no longer exists.
fn remove_orphaned_pools(project: &Project) -> Result<()> {
    let own = project.pool_folder(&*project.default_settings()?)?;
    for pool in files::children(own.parent().unwrap_or(&own))? {
        let owner = pool.join(OWNER_LINK);
        let is_gone = owner.is_symlink() && owner.try_exists().is_ok_and(|exists| !exists);
        // A teardown note contains commands to run, so the folder must belong to the user.
        if !files::name(&pool).starts_with(POOL_PREFIX)
            || !is_gone
            || files::make_private_folder(&pool, "check_dir").is_err()
        {
            continue;
        }
        let Some(_lock) = Lock::try_take(&pool.join("expiry.lock"))? else {
            continue;
        };
        for folder in files::children(&pool)? {
            if let Some(note) =
                files::read_json_if_intact::<TeardownNote>(&teardown_note_path(&folder))?
                && folder.is_dir()
            {
                // The repository is gone, so there is nobody to report a failure to.
                let _ = note.run(project, &folder.canonicalize()?);
            }
        }
        files::remove(&pool)?;
    }
    Ok(())
}
