//! Chooses a command for each linter and type checker that a package has set up.

use super::{CheckChooser, LINT_WORDS};
use crate::config::starter::ci::{self, CiCommands};
use crate::config::starter::linter_table::{LINTERS, Linter};
use crate::config::starter::packages::Package;
use crate::config::starter::settings::{CheckKind, Gap};
use crate::config::starter::tasks::{Step, Tasks};
use crate::config::starter::toolchains::Language;
use crate::error::Result;

impl<'a> CheckChooser<'a> {
    pub(super) fn add_linters(&mut self, package: &Package) -> Result<()> {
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
        // CI runs Go's linters through actions, and no manifest lists them.
        let is_in_ci = match linter.language {
            Language::Go => ci.names(linter.program()),
            _ => is_provided && ci.mentions(name),
        };
        if task.is_none() && !is_in_ci && !package.folder.has_any_sign(linter.signs)? {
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
}
