//! The builder for git commands, which is the only place that spawns git. Each command is pinned
//! to a git directory by `GIT_DIR`, so git can't search upwards and find another checkout.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::Oid;
use super::environment::{HOOK_VARIABLE, add_config, environment};
use crate::error::{Result, refusal};
use crate::files::{self, Lock};
use crate::process::{self, Attendance, Env, Helper, HelperInput, HelperOutput, StopConditions};
use crate::text;

/// The git subcommands that run no hook, filter, signer or transport. They can't hang in one of the
/// user's programs and leave no process behind, so they run without the cost of a supervisor.
const SELF_CONTAINED: &[&str] = &[
    "config",
    "diff-tree",
    "for-each-ref",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "show-index",
    "symbolic-ref",
    "unpack-objects",
    "var",
    "version",
];

static TRACE: OnceLock<fn(&str)> = OnceLock::new();

/// Registers a callback that receives each git command line as the command starts.
pub fn trace_with(trace: fn(&str)) {
    TRACE.get_or_init(|| trace);
}

/// Builds a [`Git`] command for a repository or a worktree: `git!(repo, "merge", "--no-ff", &oid)`.
macro_rules! git {
    ($place:expr $(, $arg:expr)* $(,)?) => {
        $place.git()$(.arg($arg))*
    };
}
pub(crate) use git;

type DisableHooks = dyn Fn(&mut Env) -> Result<()> + Send + Sync;

/// A git command that is being built. Methods such as [`Git::run`] and [`Git::text`] run it.
#[must_use]
pub struct Git {
    helper: Helper,
    stop_conditions: StopConditions,
    /// If set, this changes the environment so that hooks are off and filters run in the guard. It
    /// is called only when the command starts, since it has to read the repository's config.
    pub(super) disable_hooks: Option<Box<DisableHooks>>,
}

impl Git {
    /// Creates a command with no `GIT_DIR`. If git needs a repository, it searches from `dir`.
    pub fn unpinned(dir: &Path) -> Self {
        Self {
            helper: Helper::new("git", dir, environment()),
            stop_conditions: StopConditions::default(),
            disable_hooks: None,
        }
    }

    /// Creates a command that runs in `dir` and can use only the git directory `git_dir`.
    pub(super) fn pinned(
        common: &Path,
        git_dir: &Path,
        dir: &Path,
        stop_conditions: &StopConditions,
    ) -> Self {
        let git = Self {
            stop_conditions: stop_conditions.clone(),
            ..Self::unpinned(dir)
        };
        git.env("GIT_DIR", git_dir)
            .env(HOOK_VARIABLE, common)
            // A read-only command must never take a lock that an agent's git needs.
            .env("GIT_OPTIONAL_LOCKS", "0")
            // Git runs automatic maintenance in the background, where it would outlive the locks
            // that stop it from interfering with other jobs.
            .config("gc.auto", "0")
            .config("maintenance.auto", "false")
            .config("submodule.recurse", "false")
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.helper.args.push(arg.as_ref().into());
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for arg in args {
            self = self.arg(arg);
        }
        self
    }

    pub fn arg_if(self, condition: bool, arg: &str) -> Self {
        if condition { self.arg(arg) } else { self }
    }

    /// Sets the working directory of the command. The git directory stays the same.
    pub fn current_dir(mut self, dir: &Path) -> Self {
        self.helper.dir = dir.to_owned();
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.helper.env.set(name, value);
        self
    }

    pub fn config(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        add_config(&mut self.helper.env, key, value);
        self
    }

