//! Finds the packages that a Python project's tests need. A project may list them in extras,
//! dependency groups or requirements files.

use super::folder::ProjectFolder;
use super::settings::StarterSettings;
use crate::error::Result;
use crate::text;

/// The usual names of the extra, group or requirements file for tests. The first match is used.
const TEST_GROUP_NAMES: [&str; 5] = ["test", "tests", "testing", "dev", "development"];

/// Adds the `pip install` commands that install the dependencies into a new `.venv`.
pub(super) fn complete_pip(folder: &ProjectFolder, starter: &mut StarterSettings) -> Result<()> {
    let project = pyproject(folder)?;

    let mut wanted = Vec::new();
    if folder.has("setup.py")?
        || project.contains_key("project") && project.contains_key("build-system")
    {
        wanted.push(match test_extra(&project) {
            Some(extra) => format!("-e '.[{extra}]'"),
            None => "-e .".to_owned(),
        });
    } else if let Some(table) = project.get("project") {
        // The project is not an installable package, so install only the dependencies it lists.
        let extras = test_extra(&project).map(|extra| &table["optional-dependencies"][extra]);
        for list in table.get("dependencies").into_iter().chain(extras) {
            wanted.extend(
                list.as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(toml::Value::as_str)
                    .map(text::shell_quoted),
            );
        }
    }
    if folder.has("requirements.txt")? {
        wanted.push("-r requirements.txt".to_owned());
    }
    if let Some(file) = test_requirements(folder)? {
        wanted.push(format!("-r {file}"));
    } else if let Some(group) = test_group_in(project.get("dependency-groups")) {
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

/// Adds `--group` or `--extra` to `uv sync`, if its defaults would leave out the test dependencies.
pub(super) fn complete_uv(folder: &ProjectFolder, starter: &mut StarterSettings) -> Result<()> {
    let project = pyproject(folder)?;
    starter.setup[0] += &match (
        test_group_in(project.get("dependency-groups")),
        test_extra(&project),
    ) {
        (Some("dev"), _) | (None, None) => String::new(),
        (Some(group), _) => format!(" --group {group}"),
        (None, Some(extra)) => format!(" --extra {extra}"),
    };
    Ok(())
}

/// Parses `pyproject.toml`. A missing or invalid file gives an empty table; `setup` will report an
/// invalid one.
fn pyproject(folder: &ProjectFolder) -> Result<toml::Table> {
    Ok(folder.read("pyproject.toml")?.parse().unwrap_or_default())
}

/// Returns the name of the project's extra for tests, if it has one.
fn test_extra(project: &toml::Table) -> Option<&'static str> {
    test_group_in(project.get("project")?.get("optional-dependencies"))
}

/// Returns the first of `NAMES` that is a key of `table`.
fn test_group_in(table: Option<&toml::Value>) -> Option<&'static str> {
    let table = table?;
    TEST_GROUP_NAMES
        .into_iter()
        .find(|name| table.get(name).is_some())
}

fn test_requirements(folder: &ProjectFolder) -> Result<Option<String>> {
    for name in TEST_GROUP_NAMES {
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
