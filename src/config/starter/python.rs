//! What a Python project's tests need installed, which it may say in several places.

use super::{Folder, Starter};
use crate::error::Result;
use crate::text;

/// What projects call those packages. The first that is there is taken.
const NAMES: [&str; 5] = ["test", "tests", "testing", "dev", "development"];

/// Adds the commands that fill a new `.venv`.
pub(super) fn complete_pip(folder: &Folder, starter: &mut Starter) -> Result<()> {
    let project = pyproject(folder)?;

    let mut wanted = Vec::new();
    if folder.has("setup.py")?
        || project.contains_key("project") && project.contains_key("build-system")
    {
        wanted.push(match extra(&project) {
            Some(extra) => format!("-e '.[{extra}]'"),
            None => "-e .".to_owned(),
        });
    } else if let Some(table) = project.get("project") {
        // It is no package, and only lists what it needs.
        let extras = extra(&project).map(|extra| &table["optional-dependencies"][extra]);
        for list in table.get("dependencies").into_iter().chain(extras) {
            wanted.extend(
                list.as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(toml::Value::as_str)
                    .map(text::quoted),
            );
        }
    }
    if folder.has("requirements.txt")? {
        wanted.push("-r requirements.txt".to_owned());
    }
    if let Some(file) = test_requirements(folder)? {
        wanted.push(format!("-r {file}"));
    } else if let Some(group) = named_in(project.get("dependency-groups")) {
        starter
            .setup
            .push(".venv/bin/pip install 'pip>=25.1'".to_owned());
        wanted.push(format!("--group {group}"));
    }
    if starter.tests.iter().any(|test| test.ends_with("pytest")) {
        wanted.push("pytest".to_owned());
    }
    if !wanted.is_empty() {
        starter
            .setup
            .push(format!(".venv/bin/pip install {}", wanted.join(" ")));
    }
    Ok(())
}

/// Gives `uv sync` the options that it needs beside its defaults.
pub(super) fn complete_uv(folder: &Folder, starter: &mut Starter) -> Result<()> {
    let project = pyproject(folder)?;
    starter.setup[0] += &match (named_in(project.get("dependency-groups")), extra(&project)) {
        (Some("dev"), _) | (None, None) => String::new(),
        (Some(group), _) => format!(" --group {group}"),
        (None, Some(extra)) => format!(" --extra {extra}"),
    };
    Ok(())
}

/// A broken file names nothing, and `setup` will say why.
fn pyproject(folder: &Folder) -> Result<toml::Table> {
    Ok(folder.read("pyproject.toml")?.parse().unwrap_or_default())
}

fn extra(project: &toml::Table) -> Option<&'static str> {
    named_in(project.get("project")?.get("optional-dependencies"))
}

fn named_in(table: Option<&toml::Value>) -> Option<&'static str> {
    let table = table?;
    NAMES.into_iter().find(|name| table.get(name).is_some())
}

fn test_requirements(folder: &Folder) -> Result<Option<String>> {
    for name in NAMES {
        for file in [
            format!("requirements-{name}.txt"),
            format!("requirements_{name}.txt"),
            format!("{name}-requirements.txt"),
            format!("requirements/{name}.txt"),
        ] {
            if folder.has(&file)? {
                return Ok(Some(file));
            }
        }
    }
    Ok(None)
}
