//! The settings in effect for a base: git config over `.ithyno.toml` over the defaults.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::layer::{Instructions, Layer};
use super::trust::TrustResolver;
use super::values::DEFAULT_KEEP;
use super::{
    Check, Cleanup, Gated, GuardMode, Hold, OnLimit, Period, Price, Reserve, RoleNames,
    SensitiveSettings, file, git_config, worktree_dir,
};
use crate::error::{Result, refuse};
use crate::git::{Base, Repo};
use crate::{files, text};

/// The default for `setup_inputs`: lock files, manifests, and what changes the installed packages.
/// Manifests are included because one that has changed without its lock file makes `setup` fail.
const SETUP_INPUTS: &str = "
    *.lock bun.lockb go.sum gradle.lockfile npm-shrinkwrap.json package-lock.json packages.lock.json pnpm-lock.yaml
    requirements*.txt
    package.json pnpm-workspace.yaml deno.json deno.jsonc pyproject.toml setup.py setup.cfg Pipfile Cargo.toml go.mod
    Gemfile *.gemspec composer.json pom.xml build.gradle build.gradle.kts *.csproj
    .npmrc .yarnrc.yml patches/ *.prisma";

/// The effective settings for one base. A [`Gated`] field may need trust before it can be read.
#[derive(Clone)]
pub struct Settings {
    pub base: Option<String>,
    pub worktree_dir: Gated<PathBuf>,
    /// The folder for the pool of check worktrees, or `None` for the default.
    pub check_dir: Gated<Option<PathBuf>>,
    pub jobs: u32,
    pub rounds: u32,
    pub timeout: Period,
    pub idle_timeout: Period,
    pub on_limit: OnLimit,
    pub budget_usd: Option<f64>,
    pub reserve: Reserve,
    pub cleanup: Cleanup,
    pub guard: Gated<GuardMode>,
    pub writable: Gated<Vec<String>>,
    pub readable: Gated<Vec<String>>,
    pub pass_env: Gated<Vec<String>>,
    pub keep: Period,
    pub disposable: Vec<String>,
    pub setup: Gated<Vec<String>>,
    pub setup_inputs: Vec<String>,
    /// If so, nobody has said what `setup` depends on, and it may be more than the manifests.
    pub setup_inputs_are_default: bool,
    pub teardown: Gated<Vec<String>>,
    pub wrap: Gated<Vec<String>>,
    pub checks: Gated<Vec<Check>>,
    pub hold: Hold,
    pub tests: Vec<String>,
    pub protected: Vec<String>,
    pub warm: Vec<String>,
    pub cross_checks: bool,
    pub retries: u32,
    pub max_wait: Period,
    pub notify: Gated<String>,
    pub roles: RoleNames,
    pub instructions: Instructions,
    pub agents: BTreeMap<String, AgentSettings>,
    /// The settings in the team's file that need trust, whether or not they have it.
    pub sensitive: Arc<SensitiveSettings>,
}

/// The effective settings for one named agent.
#[derive(Clone)]
pub struct AgentSettings {
    pub command: Gated<Vec<String>>,
    pub args: Gated<Vec<String>>,
    /// The built-in client that this agent is an alias of.
    pub client: Option<String>,
    pub model: Option<String>,
    pub price: Gated<Option<Price>>,
    /// The command of an agent that speaks the Agent Client Protocol.
    pub acp: Gated<Vec<String>>,
}

