//! Generates the initial `.ithyno.toml` for `init`, by detecting from a project's files how it is
//! set up, built and tested.

mod folder;
mod python;
mod settings;
mod subprojects;
mod toolchains;

use std::path::Path;

use self::folder::ProjectFolder;
pub use self::settings::StarterSettings;
use self::toolchains::{RUNNERS, Scripts, Sign, TOOLCHAINS, Toolchain, When};
use crate::error::Result;

/// The names of the project's scripts, other than `test`, that become checks.
const SCRIPTS: [&str; 3] = ["lint", "typecheck", "build"];

impl StarterSettings {
    /// Detects the settings for the project at `root`, and for the projects one level down.
    pub fn of(root: &Path) -> Result<Self> {
        let top = ProjectFolder(root);
        let mut all = Self::of_folder(&top)?;
        if !all.has_checks() && top.has("Makefile")? {
            all.lints.push("make".to_owned());
        }
        all.add_subprojects(&top)?;
        Ok(all)
    }

    /// Detects the toolchains in one folder, and combines their settings.
    fn of_folder(folder: &ProjectFolder) -> Result<Self> {
        let mut languages = Vec::new();
        let mut checked_languages = Vec::new();
        let mut parts = Vec::new();
        let mut own_test = folder.runner_command(&["test", "tests"])?;
        for toolchain in TOOLCHAINS {
            if !languages.contains(&toolchain.language) && folder.has_any_sign(toolchain.signs)? {
                languages.push(toolchain.language);
                let part = Self::of_toolchain(folder, toolchain, &mut own_test)?;
                checked_languages.extend(part.has_checks().then_some(toolchain.language));
                parts.push(part);
            }
        }
        // If some toolchain has checks, one without any is usually only there for docs or tooling.
        if parts.iter().any(Self::has_checks) {
            parts.retain(Self::has_checks);
        }
        let mut all = Self::default();
        for part in parts {
            all.setup.extend(part.setup);
            all.lints.extend(part.lints);
            all.tests.extend(part.tests);
            all.warm.extend(part.warm);
        }
        if all.tests.is_empty() {
            all.tests
                .extend(own_test.or(folder.runner_command(&["check", "ci"])?));
        }
        all.languages = languages;
        all.checked_languages = checked_languages;
        Ok(all)
    }

    /// Returns the settings for one toolchain. `own_test` is the task runner's test command, such
    /// as `make test`. The first toolchain that has no test script and accepts a task runner takes
    /// that command, and leaves `None`.
    fn of_toolchain(
        folder: &ProjectFolder,
        toolchain: &Toolchain,
        runner_test: &mut Option<String>,
    ) -> Result<Self> {
        let mut part = Self {
            warm: folder.applicable(toolchain.warm)?,
            ..Self::default()
        };
        part.setup
            .extend(folder.applicable(toolchain.setup)?.into_iter().next());
        part.lints.extend(toolchain.lint.map(String::from));
        if let Some(scripts) = &toolchain.scripts {
            part.add_scripts(folder, scripts)?;
        }
        if part.tests.is_empty() {
            let own = if toolchain.prefers_task_runner {
                runner_test.take()
            } else {
                None
            };
            let test = own.or(folder.applicable(toolchain.test)?.into_iter().next());
            part.tests
                .extend(test.map(|test| format!("{}{test}", toolchain.prefix)));
        }
        (toolchain.complete)(folder, &mut part)?;
        Ok(part)
    }

    /// Adds a check for each lint, type-check, build and test script in the project's manifest.
    fn add_scripts(
        &mut self,
        folder: &ProjectFolder,
        Scripts(file, key, run): &Scripts,
    ) -> Result<()> {
        // A manifest that cannot be parsed counts as having no scripts. `setup` will report it.
        let manifest: serde_json::Value =
            serde_json::from_str(&folder.read(file)?).unwrap_or_default();
        let script = |name: &str| {
            manifest[key]
                .get(name)
                .map(ToString::to_string)
                .filter(|body| can_be_a_check(body))
        };
        let test = script("test");
        for name in SCRIPTS {
            let is_part_of_test = test
                .as_ref()
                .is_some_and(|test| test.contains(&format!(" {name} &&")));
            if script(name).is_some() && !is_part_of_test {
                self.lints.push(format!("{run} {name}"));
            }
        }
        if test.is_some() {
            self.tests
                .push(format!("{run} test").replace("npm run test", "npm test"));
        } else if let Some(name) = ["test:ci", "test:run", "test:unit", "tests"]
            .into_iter()
            .find(|name| script(name).is_some())
        {
            self.tests.push(format!("{run} {name}"));
        }
        Ok(())
    }
}

/// Returns `false` for a script in watch mode, which never exits, and for the placeholder that
/// `npm init` writes, which always fails.
fn can_be_a_check(script: &str) -> bool {
    let watches = script.contains("watch")
        && !["watch=false", "watchAll=false", "no-watch", "watchman"]
            .iter()
            .any(|off| script.contains(off));
    !watches && !script.contains("no test specified")
}

impl ProjectFolder<'_> {
    fn has_any_sign(&self, signs: &[Sign]) -> Result<bool> {
        for sign in signs {
            let is_there = match sign {
                Sign::File(name) => self.has(name)?,
                Sign::Contains(name, words) => self.read(name)?.contains(words),
            };
            if is_there {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the value of each choice whose condition the project meets, in order.
    fn applicable(&self, choices: &[When]) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for When(signs, words) in choices {
            if signs.is_empty() || self.has_any_sign(signs)? {
                found.push((*words).to_owned());
            }
        }
        Ok(found)
    }

    /// Returns `just <target>` or `make <target>` for the first of `targets` that the project
    /// defines, skipping any whose recipe would watch for changes and never end.
    fn runner_command(&self, targets: &[&str]) -> Result<Option<String>> {
        for (runner, names) in RUNNERS {
            for name in names {
                let content = self.read(name)?;
                if let Some(target) = targets.iter().find(|target| {
                    recipe_of(&content, target).is_some_and(|recipe| can_be_a_check(&recipe))
                }) {
                    return Ok(Some(format!("{runner} {target}")));
                }
            }
        }
        Ok(None)
    }
}

/// Returns a target's recipe: the line that declares it, and the indented lines below. A `just`
/// recipe with parameters counts only if they are all optional.
fn recipe_of(content: &str, target: &str) -> Option<String> {
    let begins_it = |line: &&str| {
        let Some((head, rest)) = line.split_once(':') else {
            return false;
        };
        let mut words = head.trim_start_matches('@').split(' ');
        words.next() == Some(target)
            && !rest.starts_with('=')
            && words.all(|word| word.is_empty() || word.contains(['*', '=']))
    };
    let mut lines = content.lines().skip_while(|line| !begins_it(line));
    let first = lines.next()?;
    Some(
        first.to_owned()
            + &lines
                .take_while(|line| line.starts_with([' ', '\t']))
                .collect::<String>(),
    )
}
