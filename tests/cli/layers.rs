//! Imports point one way, as `docs/architecture.md` says: down the layers, and never in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// From the top. A folder may use those of its own layer and below.
const LAYERS: [&[&str]; 16] = [
    &["commands"],
    &["board", "mcp", "web"],
    &["ui"],
    &["ops"],
    &["schedule"],
    &["attempts", "plans"],
    &["run", "land", "publish"],
    &["flags"],
    &["checks"],
    &["status"],
    &["provision", "worktree", "saved"],
    &["history", "stage", "forge"],
    &["guard"],
    &["store", "job"],
    &["agents", "config", "memory", "openspec"],
    &["git", "process", "files", "cancel", "error", "text"],
];

/// The segments of a path. A module's path starts below the crate, as in `["land", "queue"]`.
type Segments = Vec<String>;
/// For each module, the modules that it imports from.
type Graph = BTreeMap<Segments, BTreeSet<Segments>>;

/// The paths that one source file names.
#[derive(Default)]
struct Module {
    imports: Vec<Segments>,
    re_exports: Vec<Segments>,
    /// Paths in the code, such as `flags::assess`.
    qualified: Vec<Segments>,
}

fn segments(path: &str) -> Segments {
    path.split("::").map(|it| it.trim().to_owned()).collect()
}

fn parse(source: &str) -> Module {
    let statement = Regex::new(r"(?m)^(pub\S* )?use ([\w:]+?)(?:::\{([^}]*)\})?;").unwrap();
    let mut module = Module::default();
    for found in statement.captures_iter(source) {
        let list = if found.get(1).is_some() {
            &mut module.re_exports
        } else {
            &mut module.imports
        };
        let Some(names) = found.get(3) else {
            list.push(segments(&found[2]));
            continue;
        };
        for name in names.as_str().split(',').map(str::trim) {
            match name {
                "" => {}
                "self" => list.push(segments(&found[2])),
                _ => list.push(segments(&format!("{}::{name}", &found[2]))),
            }
        }
    }
    let code = statement.replace_all(source, "");
    let code = Regex::new("//.*").unwrap().replace_all(&code, "");
    for found in Regex::new(r"\w+(::\w+)+").unwrap().find_iter(&code) {
        module.qualified.push(segments(found.as_str()));
    }
    module
}

fn read_modules() -> BTreeMap<Segments, Module> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&src) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&src).unwrap().to_str().unwrap();
        if let Some(name) = name.strip_suffix(".rs").filter(|name| *name != "main") {
            let name = name.trim_end_matches("/mod").replace('/', "::");
            modules.insert(
                segments(&name),
                parse(&std::fs::read_to_string(&path).unwrap()),
            );
        }
    }
    modules
}

/// Returns the module that defines the item which `path` names in `from`, following re-exports.
/// Returns `None` if the path names only a module, or leads out of the crate.
fn definer(
    modules: &BTreeMap<Segments, Module>,
    from: &Segments,
    path: &[String],
) -> Option<Segments> {
    let names_re_export = |module: &Segments, position: usize| {
        let mut re_exports = modules
            .get(module)
            .into_iter()
            .flat_map(|it| &it.re_exports);
        position + 1 == path.len() && re_exports.any(|other| other.last() == path.last())
    };
    let mut at = from.clone();
    for (position, segment) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(segment)].concat();
        match segment.as_str() {
            "crate" => at.clear(),
            "super" => at.truncate(at.len().saturating_sub(1)),
            "self" => {}
            // A function may be named after its file, as `flags::assess` is.
            _ if modules.contains_key(&child) && !names_re_export(&at, position) => at = child,
            _ => {
                let module = modules.get(&at)?;
                let mut named = module.re_exports.iter().chain(&module.imports);
                return match named.find(|other| other.len() > 1 && other.last() == Some(segment)) {
                    Some(other) => {
                        definer(modules, &at, &[&other[..], &path[position + 1..]].concat())
                    }
                    None if position == 0 => None,
                    None => Some(at),
                };
            }
        }
    }
    None
}

fn import_graph() -> Graph {
    let modules = read_modules();
    let mut graph = Graph::new();
    for (name, module) in &modules {
        let paths = module.imports.iter().chain(&module.qualified);
        let used = paths.filter_map(|path| definer(&modules, name, path));
        graph.insert(name.clone(), used.filter(|other| other != name).collect());
    }
    graph
}

#[track_caller]
fn assert_no_circle(mut graph: Graph) {
    // Take away each module that imports none of those left, or that none of them imports.
    while !graph.is_empty() {
        let left: BTreeSet<_> = graph.keys().cloned().collect();
        let imported: BTreeSet<_> = graph.values().flatten().cloned().collect();
        graph.retain(|name, used| imported.contains(name) && !used.is_disjoint(&left));
        assert!(graph.len() < left.len(), "a circle among {left:?}");
    }
}

#[test]
fn no_folder_uses_a_higher_one() {
    let layer_of = |module: &Segments| {
        let layer = LAYERS
            .iter()
            .position(|layer| layer.contains(&module[0].as_str()));
        layer.unwrap_or_else(|| panic!("{module:?} is in no layer"))
    };
    let graph = import_graph();
    assert!(graph[&segments("run::checks")].contains(&segments("flags::assess")));
    for (name, used) in &graph {
        for other in used {
            assert!(layer_of(other) >= layer_of(name), "{name:?} uses {other:?}");
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_no_circle(import_graph());
}

#[test]
fn no_folders_import_each_other_in_a_circle() {
    let mut folders = Graph::new();
    for (name, used) in import_graph() {
        let others = used.iter().filter(|other| other[0] != name[0]);
        folders
            .entry(name[..1].to_vec())
            .or_default()
            .extend(others.map(|other| other[..1].to_vec()));
    }
    assert_no_circle(folders);
}
