//! Building the policy for one stage. These rules implement the table in `docs/safety.md`.
//!
//! Everything starts out readable and not writable. A deeper rule overrides the rules above it, so
//! allowing a folder never opens the checkout or the credentials inside that folder.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::command::{GuardedCommand, Rights};
use super::policy::{Mount, PathAccess, Policy, Symlink};
use super::{credentials, ssh_config};
use crate::agents::{self, Cloud};
use crate::error::{AtPath, Result};
use crate::process::Env;
use crate::{files, git};

/// Builds the policy for one command.
pub(super) struct PolicyBuilder<'a> {
    pub command: &'a GuardedCommand<'a>,
    pub env: &'a Env,
    pub caches: &'a Path,
    /// Whether the back end is known to be bubblewrap.
    pub can_mount: bool,
    pub policy: Policy,
}

impl PolicyBuilder<'_> {
    pub fn build(mut self) -> Result<Policy> {
        self.allow_tmp();
        self.protect_repository()?;
        self.hide_credentials();
        self.allow_own_folders();
        self.allow_programs()?;
        self.allow_client();
        self.apply_settings()?;
        self.redirect_hidden_checkout()?;
        self.withhold_variables()?;
        ssh_config::mount_copies_of_includes(&mut self.policy, self.command.scratch)?;
        Ok(self.policy)
    }

    /// Makes `/tmp` writable, except for any entry of it that contains the home folder, the
    /// repository or the worktree.
    fn allow_tmp(&mut self) {
        let tmp = Path::new("/tmp").canonicalize().unwrap_or("/tmp".into());
        let entry_of_tmp = |path: &Path| {
            let path = path.canonicalize().ok()?;
            Some(tmp.join(path.strip_prefix(&tmp).ok()?.components().next()?))
        };
        self.policy.set(&tmp, PathAccess::Write);
        self.policy.mounts.push(Mount {
            source: self.command.scratch.private_tmp(),
            target: tmp.clone(),
            is_writable: true,
        });
        let repo = &self.command.project.repo;
        let root = self.command.root;
        for path in [&files::home(), repo.home(), repo.common(), root] {
            if let Some(entry) = entry_of_tmp(path) {
                self.policy.set(entry, PathAccess::Read);
            }
        }

        // The folders on `PATH` and the agent's files may be under `/tmp`. If so, they must also
        // be mounted into the private `/tmp`.
        let mut needed: Vec<_> = self.path_folders().collect();
        needed.extend(
            self.command
                .agent
                .iter()
                .flat_map(|agent| agent.files.clone()),
        );
        let mut entries: Vec<_> = needed
            .iter()
            .filter_map(|path| entry_of_tmp(path))
            .collect();
        entries.sort();
        entries.dedup();
        for entry in entries {
            if self.policy.rule_for(&entry).is_none() {
                self.mount_read_only(entry);
            }
        }
    }

    fn path_folders(&self) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.env.get("PATH").unwrap_or_default())
    }

    /// Bind-mounts a path read-only onto itself, so that it is visible in a private `/tmp` too.
    fn mount_read_only(&mut self, path: PathBuf) {
        self.policy.mounts.push(Mount {
            source: path.clone(),
            target: path,
            is_writable: false,
        });
    }

    fn protect_repository(&mut self) -> Result<()> {
        let project = self.command.project;
        let repo = &project.repo;
        let home = files::home().canonicalize().unwrap_or_default();
        if let Some(main) = repo.location.main.as_deref() {
            let may_read = self.command.rights == Rights::UserCredentials || home.starts_with(main);
            self.policy.set(
                main,
                if may_read {
                    PathAccess::Read
                } else {
                    PathAccess::Hidden
                },
            );
        }
        self.policy.set(repo.common(), PathAccess::Read);
        // These folders hold the files of finished jobs, including ignored files.
        for name in ["trash", "garbage"] {
            self.policy
                .set(project.store.path(name), PathAccess::Hidden);
        }

        // A rule applies only to a folder that exists. A pool created later could be written only
        // through the `writable` setting, so if that is set, the pool is created now.
        let pool = project.pool_folder(self.command.settings)?;
        if !self.command.settings.writable.get()?.is_empty() {
            files::make_private_folder(&pool, "check_dir")?;
        }
        self.policy.set(pool, PathAccess::Hidden);

        // Hiding the worktree's parent folder also hides jobs that are added later. But that folder
        // is not hidden if it is `/tmp`, or contains the home folder or the checkout, as `..` does.
        let own = self.command.root;
        let jobs_folder = own.parent().filter(|folder| {
            !home.starts_with(folder) && !repo.home().starts_with(folder) && *folder != "/tmp"
        });
        if let Some(folder) = jobs_folder {
            self.policy.set(folder, PathAccess::Hidden);
        }
        for git_dir in repo.linked_git_dirs()? {
            if let Some(dot_git) = git::read_path_file(&git_dir.join("gitdir"), "")
                && let Some(root) = dot_git.parent()
                && root.parent() != jobs_folder
            {
                // The user may have started the command in a linked checkout.
                let is_checkout = repo.location.here.as_deref() == Some(root);
                let may_read = is_checkout && self.command.rights == Rights::UserCredentials;
                let is_home = root.canonicalize().is_ok_and(|root| home.starts_with(root));
                self.policy.set(
                    root,
                    if may_read || is_home {
                        PathAccess::Read
                    } else {
                        PathAccess::Hidden
                    },
                );
            }
        }
        Ok(())
    }

    fn clouds(&self) -> &[Cloud] {
        self.command.agent.map_or(&[], |agent| &agent.clouds)
    }

    fn hide_credentials(&mut self) {
        let rights = self.command.rights;
        let mut secret = credentials::files(self.env, self.command.config, self.clouds());
        secret.extend(agents::login_folders());
        for path in secret {
            // `setup` may read credentials, but not change them, even with `writable = ["~"]`.
            let access = if rights == Rights::UserCredentials {
                PathAccess::Read
            } else {
                PathAccess::Hidden
            };
            self.policy.narrow(path, access);
        }
        if rights == Rights::UserCredentials {
            // The socket of ssh-agent is usually in `/tmp`, which may be replaced by a private one.
            if let Some(socket) = credentials::socket_in(self.env, "SSH_AUTH_SOCK") {
                self.mount_read_only(socket);
            }
            return;
        }
        for socket in credentials::session_sockets(self.env) {
            self.policy.narrow(socket, PathAccess::NoSockets);
        }
        for socket in credentials::container_sockets(self.env) {
            if rights == Rights::Containers {
                self.policy.widen(socket, PathAccess::Read);
            } else {
                self.policy.narrow(socket, PathAccess::NoSockets);
            }
        }
    }

    fn allow_own_folders(&mut self) {
        if let Some(all_jobs) = self.command.scratch.folder().parent() {
            self.policy.set(all_jobs, PathAccess::Hidden);
        }
        self.policy
            .set(self.command.scratch.folder(), PathAccess::Read);
        self.policy
            .set(self.command.scratch.tmpdir(), PathAccess::Write);
        self.policy.set(self.caches, PathAccess::Write);
        self.policy.set(self.command.root, PathAccess::Write);
        for folder in &self.command.own_folders {
            self.policy.set(folder, PathAccess::Write);
        }
    }

    /// Makes the agent's program, the user's hooks and the user's virtualenv readable, since they
    /// may be inside the hidden checkout.
    fn allow_programs(&mut self) -> Result<()> {
        let repo = &self.command.project.repo;
        let Some(main) = repo.location.main.as_deref() else {
            return Ok(());
        };
        let mut programs = Vec::from_iter(self.command.virtualenv.clone());
        if let Some(agent) = self.command.agent {
            programs.extend(
                agent
                    .program
                    .iter()
                    .flat_map(|program| paths_needed_by(main, program)),
            );
        }
        if let Some(folder) = self.command.config.get("core.hooksPath") {
            programs.push(files::expand_home(folder));
        }
        let mut scripts = Vec::new();
        for hook in repo.hook_files()? {
            if hook.is_symlink() {
                programs.extend(paths_needed_by(main, &hook));
            }
            if hook.is_file() {
                scripts.extend(files::read(&hook)?.unwrap_or_default());
            }
        }
        // The `pre-commit` tool writes the path of its Python into the hook.
        for name in [".venv", "venv"] {
            if scripts.contains_str(files::path_bytes(&main.join(name))) {
                programs.push(main.join(name));
            }
        }
        // The project's config file is readable so that `git agent list` works in a stage.
        programs.push(main.join(crate::config::FILE));
        for program in programs
            .iter()
            .filter(|path| path.is_absolute() && *path != main)
        {
            self.policy.widen(program, PathAccess::Read);
        }
        Ok(())
    }

    fn allow_client(&mut self) {
        let Some(agent) = self.command.agent else {
            return;
        };
        for folder in &agent.folders {
            self.policy.set(folder, PathAccess::Write);
        }
        for file in &agent.files {
            self.policy.widen(file, PathAccess::Read);
        }
        if self.can_mount {
            for path in agent.settings.iter().chain(&agent.self_updated) {
                self.policy.set(path, PathAccess::Read);
            }
        }
    }

    fn apply_settings(&mut self) -> Result<()> {
        let settings = self.command.settings;
        let top = self.command.project.repo.home();
        for name in settings.readable.get()? {
            let path = top.join(files::expand_home(name));
            self.policy.widen(&path, PathAccess::Read);
            if let Ok(path) = path.canonicalize()
                && path.starts_with("/tmp")
                && !self.policy.has_rule_at_or_below(&path)
            {
                self.mount_read_only(path);
            }
        }
        for name in settings.writable.get()? {
            let path = top.join(files::expand_home(name));
            // A missing path is created as a folder, unless its name looks like a file's, such as
            // `docker.sock`. A folder there would block the real file.
            if !files::exists_no_follow(&path)
                && (path.extension().is_none() || name.ends_with('/'))
            {
                std::fs::create_dir_all(&path).at(&path)?;
            }
            self.policy.set(&path, PathAccess::Write);
            if let Ok(path) = path.canonicalize()
                && path.starts_with("/tmp")
            {
                self.policy.mounts.retain(|mount| mount.target != path);
                self.policy.mounts.push(Mount {
                    source: path.clone(),
                    target: path,
                    is_writable: true,
                });
            }
        }
        Ok(())
    }

    /// Fills the hidden checkout with symlinks to the worktree's entries, so that absolute paths
    /// into the checkout reach the worktree. If the back end can't mount, this also keeps the
    /// checkout's top-level tracked files readable from a nested worktree.
    fn redirect_hidden_checkout(&mut self) -> Result<()> {
        let repo = &self.command.project.repo;
        let Some(main) = repo.location.main.as_deref() else {
            return Ok(());
        };
        if self.policy.access(main) != PathAccess::Hidden {
            return Ok(());
        }
        let root = self.command.root;
        let is_nested = root.starts_with(main);
        let is_python = self.env.get("GIT_AGENT_CHECKOUTS").is_some();
        for entry in files::children(root)? {
            let name = files::name(&entry);
            // A nested worktree gets no links as a rule: its tools search parent folders, and would
            // find the same settings twice. Python source folders are the exception, since Python
            // drops an editable install whose folder is missing.
            let is_source = entry.is_dir() && !name.starts_with('.') && name != "node_modules";
            if !is_nested || (is_python && is_source) {
                self.link(&main.join(entry.strip_prefix(root)?), entry.clone())?;
            }
        }
        if self.can_mount || !is_nested {
            return Ok(());
        }
        // Cargo and pytest search parent folders, and fail on a file that they can see but not
        // read.
        if let Some(head) = repo.head(repo.common())? {
            let tracked = git::git!(
                repo,
                "ls-tree",
                "-z",
                "--name-only",
                head,
                "--",
                ".",
                ".cargo/"
            );
            for path in tracked.path_list()? {
                if main
                    .join(&path)
                    .symlink_metadata()
                    .is_ok_and(|file| file.is_file())
                {
                    self.policy.allow_lookup(main.join(path));
                }
            }
        }
        Ok(())
    }

    /// Adds a symlink from `path`, in the hidden checkout, to `own`, in the worktree. Paths that
    /// have a rule of their own are left in place, and their siblings are linked one by one.
    fn link(&mut self, path: &Path, own: PathBuf) -> Result<()> {
        if !self.policy.has_rule_at_or_below(path) {
            self.policy.links.push(Symlink {
                path: path.to_owned(),
                target: own,
            });
        } else if self.policy.rule_for(path).is_none() && own.is_dir() {
            for entry in files::children(&own)? {
                self.link(&path.join(entry.strip_prefix(&own)?), entry.clone())?;
            }
        }
        Ok(())
    }

    fn withhold_variables(&mut self) -> Result<()> {
        if self.command.rights == Rights::UserCredentials {
            return Ok(());
        }
        let mut withheld = credentials::variables(self.env);
        if let Some(agent) = self.command.agent {
            withheld.retain(|name| {
                !credentials::is_model_provider_variable(name, &agent.clouds)
                    && !agent.variables.contains(name)
            });
        }
        for name in self.command.settings.pass_env.get()? {
            withheld.retain(|withheld| withheld != name);
            // If a passed variable names a socket, the stage needs access to the socket too.
            if let Some(socket) = credentials::socket_in(self.env, name) {
                self.policy.widen(&socket, PathAccess::Read);
                self.mount_read_only(socket);
            }
        }
        self.policy.withheld = withheld;
        Ok(())
    }
}

/// Returns the paths that a program inside the checkout `main` needs in order to run: the outermost
/// `node_modules` or virtualenv that contains it, or else its folder.
fn paths_needed_by(main: &Path, program: &Path) -> Vec<PathBuf> {
    let mut needed = Vec::new();
    for file in [Some(program.to_owned()), program.canonicalize().ok()]
        .into_iter()
        .flatten()
    {
        if !file.starts_with(main) || file.starts_with(main.join(".git")) {
            continue;
        }
        let mut folders = file
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != main);
        let packages = folders
            .clone()
            .filter(|folder| folder.ends_with("node_modules") || folder.join("pyvenv.cfg").exists())
            .last();
        needed.push(packages.or(folders.next()).unwrap_or(&file).to_owned());
    }
    needed
}
