//! Finds the scripts that a project's checks run, so that `protected` can flag changes to them.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::change::JobChange;
use super::{manifest, syntax};
use crate::error::Result;
use crate::files;

/// Programs that run their first argument as a script, not counting options.
const INTERPRETERS: [&str; 15] = [
    ".", "bash", "bun", "dash", "deno", "exec", "node", "perl", "php", "python", "python3", "ruby",
    "sh", "source", "zsh",
];

/// Programs that take their commands from a file of a fixed name.
const TASK_RUNNERS: [(&str, &[&str]); 4] = [
    ("make", &["Makefile", "makefile", "GNUmakefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("rake", &["Rakefile"]),
    ("task", &["Taskfile.yml"]),
];

const PACKAGE_MANAGERS: [&str; 5] = ["npm", "pnpm", "yarn", "bun", "composer"];

/// The script files and package scripts that the checks' commands name.
#[derive(Default)]
pub(super) struct CheckScripts {
    pub files: BTreeSet<PathBuf>,
    /// The names of the entries under `scripts` in `package.json` that the checks may run.
    pub entries: BTreeSet<String>,
    /// The scripts that have been followed, each with the path of its `package.json`.
    followed: BTreeSet<(PathBuf, String)>,
}

impl CheckScripts {
    pub fn of(change: &JobChange) -> Result<Self> {
        let mut scripts = Self::default();
        for check in change.settings.checks.get()? {
            scripts.read(change, &check.run, PathBuf::new())?;
        }
        Ok(scripts)
    }

    /// Records the scripts that the shell code `script` runs when started in `folder`. A file that
    /// is only passed as an argument, such as a test or an input file, is not recorded.
    fn read(&mut self, change: &JobChange, script: &str, mut folder: PathBuf) -> Result<()> {
        for words in syntax::shell_commands(script) {
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            match words[..] {
                ["cd", into] => folder.push(into),
                ["sh" | "bash", "-c" | "-ec", inner, ..] => {
                    self.read(change, inner, folder.clone())?
                }
                _ => self.read_command(change, &words, &folder)?,
            }
        }
        Ok(())
    }

    fn read_command(&mut self, change: &JobChange, words: &[&str], folder: &Path) -> Result<()> {
        let mut expects_script = true;
        for (position, &word) in words.iter().enumerate() {
            let program = files::name(Path::new(word));
            if PACKAGE_MANAGERS.contains(&word) {
                self.read_entries(change, folder, &words[position + 1..])?;
            }
            if let Some((_, names)) = TASK_RUNNERS.iter().find(|(runner, _)| *runner == word) {
                self.files
                    .extend(names.iter().map(|name| normalise_path(&folder.join(name))));
            }
            if INTERPRETERS.contains(&program) || INTERPRETERS.contains(&word) {
                expects_script = true;
            } else if expects_script && !word.starts_with('-') && !word.contains('=') {
                if position > 0 || word.contains('/') {
                    self.files.insert(normalise_path(&folder.join(word)));
                }
                expects_script = false;
            }
        }
        Ok(())
    }

    /// Treats each argument of a package manager as the name of a `package.json` script. Records
    /// that script with its `pre` and `post` scripts, and whatever they run in turn.
    fn read_entries(
        &mut self,
        change: &JobChange,
        folder: &Path,
        arguments: &[&str],
    ) -> Result<()> {
        let path = normalise_path(&folder.join("package.json"));
        let package = manifest::parse(&path, &change.repo.text_at(&change.own.upstream, &path)?);
        for &argument in arguments {
            let name = if argument == "t" { "test" } else { argument };
            for entry in [name.to_owned(), format!("pre{name}"), format!("post{name}")] {
                self.entries.insert(entry.clone());
                if self.followed.insert((path.clone(), entry.clone()))
                    && let Some(command) = package["scripts"][entry].as_str()
                {
                    self.read(change, command, folder.to_owned())?;
                }
            }
        }
        Ok(())
    }
}

/// Removes `.` and `..` from a path, without looking at the file system.
fn normalise_path(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                plain.pop();
            }
            other => plain.push(other),
        }
    }
    plain
}
