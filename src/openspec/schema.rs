//! Reading an OpenSpec schema to find out which files hold a change's tasks.

use std::path::{Path, PathBuf};

use yaml_rust2::{Yaml, YamlLoader};

use crate::error::{Result, WrapErr};
use crate::files;
use crate::text::MIB;

/// Returns the pattern for the task lists of the change in `folder`, or `None` if its schema is
/// built in or names no task list. `openspec` is the path of the enclosing `openspec/` folder.
pub(super) fn tasks_pattern(openspec: &Path, folder: &Path) -> Result<Option<String>> {
    let choosers = [
        folder.join(".openspec.yaml"),
        openspec.join("config.yaml"),
        openspec.join("config.yml"),
    ];
    let mut name = None;
    for file in choosers {
        if name.is_none() {
            name = load(&file)?["schema"].as_str().map(String::from);
        }
    }
    let Some(name) = name else { return Ok(None) };
    for home in [openspec.to_owned()].into_iter().chain(user_data_folder()) {
        let schema = load(&home.join("schemas").join(&name).join("schema.yaml"))?;
        if !schema.is_null() {
            return Ok(tracked_by(&schema).map(String::from));
        }
    }
    Ok(None)
}

fn tracked_by(schema: &Yaml) -> Option<&str> {
    if let Some(tracked) = schema["apply"]["tracks"].as_str() {
        return Some(tracked);
    }
    let artifacts = schema["artifacts"].as_vec()?;
    let tasks = artifacts
        .iter()
        .find(|artifact| artifact["id"].as_str() == Some("tasks"))?;
    tasks["generates"].as_str()
}

fn user_data_folder() -> Option<PathBuf> {
    let data = match std::env::var_os("XDG_DATA_HOME") {
        Some(dir) => PathBuf::from(dir),
        None => std::env::home_dir()?.join(".local/share"),
    };
    Some(data.join("openspec"))
}

/// Parses the first YAML document in a file. Returns null if the file is missing or empty.
fn load(path: &Path) -> Result<Yaml> {
    let documents = YamlLoader::load_from_str(&read(path)?.unwrap_or_default())
        .wrap_err_with(|| format!("'{}' is not valid YAML", path.display()))?;
    Ok(documents.into_iter().next().unwrap_or(Yaml::Null))
}

pub(super) fn read(path: &Path) -> Result<Option<String>> {
    files::read_text(path, path.display(), MIB)
}
