//! The commands that a project's CI runs, which show how the project itself calls its tools.

use super::command::SimpleCommand;
use super::packages::Package;
use crate::config::folder::ProjectFolder;
use crate::error::Result;
use crate::files;

const WORKFLOWS: &str = ".github/workflows";

/// The other files in which projects keep such commands.
#[rustfmt::skip]
const FILES: [&str; 9] = [
    ".gitlab-ci.yml", "scripts/check", "scripts/lint", "scripts/lint.sh", ".pre-commit-config.yaml", "tox.ini",
    "Makefile", "Justfile", "justfile",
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

/// A workflow with one of these in its name doesn't check the code.
#[rustfmt::skip]
const CHORES: [&str; 8] = ["dependabot", "deploy", "label", "publish", "release", "snapshot", "stale", "sync"];

pub(super) const BROWSERS: &str = "Playwright's browsers";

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

    /// Returns what CI gives the tests beside the project's own dependencies.
    pub fn services(&self) -> impl Iterator<Item = &'static str> {
        let is_started = |service: &&str| {
            let mut images = self.0.iter().filter(|line| line.program() == "image:");
            images.any(|line| line.0.concat().contains(service))
        };
        let browsers = self.mentions("playwright install").then_some(BROWSERS);
        SERVICES.into_iter().filter(is_started).chain(browsers)
    }

    /// Returns the names of the workflows that CI takes from another repository, and that may check
    /// the code. Their commands can't be read.
    pub fn foreign_workflows(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for SimpleCommand(words) in &self.0 {
            if let [key, workflow] = &words[..]
                && key == "uses:"
                && let Some((path, _revision)) = workflow.split_once('@')
                && let Some((_repository, name)) = path.split_once("/.github/workflows/")
                && !CHORES.iter().any(|word| name.contains(word))
            {
                names.push(name);
            }
        }
        names
    }

    /// Returns whether a program's name is anywhere in those files, also as in `id: ruff-check`.
    pub fn names(&self, program: &str) -> bool {
        let words = self.0.iter().flat_map(|line| &line.0);
        let mut parts = words.flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric()));
        parts.any(|part| part == program)
    }

    pub fn lines(&self) -> impl Iterator<Item = &SimpleCommand> {
        self.0.iter()
    }

    pub fn mentions(&self, command: &str) -> bool {
        self.0.iter().any(|line| line.has(command))
    }

    /// Returns whether CI installs this extra of a Python package.
    pub fn installs_extra(&self, extra: &str) -> bool {
        self.0.iter().any(|SimpleCommand(words)| {
            let line = words.join(" ");
            let in_brackets = line
                .split(".[")
                .skip(1)
                .filter_map(|rest| rest.split(']').next());
            // tox has `extras = name`, or `condition: name` on a line of its own.
            let is_in_tox =
                [format!("extras = {extra}"), format!("{extra}: {extra}")].contains(&line);
            is_in_tox
                || format!("{line} ").contains(&format!("--extra {extra} "))
                || in_brackets
                    .flat_map(|list| list.split(','))
                    .any(|name| name == extra)
        })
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
    let mut contents = Vec::new();
    for file in workflows.chain(FILES.map(String::from)) {
        contents.push(folder.read(&file)?);
    }
    let project = folder.toml("pyproject.toml")?;
    contents.push(project["tool"]["tox"].to_string());
    let contents: Vec<_> = contents
        .iter()
        .map(|content| with_constants_expanded(content))
        .collect();
    let mut lines = Vec::new();
    for line in contents.iter().flat_map(|content| content.lines()) {
        let words = line
            .split_whitespace()
            .skip_while(|word| PREAMBLE.contains(word));
        let words = words.take_while(|word| !word.starts_with('#'));
        lines.push(SimpleCommand(words.map(String::from).collect()));
    }
    Ok(lines)
}

/// Returns whether the project has CI at all.
pub(super) fn exists(top: &ProjectFolder) -> Result<bool> {
    Ok(top.has(WORKFLOWS)? || top.has(FILES[0])?)
}

/// Replaces each variable with its first value, if a line such as `export FILES="src tests"` gives it.
fn with_constants_expanded(script: &str) -> String {
    let mut expanded = script.to_owned();
    for line in script.lines() {
        if let Some((name, value)) = line.trim().trim_start_matches("export ").split_once("=\"")
            && let Some(value) = value.strip_suffix('"')
            && !name.is_empty()
            && name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
        {
            expanded = expanded
                .replace(&format!("${{{name}}}"), value)
                .replace(&format!("${name}"), value);
        }
    }
    expanded
}
