//! Starting a stage's command and waiting for it to end. Checks, `setup` and `teardown` are run
//! from here directly, and agents by way of `agent.rs`.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use super::confinement::ConfinementOptions;
use super::environment::StageEnvironment;
use super::log::Log;
use super::wrap::{MarkerWatcher, WrapperFailed};
use super::{OUTBOX, StageContext, outbox};
use crate::agents::{Footprint, UnavailableCause};
use crate::cancel::Interrupted;
use crate::config::{Check, OnLimit, Period};
use crate::error::{Report, Result};
use crate::files;
use crate::guard::{ResourceExhausted, Rights, SettingsWatch};
use crate::job::{Finding, FindingSource, JobId, Stage};
use crate::process::{EndReason, OutputWatcher, SupervisedCommand};
use crate::store::Event;

/// Whether a command, or a sequence of commands, succeeded.
#[must_use]
pub enum Completion {
    Succeeded,
    Failed(Finding),
}

/// A command for a stage to run.
pub(super) struct StageCommand<'a> {
    pub stage: Stage,
    /// The command's name in progress output.
    pub name: &'a str,
    pub argv: Vec<OsString>,
    /// Variables to set in addition to the stage's usual environment.
    pub env: &'a [(&'static str, String)],
    /// The file that becomes the command's standard input.
    pub input: &'a Path,
    pub timeout: Period,
    pub rights: Rights,
    /// The files and variables that the command needs, if it is an agent.
    pub agent: Option<&'a Footprint>,
}

/// The result of a stage's command.
pub(super) struct StageCommandResult {
    pub ending: EndReason,
    /// Set if the command's wrapper refused or cancelled it.
    pub wrapper_failure: Option<WrapperFailed>,
    /// The resource limit that the command exceeded, if any.
    pub exhausted: Option<ResourceExhausted>,
    /// The client's settings files that changed while the command ran. This is filled in only if
    /// the guard's back end cannot make those files read-only.
    pub changed_settings: Vec<String>,
}

