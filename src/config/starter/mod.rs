//! A first `.ithyno.toml`, from what a project's own files say about building and testing it.

mod python;
mod toolchains;

use std::path::Path;

use self::toolchains::{RUNNERS, Scripts, Sign, TOOLCHAINS, Toolchain, When};
use crate::error::Result;
use crate::files;

/// The names of the scripts that make checks, beside `test`.
const SCRIPTS: [&str; 3] = ["lint", "typecheck", "build"];

/// The settings that a project's toolchains call for.
#[derive(Default)]
pub struct Starter {
    pub setup: Vec<String>,
    /// Those that run no tests.
    pub lints: Vec<String>,
    pub tests: Vec<String>,
    warm: Vec<String>,
}

/// The top folder of a project.
struct Folder<'a>(&'a Path);

impl Starter {
    pub fn of(root: &Path) -> Result<Self> {
        let folder = Folder(root);
        let mut languages = Vec::new();
        let mut parts = Vec::new();
        let mut own_test = folder.runner_command(&["test", "tests"])?;
        for toolchain in TOOLCHAINS {
            if !languages.contains(&toolchain.language) && folder.shows_any(toolchain.signs)? {
                languages.push(toolchain.language);
                parts.push(Self::of_toolchain(&folder, toolchain, &mut own_test)?);
            }
        }
        // Beside a toolchain with checks, one without is as a rule for the docs or the tooling.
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
        if !all.has_checks() && folder.has("Makefile")? {
            all.lints.push("make".to_owned());
        }
        Ok(all)
    }

    /// `own_test` is the task runner's command for the tests. The first toolchain that has no
    /// script takes it.
    fn of_toolchain(
        folder: &Folder,
        toolchain: &Toolchain,
        own_test: &mut Option<String>,
    ) -> Result<Self> {
        let mut part = Self {
            warm: folder.applying(toolchain.warm)?,
            ..Self::default()
        };
        part.setup
            .extend(folder.applying(toolchain.setup)?.into_iter().next());
        part.lints.extend(toolchain.lint.map(String::from));
        if let Some(scripts) = &toolchain.scripts {
            part.add_scripts(folder, scripts)?;
        }
        if part.tests.is_empty() {
            let own = if toolchain.trusts_runner {
                own_test.take()
            } else {
                None
            };
            let test = own.or(folder.applying(toolchain.test)?.into_iter().next());
            part.tests
                .extend(test.map(|test| format!("{}{test}", toolchain.prefix)));
        }
        (toolchain.complete)(folder, &mut part)?;
        Ok(part)
    }

    fn add_scripts(&mut self, folder: &Folder, Scripts(file, key, run): &Scripts) -> Result<()> {
        // With a broken file there are no scripts to find, and `setup` will say why.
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

    pub fn has_checks(&self) -> bool {
        self.checks().next().is_some()
    }

    pub fn checks(&self) -> impl Iterator<Item = &String> {
        self.lints.iter().chain(&self.tests)
    }

    /// `agent` is for an example.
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

/// One that watches never ends, and the one that `npm init` writes only fails.
fn can_be_a_check(script: &str) -> bool {
    let watches = script.contains("watch")
        && !["watch=false", "watchAll=false", "no-watch", "watchman"]
            .iter()
            .any(|off| script.contains(off));
    !watches && !script.contains("no test specified")
}

impl Folder<'_> {
    /// Only a few plain words are looked for, so the encoding doesn't matter.
    fn read(&self, name: &str) -> Result<String> {
        let bytes = files::read(&self.0.join(name))?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned())
    }

    fn has(&self, name: &str) -> Result<bool> {
        Ok(match name.strip_prefix('*') {
            Some(end) => files::children(self.0)?
                .iter()
                .any(|path| files::name(path).ends_with(end)),
            None => self.0.join(name).exists(),
        })
    }

    fn shows_any(&self, signs: &[Sign]) -> Result<bool> {
        for sign in signs {
            let is_there = match sign {
                Sign::File(name) => self.has(name)?,
                Sign::Says(name, words) => self.read(name)?.contains(words),
            };
            if is_there {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn applying(&self, choices: &[When]) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for When(signs, words) in choices {
            if signs.is_empty() || self.shows_any(signs)? {
                found.push((*words).to_owned());
            }
        }
        Ok(found)
    }

    /// The command for the first of these targets that a justfile or a Makefile has.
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

/// The line that begins a target, and the indented lines below it. One of `just`'s may have
/// parameters, if it can do without them.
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
