//! Where the jobs' worktrees go: inside the checkout, unless one of the project's tools would take
//! their files for the project's own.

use std::path::{Path, PathBuf};

use super::folder::ProjectFolder;
use super::folder::Sign::{self, Contains, File};
use crate::error::Result;
use crate::files::{self, Patterns};

pub(super) const INSIDE: &str = ".worktrees";
pub(super) const BESIDE: &str = "../{checkout}.worktrees";

/// A tool that misbehaves if the worktrees are inside the checkout.
#[derive(Clone, Copy, PartialEq)]
pub enum NestingHazard {
    /// A test runner or linter that searches hidden folders, and doesn't ask git what is ignored.
    Scans(&'static str),
    /// A Python build back end that puts the worktrees in a source distribution.
    Packs(&'static str),
    /// Express refuses to send a file with a hidden folder anywhere in its path.
    RefusesHiddenFolders,
}

const SCANNERS: [(&str, &[Sign]); 3] = [
    (
        "Jest",
        &[File("jest.config.*"), Contains("package.json", "\"jest\"")],
    ),
    (
        "Vitest",
        &[
            File("vitest.config.*"),
            Contains("package.json", "\"vitest\""),
        ],
    ),
    ("ESLint", &[File("eslint.config.*")]),
];

const EXPRESS: [Sign; 3] = [
    Contains("package.json", "\"express\":"),
    Contains("package.json", "\"send\":"),
    Contains("package.json", "\"@nestjs/platform-express\":"),
];

impl NestingHazard {
    /// Returns the hazards of keeping the worktrees in `dir`, a folder of the checkout at `root`.
    pub fn all(root: &Path, dir: &Path) -> Result<Vec<Self>> {
        let top = ProjectFolder(root.to_owned());
        let name = dir.to_string_lossy();
        let mut found = Vec::new();
        for (tool, signs) in SCANNERS {
            if top.has_any_sign(signs)? && !is_named_in(&top, signs, &name)? {
                found.push(Self::Scans(tool));
            }
        }
        found.extend(packer(&top, dir)?.map(Self::Packs));
        if name.starts_with('.') && uses_express(&top)? {
            found.push(Self::RefusesHiddenFolders);
        }
        Ok(found)
    }
}

/// Returns whether a tool's configuration mentions `dir`, which it would only do to exclude it.
fn is_named_in(top: &ProjectFolder, signs: &[Sign], dir: &str) -> Result<bool> {
    for path in files::children(&top.0)? {
        let file = files::name(&path);
        if signs.iter().any(|sign| sign.is_about(file)) && top.read(file)?.contains(dir) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn uses_express(top: &ProjectFolder) -> Result<bool> {
    for folder in files::children(&top.0)? {
        if ProjectFolder(folder).has_any_sign(&EXPRESS)? {
            return Ok(true);
        }
    }
    top.has_any_sign(&EXPRESS)
}

/// Returns the build back end that would pack `dir`. Neither of the two reads `info/exclude` or an
/// ignore file in a subfolder, so nothing short of editing the project would keep them out of it.
fn packer(top: &ProjectFolder, dir: &Path) -> Result<Option<&'static str>> {
    if top.read("pyproject.toml")?.contains("hatchling") {
        let ignored = Patterns::new(".gitignore", top.read(".gitignore")?.lines());
        let is_ignored = ignored.is_ok_and(|ignored| ignored.has(dir, true));
        return Ok((!is_ignored).then_some("Hatchling"));
    }
    let manifest = top.read("MANIFEST.in")?;
    let takes_any_folder = |line: &str| {
        matches!(
            line.split_whitespace().collect::<Vec<_>>()[..],
            ["global-include", ..] | ["graft" | "recursive-include", "." | "*" | "**", ..]
        ) || line.starts_with("include") && line.contains(" **/")
    };
    let is_pruned = manifest.contains(&*dir.to_string_lossy());
    Ok((manifest.lines().any(takes_any_folder) && !is_pruned).then_some("setuptools"))
}

/// Returns the folder that is used if `worktree_dir` is not set. Publishing unreviewed work can't be
/// undone, so a project that would pack its worktrees gets them beside the checkout.
pub(super) fn default(root: &Path) -> Result<PathBuf> {
    let is_packed = packer(&ProjectFolder(root.to_owned()), Path::new(INSIDE))?.is_some();
    Ok(expand(root, if is_packed { BESIDE } else { INSIDE }))
}

/// Expands `~` and `{checkout}`, the name of the checkout's folder, in a value of `worktree_dir`.
pub(super) fn expand(root: &Path, value: &str) -> PathBuf {
    let checkout = root.file_name().unwrap_or_default().to_string_lossy();
    files::expand_home(&value.replace("{checkout}", &checkout))
}
