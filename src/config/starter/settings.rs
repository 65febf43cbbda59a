//! The settings that `init` proposes, and the file that it writes them in.

use super::command::Unfit;
use crate::config::worktree_dir::{self, NestingHazard};
use crate::text;

/// The settings that are suggested for a project.
#[derive(Default)]
pub struct StarterSettings {
    pub setup: Vec<String>,
    pub(super) checks: Vec<StarterCheck>,
    pub(super) warm: Vec<String>,
    /// The packages of the linters that the checks run, for `setup` to install.
    pub(super) tools: Vec<&'static str>,
    pub gaps: Vec<Gap>,
    /// The reasons for keeping the worktrees beside the checkout.
    pub hazards: Vec<NestingHazard>,
    /// Whether the tests seem to start containers, which the guard prevents.
    pub needs_docker: bool,
}

pub(super) struct StarterCheck {
    /// The folder that it runs in, from the top of the checkout.
    folder: String,
    run: String,
    pub kind: CheckKind,
}

/// The kinds of check, in the order in which they run. The others may need the build's output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CheckKind {
    Build,
    Lint,
    Test,
}

/// Something in the project that the proposed checks leave out.
#[derive(PartialEq)]
pub enum Gap {
    /// The folder of a package for which no tests were found.
    Untested(String),
    /// A folder such as `examples`, whose packages were not looked at.
    OutsideProduct(String),
    /// A command of the project's that can't be a check.
    Unfit(String, Unfit),
    /// A linter that is set up, but that is neither a dependency nor, for Rust and Go, on PATH.
    LinterNotInstalled(&'static str),
    /// A linter that is set up, but for which no command was found.
    LinterNotRun(&'static str),
    /// A database or a browser that CI gives the tests.
    Service(&'static str),
    /// A task for tests or linters that CI runs and the checks don't.
    OnlyInCi(String),
    /// A workflow that CI takes from another repository.
    ForeignWorkflow(String),
    /// A folder of tests at the top of the checkout, where no check runs tests.
    TestFolder(&'static str),
    /// CI builds optional features of a crate, and the checks don't.
    OptionalFeatures,
}

impl StarterCheck {
    pub fn new(folder: &str, run: String, kind: CheckKind) -> Self {
        Self {
            folder: folder.to_owned(),
            run,
            kind,
        }
    }

    pub fn command(&self) -> String {
        in_folder(&self.folder, &self.run)
    }

    /// The limits only end a check that hangs, so they leave room for a first build.
    fn timeout(&self) -> &'static str {
        match self.kind {
            CheckKind::Lint => "15m",
            CheckKind::Build | CheckKind::Test => "30m",
        }
    }
}

/// Returns a shell command that runs `command` in a folder of the worktree.
pub(super) fn in_folder(folder: &str, command: &str) -> String {
    if folder.is_empty() {
        return command.to_owned();
    }
    let folder = text::shell_quoted(&format!("./{folder}"));
    format!("cd {folder} && {command}")
}

impl StarterSettings {
    pub fn has_checks(&self) -> bool {
        !self.checks.is_empty()
    }

    pub fn has_tests(&self) -> bool {
        let mut checks = self.checks.iter();
        checks.any(|check| check.kind == CheckKind::Test)
    }

    pub(super) fn has_tests_in(&self, folder: &str) -> bool {
        let mut checks = self.checks.iter();
        checks.any(|check| check.folder == folder && check.kind == CheckKind::Test)
    }

    pub(super) fn has_check_ending(&self, folder: &str, end: &str) -> bool {
        let mut checks = self.checks.iter();
        checks.any(|check| check.folder == folder && check.run.ends_with(end))
    }

    /// Returns the shell command of each check.
    pub fn checks(&self) -> impl Iterator<Item = String> {
        self.checks.iter().map(StarterCheck::command)
    }

    /// Returns the content of the settings file. `agent` is named in a commented-out example.
    pub fn render(&self, agent: &str) -> String {
        let mut file = String::new();
        file += "# Settings for git-agent. 'git agent --help' lists them all.\n\n";
        if !self.hazards.is_empty() {
            file += "# The project's tools would trip over worktrees inside the checkout.\n";
            file += &format!("worktree_dir = {:?}\n\n", worktree_dir::BESIDE);
        }
        file += "# Shell commands for each new worktree.\n";
        if self.setup.is_empty() {
            file += "# setup = [\"./install-dependencies\"]\n\n";
        } else {
            file += &format!("setup = {}\n\n", toml::Value::from(self.setup.clone()));
        }
        if !self.warm.is_empty() {
            file += "# Ignored build output that may stay between checks.\n";
            file += &format!("warm = {}\n\n", toml::Value::from(self.warm.clone()));
        }
        file += "# A job is ready, and a merge lands, only if every check passes.\n";
        for check in &self.checks {
            let run = toml::Value::from(check.command());
            file += &format!(
                "[[check]]\nrun = {run}\ntimeout = {:?}\n\n",
                check.timeout()
            );
        }
        if !self.has_checks() {
            file += "# [[check]]\n# run = \"./run-tests\"\n\n";
        }
        file += "# By default the first client on PATH codes and reviews, so each person can use \
            their own.\n";
        file + &format!("# [roles]\n# code = {agent:?}\n# review = {agent:?}\n")
    }
}
