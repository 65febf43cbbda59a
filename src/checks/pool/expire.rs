//! Removing check worktrees that are no longer used, with `teardown`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::setup_record::SetupRecord;
use super::slot::{Slot, User};
use crate::checks::worktree::BASE;
use crate::config::GuardSettings;
use crate::error::Result;
use crate::files::{self, Lock};
use crate::git::{self, Location};
use crate::job::{POOL_PREFIX, Project};
use crate::stage::{self, StageContext};
use crate::workspace::{self, registry};

/// In a pool's folder: a symlink to its repository.
pub(super) const OWNER_LINK: &str = "repository";

const IDLE_LIFE: Duration = Duration::from_secs(14 * 24 * 60 * 60);

#[derive(Clone, Copy, PartialEq)]
pub enum Expiry {
    /// The worktrees that have been idle for two weeks.
    Idle,
    /// All that are not in use.
    Now,
}

/// Beside a check worktree: what `teardown` needs if the repository has gone. Its time is when the
/// worktree was last used.
#[derive(Serialize, Deserialize)]
pub(super) struct TeardownNote {
    commands: Vec<String>,
    variables: BTreeMap<String, String>,
    guard: GuardSettings,
}

fn note_of(worktree: &Path) -> PathBuf {
    worktree.with_extension("json")
}

impl TeardownNote {
    pub fn write(context: &StageContext) -> Result<()> {
        let variables = [
            ("GIT_AGENT_ID", context.id.clone()),
            (
                "GIT_AGENT_NAME",
                stage::name_of(context.project, &context.id),
            ),
            ("GIT_AGENT_PORT", context.port.to_string()),
            ("GIT_AGENT_STAGE", "teardown".to_owned()),
            ("GIT_AGENT_WORKTREE", context.root().display().to_string()),
        ];
        let note = Self {
            // Commands that are not trusted are passed over, as for a job.
            commands: context.settings.teardown.get().cloned().unwrap_or_default(),
            variables: variables
                .map(|(name, value)| (name.to_owned(), value))
                .into(),
            guard: context.settings.guard_settings()?,
        };
        files::write_json(&note_of(context.root()), &note)
    }

    fn run(self, project: &Project, root: &Path) -> Result<()> {
        let settings = project.own_settings()?.with_guard_settings(self.guard);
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

/// In bytes.
#[derive(Default)]
pub struct PoolSize {
    pub expiring: u64,
    pub staying: u64,
}

/// The id of each of the repository's check worktrees, and its folder if that is still there.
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
    let idle = files::age(&note_of(folder)).or(files::age(folder));
    expiry == Expiry::Now || idle.is_some_and(|idle| idle > IDLE_LIFE)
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

/// Also removes the pools of repositories that have gone. The sweeper does the slow part.
pub fn expire_pool(project: &Project, expiry: Expiry) -> Result<()> {
    remove_former_worktrees(project)?;
    for (id, folder) in worktrees(project)? {
        if folder.as_ref().is_none_or(|folder| is_due(folder, expiry))
            && let Some(lock) = Slot::try_lock(project, &id)?
        {
            let mut slot = Slot::new(project, id, lock, own_user(project)?);
            // The slot may have been used since it was looked at.
            match project.repo.worktree_of(&slot.git_dir()) {
                Some(worktree) if is_due(worktree.root(), expiry) => {
                    let folder = worktree.root().to_owned();
                    slot.port = SetupRecord::read(&slot.git_dir())?.map_or(0, |setup| setup.port);
                    // A worktree that has only made merges has no note, and nothing to tear down.
                    if note_of(&folder).exists() {
                        workspace::teardown(&slot.context(worktree), None);
                    }
                    slot.discard(&folder)?;
                    files::remove(&note_of(&folder))?;
                }
                Some(_) => {}
                None => workspace::throw_away(project, &slot.git_dir())?,
            }
        }
    }
    remove_orphaned_pools(project)
}

fn own_user(project: &Project) -> Result<User> {
    let base = project.base_seen_from(project.repo.common())?;
    let settings = project.settings(&base)?;
    let records = project.store.path("base-checks");
    Ok(User::without_job(settings, base, BASE, records))
}

fn remove_orphaned_pools(project: &Project) -> Result<()> {
    let own = project.pool_folder(&*project.own_settings()?)?;
    for pool in files::children(own.parent().unwrap_or(&own))? {
        let owner = pool.join(OWNER_LINK);
        let is_gone = owner.is_symlink() && owner.try_exists().is_ok_and(|exists| !exists);
        // A note names commands to run, so the folder must be the user's own.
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
            if let Some(note) = files::read_json_if_intact::<TeardownNote>(&note_of(&folder))?
                && folder.is_dir()
            {
                // Nobody is there to be told of a failure.
                let _ = note.run(project, &folder.canonicalize()?);
            }
        }
        files::remove(&pool)?;
    }
    Ok(())
}

/// Formats 1 and 2 kept check worktrees beside the jobs', each with a note of its folder.
pub(super) fn remove_former_worktrees(project: &Project) -> Result<()> {
    let mut former = vec![(".landing".to_owned(), project.store.path("landing"))];
    for records in files::children(&project.store.path("checks"))? {
        former.push((files::name(&records).to_owned(), records));
    }
    for (id, records) in former {
        let note = records.join("folder");
        let Some(noted) = files::read(&note)? else {
            continue;
        };
        let Some(lock) = Lock::try_take(&project.store.path("locks/former-worktrees"))? else {
            return Ok(());
        };
        let folder = project.repo.home().join(files::path_of(&noted));
        // A note that a power cut has cut short names some other folder.
        if folder.ends_with(&id) || folder.ends_with(id.replace('.', "_")) {
            let mut slot = Slot::new(project, id, lock, own_user(project)?);
            slot.port = files::read_line(&records.join("port"))?
                .and_then(|port| port.parse().ok())
                .unwrap_or(0);
            match project.repo.linked_worktree(&folder) {
                Some(worktree) => {
                    workspace::teardown(&slot.context(worktree), None);
                    registry::discard_worktree(project, &folder)?;
                }
                None if !files::occupied(&folder) => registry::discard_worktree(project, &folder)?,
                None => {}
            }
        }
        files::remove(&note)?;
    }
    Ok(())
}
