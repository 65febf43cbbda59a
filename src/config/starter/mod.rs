//! Generates the initial `.ithyno.toml` for `init`, by detecting from a project's files how it is
//! set up, built and tested.

mod checks;
mod ci;
mod command;
mod linter_table;
mod packages;
mod python;
mod settings;
mod tasks;
mod toolchains;

use std::path::Path;

use self::checks::CheckChooser;
pub use self::command::Unfit;
use self::packages::Package;
use self::settings::{CheckKind, StarterCheck, in_folder};
pub use self::settings::{Gap, StarterSettings};
use self::tasks::Tasks;
use self::toolchains::{Language, PythonInstaller};
use super::folder::ProjectFolder;
use super::worktree_dir::{self, NestingHazard};
use crate::error::Result;

/// The libraries with which tests start containers.
const DOCKER_LIBRARIES: [&str; 3] = ["testcontainers", "dockertest", "pytest-docker"];
#[rustfmt::skip]
const DEPENDENCY_FILES: [&str; 9] = [
    "Cargo.toml", "Gemfile", "build.gradle", "build.gradle.kts", "go.mod", "package.json", "pom.xml", "pyproject.toml",
    "requirements-dev.txt",
];

impl StarterSettings {
    /// Detects the settings for the project at `root`, and for the packages in its subfolders.
    pub fn of(root: &Path) -> Result<Self> {
        let mut all = Self {
            hazards: NestingHazard::all(root, Path::new(worktree_dir::INSIDE))?,
            ..Self::default()
        };
        let packages = packages::find(root)?;
        let (top, below) =
            packages.split_at(packages.partition_point(|package| package.path.is_empty()));
        all.add_folder(top, &[])?;
        let tested_at_top: Vec<_> = top
            .iter()
            .filter(|_| all.has_tests())
            .map(|package| package.toolchain.language)
            .collect();
        let top_folder = ProjectFolder(root.to_owned());
        all.add_target_of_top(&top_folder, ["test", "tests"])?;
        for packages in below.chunk_by(|one, other| one.path == other.path) {
            match packages[0].outside_product() {
                Some(folder) => all.add_gap(Gap::OutsideProduct(folder.display().to_string())),
                None => all.add_folder(packages, &tested_at_top)?,
            }
        }
        all.add_target_of_top(&top_folder, ["check", "ci"])?;
        if !all.has_checks() && top_folder.has("Makefile")? {
            all.checks
                .push(StarterCheck::new("", "make".to_owned(), CheckKind::Build));
        }
        for name in ["test", "tests"] {
            let is_named = all.gaps.contains(&Gap::OutsideProduct(name.to_owned()));
            if all.has_tests() && !all.has_tests_in("") && root.join(name).is_dir() && !is_named {
                all.add_gap(Gap::TestFolder(name));
            }
        }
        all.checks.sort_by_key(|check| check.kind);
        Ok(all)
    }

    /// Adds the settings of the packages in one folder. A package with no tests, in a language that is
    /// tested at the top, is taken for a demo or a fixture.
    fn add_folder(&mut self, packages: &[Package], tested_at_top: &[Language]) -> Result<()> {
        let Some(Package { folder, path, .. }) = packages.first() else {
            return Ok(());
        };
        let runners = Tasks::of_runners(folder, path)?;
        let checks_before = self.checks.len();
        let mut unchecked = Vec::new();
        for package in packages {
            let part = CheckChooser::choose(package, &runners, self)?;
            if !part.has_tests() && tested_at_top.contains(&package.toolchain.language) {
                self.add_gap(Gap::Untested(path.clone()));
                continue;
            }
            if part.has_checks() {
                self.add_package(package, part)?;
            } else {
                unchecked.push((package, part));
            }
        }
        // A package without checks is usually only there for docs or tooling, and needs no setup. At
        // the top, and with no other beside it, it is the project itself.
        let is_project = path.is_empty() && self.checks.len() == checks_before;
        for (package, part) in unchecked {
            if is_project {
                self.add_package(package, part)?;
            } else {
                part.gaps.into_iter().for_each(|gap| self.add_gap(gap));
            }
        }
        let has_members = packages.iter().any(|package| !package.members.is_empty());
        if !path.is_empty() && !self.has_tests_in(path) && !has_members {
            self.add_gap(Gap::Untested(path.clone()));
        }
        Ok(())
    }

    /// Adds a package's checks, which are in `part`, with the setup that they need.
    fn add_package(&mut self, package: &Package, mut part: Self) -> Result<()> {
        let Package {
            folder,
            path,
            toolchain,
            members,
            ..
        } = package;
        part.setup
            .extend(folder.first_applicable(toolchain.setup)?.map(String::from));
        match toolchain.installer {
            Some(PythonInstaller::Pip) => python::complete_pip(package, &mut part)?,
            Some(PythonInstaller::Uv) => python::complete_uv(package, &mut part)?,
            None => {}
        }
        self.setup
            .extend(part.setup.iter().map(|command| in_folder(path, command)));
        for pattern in folder.applicable(toolchain.warm)? {
            let is_anchored = pattern.starts_with('/') && !path.is_empty();
            let pattern = if is_anchored {
                format!("/{path}{pattern}")
            } else {
                pattern.to_owned()
            };
            if !self.warm.contains(&pattern) {
                self.warm.push(pattern);
            }
        }
        self.checks.extend(part.checks);
        part.gaps.into_iter().for_each(|gap| self.add_gap(gap));
        self.needs_docker |= part.needs_docker;
        for package in members.iter().chain([package]) {
            match package.outside_product() {
                Some(folder) if !toolchain.language.tests_all_members() => {
                    self.add_gap(Gap::OutsideProduct(folder.display().to_string()));
                }
                _ => self.needs_docker |= depends_on_docker(&package.folder)?,
            }
        }
        Ok(())
    }

    /// Falls back on one of these targets of `just` or `make`, if no check so far runs tests.
    fn add_target_of_top(&mut self, top: &ProjectFolder, names: [&str; 2]) -> Result<()> {
        if self.has_tests() {
            return Ok(());
        }
        let runners = Tasks::of_runners(top, "")?;
        for name in names {
            for runner in runners.iter().filter(|runner| runner.has(name)) {
                let run = runner.command(name);
                let steps = runner.steps(name, &[]);
                if let Some(why) = steps.iter().find_map(|step| step.command.unfit()) {
                    self.add_gap(Gap::Unfit(run, why));
                } else if !self.has_check_ending("", &run) {
                    self.checks
                        .push(StarterCheck::new("", run, CheckKind::Test));
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn add_gap(&mut self, gap: Gap) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }
}

fn depends_on_docker(folder: &ProjectFolder) -> Result<bool> {
    for file in DEPENDENCY_FILES {
        let content = folder.read(file)?;
        if DOCKER_LIBRARIES.iter().any(|name| content.contains(name)) {
            return Ok(true);
        }
    }
    Ok(false)
}
