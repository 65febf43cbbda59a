//! Compares the chosen checks with the project's CI, to name what only CI does.

use super::{CheckChooser, LINT_WORDS};
use crate::config::starter::ci::{self, CiCommands};
use crate::config::starter::settings::{Gap, in_folder};
use crate::config::starter::tasks::Step;
use crate::error::Result;

impl CheckChooser<'_> {
    pub(super) fn add_gaps_from_ci(&mut self) -> Result<()> {
        let ci = CiCommands::of(self.package)?;
        self.settings.gaps.extend(ci.services().map(Gap::Service));
        let foreign = ci.foreign_workflows().into_iter().map(String::from);
        self.settings.gaps.extend(foreign.map(Gap::ForeignWorkflow));
        let opens_browser = |step: &Step| step.command.has("playwright test");
        if self.steps.iter().any(opens_browser) {
            self.settings.gaps.push(Gap::Service(ci::BROWSERS));
        }
        for command in [self.test_programs_of(&ci), self.tasks_left_out(&ci)].concat() {
            let command = in_folder(&self.package.path, &command);
            self.settings.gaps.push(Gap::OnlyInCi(command));
        }
        Ok(())
    }

    /// Returns the project's own programs for tests that CI starts, such as `scripts/test.sh`.
    fn test_programs_of(&self, ci: &CiCommands) -> Vec<String> {
        let mut programs = Vec::new();
        for line in ci.lines() {
            let is_program = |word: &&String| !["bash", "sh"].contains(&word.as_str());
            if let Some(program) = line.0.iter().find(is_program)
                && program.contains('/')
                && program.contains("test")
                && which::which(self.package.folder.0.join(program)).is_ok()
            {
                programs.push(program.clone());
            }
        }
        programs
    }

    /// Returns the commands of the tasks for tests and linters that CI runs, and that do more than the
    /// checks.
    fn tasks_left_out(&self, ci: &CiCommands) -> Vec<String> {
        let mut commands = Vec::new();
        for tasks in [&self.package.scripts].into_iter().chain(self.runners) {
            for name in tasks.names() {
                let is_check =
                    name.contains("test") || LINT_WORDS.iter().any(|word| name.contains(word));
                if !is_check || !ci.lines().any(|line| tasks.is_called_by(name, line)) {
                    continue;
                }
                let steps = tasks.steps(name, &self.member_scripts);
                let is_fit = steps.iter().all(|step| step.command.unfit().is_none());
                if is_fit && steps.iter().any(|step| !self.steps.contains(step)) {
                    commands.push(tasks.command(name));
                }
            }
        }
        commands
    }
}
