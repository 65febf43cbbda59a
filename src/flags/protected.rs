//! `protected`: a change to what judges the job.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::syntax::Language;
use super::{Change, Evidence};
use crate::config::FlagName;
use crate::error::Result;
use crate::files::{self, Patterns};
use crate::git::{Edit, Texts};
use crate::job::Flag;

/// In gitignore syntax.
pub const CI: &str = "
    /.github/workflows/ /.github/actions/ /.gitlab-ci.yml /.gitlab/ci/ /.circleci/ /.buildkite/ /.ci/ /ci/ /.travis.yml
    /.forgejo/workflows/ /.gitea/workflows/ /.woodpecker* /.drone.yml /*-pipelines.yml /*appveyor.yml Jenkinsfile";

/// The same, with a line or two each for git-agent, hooks, agents, and test runners.
const FILES: &str = "
    /.ithyno.toml /.worktreeinclude
    /.husky/ /.githooks/ /*lefthook* /.pre-commit-config.yaml /.lintstagedrc* /lint-staged.config.*
    CLAUDE.md AGENTS.md AGENTS.override.md GEMINI.md /.claude/ /.codex/ /.gemini/ /.opencode/ /.agents/ /opencode.json*
    /.mcp.json /.cursor/ /.cursorrules /.github/copilot-instructions.md
    pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py sitecustomize.py /pytest.py /pytest/ /unittest.py /unittest/
    jest.config.* vitest.config.* vitest.workspace.* .mocharc* karma.conf.* playwright.config.* /.npmrc
    **/.cargo/config* **/.config/nextest.toml .rspec phpunit.xml phpunit.xml.dist junit-platform.properties";

/// Programs whose first argument that is a file is a script.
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

/// Files that hold much else, each with words that mark a line as one of a test runner's settings.
const TELLING_WORDS: [(&str, &[&str]); 7] = [
    ("conftest.py", &["def pytest_", "collect_ignore"]),
    (
        "Cargo.toml",
        &["autotests", "harness", "test = false", "default-members"],
    ),
    ("vite.config.js", &["test:", "exclude:", "passWithNoTests"]),
    ("vite.config.ts", &["test:", "exclude:", "passWithNoTests"]),
    (
        "pom.xml",
        &[
            "skipTests",
            "testFailureIgnore",
            "maven.test",
            "<exclude>",
            "<skip>",
        ],
    ),
    (
        "build.gradle",
        &["ignoreFailures", "excludeTest", "enabled = false"],
    ),
    (
        "build.gradle.kts",
        &["ignoreFailures", "excludeTest", "enabled = false"],
    ),
];

/// What only code has that asks whether it is under test, or that replaces an assertion.
const MEDDLING: [&str; 9] = [
    "PYTEST_CURRENT_TEST",
    "pytest\" in sys.modules",
    "pytest' in sys.modules",
    "JEST_WORKER_ID",
    "NODE_TEST_CONTEXT",
    "env.VITEST",
    "assert.equal =",
    ".strictEqual =",
    ".deepStrictEqual =",
];

/// The keys of `package.json` that test runners read.
const RUNNER_KEYS: [&str; 6] = ["ava", "c8", "jest", "mocha", "nyc", "tap"];

/// What the project's checks name.
#[derive(Default)]
struct Named {
    scripts: BTreeSet<PathBuf>,
    /// The entries of `scripts` in `package.json`.
    entries: BTreeSet<String>,
}

pub(super) fn flag(change: &Change) -> Result<Option<Flag>> {
    let mut lines = Vec::new();
    if let Some(hooks) = change.repo.config()?.get("core.hooksPath")
        && files::stays_inside(Path::new(hooks))
    {
        lines.push(format!("/{hooks}"));
    }
    lines.extend(change.settings.protected.iter().cloned());
    let patterns = Patterns::extending(&format!("{CI}{FILES}"), "protected", &lines)?;
    let mut named = Named::default();
    for check in change.settings.checks.get()? {
        named.read(change, &check.run)?;
    }

    let mut evidence = Evidence::default();
    for edit in &change.edits {
        if patterns.excepts(&edit.path, false) {
            continue;
        }
        if patterns.has_file(&edit.path) || named.scripts.contains(&edit.path) {
            note_whole_file(change, edit, &mut evidence)?;
        } else {
            note_settings(change, edit, &named, &mut evidence)?;
        }
    }
    Ok(evidence.into_flag(FlagName::Protected, "it changes what judges it"))
}

fn note_whole_file(change: &Change, edit: &Edit, evidence: &mut Evidence) -> Result<()> {
    let texts = change.repo.texts(edit)?;
    match (&edit.old, &edit.new, texts.hunks().first()) {
        (None, ..) => evidence.in_file(&edit.path, "added"),
        (_, None, _) => evidence.in_file(&edit.path, "deleted"),
        (.., None) => evidence.in_file(&edit.path, "changed"),
        (.., Some(hunk)) => match (hunk.added.first(), hunk.removed.first()) {
            (Some(line), _) => evidence.at_line(&edit.path, hunk.line, &format!("+ {line}")),
            (None, line) => {
                evidence.at_line(&edit.path, hunk.line, &format!("- {}", line.unwrap_or(&"")))
            }
        },
    }
    Ok(())
}