impl Settings {
    /// Merges git config, the base's settings file and the defaults.
    pub fn load(repo: &Repo, base: &Base) -> Result<Self> {
        let own = git_config::read(repo.config()?)?;
        let mut team = file::read_for_base(repo, base)?;
        let sensitive = Arc::new(SensitiveSettings::of(&team, base, repo.home()));
        let picker = TrustResolver::new(repo, &sensitive)?;
        if !sensitive.is_retention_trusted(repo)? {
            team.keep = team.keep.max(Some(DEFAULT_KEEP));
            team.disposable = None;
        }
        let agents = agents(&own, &team, &picker);
        let expand = |value: &str| worktree_dir::expand(repo.home(), value);
        let worktree_dir = picker.resolve(
            "worktree_dir",
            own.worktree_dir.as_deref().map(expand),
            team.worktree_dir.as_deref().map(expand),
            worktree_dir::default(repo.home())?,
        );
        if worktree_dir
            .value
            .components()
            .all(|part| part == Component::CurDir)
        {
            refuse!(
                "worktree_dir is the checkout itself";
                "name a folder for the worktrees, such as \".worktrees\""
            );
        }
        let usual_inputs = || SETUP_INPUTS.split_whitespace().map(String::from).collect();
        Ok(Self {
            base: own.base.or(team.base),
            worktree_dir,
            check_dir: picker.resolve(
                "check_dir",
                own.check_dir.map(|dir| Some(files::expand_home(&dir))),
                team.check_dir.map(|dir| Some(files::expand_home(&dir))),
                None,
            ),
            jobs: own.jobs.or(team.jobs).map_or(3, Into::into),
            rounds: own.rounds.or(team.rounds).map_or(3, Into::into),
            timeout: own
                .timeout
                .or(team.timeout)
                .unwrap_or(Period::minutes(4 * 60)),
            idle_timeout: own
                .idle_timeout
                .or(team.idle_timeout)
                .unwrap_or(Period::minutes(20)),
            on_limit: own.on_limit.or(team.on_limit).unwrap_or(OnLimit::Wait),
            budget_usd: own.budget_usd.or(team.budget_usd).map(|budget| budget.0),
            reserve: own.reserve.or(team.reserve).unwrap_or_default(),
            cleanup: own.cleanup.or(team.cleanup).unwrap_or(Cleanup::Ask),
            guard: picker.resolve("guard", own.guard, team.guard, GuardMode::Auto),
            writable: picker.resolve("writable", own.writable, team.writable, Vec::new()),
            readable: picker.resolve("readable", own.readable, team.readable, Vec::new()),
            pass_env: picker.resolve("pass_env", own.pass_env, team.pass_env, Vec::new()),
            keep: own.keep.or(team.keep).unwrap_or(DEFAULT_KEEP),
            disposable: own.disposable.or(team.disposable).unwrap_or_default(),
            setup: picker.resolve("setup", own.setup, team.setup, Vec::new()),
            setup_inputs_are_default: own.setup_inputs.is_none() && team.setup_inputs.is_none(),
            setup_inputs: own
                .setup_inputs
                .or(team.setup_inputs)
                .unwrap_or_else(usual_inputs),
            teardown: picker.resolve("teardown", own.teardown, team.teardown, Vec::new()),
            wrap: picker.resolve("wrap", own.wrap, team.wrap, Vec::new()),
            checks: picker.resolve("check", own.check, team.check, Vec::new()),
            hold: own.hold.or(team.hold).unwrap_or(Hold::All(true)),
            tests: own.tests.or(team.tests).unwrap_or_default(),
            protected: own.protected.or(team.protected).unwrap_or_default(),
            warm: own.warm.or(team.warm).unwrap_or_default(),
            cross_checks: own.cross_checks.or(team.cross_checks).unwrap_or(true),
            retries: own.retries.or(team.retries).unwrap_or(1),
            max_wait: own
                .max_wait
                .or(team.max_wait)
                .unwrap_or(Period::minutes(12 * 60)),
            notify: picker.resolve("notify", own.notify, team.notify, String::new()),
            roles: RoleNames {
                fallback: own.roles.fallback.or(team.roles.fallback),
                code: own.roles.code.or(team.roles.code),
                review: own.roles.review.or(team.roles.review),
                verify: own.roles.verify.or(team.roles.verify),
            },
            instructions: Instructions {
                code: own.instructions.code.or(team.instructions.code),
                review: own.instructions.review.or(team.instructions.review),
                verify: own.instructions.verify.or(team.instructions.verify),
            },
            agents,
            sensitive,
        })
    }

    /// Returns a hash of the commands that a passing result depends on: `setup`, the project's
    /// checks, and `more`, which is the jobs' own checks. It works without trust.
    pub fn checks_digest(&self, more: &[String]) -> String {
        let checks = self.checks.value.iter().map(|check| &check.run);
        let commands: Vec<_> = checks.chain(more).collect();
        text::digest(serde_json::json!([self.setup.value, commands]).to_string())
    }
}

fn agents(own: &Layer, team: &Layer, picker: &TrustResolver) -> BTreeMap<String, AgentSettings> {
    let mut agents = BTreeMap::new();
    for name in own.agents.keys().chain(team.agents.keys()) {
        let own = own.agents.get(name).cloned().unwrap_or_default();
        let team = team.agents.get(name).cloned().unwrap_or_default();
        let key = |field: &str| format!("agents.{name}.{field}");
        let command = picker.resolve(&key("command"), own.command, team.command, Vec::new());
        let args = picker.resolve(&key("args"), own.args, team.args, Vec::new());
        agents.insert(
            name.clone(),
            AgentSettings {
                command,
                args,
                client: own.client.or(team.client),
                model: own.model.or(team.model),
                acp: picker.resolve(&key("acp"), own.acp, team.acp, Vec::new()),
                price: picker.resolve(
                    &key("price"),
                    own.price.map(Some),
                    team.price.map(Some),
                    None,
                ),
            },
        );
    }
    agents
}

/// Returns the settings that need trust in the file at `path`, even if that is not the copy of the
/// file that the base uses.
pub fn sensitive_in(path: &Path, base: &Base, home: &Path) -> Result<SensitiveSettings> {
    Ok(SensitiveSettings::of(&file::read_path(path)?, base, home))
}
