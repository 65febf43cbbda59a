//! The handler of each tool. A handler calls `ops` with the tool's arguments, and formats the
//! outcome as text.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::time::Duration;

use serde::Deserialize;

use super::truncate;
use crate::agents::AgentChoice;
use crate::config::Period;
use crate::error::{Result, refusal, refuse};
use crate::job::{JobId, TASK_LIMIT};
use crate::land::LandOptions;
use crate::ops::{
    self, AddRequest, DiffScope, JobNames, ListRequest, MergeRequest, NewJobOptions, RunRequest,
    Selection, TellRequest,
};
use crate::store::Project;
use crate::ui::next::Agenda;
use crate::ui::{self, UserMessage};
use crate::{files, text};

/// The default timeout of `wait`. It is under a minute, after which some clients abandon a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);

/// The arguments of all the tools. Each tool accepts only some of them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Arguments {
    id: Option<JobId>,
    task: Option<String>,
    after: Vec<JobId>,
    agent: Option<String>,
    model: Option<String>,
    timeout: Option<Timeout>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a length of time, such as \"90s\"")]
enum Timeout {
    Seconds(u32),
    Written(Period),
}

impl Arguments {
    fn id(&self) -> Result<&JobId> {
        self.id.as_ref().ok_or_else(|| refusal!("no job is named"))
    }

    fn selection(&self) -> Selection {
        match &self.id {
            Some(id) => Selection::These(vec![id.clone()]),
            None => Selection::All,
        }
    }

    fn names(&self) -> Result<JobNames> {
        match (&self.id, &self.task) {
            (Some(id), _) => Ok(JobNames::Given(vec![id.clone()])),
            (None, Some(_)) => Ok(JobNames::FromTask),
            (None, None) => refuse!("give an id, a task or both"),
        }
    }

    fn task(&self) -> Result<Option<String>> {
        let Some(task) = &self.task else {
            return Ok(None);
        };
        text::trimmed_non_empty(&text::read(task.as_bytes(), "the task", TASK_LIMIT)?).map(Some)
    }

    fn job_options(&self) -> NewJobOptions {
        let choice = AgentChoice {
            agent: self.agent.clone(),
            model: self.model.clone(),
        };
        NewJobOptions {
            after: self.after.clone(),
            choice,
            for_an_agent: true,
            ..NewJobOptions::default()
        }
    }
}

pub(super) fn list(project: &Project, _: &Arguments) -> Result<String> {
    let jobs = ops::list(
        project,
        &ListRequest {
            finished_too: false,
            quick: false,
        },
    )?;
    truncate::truncate_json(&ui::json::listing(&jobs)?)
}

pub(super) fn show(project: &Project, arguments: &Arguments) -> Result<String> {
    let status = ops::show(project, ops::find(project, Some(arguments.id()?))?)?;
    truncate::truncate_json(&ui::json::job_details(project, &status)?)
}

pub(super) fn next(project: &Project, _: &Arguments) -> Result<String> {
    truncate::truncate_json(&ui::json::versioned(&Agenda::new(&ops::next(project)?))?)
}

pub(super) fn diff(project: &Project, arguments: &Arguments) -> Result<String> {
    let job = ops::find(project, Some(arguments.id()?))?;
    let git = ops::diff(project, &job, DiffScope::WithDependencies)?;
    truncate::truncate_stream(
        git.args(["--no-color", "--no-ext-diff", "--patch-with-stat"])
            .stream()?,
    )
}

pub(super) fn logs(project: &Project, arguments: &Arguments) -> Result<String> {
    let job = ops::find(project, Some(arguments.id()?))?;
    let Some(mut log) = files::optional(File::open(ops::log_file(project, Some(&job))))? else {
        return Ok("Nothing has run there yet.".to_owned());
    };
    let start = log
        .metadata()?
        .len()
        .saturating_sub(truncate::LIMIT as u64 - 16);
    log.seek(SeekFrom::Start(start))?;
    let mark = if start > 0 {
        "[The start is cut.]\n"
    } else {
        ""
    };
    Ok(mark.to_owned() + &truncate::truncate_stream(log)?)
}

pub(super) fn add(project: &Project, arguments: &Arguments) -> Result<String> {
    let request = AddRequest {
        names: arguments.names()?,
        task: arguments.task()?,
        job_options: arguments.job_options(),
    };
    let added = ops::add(project, request)?.done.remove(0);
    Ok(format!(
        "Added {}, in {}",
        added.job.id,
        added.path.display()
    ))
}

pub(super) fn run(project: &Project, arguments: &Arguments) -> Result<String> {
    let request = RunRequest {
        job_options: arguments.job_options(),
        ..RunRequest::detached(arguments.names()?, arguments.task()?)
    };
    Ok(ui::outcomes::detached_or_idle(&ops::run(project, request)?.outcome).first_line())
}

pub(super) fn tell(project: &Project, arguments: &Arguments) -> Result<String> {
    let id = arguments.id()?;
    let request = TellRequest {
        id: id.clone(),
        text: arguments.task()?.unwrap_or_default(),
        at: None,
    };
    Ok(ui::outcomes::follow_up_added(id.as_str(), &ops::tell(project, request)?).plain())
}

pub(super) fn wait(project: &Project, arguments: &Arguments) -> Result<String> {
    let timeout = match arguments.timeout {
        Some(Timeout::Seconds(seconds)) => Duration::from_secs(seconds.into()),
        Some(Timeout::Written(period)) => period.0,
        None => DEFAULT_WAIT,
    };
    truncate::truncate_json(&ui::json::listing(&ops::wait(
        project,
        &arguments.selection(),
        Some(timeout),
    )?)?)
}

pub(super) fn stop(project: &Project, arguments: &Arguments) -> Result<String> {
    Ok(lines(ui::outcomes::stopped(&ops::stop(
        project,
        &arguments.selection(),
    )?)))
}

pub(super) fn merge(project: &Project, arguments: &Arguments) -> Result<String> {
    let request = MergeRequest {
        jobs: arguments.selection(),
        options: LandOptions {
            for_an_agent: true,
            ..LandOptions::default()
        },
        cleanup: None,
    };
    let landings = ops::merge(project, &request)?.clean_up_without_asking(project);
    let said = lines(
        landings
            .iter()
            .map(|landing| ui::landing::verdict(&landing.job, &landing.verdict)),
    );
    if !landings.iter().all(|landing| landing.verdict.has_landed()) {
        refuse!("{}", said.trim_start_matches("error: "));
    }
    Ok(said)
}

pub(super) fn drop(project: &Project, arguments: &Arguments) -> Result<String> {
    Ok(ui::outcomes::dropped(&ops::drop_job(project, arguments.id()?)?).plain())
}

fn lines(messages: impl IntoIterator<Item = UserMessage>) -> String {
    messages
        .into_iter()
        .map(|message| message.plain())
        .collect::<Vec<_>>()
        .join("\n")
}
