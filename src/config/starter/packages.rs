//! Finds the packages of a project, at its top and in its subfolders, and the workspaces that they
//! belong to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use yaml_rust2::YamlLoader;

use super::tasks::{Tasks, strings};
use super::toolchains::{Language, TOOLCHAINS, Toolchain};
use crate::config::folder::{ProjectFolder, matches_name};
use crate::error::Result;
use crate::files::{self, Patterns};
use crate::text;

/// How many folders deep a package may be.
const MAX_DEPTH: usize = 4;

/// Folders that hold no package of the project's own, although they have manifests.
const NEVER_SEARCHED: [&str; 5] = [
    "node_modules",
    "requirements",
    "target",
    "vendor",
    "third_party",
];

/// Folders whose packages are not part of the product.
#[rustfmt::skip]
const NOT_THE_PRODUCT: &[&str] = &[
    "*bench", "bench*", "*benchmarks", "ci", "demo", "demos", "doc", "docs", "doctests", "*example", "*examples", "fixtures", "__*", "fuzz",
    "perf", "perf-*", "*playground", "playgrounds", "samples", "scripts", "templates", "test", "tests", "testdata", "tools",
    "test_*", "test-*", "*-test", "*_test", "*-tests", "tutorials", "e2e", "website",
];

/// What one toolchain builds in one folder.
pub(super) struct Package {
    /// The folder, from the top of the checkout. It is empty for the top.
    pub path: String,
    pub folder: ProjectFolder,
    /// The top of the checkout.
    pub top: ProjectFolder,
    pub toolchain: &'static Toolchain,
    pub scripts: Tasks,
    /// The packages that this one installs and builds with itself, if it is a workspace.
    pub members: Vec<Package>,
    member_patterns: Patterns,
}

/// Returns the packages in the checkout at `root`, from the top down. A member of a workspace is
/// only in that workspace's `members`.
pub(super) fn find(root: &Path) -> Result<Vec<Package>> {
    let mut packages: Vec<Package> = Vec::new();
    for path in folders_with_manifests(root) {
        let folder = ProjectFolder(root.join(&path));
        let path = path.to_string_lossy();
        let mut languages = Vec::new();
        for toolchain in TOOLCHAINS {
            if languages.contains(&toolchain.language) || !folder.has_any_sign(toolchain.signs)? {
                continue;
            }
            languages.push(toolchain.language);
            let own = Package::new(root, &path, toolchain)?;
            if packages.iter().any(|outer| outer.has_entry_point(&own)) {
                continue;
            }
            match packages.iter_mut().rfind(|outer| outer.has_member(&own)) {
                Some(workspace) => {
                    let member = Package::new(root, &path, workspace.toolchain)?;
                    workspace.members.push(member);
                }
                None => packages.push(own),
            }
        }
    }
    Ok(packages)
}

/// Passes over what git ignores, hidden folders, other repositories, and folders whose names
/// couldn't be shown in a message.
fn folders_with_manifests(root: &Path) -> BTreeSet<PathBuf> {
    let walk = WalkBuilder::new(root)
        .max_depth(Some(MAX_DEPTH + 1))
        .filter_entry(|entry| {
            let name = files::name(entry.path());
            let is_plain = !name.is_empty() && name == text::title(name, 200);
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_foreign =
                || NEVER_SEARCHED.contains(&name) || entry.path().join(".git").exists();
            is_plain && !(is_folder && is_foreign())
        })
        .build();
    let mut folders = BTreeSet::from([PathBuf::new()]);
    for entry in walk.flatten() {
        let mut signs = TOOLCHAINS.iter().flat_map(|toolchain| toolchain.signs);
        if signs.any(|sign| sign.is_about(files::name(entry.path())))
            && let Ok(file) = entry.path().strip_prefix(root)
        {
            folders.extend(file.parent().map(Path::to_owned));
        }
    }
    folders
}

