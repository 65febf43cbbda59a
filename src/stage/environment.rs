//! The environment variables of a command that runs in a worktree.

use std::path::PathBuf;

use super::{OUTBOX, build_caches, checkout_paths, virtualenv};
use crate::error::Result;
use crate::git::{self, Base, Worktree};
use crate::job::Stage;
use crate::process::Env;
use crate::store::Project;
use crate::{files, text};

/// The facts about a worktree from which its stages' environment is built.
pub(super) struct StageEnvironment<'a> {
    pub worktree: &'a Worktree,
    pub id: &'a str,
    /// `None` in a check worktree.
    pub branch: Option<&'a str>,
    pub base: &'a Base,
    pub port: u16,
    /// The paths in the checkout that the `readable` and `writable` settings name. Variables that
    /// point there are not rewritten.
    pub allowed: Vec<PathBuf>,
}

impl StageEnvironment<'_> {
    /// Builds a stage's environment: the user's own, redirected to the worktree, plus the
    /// `GIT_AGENT_*` variables.
    pub fn build(&self, project: &Project, stage: Stage, round: u32) -> Result<Env> {
        let root = self.worktree.root();
        let branch = self.branch.or(self.base.branch());
        let mut env = git::environment();
        redirect_to_worktree(
            &mut env,
            project,
            self.worktree,
            self.id,
            Some(stage),
            &self.allowed,
        )?;
        if self.branch.is_none() {
            env.set("CI", "true");
            build_caches::disable_test_caches(&mut env, root)?;
        }
        env.set("GIT_AGENT_NAME", unique_name(project, self.id));
        env.set("GIT_AGENT_ID", self.id);
        env.set("GIT_AGENT_BRANCH", branch.unwrap_or_default());
        env.set("GIT_AGENT_BASE", self.base.to_string());
        env.set("GIT_AGENT_WORKTREE", root);
        env.set("GIT_AGENT_ROOT", project.repo.home());
        env.set("GIT_AGENT_PORT", self.port.to_string());
        env.set("GIT_AGENT_STAGE", stage.to_string());
        env.set("GIT_AGENT_ROUND", round.to_string());
        env.set("GIT_AGENT_OUTBOX", root.join(OUTBOX));
        if self.worktree.own_excludes().exists() {
            git::add_config(&mut env, "core.excludesFile", self.worktree.own_excludes());
        }
        Ok(env)
    }
}

/// Redirects the variables that point into the user's checkout to the worktree. `stage` is `None`
/// for a hook or a helper program. Paths in `allowed` are left unchanged, since the user has opened
/// them to stages.
pub(super) fn redirect_to_worktree(
    env: &mut Env,
    project: &Project,
    worktree: &Worktree,
    id: &str,
    stage: Option<Stage>,
    allowed: &[PathBuf],
) -> Result<()> {
    let repo = &project.repo;
    let mut kept = Vec::from_iter(virtualenv::kept_for_stage(repo, worktree, stage));
    kept.extend_from_slice(allowed);
    checkout_paths::rewrite_variables(env, repo, worktree.root(), &kept);
    build_caches::isolate_cargo_target(env, repo, worktree, &unique_name(project, id));
    virtualenv::redirect(env, repo, worktree, stage)?;
    // Some clients trust `PWD` rather than their real working directory.
    env.set("PWD", worktree.root());
    Ok(())
}

/// Returns the value of `GIT_AGENT_NAME`: a name that is valid for databases and containers, and
/// that no other worktree on the machine has.
pub fn unique_name(project: &Project, id: &str) -> String {
    let words = id.to_ascii_lowercase().replace(['.', '-'], "_");
    let words = words.trim_start_matches(|c: char| !c.is_ascii_lowercase());
    let words = if words.is_empty() {
        "job"
    } else {
        &words[..words.len().min(20)]
    };
    let hash = text::digest([files::path_bytes(project.repo.common()), id.as_bytes()].concat());
    format!("{words}_{}", &hash[..8])
}
