//! Running one thing in a worktree: its environment, the guard, time limits and the log.

mod agent;
mod aside;
mod checks;
pub mod guard;
mod log;
mod outbox;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use self::checks::Checked;
use self::log::Log;
pub use self::outbox::{OUTBOX, Post};
use crate::cancel::Cancel;
use crate::config::{Period, Settings};
use crate::error::Result;
use crate::files::{self, Lock};
use crate::git::{self, Base, Worktree};
use crate::job::{Claim, Event, Finding, Flag, Job, Project, Stage};
use crate::process::{self, Ending, Env, Supervised, Watcher};

/// A worktree that stages run in: a job's, or the one that merges are checked in.
pub struct Site<'a> {
    pub project: &'a Project,
    pub settings: Arc<Settings>,
    pub worktree: Worktree,
    pub name: String,
    /// What is checked out between stages. The landing worktree is detached.
    pub branch: Option<String>,
    pub base: Base,
    pub port: u16,
    pub round: u32,
    /// Whoever holds this may change the worktree.
    pub lock: &'a Lock,
    /// Holds the log, and whatever else belongs with it.
    pub records: PathBuf,
    /// The prefix of the refs that edits are set aside under.
    pub refs: String,
    pub cancel: Cancel,
}

/// How a shell command went.
pub enum Shelled {
    Passed,
    Failed(Finding),
    Cancelled,
}

impl<'a> Site<'a> {
    pub fn of_job(
        project: &'a Project,
        claim: &'a Claim,
        job: &Job,
        worktree: Worktree,
    ) -> Result<Self> {
        Ok(Self {
            project,
            settings: project.settings(&job.base)?,
            worktree,
            name: job.id.to_string(),
            branch: Some(job.id.branch()),
            base: job.base.clone(),
            port: job.port,
            round: 1,
            lock: claim.lock(),
            records: project.store.live_dir(&job.id),
            refs: job.refs(),
            cancel: Cancel::default(),
        })
    }

    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    /// Adds a line of git-agent's own to the log.
    pub fn note(&self, line: &str) -> Result<()> {
        Log::open(self)?.heading(line);
        Ok(())
    }

    /// Runs a shell command. `source` names it in the finding that a failure becomes.
    pub fn shell(
        &self,
        stage: Stage,
        source: &str,
        command: &str,
        timeout: Period,
    ) -> Result<Shelled> {
        let argv = ["sh", "-c", command].map(OsString::from).into();
        let mut log = Log::open(self)?;
        let launch = Launch {
            stage,
            what: source,
            argv,
            input: Path::new("/dev/null"),
            timeout: timeout.0,
        };
        log.heading(&format!("{stage}: {command}"));
        let how = match self.launch(launch, &mut log)? {
            Ending::Exited(0) => return Ok(Shelled::Passed),
            Ending::Cancelled => return Ok(Shelled::Cancelled),
            Ending::Exited(code) => format!("exited with {code}"),
            Ending::TimedOut | Ending::Silent => format!("did not end within {timeout}"),
        };
        let message = format!("`{command}` {how}\n{}", log.last_words());
        log.heading(&format!("{stage} {how}"));
        let source = if stage == Stage::Check {
            format!("check '{source}'")
        } else {
            stage.to_string()
        };
        Ok(Shelled::Failed(Finding::new(source, message.trim_end())))
    }

    fn launch(&self, launch: Launch, watcher: &mut impl Watcher) -> Result<Ending> {
        let Launch {
            stage,
            what,
            argv,
            input,
            timeout,
        } = launch;
        if self.cancel.is_requested() {
            return Ok(Ending::Cancelled);
        }
        let place = Place {
            worktree: &self.worktree,
            name: &self.name,
            base: &self.base,
            port: self.port,
        };
        let mut env = place.environment(self.project, self.branch.as_deref(), stage, self.round);
        // Setup and teardown are the user's own commands, and may well need the main checkout.
        let confined = !matches!(stage, Stage::Setup | Stage::Teardown);
        let guard = if confined {
            guard::raise(self, &mut env)?
        } else {
            None
        };
        let wrap = if confined {
            self.settings.wrap.get()?.as_slice()
        } else {
            &[]
        };
        let fence = guard.iter().flat_map(|guard| guard.argv.iter().cloned());
        let argv = wrap
            .iter()
            .map(OsString::from)
            .chain(fence)
            .chain(argv)
            .collect();

        outbox::empty(self.root())?;
        self.project.emit(Event::Started {
            site: &self.name,
            stage,
            round: self.round,
            what,
        });
        let (dir, lock, cancel) = (self.root(), self.lock, &self.cancel);
        let ending = Supervised {
            argv,
            dir,
            env: &env,
            input,
            lock,
            timeout,
            cancel,
        }
        .run(watcher);
        self.project.emit(Event::Ended { site: &self.name });
        if !matches!(stage, Stage::Code | Stage::Review | Stage::Verify) {
            files::remove(&self.root().join(OUTBOX))?;
        }
        ending
    }
}

struct Launch<'a> {
    stage: Stage,
    what: &'a str,
    argv: Vec<OsString>,
    input: &'a Path,
    timeout: Duration,
}

/// What a command is told about where it runs.
struct Place<'a> {
    worktree: &'a Worktree,
    name: &'a str,
    base: &'a Base,
    port: u16,
}

impl Place<'_> {
    fn environment(
        &self,
        project: &Project,
        branch: Option<&str>,
        stage: Stage,
        round: u32,
    ) -> Env {
        let (mut env, root) = (git::environment(), self.worktree.root());
        // Some clients follow this rather than their real folder.
        env.set("PWD", root);
        env.set("GIT_AGENT_ID", self.name);
        env.set(
            "GIT_AGENT_BRANCH",
            branch.or(self.base.branch()).unwrap_or_default(),
        );
        env.set("GIT_AGENT_BASE", self.base.to_string());
        env.set("GIT_AGENT_WORKTREE", root);
        env.set("GIT_AGENT_ROOT", project.repo.home());
        env.set("GIT_AGENT_PORT", self.port.to_string());
        env.set("GIT_AGENT_STAGE", stage.to_string());
        env.set("GIT_AGENT_ROUND", round.max(1).to_string());
        env.set("GIT_AGENT_OUTBOX", root.join(OUTBOX));
        if self.worktree.own_excludes().exists() {
            git::add_config(&mut env, "core.excludesFile", self.worktree.own_excludes());
        }
        env
    }
}

/// Runs a person's command in a job's worktree, on their terminal, and returns its exit code.
pub fn attend(
    project: &Project,
    job: &Job,
    argv: &[OsString],
    more: &[(&str, &Path)],
) -> Result<u8> {
    let worktree = project.require_worktree(job)?;
    let _visited = Flag::Visited.raise(&project.store, &job.id)?;
    let place = Place {
        worktree: &worktree,
        name: job.id.as_str(),
        base: &job.base,
        port: job.port,
    };
    let mut env = place.environment(project, Some(&job.id.branch()), Stage::Command, 1);
    more.iter().for_each(|(name, value)| env.set(name, value));
    // The shell finds the program from the worktree, and gives 126 or 127 if it can't run it.
    let words = ["-c", "exec \"$@\"", "git-agent"]
        .map(OsString::from)
        .into_iter()
        .chain(argv.iter().cloned());
    process::foreground(&env.apply(&duct::cmd("sh", words)).dir(worktree.root()))
}
