//! `git agent install`: writes the man pages and shell completions.

use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::{Exit, completion};
use crate::error::{Result, refuse};
use crate::{files, git, ui};

/// Install the man pages and the shell completions
///
/// For 'git agent --help', git runs man, which searches <prefix>/share/man when <prefix>/bin is on
/// PATH. Without --prefix, the pages go under this program's own prefix, or under ~/.local/share if
/// that can't be written. The completions for bash, zsh and fish go under ~/.local/share.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent install
  git agent install --prefix /usr/local")]
pub struct Args {
    /// Put everything under <dir>/share
    #[arg(long, value_name = "dir")]
    prefix: Option<PathBuf>,
}

impl Args {
    pub fn run(&self, cli: clap::Command) -> Result<Exit> {
        let prefix = self.prefix.as_deref().map(git::resolve_user_path);
        let for_completions = match &prefix {
            Some(prefix) => prefix.join("share"),
            None => user_data_dir()?,
        };
        let for_pages = match prefix.or(prefix_of_this_program()?) {
            Some(prefix) => prefix.join("share"),
            None => for_completions.clone(),
        };

        let man = for_pages.join("man/man1");
        let pages = ui::manual::pages(cli)?;
        for (name, content) in &pages {
            files::write(&man.join(name), content)?;
        }
        let mut scripts = Vec::new();
        for (place, script) in completion::SCRIPTS {
            let path = for_completions.join(place);
            files::write(&path, script)?;
            scripts.push(path);
        }
        let zsh = std::path::absolute(for_completions.join("zsh/site-functions"))?;
        ui::outcomes::installed(pages.len(), &man, &scripts, &zsh);
        Ok(Exit::Done)
    }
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
