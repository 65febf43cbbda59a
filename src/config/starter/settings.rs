//! The settings that `init` proposes.

/// The settings that are suggested for a project's toolchains.
#[derive(Default)]
pub struct StarterSettings {
    pub setup: Vec<String>,
    /// The checks that run no tests, such as linters and builds.
    pub lints: Vec<String>,
    pub tests: Vec<String>,
    pub(super) warm: Vec<String>,
    pub(super) languages: Vec<&'static str>,
    /// Those of `languages` that a check was found for.
    pub(super) checked_languages: Vec<&'static str>,
    /// The folders with projects that no check was found for.
    pub unchecked: Vec<String>,
}

impl StarterSettings {
    pub fn has_checks(&self) -> bool {
        self.checks().next().is_some()
    }

    pub fn checks(&self) -> impl Iterator<Item = &String> {
        self.lints.iter().chain(&self.tests)
    }

    /// Returns the content of the settings file. `agent` is named in a commented-out example.
    pub fn render(&self, agent: &str) -> String {
        let mut file = String::new();
        file += "# Settings for git-agent. 'git agent --help' lists them all.\n\n";
        file += "# Shell commands for each new worktree.\n";
        if self.setup.is_empty() {
            file += "# setup = [\"./install-dependencies\"]\n\n";
        } else {
            file += &format!("setup = {:?}\n\n", self.setup);
        }
        if !self.warm.is_empty() {
            file += &format!(
                "# Ignored build output that may stay between checks.\nwarm = {:?}\n\n",
                self.warm
            );
        }
        file += "# A job is ready, and a merge lands, only if every check passes.\n";
        for run in self.checks() {
            file += &format!("[[check]]\nrun = {run:?}\n\n");
        }
        if !self.has_checks() {
            file += "# [[check]]\n# run = \"./run-tests\"\n\n";
        }
        file += "# By default the first client on PATH codes and reviews, so each person can use \
            their own.\n";
        file + &format!("# [roles]\n# code = {agent:?}\n# review = {agent:?}\n")
    }
}
