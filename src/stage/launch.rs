//! Starting a stage's command, and waiting for its end.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::Path;

use super::confinement::Allowance;
use super::environment::Identity;
use super::log::Log;
use super::{OUTBOX, StageContext, outbox};
use crate::agents::Footprint;
use crate::cancel::Interrupted;
use crate::config::{Check, Period};
use crate::error::{Report, Result};
use crate::files;
use crate::guard::{Exhausted, Rights, SettingsWatch};
use crate::job::{Event, Finding, Stage};
use crate::process::{Ending, Supervised, Watcher};

/// How a command, or several, went.
#[must_use]
pub enum Completion {
    Succeeded,
    Failed(Finding),
}

/// A command for a stage to run.
pub(super) struct Launch<'a> {
    pub stage: Stage,
    /// What progress calls it.
    pub name: &'a str,
    pub argv: Vec<OsString>,
    pub env: &'a [(&'static str, String)],
    pub input: &'a Path,
    pub timeout: Period,
    pub rights: Rights,
    pub agent: Option<&'a Footprint>,
}

pub(super) struct Launched {
    pub ending: Ending,
    /// What the command took too much of.
    pub exhausted: Option<Exhausted>,
    /// The settings of its client that have changed, where the guard could not prevent that.
    pub changed_settings: Vec<String>,
}

impl StageContext<'_> {
    pub fn check(&self, check: &Check) -> Result<Completion> {
        let timeout = check.timeout.unwrap_or(self.settings.timeout);
        let mut completion = self.shell(
            Stage::Check,
            &check.name(),
            &check.run,
            timeout,
            Rights::Minimal,
        )?;
        if let Completion::Failed(finding) = &mut completion {
            finding.check = Some(check.id());
        }
        Ok(completion)
    }

    /// Runs one command of `setup` or `teardown`.
    pub fn setup_or_teardown(
        &self,
        stage: Stage,
        command: &str,
        rights: Rights,
    ) -> Result<Completion> {
        self.shell(stage, command, command, self.settings.timeout, rights)
    }

    fn shell(
        &self,
        stage: Stage,
        name: &str,
        command: &str,
        timeout: Period,
        rights: Rights,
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
            rights,
            agent: None,
        };
        let launched = self.launch(launch, &mut log);
        files::remove(&self.root().join(OUTBOX))?;
        let Launched {
            ending, exhausted, ..
        } = launched?;
        if let Some(exhausted) = exhausted {
            log.heading(&format!("{stage} was stopped: {exhausted}"));
            return Err(Report::new(exhausted).wrap_err(format!("`{command}` was stopped")));
        }
        let how = match ending {
            Ending::Exited(0) => return Ok(Completion::Succeeded),
            Ending::Cancelled | Ending::Halted => return Err(Interrupted.into()),
            Ending::Exited(code) => format!("exited with {code}"),
            Ending::TimedOut | Ending::Silent => format!("did not end within {timeout}"),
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

    pub(super) fn launch(&self, launch: Launch, watcher: &mut impl Watcher) -> Result<Launched> {
        self.project.cancel().check()?;
        let identity = Identity {
            worktree: &self.worktree,
            id: &self.id,
            branch: self.branch.as_deref(),
            base: &self.base,
            port: self.port,
            allowed: self.allowed_paths(),
        };
        let mut env = identity.environment(self.project, launch.stage, self.round)?;
        for (name, value) in launch.env {
            env.set(name, value);
        }
        let mut argv = match launch.stage {
            Stage::Setup | Stage::Teardown => Vec::new(),
            _ => self.wrapper()?,
        };
        outbox::empty(self.root())?;
        let allowance = Allowance {
            rights: launch.rights,
            agent: launch.agent,
            is_wrapped: !argv.is_empty(),
        };
        let mut confinement = self.confine(allowance, &mut env)?;
        argv.extend(confinement.launcher());
        argv.extend(launch.argv);
        let settings_watch = match (launch.agent, confinement.guard()) {
            (Some(agent), Some(guard)) if !guard.protects_settings => Some(SettingsWatch {
                settings: &agent.settings,
                file: self.records.join("client-settings.json"),
            }),
            _ => None,
        };
        settings_watch.iter().try_for_each(SettingsWatch::begin)?;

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
        let mut exhausted = None;
        let ending = command.run(watcher, |supervisor| {
            exhausted = confinement.monitor(supervisor).err();
            exhausted
                .as_ref()
                .map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
        });
        self.project.emit(Event::Ended {
            worktree: &self.subject,
        });

        let exhausted = exhausted.or(confinement.check_resources(None).err());
        if exhausted.is_some() {
            // This may be what has filled the disk, and it holds no work.
            self.scratch()?.clear()?;
        }
        let changed_settings = settings_watch.map(|watch| watch.end()).transpose();
        if self.branch.is_some() {
            confinement.finish()?;
        } else {
            confinement.discard()?;
        }
        Ok(Launched {
            ending: ending?,
            exhausted,
            changed_settings: changed_settings?.unwrap_or_default(),
        })
    }

    /// The words of `wrap`, which run outside the guard.
    fn wrapper(&self) -> Result<Vec<OsString>> {
        let words = self.settings.wrap.get()?;
        let mut argv: Vec<_> = words.iter().map(OsString::from).collect();
        // From the main checkout and on the user's own PATH, so that a job can't rewrite it.
        if let Some(program) = argv.first_mut()
            && let Ok(found) =
                which::which_in(&program, std::env::var_os("PATH"), self.project.repo.home())
        {
            *program = found.into();
        }
        // Inside an allocation, `srun` would start a copy of the stage for each of its tasks.
        if let Some(srun) = words
            .iter()
            .position(|word| files::name(Path::new(word)) == "srun")
        {
            argv.splice(
                srun + 1..srun + 1,
                ["--nodes=1".into(), "--ntasks=1".into()],
            );
        }
        Ok(argv)
    }
}
