//! Running one thing in a worktree: its environment, the guard, time limits and the log.

mod agent;
mod aside;
mod borrowed_settings;
mod build_caches;
mod checkout_paths;
mod confinement;
mod environment;
mod hooks;
mod launch;
mod log;
mod lone;
mod outbox;
mod private_git;
mod signing;
pub mod virtualenv;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::agent::{News, Turn};
pub use self::build_caches::own_cargo_target;
use self::environment::Identity;
pub use self::environment::name_of;
pub use self::launch::Completion;
use self::log::Log;
pub use self::lone::{run_filter, run_without_repository};
pub use self::outbox::{Judgement, OUTBOX, OutboxContents};
pub use self::private_git::PrivateGit;
pub use self::signing::sign_pending;
use crate::config::Settings;
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::git::{Base, Worktree};
use crate::job::{Claim, Job, Presence, Project, Stage};
use crate::process;

/// A worktree that stages run in, a job's or a check worktree, with all that a stage needs to know.
pub struct StageContext<'a> {
    pub project: &'a Project,
    pub settings: Arc<Settings>,
    pub worktree: Worktree,
    /// The value of `GIT_AGENT_ID`.
    pub id: String,
    /// Whom events are about: the job, also while a check worktree is lent to it.
    pub subject: String,
    /// What is checked out between stages. A check worktree is detached.
    pub branch: Option<String>,
    pub base: Base,
    pub port: u16,
    pub round: u32,
    /// Whoever holds this may change the worktree.
    pub lock: &'a Lock,
    /// The folder for the log, and whatever else belongs with it.
    pub records: PathBuf,
    /// The prefix of the refs that edits are set aside under.
    pub refs: String,
}

impl<'a> StageContext<'a> {
    pub fn of_job(project: &'a Project, claim: &'a Claim, job: &Job) -> Result<Self> {
        Self::in_worktree(project, claim, job, project.require_worktree(job)?)
    }

    /// For a job that is still being made, and so has no worktree on record.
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
            subject: job.id.to_string(),
            branch: Some(job.id.branch()),
            base: job.base.clone(),
            port: job.port,
            round: 1,
            lock: claim.lock(),
            records: project.store.live_dir(&job.id),
            refs: job.refs(),
        })
    }

    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    pub fn private_git(&self) -> PrivateGit<'a> {
        PrivateGit {
            project: self.project,
            real: self.worktree.git_dir().to_owned(),
            branch: self.branch.clone(),
            refs: self.refs.clone(),
            records: self.records.clone(),
            subject: self.subject.clone(),
        }
    }

    /// The paths inside the checkout that `readable` and `writable` name.
    fn allowed_paths(&self) -> Vec<PathBuf> {
        let home = self.project.repo.home();
        let lists = [self.settings.readable.get(), self.settings.writable.get()];
        let names = lists.into_iter().flatten().flatten();
        let paths = names.map(|name| home.join(files::expand_home(name)).components().collect());
        paths
            .filter(|path: &PathBuf| path.starts_with(home) && path != home)
            .collect()
    }

    /// Adds a line of git-agent's own to the log.
    pub fn note(&self, line: &str) -> Result<()> {
        Log::open(self)?.heading(line);
        Ok(())
    }
}

/// Runs a person's command in a job's worktree, on their terminal, and returns its exit code.
pub fn attend(
    project: &Project,
    job: &Job,
    argv: &[OsString],
    task_file: Option<&Path>,
) -> Result<u8> {
    let worktree = project.require_worktree(job)?;
    let _visit = Presence::Visited.show(project, &job.id)?;
    let branch = job.id.branch();
    let identity = Identity {
        worktree: &worktree,
        id: job.id.as_str(),
        branch: Some(&branch),
        base: &job.base,
        port: job.port,
        allowed: Vec::new(),
    };
    let mut env = identity.environment(project, Stage::Command, 1)?;
    if let Some(file) = task_file {
        env.set("GIT_AGENT_TASK_FILE", file);
    }
    // The shell finds the program from the worktree, and gives 126 or 127 if it can't run it.
    let mut args = Vec::from(["-c", "exec \"$@\"", "git-agent"].map(OsString::from));
    args.extend_from_slice(argv);
    process::foreground(&env.apply(&duct::cmd("sh", args)).dir(worktree.root()))
}

/// Whether this process is in any stage of this project, a person's `run -i` included.
pub fn is_in_session(project: &Project) -> bool {
    let is_here =
        std::env::var_os("GIT_AGENT_ROOT").is_some_and(|root| root == project.repo.home());
    is_here && std::env::var_os("GIT_AGENT_STAGE").is_some()
}

/// Refuses approval from inside a stage, since whatever runs there may be an agent.
pub fn require_a_person(project: &Project) -> Result<()> {
    if is_in_session(project) {
        refuse!(
            "nothing can be approved from inside a job's session";
            "do it in a shell of your own"
        );
    }
    Ok(())
}
