//! Running one thing in a worktree: its environment, the guard, time limits and the log.

mod agent;
mod aside;
mod environment;
pub mod guard;
mod log;
mod outbox;
mod private_git;
pub mod redirect;
mod signing;
pub mod virtualenv;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::agent::{News, Turn};
use self::environment::Identity;
pub use self::environment::name_of;
use self::guard::Guard;
use self::log::Log;
pub use self::outbox::{Judgement, OUTBOX, OutboxContents};
pub use self::private_git::PrivateGit;
pub use self::signing::sign_pending;
use crate::cancel::Interrupted;
use crate::config::{Period, Settings};
use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::git::{Base, Worktree};
use crate::job::{Claim, Event, Finding, Job, Presence, Project, Stage};
use crate::process::{self, Ending, Supervised, Watcher};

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

/// How a command, or several, went.
#[must_use]
pub enum Completion {
    Succeeded,
    Failed(Finding),
}

/// A command for a stage to run.
struct Launch<'a> {
    stage: Stage,
    /// What progress calls it.
    name: &'a str,
    argv: Vec<OsString>,
    env: &'a [(&'static str, String)],
    input: &'a Path,
    timeout: Period,
}

impl<'a> StageContext<'a> {
    pub fn of_job(project: &'a Project, claim: &'a Claim, job: &Job) -> Result<Self> {
        Ok(Self {
            project,
            settings: project.settings(&job.base)?,
            worktree: project.require_worktree(job)?,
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

    /// Adds a line of git-agent's own to the log.
    pub fn note(&self, line: &str) -> Result<()> {
        Log::open(self)?.heading(line);
        Ok(())
    }

    /// Runs a shell command, which progress and a failure's finding call `name`.
    pub fn shell(
        &self,
        stage: Stage,
        name: &str,
        command: &str,
        timeout: Period,
    ) -> Result<Completion> {
        let mut log = Log::open(self)?;
        log.heading(&format!("{stage}: {command}"));
        let launch = Launch {
            stage,
            name,
            argv: ["sh", "-c", command].map(OsString::from).into(),
            env: &[],
            input: Path::new("/dev/null"),
            timeout,
        };
        let ending = self.launch(launch, &mut log);
        files::remove(&self.root().join(OUTBOX))?;
        let ending = ending?;
        let how = match ending {
            Ending::Exited(0) => return Ok(Completion::Succeeded),
            Ending::Cancelled => return Err(Interrupted.into()),
            Ending::Exited(code) => format!("exited with {code}"),
            Ending::TimedOut | Ending::Silent | Ending::Halted => {
                format!("did not end within {timeout}")
            }
        };
        // A check with no name of its own goes by its command, which is then not said twice.
        let subject = match stage {
            Stage::Check if name == command => "it".to_owned(),
            _ => format!("`{command}`"),
        };
        let message = format!("{subject} {how}\n{}", log.last_words());
        log.heading(&format!("{stage} {how}"));
        let source = match stage {
            Stage::Check => format!("check '{name}'"),
            other => other.to_string(),
        };
        Ok(Completion::Failed(Finding {
            timed_out: !matches!(ending, Ending::Exited(_)),
            ..Finding::new(source, message.trim_end())
        }))
    }

    fn launch(&self, launch: Launch, watcher: &mut impl Watcher) -> Result<Ending> {
        self.project.cancel().check()?;
        let identity = Identity {
            worktree: &self.worktree,
            id: &self.id,
            branch: self.branch.as_deref(),
            base: &self.base,
            port: self.port,
        };
        let mut env = identity.environment(self.project, launch.stage, self.round)?;
        for (name, value) in launch.env {
            env.set(name, value);
        }
        let private = self.private_git();
        private.create(&self.worktree)?;
        let mut argv = Vec::new();
        let mut guard = None;
        // Setup and teardown are the user's own commands, and may well need the main checkout.
        if !matches!(launch.stage, Stage::Setup | Stage::Teardown) {
            argv.extend(wrapper(self.settings.wrap.get()?));
            guard = Guard::raise(self, &mut env)?;
        }
        if let Some(guard) = &guard {
            argv.extend_from_slice(guard.argv());
        }
        argv.extend(launch.argv);

        outbox::empty(self.root())?;
        self.project.emit(Event::Started {
            worktree: &self.subject,
            stage: launch.stage,
            round: self.round,
            what: launch.name,
        });
        let command = Supervised {
            argv,
            dir: self.root(),
            env: &env,
            input: launch.input,
            lock: self.lock,
            timeout: launch.timeout.0,
            cancel: self.project.cancel(),
        };
        let mut followed = private.last_change();
        let ending = command.run(watcher, |_| {
            let latest = private.last_change();
            if latest != followed {
                followed = latest;
                // The stage's git may be halfway through a change. The copy at its end counts.
                let _ = private.follow();
            }
            ControlFlow::Continue(())
        });
        self.project.emit(Event::Ended {
            worktree: &self.subject,
        });
        private.close(Some(self.root()))?;
        ending
    }
}

/// Inside an allocation, `srun` would start a copy of the stage for each of its tasks.
fn wrapper(words: &[String]) -> Vec<OsString> {
    let mut argv: Vec<_> = words.iter().map(OsString::from).collect();
    if let Some(srun) = words
        .iter()
        .position(|word| files::name(Path::new(word)) == "srun")
    {
        argv.splice(
            srun + 1..srun + 1,
            ["--nodes=1".into(), "--ntasks=1".into()],
        );
    }
    argv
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
