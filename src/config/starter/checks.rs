//! Chooses the checks for one package and the members of its workspace: its tests, its build and its
//! linters, each of them once.

use super::ci::{self, CiCommands};
use super::command::{SimpleCommand, Unfit};
use super::linters::{LINTERS, Linter};
use super::packages::Package;
use super::settings::{CheckKind, Gap, StarterCheck, StarterSettings, in_folder};
use super::tasks::{Step, Tasks};
use super::toolchains::Language;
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

/// The scripts that become checks whatever they run.
#[rustfmt::skip]
const OTHER_SCRIPTS: [(&str, CheckKind); 5] = [
    ("build", CheckKind::Build), ("compile", CheckKind::Build),
    ("lint", CheckKind::Lint), ("typecheck", CheckKind::Lint), ("type-check", CheckKind::Lint),
];

/// Another task that runs a linter is taken only if its name has one of these. A task such as
/// `release` may run a linter too, among other things.
#[rustfmt::skip]
const LINT_WORDS: [&str; 12] = [
    "lint", "type", "check", "format", "fmt", "style", "tsc", "prettier", "clippy", "mypy", "ruff", "pyright",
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

pub(super) struct CheckChooser<'a> {
    package: &'a Package,
    /// The targets of `just` and `make` in the package's folder.
    runners: &'a [Tasks],
    member_scripts: Vec<&'a Tasks>,
    /// Everything that the checks chosen so far run.
    steps: Vec<Step>,
    settings: StarterSettings,
}

impl<'a> CheckChooser<'a> {
    /// Returns settings with no setup yet. `taken` has the checks of the packages before this one,
    /// one of which may already run `make test` in this folder.
    pub fn choose(
        package: &'a Package,
        runners: &'a [Tasks],
        taken: &StarterSettings,
    ) -> Result<StarterSettings> {
        let members = package.members.iter();
        let mut chooser = Self {
            package,
            runners,
            member_scripts: members.map(|member| &member.scripts).collect(),
            steps: Vec::new(),
            settings: StarterSettings::default(),
        };
        chooser.add_tests(taken)?;
        for (name, kind) in OTHER_SCRIPTS {
            chooser.add_task(package, &package.scripts, name, kind);
        }
        if let Some(lint) = package.toolchain.lint {
            chooser.add_command(package, lint, CheckKind::Lint);
        }
        let members = package.members.iter();
        let members: Vec<_> = members
            .filter(|member| member.outside_product().is_none())
            .collect();
        for member in &members {
            chooser.add_member(member)?;
        }
        chooser.add_linters(package)?;
        if package.toolchain.language == Language::Python {
            for member in &members {
                chooser.add_linters(member)?;
            }
        }
        if chooser.settings.has_checks() {
            chooser.add_gaps_from_ci()?;
        }
        let uses_docker = |step: &Step| step.command.program().starts_with("docker");
        chooser.settings.needs_docker = chooser.steps.iter().any(uses_docker);
        Ok(chooser.settings)
    }

