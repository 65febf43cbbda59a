//! `protected`: the job changes a file that controls how it is checked, another protected path, or
//! a database migration that may already have been applied.

use std::path::Path;

use serde_json::Value;

use super::change::JobChange;
use super::check_scripts::CheckScripts;
use super::evidence::Evidence;
use super::manifest;
use crate::config::FlagName;
use crate::error::Result;
use crate::files::{self, Patterns};
use crate::git::{FileEdit, FileTexts};
use crate::job::Flag;

/// The configuration files of CI services, in gitignore syntax.
pub const CI_PATHS: &str = "
    /.github/workflows/ /.github/actions/ /.gitlab-ci.yml /.gitlab/ci/ /.circleci/ /.buildkite/ /.ci/ /ci/ /.travis.yml
    /.forgejo/workflows/ /.gitea/workflows/ /.woodpecker* /.drone.yml /*-pipelines.yml /*appveyor.yml Jenkinsfile";

/// The other files that are protected by default, in gitignore syntax. The lines cover, in order:
/// git-agent, hooks, agents, test runners, and linters and type checkers.
const PROTECTED_PATHS: &str = "
    /.ithyno.toml /.worktreeinclude
    /.husky/ /.githooks/ /*lefthook* /.pre-commit-config.yaml /.lintstagedrc* /lint-staged.config.*
    CLAUDE.md AGENTS.md AGENTS.override.md GEMINI.md /.claude/ /.codex/ /.gemini/ /.opencode/ /.agents/ /opencode.json*
    /.mcp.json /.cursor/ /.cursorrules /.github/copilot-instructions.md
    pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py sitecustomize.py /pytest.py /pytest/ /unittest.py /unittest/
    jest.config.* vitest.config.* vitest.workspace.* .mocharc* karma.conf.* playwright.config.* /.npmrc
    **/.cargo/config* **/.config/nextest.toml .rspec phpunit.xml phpunit.xml.dist junit-platform.properties
    eslint.config.* .eslintrc* .eslintignore biome.json* .oxlintrc* .stylelintrc* stylelint.config.* tsconfig*.json jsconfig.json
    .flake8 ruff.toml .ruff.toml mypy.ini .mypy.ini pyrightconfig.json ty.toml pylintrc .pylintrc .coveragerc .shellcheckrc
    clippy.toml .clippy.toml .golangci.* staticcheck.conf .rubocop*.yml phpstan*.neon* psalm*.xml* checkstyle*.xml detekt*.yml
    .swiftlint.yml .clang-tidy";

/// Database migrations, in gitignore syntax. They are in a folder of their own, and are either
/// numbered or named by Alembic.
const MIGRATIONS: &str = "
    **/migrations/**/[0-9]* **/Migrations/[0-9]* **/migrate/[0-9]* **/migration/**/V[0-9]* **/drizzle/[0-9]*.sql
    **/alembic/versions/*.py **/migrations/versions/*.py **/migrations/Version*.php";

/// Manifests that are only partly protected, each with the tables in it that configure a test
/// runner, a linter or a type checker.
#[rustfmt::skip]
const PROTECTED_TABLES: [(&str, &[&str]); 3] = [
    ("package.json", &["ava", "c8", "eslintConfig", "jest", "mocha", "nyc", "standard", "tap", "xo"]),
    ("pyproject.toml", &[
        "tool/basedpyright", "tool/coverage", "tool/flake8", "tool/mypy", "tool/pylint", "tool/pyrefly", "tool/pyright",
        "tool/pytest", "tool/ruff", "tool/ty",
    ]),
    ("Cargo.toml", &[
        "lib/doctest", "lib/harness", "lib/test", "lints", "package/autotests", "test", "workspace/default-members",
        "workspace/lints",
    ]),
];

/// The tools whose sections in `setup.cfg` are protected.
const PROTECTED_SECTIONS: [&str; 6] = [
    "coverage",
    "flake8",
    "mypy",
    "pycodestyle",
    "pylint",
    "pytest",
];

