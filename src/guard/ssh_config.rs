//! Keeping `ssh` usable under bubblewrap.
//!
//! In an ordinary user's sandbox, root's files appear to belong to `nobody`, and `ssh` refuses to
//! include such a file in its config. So a copy that the user owns is mounted over each of them.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::policy::{Mount, PathAccess, Policy};
use super::scratch::Scratch;
use crate::error::{AtPath, Result};
use crate::files::{self, Patterns};

/// Adds a mount to `policy` for each readable, root-owned file that ssh's config includes.
pub(super) fn mount_copies_of_includes(policy: &mut Policy, scratch: &Scratch) -> Result<()> {
    if rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let mut included = Vec::new();
    collect_includes(
        Path::new("/etc/ssh/ssh_config"),
        Path::new("/etc/ssh"),
        &mut included,
    )?;
    let users = files::home().join(".ssh");
    collect_includes(&users.join("config"), &users, &mut included)?;

    for (number, file) in included.into_iter().enumerate() {
        if file.metadata().at(&file)?.uid() != 0 || policy.access(&file) < PathAccess::Read {
            continue;
        }
        let Ok(content) = std::fs::read(&file) else {
            continue;
        };
        let copy = scratch.folder().join(format!("ssh-config-{number}"));
        files::write(&copy, content)?;
        std::fs::set_permissions(&copy, std::fs::Permissions::from_mode(0o600)).at(&copy)?;
        policy.mounts.push(Mount {
            source: copy,
            target: file,
            is_writable: false,
        });
    }
    Ok(())
}

/// Adds to `found` the files that `config` includes, directly or indirectly. A relative name is
/// resolved against `folder`, and the last component of a name may be a glob.
fn collect_includes(config: &Path, folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    for line in std::fs::read_to_string(config).unwrap_or_default().lines() {
        let words = shlex::split(line).unwrap_or_default();
        let Some((keyword, names)) = words.split_first() else {
            continue;
        };
        if !keyword.eq_ignore_ascii_case("include") {
            continue;
        }
        for name in names {
            let pattern = folder.join(files::expand_home(name));
            let wanted = Patterns::new("ssh's config", &[files::name(&pattern).to_owned()])?;
            let parent = pattern.parent().unwrap_or(folder);
            for file in files::children(parent).unwrap_or_default() {
                if wanted.has_file(Path::new(files::name(&file)))
                    && let Ok(file) = file.canonicalize()
                    && !found.contains(&file)
                {
                    found.push(file.clone());
                    collect_includes(&file, folder, found)?;
                }
            }
        }
    }
    Ok(())
}
