//! A project's named tasks: the scripts of its manifest, or the targets of `make` or `just`. Tasks
//! call each other, so what one does is only known by following those calls.

use std::collections::{BTreeMap, BTreeSet};

use super::command::SimpleCommand;
use super::toolchains::Scripts;
use crate::config::folder::{ProjectFolder, matches_name};
use crate::error::Result;

/// Each task runner's command, with the names of its file.
const RUNNERS: [(&str, &[&str]); 2] = [
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("make", &["GNUmakefile", "Makefile", "makefile"]),
];

/// The programs whose arguments may name other tasks.
#[rustfmt::skip]
const TASK_CALLERS: [&str; 19] = [
    "$(MAKE)", "bun", "composer", "concurrently", "deno", "just", "lerna", "make", "npm", "npm-run-all", "nr", "nub", "nx",
    "pnpm", "run-p", "run-s", "turbo", "wsrun", "yarn",
];

/// The words by which a call goes to the members of a workspace.
#[rustfmt::skip]
const TO_MEMBERS: [&str; 18] = [
    "lerna", "nx", "turbo", "wsrun", "workspace", "workspaces",
    "-C", "-F", "-r", "-w", "-ws", "--cwd", "--dir", "--filter", "--prefix", "--recursive", "--workspace", "--workspaces",
];

#[derive(Default)]
pub(super) struct Tasks {
    /// The folder of the tasks' file, from the top of the checkout.
    folder: String,
    /// The name by which a workspace knows the package.
    package: String,
    /// The command that runs a task, such as `npm run`.
    runner: &'static str,
    bodies: BTreeMap<String, String>,
    /// Whether `pretest` and `posttest` run around `test`.
    has_hooks: bool,
}

/// A program that a task runs, by itself or through other tasks.
#[derive(Clone, PartialEq)]
pub(super) struct Step {
    /// The folder that it runs in, from the top of the checkout.
    pub folder: String,
    pub command: SimpleCommand,
}

impl Tasks {
    pub fn of_manifest(folder: &ProjectFolder, path: &str, scripts: &Scripts) -> Result<Self> {
        let Scripts(file, key, runner) = *scripts;
        let manifest = folder.json(file)?;
        let mut bodies = BTreeMap::new();
        for (name, body) in manifest[key].as_object().into_iter().flatten() {
            // Composer allows a list of commands.
            let lines: Vec<_> = strings(body).chain(body.as_str()).collect();
            // `npm init` writes a test script that always fails.
            if !lines.concat().contains("no test specified") {
                bodies.insert(name.clone(), lines.join("\n"));
            }
        }
        Ok(Self {
            folder: path.to_owned(),
            package: manifest["name"].as_str().unwrap_or_default().to_owned(),
            runner,
            bodies,
            // Yarn dropped them with version 2, which brought this file.
            has_hooks: !folder.has(".yarnrc.yml")?,
        })
    }

