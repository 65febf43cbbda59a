//! Runs git's editor on a file.

use std::path::Path;

use crate::error::{Result, refuse};
use crate::git::git;
use crate::store::Project;
use crate::text::MIB;
use crate::{files, process};

/// Runs git's editor on the file, and returns the file's text afterwards.
pub(super) fn edit(project: &Project, file: &Path) -> Result<String> {
    let editor = git!(project.repo, "var", "GIT_EDITOR").output()?;
    if !editor.succeeded() {
        refuse!("git has no editor to open"; "set one: git config --global core.editor <program>");
    }
    let editor = String::from_utf8_lossy(&editor.stdout).trim().to_owned();
    let code = process::foreground(&duct::cmd!(
        "sh",
        "-c",
        format!("{editor} \"$@\""),
        &editor,
        file
    ))?;
    if code != 0 {
        refuse!("the editor exited with {code}, so nothing is decided");
    }
    Ok(files::read_text(file, "the edited text", 16 * MIB)?.unwrap_or_default())
}
