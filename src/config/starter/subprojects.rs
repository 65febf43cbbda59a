//! The projects one level below the top, such as `frontend/` beside `backend/`.

use super::StarterSettings;
use super::folder::ProjectFolder;
use crate::error::Result;
use crate::{files, text};

/// Folders whose projects are not the product, and so are neither checked nor named.
const NOT_THE_PRODUCT: [&str; 16] = [
    "bench",
    "benches",
    "benchmarks",
    "build",
    "dist",
    "doc",
    "docs",
    "example",
    "examples",
    "fuzz",
    "node_modules",
    "target",
    "test",
    "tests",
    "third_party",
    "vendor",
];

/// Folders that hold many projects, which a workspace at the top usually covers.
const COLLECTIONS: [&str; 6] = ["apps", "crates", "libs", "modules", "packages", "services"];

/// For each language, the files and words by which the top's own commands reach the projects below.
const WORKSPACES: [(&str, &str, &str); 8] = [
    ("JavaScript", "package.json", "\"workspaces\""),
    ("JavaScript", "pnpm-workspace.yaml", "packages"),
    ("Rust", "Cargo.toml", "[workspace"),
    ("Python", "pyproject.toml", "[tool.uv.workspace"),
    ("Java", "pom.xml", "<modules>"),
    ("Java", "settings.gradle", "include"),
    ("Java", "settings.gradle.kts", "include"),
    ("C", "CMakeLists.txt", "add_subdirectory"),
];

impl StarterSettings {
    /// Adds the setup and the checks of each project one level down that the top doesn't cover.
    /// Those that have no checks, and those in a collection, are recorded as unchecked.
    pub(super) fn add_subprojects(&mut self, top: &ProjectFolder) -> Result<()> {
        let mut covered = Vec::new();
        for (language, file, words) in WORKSPACES {
            if top.read(file)?.contains(words) && self.checked_languages.contains(&language) {
                covered.push(language);
            }
        }
        let is_uncovered = |project: &Self| {
            project
                .languages
                .iter()
                .any(|language| !covered.contains(language))
        };

        for name in top
            .subfolders()?
            .iter()
            .filter(|name| !NOT_THE_PRODUCT.contains(&name.as_str()))
        {
            let path = top.0.join(name);
            let project = Self::of_folder(&ProjectFolder(&path))?;
            if is_uncovered(&project) && project.has_checks() {
                self.add_from(name, project);
            } else if is_uncovered(&project) {
                self.unchecked.push(format!("{name}/"));
            } else if COLLECTIONS.contains(&name.as_str()) {
                for member in ProjectFolder(&path).subfolders()? {
                    if is_uncovered(&Self::of_folder(&ProjectFolder(&path.join(&member)))?) {
                        self.unchecked.push(format!("{name}/{member}/"));
                    }
                }
            }
        }
        Ok(())
    }

    fn add_from(&mut self, folder: &str, project: Self) {
        let inside = |command: String| {
            format!(
                "cd {} && {command}",
                text::shell_quoted(&format!("./{folder}"))
            )
        };
        self.setup.extend(project.setup.into_iter().map(inside));
        self.lints.extend(project.lints.into_iter().map(inside));
        self.tests.extend(project.tests.into_iter().map(inside));
        for pattern in project.warm {
            self.warm.push(if pattern.starts_with('/') {
                format!("/{folder}{pattern}")
            } else {
                pattern
            });
        }
    }
}

impl ProjectFolder<'_> {
    /// Lists the folders in it, except hidden ones and other repositories.
    fn subfolders(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for path in files::children(self.0)? {
            let name = files::name(&path);
            let is_plain =
                !name.is_empty() && !name.starts_with('.') && name == text::title(name, 200);
            if is_plain && path.is_dir() && !path.is_symlink() && !path.join(".git").exists() {
                names.push(name.to_owned());
            }
        }
        Ok(names)
    }
}
