//! Recognises that `setup` has built the project's source, as npm's `prepare` script or a Python
//! extension does. Such output belongs to one commit, and a check of another would test old code.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::error::Result;
use crate::files::Patterns;
use crate::provision::{Includes, Regenerable};
use crate::stage::StageContext;

/// The folders that builds write, and the files of code, in gitignore syntax.
const BUILD_OUTPUT: &str = "build/ dist/ gen/ generated/ out/
    *.a *.c *.cjs *.class *.cpp *.css *.dll *.dylib *.go *.h *.jar *.js *.mjs *.node *.o *.php *.py *.rb *.rs *.so *.ts *.wasm";

/// What installers write outside the folders of packages, and which holds none of the source.
const INSTALLED: &str = "vendor/ .yarn/ .pnp.* .husky/ *.egg-info/ _version.py";

/// Returns whether any of the files that `setup` has `made` looks like the output of a build.
///
/// Other files, such as a `.env` that `setup` has fetched, don't count. Running `setup` again for
/// them would not only be slow: on an agent's commit it has none of the user's credentials.
pub(super) fn is_among(context: &StageContext, made: &[(PathBuf, Metadata)]) -> Result<bool> {
    let output = Patterns::extending(BUILD_OUTPUT, "build output", &[])?;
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
        } else if metadata.is_file() && (output.has_file(path) || metadata.mode() & 0o100 != 0) {
            return Ok(true);
        }
    }
    Ok(false)
}
