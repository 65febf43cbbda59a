//! Chooses the commands that run the tests of a package, and of each member of its workspace.

use super::{CheckChooser, OTHER_SCRIPTS};
use crate::config::starter::ci::CiCommands;
use crate::config::starter::packages::Package;
use crate::config::starter::settings::{CheckKind, Gap, StarterSettings};
use crate::config::starter::tasks::Step;
use crate::config::starter::toolchains::Language;
use crate::error::Result;

/// The names of a test script, in order of preference.
const TEST_SCRIPTS: [&str; 6] = [
    "test",
    "test:ci",
    "test:run",
    "test:unit",
    "tests",
    "test-ci",
];

/// The test runners that, started at the top of a workspace, find the tests of its members.
const TEST_RUNNERS: [&str; 7] = [
    "ava",
    "bun test",
    "jest",
    "mocha",
    "node --test",
    "tap",
    "vitest",
];

impl CheckChooser<'_> {
    /// Prefers the package's own script, then a target of `just` or `make`, then the toolchain's
    /// usual command.
    pub(super) fn add_tests(&mut self, taken: &StarterSettings) -> Result<()> {
        let package = self.package;
        if self.add_test_script(package) {
            return Ok(());
        }
        for runner in self.runners {
            for name in ["test", "tests"] {
                let is_taken = taken.has_check_ending(&package.path, &runner.command(name));
                // Such a recipe expects a virtualenv of its own, and not the one that `setup` makes.
                let activates = runner
                    .steps(name, &[])
                    .iter()
                    .any(|step| step.command.has("activate"));
                if package.toolchain.prefers_task_runner
                    && !is_taken
                    && !activates
                    && self.add_task(package, runner, name, CheckKind::Test)
                {
                    return Ok(());
                }
            }
        }
        if let Some(test) = package.folder.first_applicable(package.toolchain.test)? {
            let options = if package.toolchain.language == Language::Rust {
                self.feature_options()?
            } else {
                ""
            };
            self.add_command(package, &format!("{test}{options}"), CheckKind::Test);
        }
        Ok(())
    }

    /// Cargo doesn't even compile the code of an optional feature unless it is asked to. Features may
    /// exclude each other, so all are turned on only if CI does that for the whole workspace.
    fn feature_options(&mut self) -> Result<&'static str> {
        let ci = CiCommands::of(self.package)?;
        let mut tests = ci
            .lines()
            .filter(|line| line.has("cargo test --all-features"));
        if tests.any(|line| !line.has_any(&["-p", "--package"])) {
            return Ok(" --all-features");
        }
        if ["cargo --features", "cargo --all-features", "cargo hack"]
            .iter()
            .any(|words| ci.mentions(words))
        {
            self.settings.gaps.push(Gap::OptionalFeatures);
        }
        Ok("")
    }

    fn add_test_script(&mut self, package: &Package) -> bool {
        let scripts = &package.scripts;
        let runs_tests = |name: &&str| {
            name.starts_with("test")
                && scripts
                    .steps(name, &[])
                    .iter()
                    .any(|step| step.command.has_any(&TEST_RUNNERS))
        };
        let mut names = TEST_SCRIPTS
            .into_iter()
            .chain(scripts.names().filter(runs_tests));
        names.any(|name| self.add_task(package, scripts, name, CheckKind::Test))
    }

    /// Adds those of a member's checks that the workspace's own checks don't cover.
    pub(super) fn add_member(&mut self, member: &Package) -> Result<()> {
        let is_tested = match member.toolchain.language {
            Language::JavaScript => self.add_javascript_member(member),
            Language::Python => self.add_python_member(member)?,
            // The workspace's own test command builds and tests every member.
            _ => true,
        };
        if !is_tested {
            self.settings.gaps.push(Gap::Untested(member.path.clone()));
        }
        Ok(())
    }

    fn add_javascript_member(&mut self, member: &Package) -> bool {
        for (name, kind) in OTHER_SCRIPTS {
            if !self.package.scripts.has(name) {
                self.add_task(member, &member.scripts, name, kind);
            }
        }
        let own = member.scripts.steps("test", &[]);
        let is_run_from_top = TEST_RUNNERS.iter().any(|runner| {
            let runs_it = |step: &Step| step.command.has(runner);
            self.runs(self.package, &[runner]) && (own.is_empty() || own.iter().any(runs_it))
        });
        is_run_from_top || self.add_test_script(member) || self.runs(member, &TEST_RUNNERS)
    }

    /// pytest at the top collects the tests of every member, unless `testpaths` limits it.
    fn add_python_member(&mut self, member: &Package) -> Result<bool> {
        let top = self.package;
        let is_top_tested = self.settings.has_tests_in(&top.path);
        let project = top.folder.toml("pyproject.toml")?;
        let pytest = project["tool"]["pytest"].to_string();
        let is_collected = !pytest.contains("testpaths") || pytest.contains(&member.path);
        let has_own_tests = member.folder.has("tests")? || member.folder.has("test")?;
        if !has_own_tests || is_top_tested && is_collected {
            return Ok(is_top_tested);
        }
        self.add_command(member, "pytest", CheckKind::Test);
        Ok(true)
    }

    /// Returns whether a check runs one of these commands in the package's folder.
    fn runs(&self, package: &Package, commands: &[&str]) -> bool {
        let mut steps = self.steps.iter();
        steps.any(|step| step.folder == package.path && step.command.has_any(commands))
    }
}