/// Configuration files that are programs or build scripts, each with the strings that identify a
/// line as a test runner's setting.
const TEST_SETTING_MARKERS: [(&str, &[&str]); 6] = [
    ("conftest.py", &["def pytest_", "collect_ignore"]),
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

pub(super) fn flag(change: &JobChange) -> Result<Option<Flag>> {
    let mut lines = Vec::new();
    if let Some(hooks) = change.repo.config()?.get("core.hooksPath")
        && files::stays_inside(Path::new(hooks))
    {
        lines.push(format!("/{hooks}"));
    }
    lines.extend(change.settings.protected.iter().cloned());
    let patterns =
        Patterns::extending(&format!("{CI_PATHS}{PROTECTED_PATHS}"), "protected", &lines)?;
    let migrations = Patterns::extending(MIGRATIONS, "protected", &[])?;
    let scripts = CheckScripts::of(change)?;

    let mut evidence = Evidence::default();
    for edit in &change.edits {
        if patterns.is_negated(&edit.path, false) {
            continue;
        }
        if patterns.has_file(&edit.path) || scripts.files.contains(&edit.path) {
            note_whole_file(change, edit, &mut evidence)?;
        } else if edit.old.is_some() && migrations.has_file(&edit.path) {
            evidence.in_file(
                &edit.path,
                "a migration that the base has, which a database may have applied",
            );
        } else {
            note_settings(change, edit, &scripts, &mut evidence)?;
        }
    }
    Ok(evidence.into_flag(
        FlagName::Protected,
        "it changes how work is checked, or a protected file",
    ))
}

/// Adds evidence for a file that is protected as a whole, quoting the first changed line.
fn note_whole_file(change: &JobChange, edit: &FileEdit, evidence: &mut Evidence) -> Result<()> {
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

/// Adds evidence if the edit changes the protected part of a partly protected file, such as a
/// linter's table in `pyproject.toml`. Does nothing for any other file.
fn note_settings(
    change: &JobChange,
    edit: &FileEdit,
    scripts: &CheckScripts,
    evidence: &mut Evidence,
) -> Result<()> {
    let path = &edit.path;
    let name = files::name(path);
    let tables = PROTECTED_TABLES
        .iter()
        .find(|(file, _)| *file == name)
        .map(|(_, tables)| *tables);
    if tables.is_some() || name == "composer.json" {
        let texts = change.repo.texts(edit)?;
        let [old, new] = [&texts.old, &texts.new].map(|content| manifest::parse(path, content));
        // A new package in a workspace has its own scripts and settings, and can't weaken the
        // existing ones.
        if edit.old.is_none() && path != Path::new(name) {
            return Ok(());
        }
        for entry in scripts.entries.iter().filter(|_| edit.old.is_some()) {
            let script = &new["scripts"][entry];
            if old["scripts"][entry] != *script {
                evidence.in_file(path, &format!("the script '{entry}' is now {script}"));
            }
        }
        for table in tables.unwrap_or_default() {
            let [old, new] =
                [&old, &new].map(|file| file.pointer(&format!("/{table}")).unwrap_or(&Value::Null));
            if old != new {
                evidence.in_file(
                    path,
                    &describe_difference(table.replace('/', "."), old, new),
                );
            }
        }
    } else if name == "setup.cfg" {
        let FileTexts { old, new } = change.repo.texts(edit)?;
        let texts = FileTexts {
            old: protected_sections(&old),
            new: protected_sections(&new),
        };
        for hunk in texts.hunks() {
            if let Some(line) = hunk
                .added
                .iter()
                .chain(&hunk.removed)
                .find(|line| !line.is_empty())
            {
                evidence.at_line(
                    path,
                    hunk.line,
                    &format!("a setting of a checking tool: {line}"),
                );
            }
        }
    } else if let Some((_, words)) = TEST_SETTING_MARKERS.iter().find(|(file, _)| *file == name) {
        for (number, line) in change.repo.texts(edit)?.added_lines() {
            if words.iter().any(|word| line.contains(word)) {
                evidence.at_line(path, number, &format!("+ {line}"));
            }
        }
    }
    Ok(())
}

/// Describes the first setting that differs between two versions of the table at `key`.
fn describe_difference(key: String, old: &Value, new: &Value) -> String {
    let mut names = [new, old]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|table| table.keys());
    match names.find(|name| old[name] != new[name]) {
        Some(name) => describe_difference(format!("{key}.{name}"), &old[name], &new[name]),
        None if new.is_null() => format!("{key} is removed"),
        None => format!("{key} is now {new}"),
    }
}

/// Returns a `setup.cfg` with only its protected sections. The other lines are blanked and not
/// removed, so that line numbers stay the same.
fn protected_sections(content: &str) -> String {
    let mut kept = String::new();
    let mut is_inside = false;
    for line in content.lines() {
        if line.starts_with('[') {
            is_inside = PROTECTED_SECTIONS.iter().any(|tool| line.contains(tool));
        }
        if is_inside {
            kept += line;
        }
        kept.push('\n');
    }
    kept
}
