//! Chooses the checks for one package and the members of its workspace: its tests, its build and its
//! linters, each of them once.

mod gaps;
mod linters;
mod suites;

use super::command::{SimpleCommand, Unfit};
use super::packages::Package;
use super::settings::{CheckKind, Gap, StarterCheck, StarterSettings};
use super::tasks::{Step, Tasks};
use super::toolchains::Language;
use crate::error::Result;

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
}
