//! Imports point one way, as `docs/architecture.md` says.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// From the top. A module may use those of its own layer and below.
const LAYERS: [&[&str]; 13] = [
    &["commands"],
    &["board", "mcp"],
    &["ui"],
    &["ops"],
    &["schedule"],
    &["run", "land"],
    &["flags"],
    &["checks"],
    &["provision"],
    &["status", "workspace", "stage", "forge"],
    &["guard"],
    &["job", "agents", "config", "memory", "openspec"],
    &["git", "process", "files", "cancel", "error", "text"],
];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// The first word of each path that follows `prefix`, as in `crate::git` or `crate::{git, text}`.
fn named_after(prefix: &str, source: &str) -> BTreeSet<String> {
    let is_part_of_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut names = BTreeSet::new();
    for rest in source.split(prefix).skip(1) {
        let paths = match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        };
        for path in paths {
            names.insert(
                path.trim_start()
                    .chars()
                    .take_while(|&c| is_part_of_word(c))
                    .collect(),
            );
        }
    }
    names
}

/// Each source file's path from `src`, with its content.
fn sources() -> BTreeMap<String, String> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&src) {
        let path = entry.unwrap().into_path();
        if let Some(name) = path
            .strip_prefix(&src)
            .unwrap()
            .to_str()
            .unwrap()
            .strip_suffix(".rs")
        {
            sources.insert(name.to_owned(), std::fs::read_to_string(&path).unwrap());
        }
    }
    sources
}

#[test]
fn no_module_uses_a_higher_one() {
    for (name, source) in sources().iter().filter(|(name, _)| *name != "main") {
        let module = name.split('/').next().unwrap();
        let own = layer_of(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        for used in named_after("crate::", source) {
            assert!(
                layer_of(&used).is_none_or(|layer| layer >= own),
                "{name} uses {used}"
            );
        }
    }
}

#[test]
fn the_files_of_workspace_import_each_other_in_no_circle() {
    let mut uses = BTreeMap::new();
    for (name, source) in sources() {
        if let Some(file) = name.strip_prefix("workspace/") {
            uses.insert(file.to_owned(), named_after("super::", &source));
        }
    }
    // Take away the files that use none of those left, until none is left.
    while !uses.is_empty() {
        let left: BTreeSet<_> = uses.keys().cloned().collect();
        uses.retain(|_, used| !used.is_disjoint(&left));
        assert!(uses.len() < left.len(), "a circle among {left:?}");
    }
}