    /// Makes the command use the scratch index `file`. Split index and fsmonitor are turned off,
    /// so that the file is self-contained.
    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
            .config("core.splitIndex", "false")
            .config("core.fsmonitor", "false")
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.helper.input = HelperInput::Bytes(bytes.into());
        self
    }

    pub fn input_file(mut self, file: std::io::Result<std::fs::File>) -> Self {
        self.helper.input = HelperInput::File(file);
        self
    }

    /// Passes literal pathspecs on standard input, so their number is unlimited and none is a glob.
    pub fn paths<'a>(self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1")
            .args(["--pathspec-from-file=-", "--pathspec-file-nul"])
            .input(nul_joined(paths))
    }

    /// Keeps `lock` held for as long as this git runs, even if git-agent is killed.
    pub fn holding(self, lock: &Lock) -> Self {
        self.input_file(lock.as_stdin())
    }

    /// Lets hooks run in a linked worktree, where they are off by default. Filters then run
    /// outside the guard too.
    pub fn allow_hooks(mut self) -> Self {
        self.disable_hooks = None;
        self
    }

    /// Returns the command with its final arguments and environment, ready to be started.
    pub fn into_helper(mut self) -> Result<Helper> {
        self.trace();
        if let Some(disable_hooks) = &self.disable_hooks {
            disable_hooks(&mut self.helper.env)?;
        }
        Ok(self.helper)
    }

    /// Runs git and returns its output. A non-zero exit code is not an error.
    pub fn output(self) -> Result<HelperOutput> {
        let mut stop_conditions = self.stop_conditions.clone();
        if self.is_self_contained() {
            stop_conditions.attendance = Attendance::Attended;
        }
        self.into_helper()?.run(&stop_conditions)
    }

    /// Runs git. If git fails, returns an error that quotes git's message.
    pub fn run(self) -> Result<()> {
        self.bytes()?;
        Ok(())
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.output()?.require_success()?.stdout)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?)
            .trim_end()
            .to_owned())
    }

    /// Returns the output, or `None` if git exits with 1, which many commands use for "not found".
    pub fn text_if_any(self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.code {
            0 => Ok(Some(
                String::from_utf8_lossy(&output.stdout)
                    .trim_end()
                    .to_owned(),
            )),
            1 => Ok(None),
            _ => Err(output.failure()),
        }
    }

    pub fn oid(self) -> Result<Oid> {
        parse_printed_oid(&self.text()?)
    }

    /// Returns the object id that git prints, or `None` if git exits with 1 for "not found".
    pub fn oid_if_any(self) -> Result<Option<Oid>> {
        match self.text_if_any()? {
            Some(text) => parse_printed_oid(&text).map(Some),
            None => Ok(None),
        }
    }

    /// Returns the object ids that git prints, one on each line.
    pub fn oids(self) -> Result<Vec<Oid>> {
        self.text()?.lines().map(parse_printed_oid).collect()
    }

    /// Returns the non-empty NUL-separated records that a command prints when given `-z`.
    pub fn records(self) -> Result<Vec<Vec<u8>>> {
        let bytes = self.bytes()?;
        let records = bytes
            .split(|&byte| byte == 0)
            .filter(|record| !record.is_empty());
        Ok(records.map(Vec::from).collect())
    }

    /// Returns the NUL-separated paths that a command prints when given `-z`.
    pub fn path_list(self) -> Result<Vec<PathBuf>> {
        Ok(self
            .records()?
            .iter()
            .map(|record| files::path_from_bytes(record))
            .collect())
    }

    /// Streams output that may be too large to keep in memory. If git fails, the last read returns
    /// an error.
    pub fn stream(self) -> Result<impl Read> {
        let helper = self.into_helper()?;
        let command = helper.expression().stderr_null();
        let command = match helper.input {
            HelperInput::Bytes(bytes) => command.stdin_bytes(bytes),
            HelperInput::Nothing | HelperInput::File(_) => command.stdin_null(),
        };
        Ok(command.reader()?)
    }

    /// Runs git on the user's terminal, with git's own pager and colours. Returns the exit code.
    pub fn run_on_terminal(self) -> Result<u8> {
        process::foreground(&self.into_helper()?.expression())
    }

    fn is_self_contained(&self) -> bool {
        let subcommand = self.helper.args.first();
        subcommand.is_some_and(|subcommand| SELF_CONTAINED.iter().any(|name| subcommand == name))
    }

    fn trace(&self) {
        let Some(trace) = TRACE.get() else { return };
        let mut line = String::from("git");
        for arg in &self.helper.args {
            line.push(' ');
            line += &text::shell_quoted(&arg.to_string_lossy());
        }
        trace(&line);
    }
}

fn parse_printed_oid(text: &str) -> Result<Oid> {
    Oid::parse(text).ok_or_else(|| refusal!("git printed no object id"))
}

pub fn nul_joined<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    let mut joined = Vec::new();
    for path in paths {
        joined.extend_from_slice(files::path_bytes(path));
        joined.push(0);
    }
    joined
}

/// Formats object ids one on each line, as input for a git command.
pub fn oid_lines(oids: &[Oid]) -> String {
    oids.iter().map(|oid| format!("{oid}\n")).collect()
}
