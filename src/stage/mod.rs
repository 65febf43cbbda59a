//! Running a stage, which is one run of an agent, a check, `setup` or `teardown` in a worktree.
//! This module provides the stage's environment, guard, timeouts and log.

mod agent;
mod borrowed_settings;
mod build_caches;
mod checkout_paths;
mod confinement;
mod environment;
mod hooks;
mod launch;
mod log;
mod outbox;
mod private_git;
mod signing;
mod standalone;
mod undo_edits;
pub mod virtualenv;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::agent::{AgentProgress, AgentTurnResult};
pub use self::build_caches::own_cargo_target;
use self::environment::StageEnvironment;
pub use self::environment::unique_name;
pub use self::launch::Completion;
use self::log::Log;
pub use self::outbox::{OUTBOX, OutboxContents, ReviewVerdict};
pub use self::private_git::PrivateGit;
pub use self::signing::sign_pending;
pub use self::standalone::{run_filter, run_without_repository};
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::git::{Base, Worktree};
use crate::job::{Job, Stage};
use crate::process;
use crate::store::{Claim, Presence, Project};

/// A worktree that stages run in, with everything that is needed to run one there. The worktree is
/// either a job's own or a check worktree.
pub struct StageContext<'a> {
    pub project: &'a Project,
    pub settings: Arc<Settings>,
    pub worktree: Worktree,
    /// The value of `GIT_AGENT_ID`.
    pub id: String,
    /// The name that this worktree's events are reported under. While a check worktree checks a
    /// job's commit, this is the job's id.
    pub event_subject: String,
    /// The branch that is checked out between stages. `None` in a check worktree, which is
    /// detached.
    pub branch: Option<String>,
    pub base: Base,
    /// The value of `GIT_AGENT_PORT`.
    pub port: u16,
    /// The value of `GIT_AGENT_ROUND`.
    pub round: u32,
    /// The lock whose holder may change the worktree.
    pub lock: &'a Lock,
    /// The folder for the worktree's log and for files that are kept beside it, such as saved
    /// edits.
    pub records_dir: PathBuf,
    /// The prefix of the refs under which undone edits and stray commits are saved.
    pub ref_prefix: String,
}

impl<'a> StageContext<'a> {
    pub fn of_job(project: &'a Project, claim: &'a Claim, job: &Job) -> Result<Self> {
        Self::in_worktree(project, claim, job, project.require_worktree(job)?)
    }

    /// Builds a job's context from a given worktree. This is for a job that is still being created,
    /// whose worktree is not on record yet.
    pub fn in_worktree(
        project: &'a Project,
        claim: &'a Claim,
        job: &Job,
        worktree: Worktree,
    ) -> Result<Self> {
        Ok(Self {
            project,
            settings: project.settings(&job.base)?,
            worktree,
            id: job.id.to_string(),
            event_subject: job.id.to_string(),
            branch: Some(job.id.branch()),
            base: job.base.clone(),
            port: job.port,
            round: 1,
            lock: claim.lock(),
            records_dir: project.store.live_dir(&job.id),
            ref_prefix: job.ref_prefix(),
        })
    }

    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    pub fn private_git(&self) -> PrivateGit<'a> {
        PrivateGit {
            project: self.project,
            real_git_dir: self.worktree.git_dir().to_owned(),
            branch: self.branch.clone(),
            ref_prefix: self.ref_prefix.clone(),
            records_dir: self.records_dir.clone(),
            event_subject: self.event_subject.clone(),
        }
    }

    /// Returns the paths inside the user's checkout that the `readable` and `writable` settings
    /// name.
    fn allowed_paths(&self) -> Vec<PathBuf> {
        let home = self.project.repo.home();
        let lists = [self.settings.readable.get(), self.settings.writable.get()];
        let names = lists.into_iter().flatten().flatten();
        let paths = names.map(|name| home.join(files::expand_home(name)).components().collect());
        paths
            .filter(|path: &PathBuf| path.starts_with(home) && path != home)
            .collect()
    }

    /// Writes a timestamped message from git-agent itself to the worktree's log.
    pub fn log_message(&self, line: &str) -> Result<()> {
        Log::open(self)?.heading(line);
        Ok(())
    }
}

/// Runs the user's command in a job's worktree, on their terminal and without the guard, and
/// returns its exit code.
pub fn run_attended(
    project: &Project,
    job: &Job,
    argv: &[OsString],
    task_file: Option<&Path>,
) -> Result<u8> {
    let worktree = project.require_worktree(job)?;
    let _visit = Presence::Visited.acquire(project, &job.id)?;
    let branch = job.id.branch();
    let identity = StageEnvironment {
        worktree: &worktree,
        id: job.id.as_str(),
        branch: Some(&branch),
        base: &job.base,
        port: job.port,
        allowed: Vec::new(),
    };
    let mut env = identity.build(project, Stage::Command, 1)?;
    if let Some(file) = task_file {
        env.set("GIT_AGENT_TASK_FILE", file);
    }
    // The shell looks the program up from the worktree, and exits with 126 or 127 if it can't run
    // the program.
    let mut args = Vec::from(["-c", "exec \"$@\"", "git-agent"].map(OsString::from));
    args.extend_from_slice(argv);
    process::foreground(&env.apply(&duct::cmd("sh", args)).dir(worktree.root()))
}

/// Whether this process was started from inside a stage of this project. A user's `run -i` session
/// counts as a stage.
pub fn is_inside_stage(project: &Project) -> bool {
    let is_here =
        std::env::var_os("GIT_AGENT_ROOT").is_some_and(|root| root == project.repo.home());
    is_here && std::env::var_os("GIT_AGENT_STAGE").is_some()
}

/// Returns an error if this process is inside a stage. Approvals call this, since a command in a
/// stage may have been issued by an agent.
pub fn require_outside_stage(project: &Project) -> Result<()> {
    if is_inside_stage(project) {
        refuse!(
            "nothing can be approved from inside a job's session";
            "do it in a shell of your own"
        );
    }
    Ok(())
}
