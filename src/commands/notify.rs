//! Runs the shell command in the `notify` setting for a run's events. The command is given the JSON
//! that `show` or `next` prints. It runs on a separate thread, so that no job waits for it.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde::Serialize;

use crate::error::Result;
use crate::git::{self, Base};
use crate::job::{Job, Phase};
use crate::process::{Attendance, Helper, HelperInput, StopConditions, TimedOut};
use crate::store::{Event, OptionalOperation, Project};
use crate::ui::agenda::Agenda;
use crate::{ops, status, ui};

const TIME_LIMIT: Duration = Duration::from_secs(15);

/// What has happened to a job. All but the last are values of `GIT_AGENT_EVENT`.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum JobEvent {
    Ready,
    Blocked,
    Merged,
    Waiting,
    /// The job's run ended in a way that `notify` is not called for. The event is still queued, so
    /// that `finished` is sent even if the run has no other events.
    Silent,
}

crate::text::display_as_serialized!(JobEvent);

/// A message to the thread that runs `notify`.
enum Notification {
    Job {
        event: JobEvent,
        id: String,
        base: Base,
        json: Result<String>,
    },
    /// The run is over, and no more events follow.
    End,
}

/// Runs `work` with a project whose events are also sent to the `notify` command. Afterwards it
/// sends `finished`, if the run had any event for a job whose base sets `notify`.
pub fn with_notifications<T>(project: &Project, work: impl FnOnce(&Project) -> T) -> T {
    let (sender, receiver) = mpsc::channel();
    let notices = sender.clone();
    let inner = project.clone();
    let notifying = project.with_listener(Arc::new(move |event| {
        if let Some((name, job)) = notifiable_event(&event)
            && notify_command(&inner, &job.base).is_some()
        {
            // Read the status now: the job may be cleaned up before the notification is sent.
            let status = if name == JobEvent::Waiting {
                status::of(&inner, job.clone())
            } else {
                status::without_runner(&inner, job.clone())
            };
            let json = status.and_then(|status| ui::json::job_details(&inner, &status));
            let _ = notices.send(Notification::Job {
                event: name,
                id: job.id.to_string(),
                base: job.base.clone(),
                json,
            });
        }
        inner.emit(event);
    }));
    std::thread::scope(|scope| {
        scope.spawn(move || serve(project, &receiver));
        let outcome = work(&notifying);
        let _ = sender.send(Notification::End);
        outcome
    })
}

/// Returns the name that `notify` knows the event by, and its job. Returns `None` if the event is
/// irrelevant to `notify`.
fn notifiable_event<'a>(event: &Event<'a>) -> Option<(JobEvent, &'a Job)> {
    match *event {
        Event::RunEnded(job) if job.attempt_of.is_some() => Some((JobEvent::Silent, job)),
        Event::Landing(job, verdict) if verdict.has_landed() => Some((JobEvent::Merged, job)),
        Event::RunEnded(job) if job.progress.is_ready() => Some((JobEvent::Ready, job)),
        Event::RunEnded(job) | Event::Landing(job, _)
            if matches!(job.progress.phase(), Phase::Blocked(_)) =>
        {
            Some((JobEvent::Blocked, job))
        }
        Event::Unavailable { job, .. } => Some((JobEvent::Waiting, job)),
        Event::RunEnded(job) => Some((JobEvent::Silent, job)),
        _ => None,
    }
}

/// Returns the base's `notify` command, if it has one. Settings that are unreadable or untrusted
/// give `None` and no error, because the run itself refuses them.
fn notify_command(project: &Project, base: &Base) -> Option<String> {
    let settings = project.settings(base).ok()?;
    settings
        .notify
        .get()
        .ok()
        .filter(|command| !command.is_empty())
        .cloned()
}

/// Runs `notify` for each queued event until the run is over, and then sends `finished`.
fn serve(project: &Project, notices: &Receiver<Notification>) {
    let mut last_base = None;
    let mut hangs = false;
    while let Ok(Notification::Job {
        event,
        id,
        base,
        json,
    }) = notices.recv()
    {
        // After one timeout, skip the remaining job events. A command that hangs would otherwise
        // delay the end of the run by the time limit for every job.
        if !hangs && event != JobEvent::Silent {
            let sent = json.and_then(|json| send(project, &base, &event.to_string(), &id, json));
            hangs = sent.as_ref().is_err_and(|error| error.is::<TimedOut>());
            project.warn_on_error(OptionalOperation::Notify, sent);
        }
        last_base = Some(base);
    }
    if let Some(base) = last_base {
        project.warn_on_error(OptionalOperation::Notify, send_finished(project, &base));
    }
}

fn send_finished(project: &Project, base: &Base) -> Result<()> {
    let json = ui::json::versioned(&Agenda::new(&ops::next(&project.reloaded())?))?;
    send(project, base, "finished", "", json)
}

fn send(project: &Project, base: &Base, event: &str, id: &str, json: String) -> Result<()> {
    let Some(command) = notify_command(project, base) else {
        return Ok(());
    };
    let mut env = git::environment();
    env.set("GIT_AGENT_EVENT", event);
    env.set("GIT_AGENT_ID", id);
    let mut shell = Helper::new("sh", project.repo.home(), env);
    // Redirect standard output to standard error, which goes to a file. Unlike a pipe, a file
    // cannot be kept open by a background process and make this call wait.
    shell.args = vec!["-c".into(), format!("exec >&2\n{command}").into()];
    shell.input = HelperInput::Bytes(json.into());
    let output = shell.run(&StopConditions {
        attendance: Attendance::Unattended {
            time_limit: TIME_LIMIT,
        },
        ..StopConditions::default()
    })?;
    if !output.succeeded() {
        return Err(output.failure());
    }
    Ok(())
}
