//! The policy for one stage. This is the table of `docs/safety.md`, in code.
//!
//! Everything starts out readable and not writable. A deeper rule beats the rules above it, so
//! naming a folder never opens the checkout or the credentials in it.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::policy::{Access, Link, Mount, Policy};
use super::{Rights, Subject, credentials, ssh_config};
use crate::agents::{self, Cloud};
use crate::error::{AtPath, Result};
use crate::process::Env;
use crate::{files, git};

pub(super) struct Builder<'a> {
    pub subject: &'a Subject<'a>,
    pub env: &'a Env,
    pub caches: &'a Path,
    /// Whether the back end is known to be bubblewrap.
    pub can_mount: bool,
    pub policy: Policy,
}

impl Builder<'_> {
    pub fn build(mut self) -> Result<Policy> {
        self.open_tmp();
        self.protect_repository()?;
        self.hide_credentials();
        self.open_own_folders();
        self.open_programs()?;
        self.open_client();
        self.apply_settings()?;
        self.stand_in_for_checkout()?;
        self.withhold_variables()?;
        ssh_config::cover_includes(&mut self.policy, self.subject.scratch)?;
        Ok(self.policy)
    }

    /// `/tmp` is writable, but not the home folder or the repository if they happen to be in it.
    fn open_tmp(&mut self) {
        let tmp = Path::new("/tmp").canonicalize().unwrap_or("/tmp".into());
        let entry_of_tmp = |path: &Path| {
            let path = path.canonicalize().ok()?;
            Some(tmp.join(path.strip_prefix(&tmp).ok()?.components().next()?))
        };
        self.policy.set(&tmp, Access::Write);
        self.policy.mounts.push(Mount {
            source: self.subject.scratch.private_tmp(),
            target: tmp.clone(),
            is_writable: true,
        });
        let repo = &self.subject.project.repo;
        let root = self.subject.root;
        for path in [&files::home(), repo.home(), repo.common(), root] {
            if let Some(entry) = entry_of_tmp(path) {
                self.policy.set(entry, Access::Read);
            }
        }

        // What the stage is told to use has to be there in a private `/tmp` too.
        let mut needed: Vec<_> = self.programs_on_path().collect();
        needed.extend(
            self.subject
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
                self.show(entry);
            }
        }
    }

    fn programs_on_path(&self) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.env.get("PATH").unwrap_or_default())
    }

    /// Mounts a path read-only at its own place, so that a private `/tmp` has it too.
    fn show(&mut self, path: PathBuf) {
        self.policy.mounts.push(Mount {
            source: path.clone(),
            target: path,
            is_writable: false,
        });
    }

    fn protect_repository(&mut self) -> Result<()> {
        let project = self.subject.project;
        let repo = &project.repo;
        let home = files::home().canonicalize().unwrap_or_default();
        if let Some(main) = repo.location.main.as_deref() {
            let may_read = self.subject.rights == Rights::Users || home.starts_with(main);
            self.policy.set(
                main,
                if may_read {
                    Access::Read
                } else {
                    Access::Hidden
                },
            );
        }
        self.policy.set(repo.common(), Access::Read);
        // These hold the files of finished jobs, ignored ones too.
        for name in ["trash", "garbage"] {
            self.policy.set(project.store.path(name), Access::Hidden);
        }

        // A rule needs a folder that exists, and only `writable` could open one that is made later.
        let pool = project.pool_folder(self.subject.settings)?;
        if !self.subject.settings.writable.get()?.is_empty() {
            files::make_private_folder(&pool, "check_dir")?;
        }
        self.policy.set(pool, Access::Hidden);

        // Hiding the jobs' folder also covers the jobs that are added later. A folder like `..`
        // holds much else, though.
        let own = self.subject.root;
        let jobs_folder = own.parent().filter(|folder| {
            !home.starts_with(folder) && !repo.home().starts_with(folder) && *folder != "/tmp"
        });
        if let Some(folder) = jobs_folder {
            self.policy.set(folder, Access::Hidden);
        }
        for git_dir in repo.linked_git_dirs()? {
            if let Some(dot_git) = git::pointer(&git_dir.join("gitdir"), "")
                && let Some(root) = dot_git.parent()
                && root.parent() != jobs_folder
            {
                // The user may have started the command in a linked checkout.
                let is_checkout = repo.location.here.as_deref() == Some(root);
                let may_read = is_checkout && self.subject.rights == Rights::Users;
                let is_home = root.canonicalize().is_ok_and(|root| home.starts_with(root));
                self.policy.set(
                    root,
                    if may_read || is_home {
                        Access::Read
                    } else {
                        Access::Hidden
                    },
                );
            }
        }
        Ok(())
    }

    fn clouds(&self) -> &[Cloud] {
        self.subject.agent.map_or(&[], |agent| &agent.clouds)
    }

    fn hide_credentials(&mut self) {
        let rights = self.subject.rights;
        let mut secret = credentials::files(self.env, self.subject.config, self.clouds());
        secret.extend(agents::login_folders());
        for path in secret {
            // `setup` may use them, and `writable = ["~"]` still doesn't let it change them.
            let access = if rights == Rights::Users {
                Access::Read
            } else {
                Access::Hidden
            };
            self.policy.narrow(path, access);
        }
        if rights == Rights::Users {
            // The agent's socket is in `/tmp` as a rule, which may be private.
            if let Some(socket) = credentials::socket_in(self.env, "SSH_AUTH_SOCK") {
                self.show(socket);
            }
            return;
        }
        for socket in credentials::session_sockets(self.env) {
            self.policy.narrow(socket, Access::NoSockets);
        }
        for socket in credentials::container_sockets(self.env) {
            if rights == Rights::Containers {
                self.policy.widen(socket, Access::Read);
            } else {
                self.policy.narrow(socket, Access::NoSockets);
            }
        }
    }

    fn open_own_folders(&mut self) {
        if let Some(all_jobs) = self.subject.scratch.folder().parent() {
            self.policy.set(all_jobs, Access::Hidden);
        }
        self.policy.set(self.subject.scratch.folder(), Access::Read);
        self.policy
            .set(self.subject.scratch.tmpdir(), Access::Write);
        self.policy.set(self.caches, Access::Write);
        self.policy.set(self.subject.root, Access::Write);
        for folder in &self.subject.own_folders {
            self.policy.set(folder, Access::Write);
        }
    }

    /// The stage's own command, the user's hooks and their virtualenv may lie in the checkout.
    fn open_programs(&mut self) -> Result<()> {
        let repo = &self.subject.project.repo;
        let Some(main) = repo.location.main.as_deref() else {
            return Ok(());
        };
        let mut programs = Vec::from_iter(self.subject.virtualenv.clone());
        if let Some(agent) = self.subject.agent {
            programs.extend(
                agent
                    .program
                    .iter()
                    .flat_map(|program| installation(main, program)),
            );
        }
        if let Some(folder) = self.subject.config.get("core.hooksPath") {
            programs.push(files::expand_home(folder));
        }
        let mut scripts = Vec::new();
        for hook in repo.hook_files()? {
            if hook.is_symlink() {
                programs.extend(installation(main, &hook));
            }
            if hook.is_file() {
                scripts.extend(files::read(&hook)?.unwrap_or_default());
            }
        }
        // The `pre-commit` tool writes the path of its Python into the hook.
        for name in [".venv", "venv"] {
            if scripts.contains_str(files::bytes_of(&main.join(name))) {
                programs.push(main.join(name));
            }
        }
        // `git agent list` works in a stage.
        programs.push(main.join(crate::config::FILE));
        for program in programs
            .iter()
            .filter(|path| path.is_absolute() && *path != main)
        {
            self.policy.widen(program, Access::Read);
        }
        Ok(())
    }

    fn open_client(&mut self) {
        let Some(agent) = self.subject.agent else {
            return;
        };
        for folder in &agent.folders {
            self.policy.set(folder, Access::Write);
        }
        for file in &agent.files {
            self.policy.widen(file, Access::Read);
        }
        if self.can_mount {
            for path in agent.settings.iter().chain(&agent.self_updated) {
                self.policy.set(path, Access::Read);
            }
        }
    }

    fn apply_settings(&mut self) -> Result<()> {
        let settings = self.subject.settings;
        let top = self.subject.project.repo.home();
        for name in settings.readable.get()? {
            let path = top.join(files::expand_home(name));
            self.policy.widen(&path, Access::Read);
            if let Ok(path) = path.canonicalize()
                && path.starts_with("/tmp")
                && !self.policy.has_rule_at_or_below(&path)
            {
                self.show(path);
            }
        }
        for name in settings.writable.get()? {
            let path = top.join(files::expand_home(name));
            // A name such as `docker.sock` is no folder's, and a folder there would be in the way.
            if !files::occupied(&path) && (path.extension().is_none() || name.ends_with('/')) {
                std::fs::create_dir_all(&path).at(&path)?;
            }
            self.policy.set(&path, Access::Write);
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

    fn stand_in_for_checkout(&mut self) -> Result<()> {
        let repo = &self.subject.project.repo;
        let Some(main) = repo.location.main.as_deref() else {
            return Ok(());
        };
        if self.policy.access(main) != Access::Hidden {
            return Ok(());
        }
        let root = self.subject.root;
        let is_nested = root.starts_with(main);
        let is_python = self.env.get("GIT_AGENT_CHECKOUTS").is_some();
        for entry in files::children(root)? {
            let name = files::name(&entry);
            // Tools in a nested worktree look upwards, and would find its settings twice. But Python
            // drops an editable install whose folder is missing.
            let is_source = entry.is_dir() && !name.starts_with('.') && name != "node_modules";
            if !is_nested || (is_python && is_source) {
                self.link(&main.join(entry.strip_prefix(root)?), entry.clone())?;
            }
        }
        if self.can_mount || !is_nested {
            return Ok(());
        }
        // Cargo and pytest look upwards, and fail on a file that they can see and not read.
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

    /// Has a path in the hidden checkout lead to `own`, but for what the stage may read there.
    fn link(&mut self, path: &Path, own: PathBuf) -> Result<()> {
        if !self.policy.has_rule_at_or_below(path) {
            self.policy.links.push(Link {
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
        if self.subject.rights == Rights::Users {
            return Ok(());
        }
        let mut withheld = credentials::variables(self.env);
        if let Some(agent) = self.subject.agent {
            withheld.retain(|name| {
                !credentials::is_for_a_model(name, &agent.clouds) && !agent.variables.contains(name)
            });
        }
        for name in self.subject.settings.pass_env.get()? {
            withheld.retain(|withheld| withheld != name);
            // A variable that names a socket is of no use without it.
            if let Some(socket) = credentials::socket_in(self.env, name) {
                self.policy.widen(&socket, Access::Read);
                self.show(socket);
            }
        }
        self.policy.withheld = withheld;
        Ok(())
    }
}

/// What a program in the checkout needs to run: its packages if it is installed there, and
/// otherwise its folder.
fn installation(main: &Path, program: &Path) -> Vec<PathBuf> {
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
