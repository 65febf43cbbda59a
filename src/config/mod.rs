//! Settings: the person's git config over the team's `.ithyno.toml` over the defaults.

mod layer;
mod starter;
mod trust;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use self::layer::Layer;
pub use self::layer::{Check, Cleanup, GuardMode, OnLimit, Period, Roles};
pub use self::starter::starter;
pub use self::trust::{Gated, Sensitive};
use crate::error::{AtPath, Result, refuse};
use crate::files;
use crate::git::{Base, Repo};
use crate::text::{self, KIB};

pub const FILE: &str = ".ithyno.toml";
const FILE_LIMIT: usize = 256 * KIB;

const LOCK_FILES: &[&str] = &[
    "*.lock",
    "bun.lockb",
    "go.sum",
    "gradle.lockfile",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pnpm-lock.yaml",
    "requirements*.txt",
];

/// The settings that go with one base.
#[derive(Clone)]
pub struct Settings {
    pub base: Option<String>,
    pub worktree_dir: Gated<PathBuf>,
    pub jobs: u32,
    pub rounds: u32,
    pub timeout: Period,
    pub idle_timeout: Period,
    pub on_limit: OnLimit,
    pub budget_usd: Option<f64>,
    pub cleanup: Cleanup,
    pub guard: Gated<GuardMode>,
    pub keep: Period,
    pub disposable: Vec<String>,
    pub setup: Gated<Vec<String>>,
    pub setup_inputs: Vec<String>,
    pub teardown: Gated<Vec<String>>,
    pub wrap: Gated<Vec<String>>,
    pub checks: Gated<Vec<Check>>,
    pub roles: Roles,
    pub agents: BTreeMap<String, AgentSettings>,
    pub sensitive: Arc<Sensitive>,
}

#[derive(Clone)]
pub struct AgentSettings {
    pub command: Gated<Vec<String>>,
    pub args: Gated<Vec<String>>,
}

impl Settings {
    pub fn load(repo: &Repo, base: &Base) -> Result<Self> {
        let (own, team) = (Layer::from_git(repo.config()?)?, team_layer(repo, base)?);
        let sensitive = Arc::new(Sensitive::of(&team, base, repo.home()));
        let gate =
            Gate(Some(&sensitive).filter(|sensitive| !sensitive.is_trusted(repo).unwrap_or(false)));
        let minutes = |count: u64| Period(Duration::from_secs(60 * count));
        let agent = |name: &String| {
            let [own, team] = [&own.agents, &team.agents]
                .map(|agents| agents.get(name).cloned().unwrap_or_default());
            let command = gate.pick(
                &format!("agents.{name}.command"),
                own.command,
                team.command,
                Vec::new(),
            );
            let args = gate.pick(
                &format!("agents.{name}.args"),
                own.args,
                team.args,
                Vec::new(),
            );
            (name.clone(), AgentSettings { command, args })
        };
        let agents = own
            .agents
            .keys()
            .chain(team.agents.keys())
            .map(agent)
            .collect();
        let [own_dir, team_dir] =
            [own.worktree_dir, team.worktree_dir].map(|dir| dir.map(expand_home));
        let worktree_dir = gate.pick("worktree_dir", own_dir, team_dir, ".worktrees".into());
        if worktree_dir
            .value
            .components()
            .all(|part| part == std::path::Component::CurDir)
        {
            refuse!("worktree_dir is the checkout itself"; "name a folder for the worktrees, such as \".worktrees\"");
        }
        Ok(Self {
            base: own.base.or(team.base),
            worktree_dir,
            jobs: own.jobs.or(team.jobs).map_or(3, Into::into),
            rounds: own.rounds.or(team.rounds).map_or(3, Into::into),
            timeout: own.timeout.or(team.timeout).unwrap_or(minutes(4 * 60)),
            idle_timeout: own
                .idle_timeout
                .or(team.idle_timeout)
                .unwrap_or(minutes(20)),
            on_limit: own.on_limit.or(team.on_limit).unwrap_or(OnLimit::Wait),
            budget_usd: own.budget_usd.or(team.budget_usd).map(|budget| budget.0),
            cleanup: own.cleanup.or(team.cleanup).unwrap_or(Cleanup::Ask),
            guard: gate.pick("guard", own.guard, team.guard, GuardMode::Auto),
            keep: own.keep.or(team.keep).unwrap_or(minutes(30 * 24 * 60)),
            disposable: own.disposable.or(team.disposable).unwrap_or_default(),
            setup: gate.pick("setup", own.setup, team.setup, Vec::new()),
            setup_inputs: (own.setup_inputs.or(team.setup_inputs))
                .unwrap_or_else(|| LOCK_FILES.iter().map(|name| (*name).to_owned()).collect()),
            teardown: gate.pick("teardown", own.teardown, team.teardown, Vec::new()),
            wrap: gate.pick("wrap", own.wrap, team.wrap, Vec::new()),
            checks: gate.pick("check", own.check, team.check, Vec::new()),
            roles: Roles {
                code: own.roles.code.or(team.roles.code),
                review: own.roles.review.or(team.roles.review),
                verify: own.roles.verify.or(team.roles.verify),
            },
            agents,
            sensitive,
        })
    }
}

/// Holds the file's sensitive settings for as long as they aren't trusted.
struct Gate<'a>(Option<&'a Arc<Sensitive>>);

impl Gate<'_> {
    fn pick<T>(&self, key: &str, own: Option<T>, team: Option<T>, default: T) -> Gated<T> {
        let waits_for = self
            .0
            .filter(|sensitive| own.is_none() && sensitive.covers(key))
            .cloned();
        Gated {
            value: own.or(team).unwrap_or(default),
            waits_for,
        }
    }
}

fn expand_home(dir: String) -> PathBuf {
    dir.strip_prefix("~/")
        .zip(std::env::home_dir())
        .map_or_else(|| dir.clone().into(), |(rest, home)| home.join(rest))
}

fn working_copy(path: &Path) -> Result<Layer> {
    match files::optional(std::fs::File::open(path)).at(path)? {
        Some(file) => Layer::from_file(&text::read(file, FILE, FILE_LIMIT)?, FILE),
        None => Ok(Layer::default()),
    }
}

/// What needs trust in one copy of the file, whether or not that is the copy in force.
pub fn sensitive_in(path: &Path, base: &Base, home: &Path) -> Result<Sensitive> {
    Ok(Sensitive::of(&working_copy(path)?, base, home))
}

/// The file is the base's: the main checkout's copy if that has the base, else the base's commit.
fn team_layer(repo: &Repo, base: &Base) -> Result<Layer> {
    let main = repo.location.main.as_ref().filter(|_| {
        match repo.head_branch(repo.common()).ok().flatten() {
            Some(branch) => base.branch() == Some(&branch),
            None => {
                base.branch().is_none()
                    && repo.head(repo.common()).ok().flatten() == base.tip(repo).ok().flatten()
            }
        }
    });
    if let Some(path) = main.map(|main| main.join(FILE)) {
        return working_copy(&path);
    }
    let (Some(tip), name) = (base.tip(repo).ok().flatten(), format!("{base}:{FILE}")) else {
        return Ok(Layer::default());
    };
    let layer = repo.read_file(&tip, FILE.as_ref(), |content| {
        Layer::from_file(&text::read(content, &name, FILE_LIMIT)?, &name)
    });
    Ok(layer?.unwrap_or_default())
}