impl StageContext<'_> {
    /// Runs one check. A check that fails or times out gives a finding, not an error.
    pub fn check(&self, check: &Check) -> Result<Completion> {
        let timeout = check.timeout.unwrap_or(self.settings.timeout);
        let source = FindingSource::Check {
            id: check.id(),
            name: check.name(),
        };
        self.shell(
            Stage::Check,
            source,
            &check.name(),
            &check.run,
            timeout,
            Rights::Minimal,
        )
    }

    /// Runs one command of `setup` or `teardown`.
    pub fn setup_or_teardown(
        &self,
        stage: Stage,
        command: &str,
        rights: Rights,
    ) -> Result<Completion> {
        self.shell(
            stage,
            FindingSource::Stage(stage),
            command,
            command,
            self.settings.timeout,
            rights,
        )
    }

    fn shell(
        &self,
        stage: Stage,
        source: FindingSource,
        name: &str,
        command: &str,
        timeout: Period,
        rights: Rights,
    ) -> Result<Completion> {
        let mut log = Log::open(self)?;
        log.heading(&format!("{stage}: {command}"));
        let launch = StageCommand {
            stage,
            name,
            argv: ["sh", "-c", command].map(OsString::from).into(),
            env: &[],
            input: Path::new("/dev/null"),
            timeout,
            rights,
            agent: None,
        };
        let launched = self.launch_through_outages(&launch, &mut log);
        files::remove(&self.root().join(OUTBOX))?;
        let StageCommandResult {
            ending, exhausted, ..
        } = launched?;
        if let Some(exhausted) = exhausted {
            log.heading(&format!("{stage} was stopped: {exhausted}"));
            return Err(Report::new(exhausted).wrap_err(format!("`{command}` was stopped")));
        }
        let how = match ending {
            EndReason::Exited(0) => return Ok(Completion::Succeeded),
            EndReason::Cancelled | EndReason::StoppedByMonitor => return Err(Interrupted.into()),
            EndReason::Exited(code) => format!("exited with {code}"),
            EndReason::TimedOut | EndReason::IdleTimeout => format!("did not end within {timeout}"),
        };
        // An unnamed check's command is already in the finding's source, so the message doesn't
        // repeat it.
        let subject = match stage {
            Stage::Check if name == command => "it".to_owned(),
            _ => format!("`{command}`"),
        };
        let message = format!("{subject} {how}\n{}", log.output_tail());
        log.heading(&format!("{stage} {how}"));

        Ok(Completion::Failed(Finding {
            timed_out: !matches!(ending, EndReason::Exited(_)),
            ..Finding::new(source, message.trim_end())
        }))
    }

    /// Runs a command in the worktree with a private git directory and the guard, and passes its
    /// output to `watcher`. In a job's worktree, the command's git work is then copied back.
    pub(super) fn launch(
        &self,
        launch: &StageCommand,
        watcher: &mut impl OutputWatcher,
    ) -> Result<StageCommandResult> {
        self.project.cancel().check()?;
        let identity = StageEnvironment {
            worktree: &self.worktree,
            id: &self.id,
            branch: self.branch.as_deref(),
            base: &self.base,
            port: self.port,
            allowed: self.allowed_paths(),
        };
        let mut env = identity.build(self.project, launch.stage, self.round)?;
        for (name, value) in launch.env {
            env.set(name, value);
        }
        let mut argv = match launch.stage {
            Stage::Setup | Stage::Teardown => Vec::new(),
            _ => self.wrap_prefix()?,
        };
        outbox::reset(self.root())?;
        let options = ConfinementOptions {
            rights: launch.rights,
            agent: launch.agent,
            is_wrapped: !argv.is_empty(),
        };
        let mut confinement = self.confine(options, &mut env)?;
        argv.extend(confinement.command_prefix());
        argv.extend_from_slice(&launch.argv);
        let settings_watch = match (launch.agent, confinement.guard()) {
            (Some(agent), Some(guard)) if !guard.protects_settings => Some(SettingsWatch {
                settings: &agent.settings,
                file: self.records_dir.join("client-settings.json"),
            }),
            _ => None,
        };
        settings_watch.iter().try_for_each(SettingsWatch::begin)?;

        self.project.emit(Event::StageStarted {
            worktree: &self.event_subject,
            stage: launch.stage,
            round: self.round,
            what: launch.name,
        });
        // A check runs in a worktree of the pool, but on behalf of the job that its events name.
        let job = self.event_subject.parse::<JobId>().ok();
        if let Some(job) = &job {
            self.project
                .store
                .begin_activity(job, launch.stage.into(), launch.name);
        }
        let command = SupervisedCommand {
            argv,
            dir: self.root(),
            env: &env,
            input: launch.input,
            lock: self.lock,
            timeout: launch.timeout.0,
            cancel: self.project.cancel(),
        };
        let mut exhausted = None;
        let mut watcher = MarkerWatcher::new(watcher, options.is_wrapped);
        let ending = command.run(&mut watcher, |supervisor| {
            exhausted = confinement.monitor(supervisor).err();
            exhausted
                .as_ref()
                .map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
        });
        if let Some(job) = &job {
            self.project.store.end_activity(job);
        }
        self.project.emit(Event::Ended {
            worktree: &self.event_subject,
        });

        let exhausted = exhausted.or(confinement.check_resources(None).err());
        if exhausted.is_some() {
            // The temporary files may be what filled the disk, and they hold none of the job's
            // work.
            self.scratch()?.clear()?;
        }
        let changed_settings = settings_watch.map(|watch| watch.end()).transpose();
        if self.branch.is_some() {
            confinement.finish()?;
        } else {
            confinement.discard()?;
        }
        let ending = ending?;
        Ok(StageCommandResult {
            ending,
            wrapper_failure: watcher.wrapper_failure(ending),
            exhausted,
            changed_settings: changed_settings?.unwrap_or_default(),
        })
    }

    /// Runs a command, and tries again for as long as `wrap` refuses or cancels it and the settings
    /// allow a wait.
    fn launch_through_outages(
        &self,
        launch: &StageCommand,
        log: &mut Log,
    ) -> Result<StageCommandResult> {
        let mut waited = Duration::ZERO;
        loop {
            let mut launched = self.launch(launch, log)?;
            let Some(failure) = launched.wrapper_failure.take() else {
                return Ok(launched);
            };
            if self.settings.on_limit == OnLimit::Stop || waited >= self.settings.max_wait.0 {
                return Err(failure.into());
            }
            if waited.is_zero() {
                self.project.emit(Event::WaitingForWrapper {
                    worktree: &self.event_subject,
                    message: &failure.to_string(),
                });
            }
            let wait = UnavailableCause::Outage.wait_after(waited);
            self.project.cancel().sleep(wait)?;
            waited += wait;
        }
    }
}
