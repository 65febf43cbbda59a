use std::path::Path;

use super::{Exit, shared};
use crate::config::{self, FILE};
use crate::error::{Result, refuse};
use crate::git::Base;
use crate::job::Project;
use crate::{agents, files, ui};

/// Write a .ithyno.toml for this project
///
/// It knows Cargo, npm, pnpm, yarn, uv, Go and make, and writes their setup and checks. What it writes
/// is trusted. It never overwrites a file.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent init
  git agent init --slash-commands")]
pub struct Args {
    /// Also write /ithy-opsx:dispatch, /ithy-opsx:merge and /ithy-opsx:archive for Claude Code
    #[arg(long)]
    slash_commands: bool,
}

/// Each slash command's name, what it is for, and what it runs.
const SLASH_COMMANDS: [(&str, &str, &str); 3] = [
    (
        "dispatch",
        "Hand an OpenSpec change to an agent, in a worktree of its own",
        "run --detach",
    ),
    (
        "merge",
        "Land a job, if the merged result passes the checks",
        "merge",
    ),
    (
        "archive",
        "Land a job and archive its OpenSpec change",
        "archive",
    ),
];

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = shared::open_to_change()?;
        let Some(root) = project.repo.location.main.as_deref().or(project
            .repo
            .location
            .here
            .as_deref())
        else {
            refuse!("there is no checkout here to write {FILE} in"; "run it in a worktree of the base");
        };
        let agent = agents::first_installed();
        if write_new(root, FILE, &config::starter(root, agent)?)? {
            trust(&project, root)?;
            ui::suggest(format!("read {FILE}, and commit it for your team"));
        }
        for (name, purpose, command) in SLASH_COMMANDS.iter().filter(|_| self.slash_commands) {
            let content = format!(
                "---\ndescription: {purpose}\nargument-hint: <id>\nallowed-tools: Bash(git agent:*)\n---\n\n\
                 Run `git agent {command} $ARGUMENTS` and report what it prints.\n\
                 If it fails, pass on its error and hint. Do not do its work by hand.\n"
            );
            write_new(
                root,
                &format!(".claude/commands/ithy-opsx/{name}.md"),
                &content,
            )?;
        }
        if agent.is_none() {
            ui::warn(
                "none of claude, codex, gemini and opencode is on PATH; install one, or define your own under [agents]",
            );
        }
        ui::suggest("start a job: git agent run <id> -m '<task>'");
        Ok(Exit::Done)
    }
}

/// Says whether it wrote the file.
fn write_new(root: &Path, name: &str, content: &str) -> Result<bool> {
    let is_new = !files::occupied(&root.join(name));
    if is_new {
        files::write(&root.join(name), content)?;
    }
    ui::done(if is_new {
        format!("Wrote {name}")
    } else {
        format!("Kept {name}, which already exists")
    });
    Ok(is_new)
}

fn trust(project: &Project, root: &Path) -> Result<()> {
    let base = Base::checked_out(&project.repo, project.repo.common())?;
    project.lock_registry().and_then(|_registry| {
        config::sensitive_in(&root.join(FILE), &base, root)?.trust(&project.repo)
    })
}
