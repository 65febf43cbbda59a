//! The commands that a project's CI runs, which show how the project itself calls its tools.

use super::command::SimpleCommand;
use super::packages::Package;
use crate::config::folder::ProjectFolder;
use crate::error::Result;
use crate::files;

const WORKFLOWS: &str = ".github/workflows";

/// The other files in which projects keep such commands.
#[rustfmt::skip]
const FILES: [&str; 7] = [
    ".gitlab-ci.yml", "scripts/check", "scripts/lint", "scripts/lint.sh", ".pre-commit-config.yaml", "tox.ini", "Makefile",
];

/// The words that come before a tool, to mark a command in YAML or to run it in the project's
/// environment.
#[rustfmt::skip]
const PREAMBLE: [&str; 13] = [
    "-", "run:", "entry:", "uv", "poetry", "bundle", "run", "exec", "python", "python3", "-m", "--frozen", "--locked",
];

/// The databases that CI may start beside the tests, by the names of their images.
const SERVICES: [&str; 6] = [
    "postgres",
    "mysql",
    "mariadb",
    "mongo",
    "redis",
    "elasticsearch",
];

/// Each line of those files, without its preamble.
pub(super) struct CiCommands(Vec<SimpleCommand>);

impl CiCommands {
    /// Reads the files of a package, and those at the top of the checkout. Of the latter, it leaves out
    /// the lines with a path that only makes sense at the top.
    pub fn of(package: &Package) -> Result<Self> {
        let mut lines = lines_in(&package.folder)?;
        if !package.path.is_empty() {
            let (top, own) = (&package.top.0, &package.folder.0);
            let is_of_top = |word: &String| top.join(word).exists() && !own.join(word).exists();
            let of_top = lines_in(&package.top)?.into_iter();
            lines.extend(of_top.filter(|line| !line.0.iter().any(is_of_top)));
        }
        Ok(Self(lines))
    }

    pub fn services(&self) -> impl Iterator<Item = &'static str> {
        let is_started = |service: &&str| {
            let mut images = self.0.iter().filter(|line| line.program() == "image:");
            images.any(|line| line.0.concat().contains(service))
        };
        SERVICES.into_iter().filter(is_started)
    }

    pub fn mentions(&self, command: &str) -> bool {
        self.0.iter().any(|line| line.has(command))
    }

    /// Returns the lines that are one call of `command`, with nothing for a shell to expand.
    pub fn calls(&self, command: &str) -> impl Iterator<Item = &SimpleCommand> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " -_./=,:".contains(c);
        self.0.iter().filter(move |line| {
            let line = line.0.join(" ");
            // A program's name alone is more often an item in a list of packages than a command.
            let is_call = line.starts_with(&format!("{command} "))
                || command.contains(' ') && line == command;
            is_call && line.chars().all(is_plain) && !line.contains(" =")
        })
    }
}

fn lines_in(folder: &ProjectFolder) -> Result<Vec<SimpleCommand>> {
    let workflows = files::children(&folder.0.join(WORKFLOWS))?;
    let workflows = workflows
        .iter()
        .map(|path| format!("{WORKFLOWS}/{}", files::name(path)));
    let mut lines = Vec::new();
    for file in workflows.chain(FILES.map(String::from)) {
        for line in folder.read(&file)?.lines() {
            let words = line
                .split_whitespace()
                .skip_while(|word| PREAMBLE.contains(word));
            let words = words.take_while(|word| !word.starts_with('#'));
            lines.push(SimpleCommand(words.map(String::from).collect()));
        }
    }
    Ok(lines)
}
