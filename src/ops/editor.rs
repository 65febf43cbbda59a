//! Runs git's editor on a file.

use std::ffi::OsString;
use std::path::Path;

use crate::error::{Result, refuse};
use crate::git::git;
use crate::store::Project;
use crate::text::MIB;
use crate::{files, process};

/// Runs git's editor on the file, and returns the file's text afterwards. If the editor is vim, it
/// first runs `vim_script`, which gives the text its colours.
pub(super) fn edit(project: &Project, file: &Path, vim_script: Option<&str>) -> Result<String> {
    let editor = git!(project.repo, "var", "GIT_EDITOR").output()?;
    if !editor.succeeded() {
        refuse!("git has no editor to open"; "set one: git config --global core.editor <program>");
    }
    let editor = String::from_utf8_lossy(&editor.stdout).trim().to_owned();
    let mut args: Vec<OsString> = vec![
        "-c".into(),
        format!("{editor} \"$@\"").into(),
        editor.clone().into(),
    ];
    let script = tempfile::NamedTempFile::new()?;
    if let Some(content) = vim_script
        && is_vim(&editor)
    {
        std::fs::write(&script, content)?;
        args.extend(["-S".into(), script.path().into()]);
    }
    args.push(file.into());
    let code = process::foreground(&duct::cmd("sh", args))?;
    if code != 0 {
        refuse!("the editor exited with {code}, so no decision was applied");
    }
    Ok(files::read_text(file, "the edited text", 16 * MIB)?.unwrap_or_default())
}

/// Follows symlinks, since `vi` and `editor` often lead to vim.
fn is_vim(editor: &str) -> bool {
    let program = shlex::Shlex::new(editor)
        .next()
        .and_then(|word| which::which(word).ok()?.canonicalize().ok());
    program.is_some_and(|program| {
        matches!(
            files::name(&program).split('.').next(),
            Some("vim" | "nvim")
        )
    })
}
