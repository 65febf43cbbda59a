//! Isolating a command that runs on a job's files, by giving it a private git directory, a
//! temporary folder and the guard.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{PrivateGit, StageContext, own_cargo_target, unique_name, virtualenv};
use crate::agents::Footprint;
use crate::error::Result;
use crate::git::Oid;
use crate::guard::{self, Guard, GuardedCommand, ResourceExhausted, Rights, Scratch};
use crate::job::Job;
use crate::process::Env;

/// The private git directory and the guard of one command.
///
/// End it with [`Self::finish`] or [`Self::discard`]. Otherwise the next git-agent command has to
/// recover the worktree.
#[must_use]
pub(super) struct Confinement<'a> {
    pub private_git: PrivateGit<'a>,
    root: &'a Path,
    guard: Option<Guard>,
    /// The private git directory's change time as of the last copy back.
    last_synced_change: Option<(i64, i64)>,
}

/// The facts about a command that decide what the guard allows it.
#[derive(Clone, Copy)]
pub(super) struct ConfinementOptions<'a> {
    pub rights: Rights,
    /// The files and variables that the command needs, if it is an agent.
    pub agent: Option<&'a Footprint>,
    /// Whether the command runs under `wrap`, and so perhaps on another machine.
    pub is_wrapped: bool,
}

impl StageContext<'_> {
    /// Creates the private git directory, the temporary folder and the guard for one command, and
    /// adjusts `env` to match.
    pub(super) fn confine(
        &self,
        options: ConfinementOptions,
        env: &mut Env,
    ) -> Result<Confinement<'_>> {
        let scratch = self.scratch()?;
        // Claude Code ignores `TMPDIR`, and uses `/tmp` unless its own variable is set.
        for name in ["TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR"] {
            env.set(name, scratch.tmpdir());
        }
        let private_git = self.private_git();
        let guard = private_git.create(&self.worktree).and_then(|config| {
            let subject = GuardedCommand {
                project: self.project,
                settings: &self.settings,
                root: self.root(),
                config: &config,
                scratch: &scratch,
                own_folders: self.own_folders()?,
                virtualenv: virtualenv::active(),
                rights: options.rights,
                agent: options.agent,
                is_wrapped: options.is_wrapped,
            };
            Guard::prepare(&subject, env)
        });
        if guard.is_err() {
            private_git.close(Some(self.root()))?;
        }
        Ok(Confinement {
            guard: guard?,
            root: self.root(),
            last_synced_change: private_git.last_change(),
            private_git,
        })
    }

    /// Returns the worktree's temporary folder, creating it if necessary.
    pub fn scratch(&self) -> Result<Scratch> {
        // The error for an untrusted `wrap` can be ignored here. It is raised when a command is
        // about to be wrapped.
        let is_on_a_cluster = self.settings.wrap.get().is_ok_and(|wrap| !wrap.is_empty());
        let name = unique_name(self.project, &self.id);
        Scratch::prepare(
            self.project,
            self.worktree.git_dir(),
            &name,
            is_on_a_cluster,
        )
    }

    /// Returns the folders outside the worktree that only this worktree's stages write.
    fn own_folders(&self) -> Result<Vec<PathBuf>> {
        let mut folders = vec![
            self.private_git().git_dir(),
            self.worktree.git_dir().join("modules"),
        ];
        let name = unique_name(self.project, &self.id);
        if let Some(target) = own_cargo_target(&self.project.repo, &self.worktree, &name)
            && self.root().join("Cargo.toml").exists()
        {
            // If the folder can't be created, Cargo reports the error itself.
            let _ = std::fs::create_dir_all(&target);
            folders.push(target);
        }
        Ok(folders)
    }

    /// Returns the folders outside the worktree that a stage may write. A client that has its own
    /// sandbox needs this list.
    pub fn writable_folders(&self) -> Result<Vec<PathBuf>> {
        let mut folders = self.own_folders()?;
        folders.extend(guard::shared_folders(self.project, &self.settings)?);
        Ok(folders)
    }

    /// Returns the rights that `setup`, `teardown` and the `post-checkout` hook get in this
    /// worktree. They get the user's credentials only if no agent can have changed the code that
    /// they run, or if the user has landed the agent's change. `job` is `None` in a check worktree.
    pub fn setup_rights(&self, job: Option<&Job>) -> Result<Rights> {
        let repo = &self.project.repo;
        let head = repo.head(self.worktree.git_dir())?;
        let is_clean = || self.worktree.is_dirty(repo).map(|is_dirty| !is_dirty);
        let is_clean_on_base = || match (self.base.tip(repo)?, &head) {
            (Some(base), Some(head)) if repo.contains(&base, head)? => is_clean(),
            _ => Ok(false),
        };
        let is_users_own = match job {
            None => is_clean_on_base()?,
            Some(job) if job.landing.last().map(|landed| &landed.tip) == head.as_ref() => {
                is_clean()?
            }
            // An agent may have changed ignored files, which git doesn't show.
            Some(job) if job.has_had_unattended_agent() => false,
            Some(job)
                if job.brief.had_session || job.attempt_of.is_some() || !job.after.is_empty() =>
            {
                is_clean_on_base()?
            }
            Some(_) => true,
        };
        Ok(if is_users_own {
            Rights::UserCredentials
        } else {
            Rights::Containers
        })
    }
}

impl Confinement<'_> {
    /// Returns the command prefix that enters the guard. It is empty if the guard is off.
    pub fn command_prefix(&self) -> Vec<OsString> {
        self.guard
            .as_ref()
            .map(|guard| guard.command_prefix.clone())
            .unwrap_or_default()
    }

    pub fn guard(&self) -> Option<&Guard> {
        self.guard.as_ref()
    }

    /// Checks a running command's use of resources, and copies any new git work back to the real
    /// branch. This is called repeatedly while the command runs.
    pub fn monitor(&mut self, supervisor: u32) -> Result<(), ResourceExhausted> {
        self.check_resources(Some(supervisor))?;
        let latest = self.private_git.last_change();
        if latest != self.last_synced_change && self.private_git.branch.is_some() {
            self.last_synced_change = latest;
            // The command's git may be halfway through a change, so an error is ignored. The final
            // copy, made when the command ends, is the one that must succeed.
            let _ = self.private_git.sync_running_stage();
        }
        Ok(())
    }

    pub fn check_resources(&self, supervisor: Option<u32>) -> Result<(), ResourceExhausted> {
        self.guard
            .as_ref()
            .map_or(Ok(()), |guard| guard.monitor.check(supervisor))
    }

    /// Ends the confinement, and throws away the command's commits and index.
    pub fn discard(self) -> Result<()> {
        self.private_git.discard(self.root)
    }

    /// Ends the confinement, copies the command's git work back, and returns the commits that the
    /// command made.
    pub fn finish(self) -> Result<Vec<Oid>> {
        self.private_git.close(Some(self.root))
    }
}
