use std::path::{Path, PathBuf};

use super::{Exit, shared};
use crate::error::{Result, refusal};
use crate::{files, text, ui};

/// Install the man pages and the shell completions
///
/// Git hands 'git agent --help' to man, which finds <prefix>/share/man when <prefix>/bin is on PATH.
/// Without --prefix, the pages go beside this program, and the completions for bash, zsh and fish go
/// under ~/.local/share.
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
        let (beside, data) = match self
            .prefix
            .as_ref()
            .map(|prefix| shared::as_typed(prefix).join("share"))
        {
            Some(share) => (share.clone(), share),
            None => defaults()?,
        };
        let (man, pages) = (beside.join("man/man1"), ui::manual::pages(cli)?);
        pages
            .iter()
            .try_for_each(|(name, content)| files::write(&man.join(name), content))?;
        ui::done(format!(
            "Installed {} in {}",
            ui::count(pages.len(), "man page"),
            man.display()
        ));
        for (place, script) in ui::completion::SCRIPTS {
            files::write(&data.join(place), script)?;
            ui::done(format!("Installed {}", data.join(place).display()));
        }
        let zsh =
            text::quoted(&std::path::absolute(data.join("zsh/site-functions"))?.to_string_lossy());
        ui::suggest(format!(
            "for zsh, put this before 'compinit' in ~/.zshrc: fpath=({zsh} $fpath)"
        ));
        Ok(Exit::Done)
    }
}

/// The `share` folder beside this program's `bin`, and the user's own.
fn defaults() -> Result<(PathBuf, PathBuf)> {
    let own = std::env::var_os("XDG_DATA_HOME")
        .filter(|dir| !dir.is_empty())
        .map(PathBuf::from);
    let own = own.or(std::env::home_dir().map(|home| home.join(".local/share")));
    let own = own.ok_or_else(
        || refusal!("there is no home folder to install in"; "name a place with --prefix"),
    )?;
    let program = std::env::current_exe()?;
    let prefix = program
        .parent()
        .filter(|dir| dir.ends_with("bin"))
        .and_then(Path::parent);
    let writable =
        |prefix: &&Path| rustix::fs::access(*prefix, rustix::fs::Access::WRITE_OK).is_ok();
    Ok((
        prefix
            .filter(writable)
            .map_or(own.clone(), |prefix| prefix.join("share")),
        own,
    ))
}
