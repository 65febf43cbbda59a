//! `install`: puts the man pages and the shell completions where man and the shells look for them.

use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::error::{Result, refuse};
use crate::files;

pub struct InstallRequest<'a> {
    pub prefix: Option<PathBuf>,
    /// Each page's file name and content.
    pub pages: Vec<(String, Vec<u8>)>,
    /// Each completion script's path under `share`, and its content.
    pub scripts: &'a [(&'a str, &'a str)],
}

pub struct Installed {
    pub page_count: usize,
    pub man_folder: PathBuf,
    pub scripts: Vec<PathBuf>,
    /// The folder that the user has to add to zsh's `fpath`.
    pub zsh_functions: PathBuf,
}

pub fn install(request: InstallRequest) -> Result<Installed> {
    let for_completions = match &request.prefix {
        Some(prefix) => prefix.join("share"),
        None => user_data_dir()?,
    };
    let for_pages = match request.prefix.or(prefix_of_this_program()?) {
        Some(prefix) => prefix.join("share"),
        None => for_completions.clone(),
    };

    let man_folder = for_pages.join("man/man1");
    for (name, content) in &request.pages {
        files::write(&man_folder.join(name), content)?;
    }
    let mut scripts = Vec::new();
    for (place, script) in request.scripts {
        let path = for_completions.join(place);
        files::write(&path, script)?;
        scripts.push(path);
    }
    Ok(Installed {
        page_count: request.pages.len(),
        man_folder,
        scripts,
        zsh_functions: std::path::absolute(for_completions.join("zsh/site-functions"))?,
    })
}

/// Returns the user's data folder: `XDG_DATA_HOME`, or else `~/.local/share`.
fn user_data_dir() -> Result<PathBuf> {
    match (std::env::var_os("XDG_DATA_HOME"), std::env::home_dir()) {
        (Some(dir), _) if !dir.is_empty() => Ok(dir.into()),
        (_, Some(home)) => Ok(home.join(".local/share")),
        (_, None) => refuse!("there is no home folder to install in"; "name a place with --prefix"),
    }
}

/// Returns the parent of the `bin` folder that this program is in. Returns `None` if the program is
/// not in a `bin` folder, or the user cannot write to the parent.
fn prefix_of_this_program() -> Result<Option<PathBuf>> {
    // man looks beside the folder on PATH, which may hold only a symlink to the program.
    let real = std::env::current_exe()?.canonicalize()?;
    let mut on_path = which::which_all("git-agent").into_iter().flatten();
    let program = on_path
        .find(|found| found.canonicalize().is_ok_and(|target| target == real))
        .unwrap_or(real);
    let bin = program.parent().filter(|dir| dir.ends_with("bin"));
    match bin.and_then(Path::parent) {
        Some(prefix) if rustix::fs::access(prefix, Access::WRITE_OK).is_ok() => {
            Ok(Some(prefix.to_owned()))
        }
        _ => Ok(None),
    }
}
