//! The one place that spawns git. Each call is pinned to a git directory, so that it can't wander
//! up into another checkout, and starts from an environment that no hook or alias has coloured.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use super::Oid;
use crate::error::{Report, Result, WrapErr, refusal};
use crate::files::{self, Lock};
use crate::process::{self, Env};
use crate::text::{self, KIB};

/// Tells a hook which repository git-agent fired it in.
pub const HOOK_VARIABLE: &str = "GIT_AGENT_HOOK";

/// `git rev-parse --local-env-vars`, less the two that carry `git -c`, plus those that would
/// change what a pathspec, a ref or a reflog entry means.
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// What a commit hook is told about the commit in hand, and which is not true of any other.
const COMMIT_VARIABLES: &[&str] = &[
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_DATE",
    "GIT_EDITOR",
];

/// This process's environment, fit for a child that works in another worktree.
pub fn environment() -> Env {
    static CLEARED: LazyLock<Env> = LazyLock::new(|| {
        let in_commit_hook = ["GIT_INDEX_FILE", "GIT_AUTHOR_DATE"]
            .iter()
            .all(|name| std::env::var_os(name).is_some());
        Env::inherited(
            &[
                REPOSITORY_VARIABLES,
                if in_commit_hook {
                    COMMIT_VARIABLES
                } else {
                    &[]
                },
            ]
            .concat(),
        )
    });
    CLEARED.clone()
}

/// Gives every git that runs under `env` one more setting.
pub fn add_config(env: &mut Env, key: &str, value: impl AsRef<OsStr>) {
    let count: usize = env
        .get("GIT_CONFIG_COUNT")
        .and_then(|count| count.parse().ok())
        .unwrap_or(0);
    env.set(format!("GIT_CONFIG_KEY_{count}"), key);
    env.set(format!("GIT_CONFIG_VALUE_{count}"), value);
    env.set("GIT_CONFIG_COUNT", (count + 1).to_string());
}

static TRACE: OnceLock<fn(&str)> = OnceLock::new();

/// Has `trace` called with each git command, as it starts.
pub fn trace_with(trace: fn(&str)) {
    let _ = TRACE.set(trace);
}

/// `git!(place, "merge", "--no-ff", &oid)`: a [`Git`] for a repository or a worktree.
macro_rules! git {
    ($place:expr $(, $arg:expr)* $(,)?) => {
        $place.git()$(.arg($arg))*
    };
}
pub(crate) use git;

#[must_use]
pub struct Git {
    dir: PathBuf,
    env: Env,
    args: Vec<OsString>,
    input: Input,
}

enum Input {
    Nothing,
    Bytes(Vec<u8>),
    Lock(std::io::Result<std::fs::File>),
}

pub struct Output {
    pub code: u8,
    pub stdout: Vec<u8>,
    stderr: String,
    name: String,
}

