//! `init`: writes a settings file for the project from what it detects there.

use std::path::{Path, PathBuf};

use super::doctor::{self, Caution};
use super::trust::trust_shown;

use crate::agents::KnownAgent;
use crate::config::{self, FILE, StarterSettings};
use crate::error::{Result, refuse};
use crate::git::Base;
use crate::stage::{Caller, require_unnested};
use crate::store::Project;
use crate::{agents, files, guard};

/// The name, description and `git agent` subcommand of each slash command, and whether that
/// subcommand lands a job.
const SLASH_COMMANDS: [(&str, &str, &str, bool); 3] = [
    (
        "dispatch",
        "Hand an OpenSpec change to an agent, in a worktree of its own",
        "run --detach",
        false,
    ),
    (
        "merge",
        "Land a job, if the merged result passes the checks",
        "merge",
        true,
    ),
    (
        "archive",
        "Land a job and archive its OpenSpec change",
        "archive",
        true,
    ),
];

pub struct InitRequest {
    pub slash_commands: bool,
}

pub struct Initialised {
    /// The path of each file, and whether it was written. The settings file comes first.
    pub files: Vec<(String, Written)>,
    /// Whether one of the built-in clients is installed, or another agent is set to code.
    pub has_agent: bool,
    pub caution: Option<Caution>,
    /// The socket that the guard would have to allow, if the tests seem to need Docker.
    pub docker_socket: Option<PathBuf>,
    pub acp_agents: Vec<&'static KnownAgent>,
    /// What was detected and written in the settings file. `None` if the file already existed.
    pub starter: Option<StarterSettings>,
}

/// Whether `init` wrote a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    New,
    /// The file already existed, and was left unchanged.
    Kept,
}

pub fn init(project: &Project, request: &InitRequest) -> Result<Initialised> {
    require_unnested(project)?;
    let repo = &project.repo;
    let Some(root) = repo
        .location
        .main
        .as_deref()
        .or(repo.location.here.as_deref())
    else {
        refuse!(
            "there is no checkout here to write {FILE} in";
            "run it in a worktree of the base"
        );
    };
    let agent = agents::first_installed();
    let starter = StarterSettings::of(root)?;
    let settings = write_new(root, FILE, &starter.render(agent.unwrap_or("claude")))?;
    if settings == Written::New {
        let base = Base::checked_out(repo, repo.common())?;
        trust_shown(
            project,
            &config::sensitive_in(&root.join(FILE), &base, root)?,
        )?;
    }
    let mut files = vec![(FILE.to_owned(), settings)];
    if request.slash_commands {
        for (name, purpose, command, lands) in SLASH_COMMANDS {
            let file = format!(".claude/commands/ithy-opsx/{name}.md");
            let written = write_new(root, &file, &slash_command(purpose, command, lands))?;
            files.push((file, written));
        }
    }
    // Without a commit or a base there are no settings yet, and so nothing to add.
    let project = &project.reloaded();
    let effective = project.default_settings().ok();
    Ok(Initialised {
        files,
        caution: effective
            .as_ref()
            .and_then(|settings| doctor::shared_database(project, settings).ok()?),
        docker_socket: (settings == Written::New && starter.needs_docker)
            .then(guard::docker_socket),
        has_agent: agent.is_some()
            || effective
                .as_ref()
                .is_some_and(|settings| settings.roles.code.is_some()),
        acp_agents: effective
            .map(|settings| agents::installed_acp_agents(&settings))
            .unwrap_or_default(),
        starter: (settings == Written::New).then_some(starter),
    })
}

/// Returns the settings that `init` would detect, if they include checks and the base has none.
pub fn missed_checks(project: &Project, base: &Base) -> Result<Option<StarterSettings>> {
    let location = &project.repo.location;
    let Some(root) = location.main.as_deref().or(location.here.as_deref()) else {
        return Ok(None);
    };
    if !project.settings(base)?.checks.get()?.is_empty() {
        return Ok(None);
    }
    Ok(Some(StarterSettings::of(root)?).filter(StarterSettings::has_checks))
}

/// Returns the settings that `init` would write, if they include checks, the base has none, and
/// there is no settings file yet.
pub fn checks_to_offer(project: &Project) -> Result<Option<StarterSettings>> {
    if files::exists_no_follow(&project.repo.home().join(FILE))
        || Caller::of(&project.repo.location).is_nested()
    {
        return Ok(None);
    }
    missed_checks(project, &project.base(None)?)
}

/// Returns the Markdown file for a slash command. Without a terminal, git-agent would clean up
/// without asking, so a command that lands passes `--no-cleanup` and has the client ask the user.
fn slash_command(purpose: &str, command: &str, lands: bool) -> String {
    let (option, afterwards) = if !lands {
        ("", "")
    } else {
        (
            " --no-cleanup",
            "\nIf it has landed, ask the user whether to remove the job's worktree and branch.\n\
             Only if they agree, run `git agent merge <id> --cleanup`.\n",
        )
    };
    format!(
        "---\ndescription: {purpose}\nargument-hint: <id>\nallowed-tools: Bash(git agent:*)\n---\n\n\
         Run `git agent {command} $ARGUMENTS{option}` and report what it prints.\n\
         If it fails, pass on its error and hint. Do not do its work by hand.\n{afterwards}"
    )
}

fn write_new(root: &Path, name: &str, content: &str) -> Result<Written> {
    let path = root.join(name);
    if files::exists_no_follow(&path) {
        return Ok(Written::Kept);
    }
    files::write(&path, content)?;
    Ok(Written::New)
}
