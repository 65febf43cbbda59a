//! `dependencies`: the job adds a direct dependency. Changing a package's version doesn't count.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::change::JobChange;
use super::evidence::Evidence;
use super::manifest;
use super::syntax::{self, Pattern};
use crate::config::FlagName;
use crate::error::Result;
use crate::files::Patterns;
use crate::job::Flag;
use crate::text;

/// How to read package names from one kind of manifest. `rules/manifests.toml` describes the keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ManifestRule {
    files: String,
    #[serde(default)]
    tables: Vec<String>,
    pattern: Option<Pattern>,
    unless: Option<Pattern>,
    /// A file name, the file's content, and the one package that it names. Used only by the tests.
    #[cfg_attr(not(test), expect(dead_code))]
    example: [String; 3],
}

static MANIFESTS: LazyLock<Vec<ManifestRule>> =
    LazyLock::new(|| syntax::read_rules(include_str!("rules/manifests.toml")));

/// Prefixes of a version that mean the dependency is part of the project itself.
const LOCAL_VERSION_PREFIXES: [&str; 5] = ["workspace:", "file:", "link:", "./", "../"];

pub(super) fn flag(change: &JobChange) -> Result<Option<Flag>> {
    let mut before = HashSet::new();
    let mut after = Vec::new();
    for manifest in MANIFESTS.iter() {
        let files = Patterns::extending(&manifest.files, "dependencies", &[])?;
        for edit in change
            .edits
            .iter()
            .filter(|edit| files.has_file(&edit.path))
        {
            let texts = change.repo.texts(edit)?;
            before.extend(
                manifest
                    .packages(&edit.path, &texts.old)
                    .iter()
                    .map(|name| normalise_name(name)),
            );
            after.extend(
                manifest
                    .packages(&edit.path, &texts.new)
                    .into_iter()
                    .map(|name| (&edit.path, name)),
            );
        }
    }
    after.retain(|(_, name)| !before.contains(&normalise_name(name)));

    let mut evidence = Evidence::default();
    for (path, name) in &after {
        evidence.in_file(path, name);
    }
    let names: BTreeSet<_> = after.iter().map(|(_, name)| text::head(name, 80)).collect();
    Ok(evidence.into_flag(
        FlagName::Dependencies,
        &format!("it adds {}", text::listed(names)),
    ))
}

/// Normalises a package name. Python's and Rust's registries treat names that differ only in case
/// or separators as the same package.
fn normalise_name(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

impl ManifestRule {
    /// Returns the names of the direct dependencies that a manifest's `content` declares.
    fn packages(&self, path: &Path, content: &str) -> BTreeSet<String> {
        let bytes = content.trim_start_matches('\u{feff}').as_bytes();
        let mut names = BTreeSet::new();
        if self
            .unless
            .as_ref()
            .is_some_and(|unless| unless.regex().is_match(bytes))
        {
            return names;
        }
        if let Some(pattern) = &self.pattern {
            for groups in pattern.regex().captures_iter(bytes) {
                let parts = groups
                    .iter()
                    .skip(1)
                    .flatten()
                    .map(|part| String::from_utf8_lossy(part.as_bytes()));
                names.insert(parts.collect::<Vec<_>>().join(":"));
            }
            return names;
        }
        let settings = manifest::parse(path, content);
        for value in self
            .tables
            .iter()
            .flat_map(|table| manifest::values_at(&settings, table))
        {
            let entries = value.as_object().into_iter().flatten();
            names.extend(entries.filter_map(|(key, source)| package_of_entry(key, source)));
            let requirements = value
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            names.extend(requirements.filter_map(package_of_requirement));
        }
        names
    }
}

/// Returns the package that one entry of a dependency table refers to, or `None` if the package is
/// local to the project. If `key` is an alias, returns the name of the package that is fetched.
fn package_of_entry(key: &str, source: &Value) -> Option<String> {
    let version = source.as_str().unwrap_or_default();
    let is_local = LOCAL_VERSION_PREFIXES
        .iter()
        .any(|start| version.starts_with(start))
        || source["path"].is_string()
        || source["workspace"] == true;
    let alias = version
        .strip_prefix("npm:")
        .map(|target| match target.rsplit_once('@') {
            Some((name, _)) if !name.is_empty() => name,
            _ => target,
        });
    (!is_local).then(|| {
        alias
            .or(source["package"].as_str())
            .unwrap_or(key)
            .to_owned()
    })
}

/// Returns the package name at the start of a Python requirement such as `requests[socks] >= 2`.
fn package_of_requirement(requirement: &str) -> Option<String> {
    let mut parts = requirement
        .trim()
        .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    parts
        .next()
        .filter(|name| !name.is_empty())
        .map(String::from)
}

#[test]
fn each_manifest_yields_the_package_of_its_example() {
    for manifest in MANIFESTS.iter() {
        let [file, content, package] = &manifest.example;
        let files = Patterns::extending(&manifest.files, "dependencies", &[]).unwrap();
        assert!(files.has_file(file.as_ref()), "{file}");
        assert_eq!(
            manifest.packages(file.as_ref(), content),
            BTreeSet::from([package.clone()])
        );
    }
}