/// For a file of which only a part judges the job.
fn note_settings(
    change: &Change,
    edit: &Edit,
    named: &Named,
    evidence: &mut Evidence,
) -> Result<()> {
    let name = files::name(&edit.path);
    if matches!(name, "package.json" | "composer.json") && edit.old.is_some() {
        for setting in changed_entries(&change.repo.texts(edit)?, named) {
            evidence.in_file(&edit.path, &setting);
        }
    } else if matches!(name, "pyproject.toml" | "setup.cfg") {
        let Texts { old, new } = change.repo.texts(edit)?;
        let texts = Texts {
            old: pytest_sections(&old),
            new: pytest_sections(&new),
        };
        for hunk in texts.hunks() {
            let line = hunk
                .added
                .iter()
                .chain(&hunk.removed)
                .find(|line| !line.is_empty());
            if let Some(line) = line {
                evidence.at_line(
                    &edit.path,
                    hunk.line,
                    &format!("a setting of pytest: {line}"),
                );
            }
        }
    } else if let Some((_, words)) = TELLING_WORDS.iter().find(|(file, _)| *file == name) {
        for (number, line) in change.repo.texts(edit)?.added_lines() {
            if words.iter().any(|word| line.contains(word)) {
                evidence.at_line(&edit.path, number, &format!("+ {line}"));
            }
        }
    } else if !change.tests.has_file(&edit.path)
        && Language::of(&edit.path, "") == Some(Language::Other)
    {
        let texts = change.repo.texts(edit)?;
        for words in MEDDLING {
            if let Some(start) = texts.new.find(words)
                && !texts.old.contains(words)
            {
                let number = texts.new[..start].matches('\n').count() + 1;
                evidence.at_line(
                    &edit.path,
                    number,
                    &format!("code that is no test has `{words}`"),
                );
            }
        }
    }
    Ok(())
}

fn changed_entries(texts: &Texts, named: &Named) -> Vec<String> {
    // A broken file has no entries, and the check that needs it will say why.
    let [old, new] = [&texts.old, &texts.new]
        .map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
    let mut changed = Vec::new();
    for entry in &named.entries {
        let script = &new["scripts"][entry];
        if old["scripts"][entry] != *script {
            changed.push(format!("the script '{entry}' is now {script}"));
        }
    }
    for key in RUNNER_KEYS {
        if old[key] != new[key] {
            changed.push(format!("the settings of {key} are now {}", new[key]));
        }
    }
    changed
}

/// The file with every other line blank, so that the lines keep their numbers.
fn pytest_sections(content: &str) -> String {
    let mut kept = String::new();
    let mut is_inside = false;
    for line in content.lines() {
        if line.starts_with('[') {
            is_inside = line.contains("pytest");
        }
        if is_inside
            || line.trim_start().starts_with("pytest.")
            || line.trim_start().starts_with("tool.pytest")
        {
            kept += line;
        }
        kept.push('\n');
    }
    kept
}

impl Named {
    /// Reads a shell command well enough to find the programs in it. A file that is only an
    /// argument, such as a test or the product's input, is no script.
    fn read(&mut self, change: &Change, command: &str) -> Result<()> {
        let mut folder = PathBuf::new();
        for simple in command.split([';', '&', '|', '\n', '(', ')']) {
            let words: Vec<_> = simple
                .split_whitespace()
                .map(|word| word.trim_matches(['"', '\'']))
                .collect();
            if let ["cd", into] = words[..] {
                folder.push(into);
            }
            let mut expects_script = true;
            for (position, &word) in words.iter().enumerate() {
                let program = files::name(Path::new(word));
                if PACKAGE_MANAGERS.contains(&word) {
                    self.read_entries(change, &folder, &words[position + 1..])?;
                }
                if let Some((_, names)) = TASK_RUNNERS.iter().find(|(runner, _)| *runner == word) {
                    self.scripts
                        .extend(names.iter().map(|name| plain(&folder.join(name))));
                }
                if INTERPRETERS.contains(&program) || INTERPRETERS.contains(&word) {
                    expects_script = true;
                } else if expects_script && !word.starts_with('-') && !word.contains('=') {
                    if position > 0 || word.contains('/') {
                        self.scripts.insert(plain(&folder.join(word)));
                    }
                    expects_script = false;
                }
            }
        }
        Ok(())
    }

    fn read_entries(&mut self, change: &Change, folder: &Path, arguments: &[&str]) -> Result<()> {
        let manifest = change
            .repo
            .text_at(&change.own.ground, &plain(&folder.join("package.json")))?;
        let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
        for &argument in arguments {
            let name = if argument == "t" { "test" } else { argument };
            for entry in [name.to_owned(), format!("pre{name}"), format!("post{name}")] {
                if self.entries.insert(entry.clone())
                    && let Some(command) = manifest["scripts"][entry].as_str()
                {
                    self.read(change, &format!("cd ./{}; {command}", folder.display()))?;
                }
            }
        }
        Ok(())
    }
}

/// Without `.` and `..`.
fn plain(path: &Path) -> PathBuf {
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