    /// Prefers the package's own script, then a target of `just` or `make`, then the toolchain's
    /// usual command.
    fn add_tests(&mut self, taken: &StarterSettings) -> Result<()> {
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

    /// Names the tasks and scripts for tests and linters that CI runs, and that the checks don't cover.
    fn add_gaps_from_ci(&mut self) -> Result<()> {
        let ci = CiCommands::of(self.package)?;
        self.settings.gaps.extend(ci.services().map(Gap::Service));
        if self
            .steps
            .iter()
            .any(|step| step.command.has("playwright test"))
        {
            self.settings.gaps.push(Gap::Service(ci::BROWSERS));
        }
        for line in ci.lines() {
            let script = line
                .0
                .iter()
                .find(|word| !["bash", "sh"].contains(&word.as_str()));
            if let Some(script) =
                script.filter(|script| script.contains('/') && script.contains("test"))
                && which::which(self.package.folder.0.join(script)).is_ok()
            {
                self.settings
                    .gaps
                    .push(Gap::OnlyInCi(in_folder(&self.package.path, script)));
            }
        }
        for tasks in [&self.package.scripts].into_iter().chain(self.runners) {
            for name in tasks.names() {
                let is_check =
                    name.contains("test") || LINT_WORDS.iter().any(|word| name.contains(word));
                let steps = tasks.steps(name, &self.member_scripts);
                let is_left_out = steps.iter().any(|step| !self.steps.contains(step))
                    && steps.iter().all(|step| step.command.unfit().is_none());
                if is_check && is_left_out && ci.lines().any(|line| tasks.is_called_by(name, line))
                {
                    self.settings.gaps.push(Gap::OnlyInCi(in_folder(
                        &self.package.path,
                        &tasks.command(name),
                    )));
                }
            }
        }
        Ok(())
    }

    /// Adds those of a member's checks that the workspace's own checks don't cover.
    fn add_member(&mut self, member: &Package) -> Result<()> {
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

    fn add_linters(&mut self, package: &Package) -> Result<()> {
        let ci = CiCommands::of(package)?;
        for linter in LINTERS {
            // A linter that runs at the top of a workspace, or in its members, needs no second check.
            let is_run = self.steps.iter().any(|step| {
                let is_near = package.path == self.package.path
                    || [&package.path, &self.package.path].contains(&&step.folder);
                is_near && step.command.has_any(linter.commands) && step.command.unfit().is_none()
            });
            // A `lint` script is the project's way to run ESLint, whatever program it starts.
            let has_script = linter.package == "eslint"
                && self.settings.has_check_ending(&package.path, " lint");
            if linter.language == package.toolchain.language && !is_run && !has_script {
                self.add_linter(package, linter, &ci)?;
            }
        }
        Ok(())
    }

    /// Prefers the project's own task for the linter, then its command in CI, then the usual one.
    fn add_linter(&mut self, package: &Package, linter: &Linter, ci: &CiCommands) -> Result<()> {
        let task = self.task_running(package, linter);
        let name = linter.commands[0];
        let in_ci = ci.calls(name).find(|command| command.unfit().is_none());
        let in_ci = in_ci.map(|command| command.0.join(" "));
        let is_provided =
            linter.is_available(&package.folder)? || linter.is_available(&self.package.folder)?;
        let is_set_up = task.is_some()
            || package.folder.has_any_sign(linter.signs)?
            || is_provided && ci.mentions(name)
// CI runs Go's linters through actions, and no manifest lists them.
|| linter.language == Language::Go && ci.names(linter.program());
        if !is_set_up {
            return Ok(());
        }
        // A linter that CI doesn't run is only set up for editors, and may well fail. The `tsconfig.json`
        // at the top of a workspace is usually only there to be extended.
        let is_guess_unsafe = ci::exists(&package.top)? && !ci.names(linter.program())
            || linter.package == "typescript" && !package.members.is_empty();
        let usual = package
            .folder
            .first_applicable(linter.check)?
            .filter(|_| !is_guess_unsafe);
        if !is_provided {
            self.settings
                .gaps
                .push(Gap::LinterNotInstalled(linter.package));
        } else if let Some((tasks, name)) = task {
            self.settings.tools.push(linter.package);
            self.add_task(package, tasks, name, CheckKind::Lint);
        } else if let Some(command) = in_ci.as_deref().or(usual) {
            self.settings.tools.push(linter.package);
            let command = format!("{}{command}", package.toolchain.launcher);
            self.add_command(package, &command, CheckKind::Lint);
        } else {
            self.settings.gaps.push(Gap::LinterNotRun(linter.package));
        }
        Ok(())
    }

    /// Returns the task that runs the linter, and the fewest other programs.
    fn task_running(&self, package: &Package, linter: &Linter) -> Option<(&'a Tasks, &'a str)> {
        if package.path != self.package.path {
            return None;
        }
        let mut candidates = Vec::new();
        for tasks in [&self.package.scripts].into_iter().chain(self.runners) {
            for name in tasks.names() {
                let steps = tasks.steps(name, &self.member_scripts);
                let runs_it = |step: &Step| step.command.has_any(linter.commands);
                if LINT_WORDS.iter().any(|word| name.contains(word))
                    && steps.iter().any(runs_it)
                    && steps.iter().all(|step| step.command.unfit().is_none())
                {
                    candidates.push(((steps.len(), name.len()), (tasks, name)));
                }
            }
        }
        let best = candidates.into_iter().min_by_key(|(size, _)| *size);
        best.map(|(_, task)| task)
    }

    /// Makes a task a check, unless the checks already do all that it does. Returns `false` if there
    /// is no such task, or if it is unfit.
    fn add_task(&mut self, package: &Package, tasks: &Tasks, name: &str, kind: CheckKind) -> bool {
        if !tasks.has(name) {
            return false;
        }
        let run = format!("{}{}", package.toolchain.prefix, tasks.command(name));
        let check = StarterCheck::new(&package.path, run, kind);
        let steps = tasks.steps(name, &self.member_scripts);
        let mut unfit = steps.iter().filter_map(|step| step.command.unfit());
        // A build may format the files that it has generated.
        if let Some(why) = unfit.find(|why| kind != CheckKind::Build || *why == Unfit::NeverEnds) {
            self.settings.gaps.push(Gap::Unfit(check.command(), why));
            return false;
        }
        if steps.is_empty() || steps.iter().any(|step| !self.steps.contains(step)) {
            self.steps.extend(steps);
            self.settings.checks.push(check);
        }
        true
    }

    fn add_command(&mut self, package: &Package, command: &str, kind: CheckKind) {
        for command in SimpleCommand::all_in(command) {
            let folder = package.path.clone();
            self.steps.push(Step { folder, command });
        }
        let run = format!("{}{command}", package.toolchain.prefix);
        let check = StarterCheck::new(&package.path, run, kind);
        self.settings.checks.push(check);
    }

    /// Returns whether a check runs one of these commands in the package's folder.
    fn runs(&self, package: &Package, commands: &[&str]) -> bool {
        let mut steps = self.steps.iter();
        steps.any(|step| step.folder == package.path && step.command.has_any(commands))
    }
}