impl Git {
    /// A git that finds its own repository from `dir`, if it needs one.
    pub fn unpinned(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            env: environment(),
            args: Vec::new(),
            input: Input::Nothing,
        }
    }

    pub(super) fn pinned(common: &Path, git_dir: &Path, dir: &Path) -> Self {
        (Self::unpinned(dir)
            .env("GIT_DIR", git_dir)
            .env(HOOK_VARIABLE, common))
        // Reading must never take a lock that an agent's git needs.
        .env("GIT_OPTIONAL_LOCKS", "0")
        // Upkeep that git detaches would outlive the locks that keep it apart from other jobs.
        .config("gc.auto", "0")
        .config("maintenance.auto", "false")
        .config("submodule.recurse", "false")
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn arg_if(self, condition: bool, arg: &str) -> Self {
        self.args(condition.then_some(arg))
    }

    /// Runs in another folder, with the same git directory.
    pub fn at(self, dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            ..self
        }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.set(name, value);
        self
    }

    pub fn config(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        add_config(&mut self.env, key, value);
        self
    }

    /// Works on a scratch index, which is whole in its one file.
    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
            .config("core.splitIndex", "false")
            .config("core.fsmonitor", "false")
    }

    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            input: Input::Bytes(bytes.into()),
            ..self
        }
    }

    /// Names paths on standard input, where there is no limit on their number and no globbing.
    pub fn paths<'a>(self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let literal = self.env("GIT_LITERAL_PATHSPECS", "1");
        literal
            .args(["--pathspec-from-file=-", "--pathspec-file-nul"])
            .input(nul_joined(paths))
    }

    /// Keeps `lock` held for as long as this git runs, even if git-agent is killed.
    pub fn holding(self, lock: &Lock) -> Self {
        Self {
            input: Input::Lock(lock.as_stdin()),
            ..self
        }
    }

    fn expression(&self) -> duct::Expression {
        if let Some(trace) = TRACE.get() {
            let words: Vec<_> = self
                .args
                .iter()
                .map(|arg| text::quoted(&arg.to_string_lossy()))
                .collect();
            trace(&format!("git {}", words.join(" ")));
        }
        self.env.apply(&duct::cmd("git", &self.args)).dir(&self.dir)
    }

    /// Runs git, whatever its exit code.
    pub fn output(self) -> Result<Output> {
        // A file, because a daemon that a hook leaves behind would hold a pipe open for ever.
        let mut stderr = tempfile::tempfile().wrap_err("cannot make a temporary file")?;
        let command = self
            .expression()
            .unchecked()
            .stdout_capture()
            .stderr_file(stderr.try_clone()?);
        let command = match self.input {
            Input::Nothing => command.stdin_null(),
            Input::Bytes(bytes) => command.stdin_bytes(bytes),
            Input::Lock(file) => command.stdin_file(file?),
        };
        let output = command
            .run()
            .wrap_err_with(|| format!("cannot run git in '{}'", self.dir.display()))?;
        let mut said = Vec::new();
        stderr.seek(std::io::SeekFrom::Start(
            stderr.metadata()?.len().saturating_sub(16 * KIB as u64),
        ))?;
        stderr.read_to_end(&mut said)?;
        Ok(Output {
            code: process::exit_code(output.status),
            stdout: output.stdout,
            stderr: String::from_utf8_lossy(&said).into_owned(),
            name: self
                .args
                .first()
                .map(|name| name.to_string_lossy().into_owned())
                .unwrap_or_default(),
        })
    }

    /// Runs git, and fails with its own words if it does.
    pub fn run(self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.code == 0 {
            Ok(output.stdout)
        } else {
            Err(output.failure())
        }
    }

    /// Runs a git command that answers by exiting with 0 or 1.
    pub fn holds(self) -> Result<bool> {
        let output = self.output()?;
        if output.code <= 1 {
            Ok(output.code == 0)
        } else {
            Err(output.failure())
        }
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end().to_owned())
    }

    pub fn oid(self) -> Result<Oid> {
        Oid::parse(self.run()?).ok_or_else(|| refusal!("git printed no object id"))
    }

    /// The output of a command that was given `-z`.
    pub fn records(self) -> Result<Vec<Vec<u8>>> {
        Ok(self
            .run()?
            .split(|&byte| byte == 0)
            .filter(|record| !record.is_empty())
            .map(Vec::from)
            .collect())
    }

    pub fn path_list(self) -> Result<Vec<PathBuf>> {
        Ok(self
            .records()?
            .iter()
            .map(|record| files::path_of(record))
            .collect())
    }

    /// The output as it comes, for what may be too large to hold.
    pub fn stream(self) -> Result<impl Read> {
        let command = self.expression().stderr_null();
        let input = if let Input::Bytes(bytes) = self.input {
            bytes
        } else {
            Vec::new()
        };
        Ok(command.stdin_bytes(input).reader()?)
    }

    /// Runs git on the user's terminal, with its own pager and colours.
    pub fn show(self) -> Result<u8> {
        process::foreground(&self.expression())
    }
}

impl Output {
    /// What git and its hooks said.
    pub fn said(&self) -> String {
        let stdout = String::from_utf8_lossy(&self.stdout);
        let words = if self.stderr.trim().is_empty() {
            &*stdout
        } else {
            &self.stderr
        };
        text::tail(text::printable(words).trim(), 4 * KIB)
    }

    pub fn failure(&self) -> Report {
        match self
            .said()
            .trim_start_matches("fatal: ")
            .trim_start_matches("error: ")
        {
            "" => refusal!("git {} failed with exit code {}", self.name, self.code),
            said => refusal!("git {} failed: {said}", self.name),
        }
    }
}

pub fn nul_joined<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| [files::bytes_of(path), b"\0"].concat())
        .collect()
}