    /// Reads the targets of the folder's justfile, and then those of its Makefile.
    pub fn of_runners(folder: &ProjectFolder, path: &str) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for (runner, files) in RUNNERS {
            for file in files {
                all.push(Self {
                    folder: path.to_owned(),
                    package: String::new(),
                    runner,
                    bodies: recipes(runner, &folder.read(file)?),
                    has_hooks: false,
                });
            }
        }
        Ok(all)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.bodies.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.bodies.contains_key(name)
    }

    /// Returns whether a line of CI runs this task.
    pub fn is_called_by(&self, name: &str, line: &SimpleCommand) -> bool {
        self.runner.split(' ').next() == Some(line.program())
            && line.0[1..].iter().any(|word| word == name)
    }

    /// Returns the shell command that runs a task.
    pub fn command(&self, name: &str) -> String {
        match (self.runner, name) {
            ("npm run", "test") => "npm test".to_owned(),
            ("pnpm run", "test") => "pnpm test".to_owned(),
            (runner, _) if name.contains(|c: char| !c.is_ascii_alphanumeric() && c != ':') => {
                format!("{runner} {}", crate::text::shell_quoted(name))
            }
            (runner, _) => format!("{runner} {name}"),
        }
    }

    /// Returns every program that a task runs. `members` are the tasks of the workspace's members.
    pub fn steps(&self, name: &str, members: &[&Self]) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut seen = BTreeSet::new();
        let mut pending = vec![(self, name.to_owned())];
        while let Some((tasks, name)) = pending.pop() {
            let Some(body) = tasks.bodies.get(&name) else {
                continue;
            };
            if !seen.insert((&tasks.folder, name.clone())) {
                continue;
            }
            if tasks.has_hooks {
                pending.extend(["pre", "post"].map(|hook| (tasks, format!("{hook}{name}"))));
            }
            for command in SimpleCommand::all_in(body) {
                let calls = tasks.calls(&command, members);
                // The options of a call, such as `--write`, go to the task that is called.
                if calls.is_empty() || command.unfit().is_some() {
                    let folder = tasks.folder.clone();
                    steps.push(Step { folder, command });
                }
                pending.extend(calls);
            }
        }
        steps
    }

    /// Returns the tasks that a command calls.
    fn calls<'a>(
        &'a self,
        command: &SimpleCommand,
        members: &[&'a Self],
    ) -> Vec<(&'a Self, String)> {
        if !TASK_CALLERS.contains(&command.program()) {
            return Vec::new();
        }
        let words: Vec<_> = command
            .0
            .iter()
            .flat_map(|word| word.split([' ', '=', ',', '(', ')']))
            .collect();
        let mut callees = vec![self];
        if words.iter().any(|word| TO_MEMBERS.contains(word)) {
            callees = members.to_vec();
            callees.retain(|member| words.iter().any(|word| member.is_called(word)));
            if callees.is_empty() {
                callees = members.to_vec();
            }
        }
        let mut calls = Vec::new();
        for tasks in callees {
            let is_named = |name: &&str| words.iter().any(|word| names_task(word, name));
            let names = tasks.names().filter(is_named);
            calls.extend(names.map(|name| (tasks, name.to_owned())));
        }
        calls
    }

    /// Returns whether `word` selects this member of a workspace, by its name or its folder.
    fn is_called(&self, word: &str) -> bool {
        let word = word.trim_start_matches("./").trim_end_matches('/');
        !word.is_empty() && (matches_name(word, &self.package) || matches_name(word, &self.folder))
    }
}

/// Returns whether `word` names a task: as it is, as `npm:test:*` or as pnpm's `/^test:.*/`.
fn names_task(word: &str, task: &str) -> bool {
    let word = word.trim_start_matches("npm:").trim_start_matches("/^");
    match word.split_once('*') {
        Some((start, _)) => !start.is_empty() && task.starts_with(start.trim_end_matches('.')),
        None => word == task,
    }
}

/// Returns the strings in a list.
pub(super) fn strings(list: &serde_json::Value) -> impl Iterator<Item = &str> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(serde_json::Value::as_str)
}

/// Returns the recipe of each target, in which a first line calls the target's prerequisites. A
/// recipe of `just` that needs arguments is left out.
fn recipes(runner: &str, content: &str) -> BTreeMap<String, String> {
    let content = content.replace("\r\n", "\n").replace("\\\n", " ");
    let mut recipes = BTreeMap::new();
    let mut lines = content.lines().peekable();
    while let Some(line) = lines.next() {
        let Some((head, prerequisites)) = line.split_once(':') else {
            continue;
        };
        let mut words = head.trim_start_matches('@').split(' ');
        let name = words.next().unwrap_or_default();
        let is_optional = |word: &str| word.is_empty() || word.contains(['*', '=']);
        if prerequisites.starts_with('=') || name.contains('%') || !words.all(is_optional) {
            continue;
        }
        let recipe: &mut String = recipes.entry(name.to_owned()).or_default();
        if !prerequisites.trim().is_empty() {
            *recipe += &format!("{runner} {prerequisites}\n");
        }
        while let Some(line) = lines.next_if(|line| line.starts_with([' ', '\t'])) {
            *recipe += &format!("{line}\n");
        }
    }
    recipes
}