impl Package {
    fn new(root: &Path, path: &str, toolchain: &'static Toolchain) -> Result<Self> {
        let folder = &ProjectFolder(root.join(path));
        let scripts = match &toolchain.scripts {
            Some(scripts) => Tasks::of_manifest(folder, path, scripts)?,
            None => Tasks::default(),
        };
        let patterns = member_patterns(folder, toolchain.language)?;
        Ok(Self {
            path: path.to_owned(),
            folder: folder.clone(),
            top: ProjectFolder(root.to_owned()),
            toolchain,
            scripts,
            members: Vec::new(),
            member_patterns: Patterns::new(
                &format!("the members of the workspace in './{path}'"),
                patterns.iter().map(|pattern| anchored(pattern)),
            )?,
        })
    }

    fn has_member(&self, other: &Self) -> bool {
        // A crate with a `[workspace]` of its own is in no other workspace.
        let is_apart = other.toolchain.language == Language::Rust && other.is_workspace();
        self.toolchain.language == other.toolchain.language
            && !is_apart
            && Path::new(&other.path)
                .strip_prefix(&self.path)
                .is_ok_and(|inside| self.member_patterns.has_folder_itself(inside))
    }

    /// Returns whether `other` is only a `package.json` that gives a member another entry point.
    fn has_entry_point(&self, other: &Self) -> bool {
        let is_inside = |member: &Self| Path::new(&other.path).starts_with(&member.path);
        other.toolchain.language == Language::JavaScript
            && other.scripts.names().next().is_none()
            && self.members.iter().any(is_inside)
    }

    fn is_workspace(&self) -> bool {
        !self.member_patterns.is_empty()
    }

    /// Returns the outermost folder that marks this package as no part of the product, such as
    /// `examples`.
    pub fn outside_product(&self) -> Option<&Path> {
        let folders = Path::new(&self.path).ancestors();
        let marks = |folder: &&Path| {
            let name = files::name(folder);
            NOT_THE_PRODUCT.iter().any(|mark| matches_name(mark, name))
        };
        folders.filter(marks).last()
    }
}

/// Returns the globs for the members of the workspace in `folder`, with `!` before an exclusion.
fn member_patterns(folder: &ProjectFolder, language: Language) -> Result<Vec<String>> {
    let excluded =
        |list| strings(list).flat_map(|path| [format!("!{path}"), format!("!{path}/**")]);
    let mut patterns = Vec::new();
    match language {
        Language::JavaScript => {
            let listed = &folder.json("package.json")?["workspaces"];
            patterns.extend(
                strings(listed)
                    .chain(strings(&listed["packages"]))
                    .map(String::from),
            );
            let pnpm = YamlLoader::load_from_str(&folder.read("pnpm-workspace.yaml")?);
            for document in pnpm.unwrap_or_default() {
                let listed = document["packages"].clone().into_iter();
                patterns.extend(listed.filter_map(|pattern| pattern.into_string()));
            }
        }
        Language::Python => {
            let project = folder.toml("pyproject.toml")?;
            let workspace = &project["tool"]["uv"]["workspace"];
            patterns.extend(strings(&workspace["members"]).map(String::from));
            patterns.extend(excluded(&workspace["exclude"]));
        }
        Language::Rust => {
            // Cargo refuses a crate below a workspace that is neither a member nor excluded.
            let manifest = folder.toml("Cargo.toml")?;
            if let Some(workspace) = manifest.get("workspace") {
                patterns.push("**".to_owned());
                patterns.extend(excluded(&workspace["exclude"]));
            }
        }
        Language::Java | Language::C | Language::DotNet => patterns.push("**".to_owned()),
        // `go test ./...` stops at the edge of a module, with `go.work` as without it.
        Language::Go | Language::Ruby | Language::Php => {}
    }
    Ok(patterns)
}

/// Turns a workspace's glob into a gitignore pattern that matches from the workspace's folder.
fn anchored(glob: &str) -> String {
    let (negation, glob) = glob
        .strip_prefix('!')
        .map_or(("", glob), |rest| ("!", rest));
    format!("{negation}/{}", glob.trim_start_matches("./"))
}
