//! The handler of each tool. A handler calls `ops` with the tool's arguments, and formats the
//! outcome as text.

use super::arguments::{FollowUp, NewJob, Nothing, OneJob, Wait};
use super::truncate;
use crate::agents::AgentChoice;
use crate::error::{Result, refuse};
use crate::job::checked_text;
use crate::land::LandOptions;
use crate::ops::{
    self, AddRequest, DiffScope, JobNames, ListRequest, MergeRequest, NewJobOptions, RunRequest,
    Selection, TellRequest,
};
use crate::status;
use crate::store::Project;
use crate::ui::agenda::Agenda;
use crate::ui::{self, UserMessage};

impl NewJob {
    fn names(&self) -> Result<JobNames> {
        match (&self.id, &self.task) {
            (Some(id), _) => Ok(JobNames::Given(vec![id.clone()])),
            (None, Some(_)) => Ok(JobNames::FromTask),
            (None, None) => refuse!("give an id, a task or both"),
        }
    }

    fn task(&self) -> Result<Option<String>> {
        self.task.as_deref().map(checked_text).transpose()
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

pub(super) fn list(project: &Project, _: Nothing) -> Result<String> {
    let jobs = ops::list(
        project,
        &ListRequest {
            finished_too: false,
            quick: false,
        },
    )?;
    truncate::truncate_json(&ui::json::listing(&jobs)?)
}

pub(super) fn show(project: &Project, OneJob { id }: OneJob) -> Result<String> {
    let status = ops::show(project, ops::find(project, Some(&id))?)?;
    truncate::truncate_json(&ui::json::job_details(project, &status)?)
}

pub(super) fn next(project: &Project, _: Nothing) -> Result<String> {
    truncate::truncate_json(&ui::json::versioned(&Agenda::new(&ops::next(project)?))?)
}

pub(super) fn diff(project: &Project, OneJob { id }: OneJob) -> Result<String> {
    let job = ops::find(project, Some(&id))?;
    let git = ops::diff(project, &job, DiffScope::WithDependencies)?;
    truncate::truncate_stream(
        git.args(["--no-color", "--no-ext-diff", "--patch-with-stat"])
            .stream()?,
    )
}

pub(super) fn logs(project: &Project, OneJob { id }: OneJob) -> Result<String> {
    let job = ops::find(project, Some(&id))?;
    let log = status::end_of_log(project, &job, 2 * truncate::LIMIT)?;
    if log.is_empty() {
        return Ok("The log is empty: nothing has run yet.".to_owned());
    }
    Ok(truncate::truncate_start(&log))
}

pub(super) fn add(project: &Project, arguments: NewJob) -> Result<String> {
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

pub(super) fn run(project: &Project, arguments: NewJob) -> Result<String> {
    let request = RunRequest {
        job_options: arguments.job_options(),
        ..RunRequest::detached(arguments.names()?, arguments.task()?)
    };
    Ok(ui::outcomes::detached_or_idle(&ops::run(project, request)?.outcome).first_line())
}

pub(super) fn tell(project: &Project, FollowUp { id, task }: FollowUp) -> Result<String> {
    let request = TellRequest::plain(id.clone(), checked_text(&task)?);
    Ok(ui::outcomes::follow_up_added(id.as_str(), &ops::tell(project, request)?).plain())
}

pub(super) fn wait(project: &Project, arguments: Wait) -> Result<String> {
    let timeout = arguments.timeout();
    let selection = arguments
        .id
        .map_or(Selection::All, |id| Selection::These(vec![id]));
    truncate::truncate_json(&ui::json::listing(&ops::wait(
        project,
        &selection,
        Some(timeout),
    )?)?)
}

pub(super) fn stop(project: &Project, OneJob { id }: OneJob) -> Result<String> {
    Ok(lines(ui::outcomes::stopped(&ops::stop(
        project,
        &Selection::These(vec![id]),
    )?)))
}

pub(super) fn merge(project: &Project, OneJob { id }: OneJob) -> Result<String> {
    let request = MergeRequest {
        jobs: Selection::These(vec![id]),
        options: LandOptions {
            for_an_agent: true,
            ..LandOptions::default()
        },
        cleanup: None,
    };
    let landings = ops::merge(project, &request)?.clean_up_without_asking(project);
    let verdicts = ui::landing::verdicts(&landings);
    if !landings.iter().all(|landing| landing.verdict.has_landed()) {
        let reasons: Vec<_> = verdicts.iter().map(UserMessage::without_label).collect();
        refuse!("{}", reasons.join("\n"));
    }
    Ok(lines(verdicts))
}

pub(super) fn drop(project: &Project, OneJob { id }: OneJob) -> Result<String> {
    Ok(ui::outcomes::dropped(&ops::drop_job(project, &id)?).plain())
}

fn lines(messages: impl IntoIterator<Item = UserMessage>) -> String {
    messages
        .into_iter()
        .map(|message| message.plain())
        .collect::<Vec<_>>()
        .join("\n")
}
