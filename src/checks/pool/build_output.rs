//! Recognises that `setup` has built or copied the project's source, as npm's `prepare` script and
//! `pip install .` do. Such output belongs to one commit, and a check of another would test old code.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde_json::Value;

use crate::error::Result;
use crate::files::{self, Patterns};
use crate::git::git;
use crate::provision::{Includes, Regenerable};
use crate::stage::StageContext;

/// The folders that builds write, in gitignore syntax.
const BUILD_FOLDERS: &str = "build/ dist/ gen/ generated/ out/";

/// Files of source and of compiled code.
const CODE: &str = "*.a *.c *.cjs *.class *.cpp *.css *.dll *.dylib *.go *.h *.jar *.js *.mjs
    *.node *.o *.php *.py *.rb *.rs *.so *.ts *.wasm";

/// Smaller files, such as an empty `__init__.py`, are the same in many packages by chance.
const SMALLEST_COPY: u64 = 64;

/// What installers write outside the folders of packages, and which holds none of the source.
const INSTALLED: &str = "vendor/ .yarn/ .pnp.* .husky/ *.egg-info/ _version.py";

/// Returns whether any of the files that `setup` has `made` comes from the project's source.
///
/// Other files, such as a `.env` that `setup` has fetched, don't count. Running `setup` again for
/// them would not only be slow: on an agent's commit it has none of the user's credentials.
pub(super) fn is_among(context: &StageContext, made: &[(PathBuf, Metadata)]) -> Result<bool> {
    Ok(has_built(context, made)?
        || has_installed_project(context, made)?
        || has_copied_code(context, made)?)
}

/// Returns whether a file outside the installed packages looks like the output of a build.
fn has_built(context: &StageContext, made: &[(PathBuf, Metadata)]) -> Result<bool> {
    let folders = Patterns::extending(BUILD_FOLDERS, "build folders", &[])?;
    let code = Patterns::extending(CODE, "code", &[])?;
    let installed = Patterns::extending(INSTALLED, "installed files", &[])?;
    let mut included = HashSet::new();
    if let Some(includes) = Includes::of(context.project, &context.settings)? {
        included.extend(includes.topmost_paths()?);
    }
    let mut skipped: Option<&PathBuf> = None;
    for (path, metadata) in made {
        if skipped.is_some_and(|folder| path.starts_with(folder)) {
            continue;
        }
        let is_dir = metadata.is_dir();
        let is_not_built = included.contains(path)
            || installed.has(path, is_dir)
            || Regenerable::of(&context.root().join(path), is_dir).is_some()
            || is_dir && context.root().join(path).join("pyvenv.cfg").exists();
        if is_not_built {
            skipped = Some(path);
        } else if metadata.is_file()
            && (folders.has_file(path) || code.has_file(path) || metadata.mode() & 0o100 != 0)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns whether a Python package was installed from a folder, and not as editable. Every installer
/// records that in `direct_url.json` (PEP 610).
fn has_installed_project(context: &StageContext, made: &[(PathBuf, Metadata)]) -> Result<bool> {
    for (path, _) in made
        .iter()
        .filter(|(path, _)| path.ends_with("direct_url.json"))
    {
        let origin: Option<Value> = files::read_json_if_intact(&context.root().join(path))?;
        if origin.is_some_and(|origin| {
            origin["dir_info"].is_object() && origin["dir_info"]["editable"] != true
        }) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns whether a file has the name and the content of a tracked file of code. Yarn and pnpm make
/// such copies of a `file:` dependency.
fn has_copied_code(context: &StageContext, made: &[(PathBuf, Metadata)]) -> Result<bool> {
    let root = context.root();
    let code = Patterns::extending(CODE, "code", &[])?;
    let tracked = git!(context.worktree, "ls-files", "-z").path_list()?;
    let mut by_name_and_size: HashMap<_, Vec<_>> = HashMap::new();
    for path in tracked.iter().filter(|path| code.has_file(path)) {
        if let Ok(metadata) = root.join(path).symlink_metadata()
            && metadata.is_file()
            && metadata.len() >= SMALLEST_COPY
        {
            by_name_and_size
                .entry((path.file_name(), metadata.len()))
                .or_default()
                .push(path);
        }
    }
    for (copy, metadata) in made.iter().filter(|(_, metadata)| metadata.is_file()) {
        let originals = by_name_and_size.get(&(copy.file_name(), metadata.len()));
        for original in originals.into_iter().flatten() {
            if files::read(&root.join(copy))? == files::read(&root.join(original))? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
