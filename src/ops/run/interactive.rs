//! `run -i` and `run <id> -- <command>`: run an interactive agent or a command in a job's worktree,
//! without the unattended stages or the guard.

use std::ffi::OsString;

use super::draft::{self, Draft, DraftRequest};
use crate::agents::{Agent, AgentChoice, Roles};
use crate::error::{Result, refusal};
use crate::job::FollowUpState;
use crate::job::{Job, JobId, Stage};
use crate::ops::NewJobOptions;
use crate::run::{Session, prompt};
use crate::saved::recover;
use crate::stage::{self, require_unnested};
use crate::store::{Claim, Event, IfRunning, Presence, Project};
use crate::text::KIB;
use crate::{files, provision};

/// A longer task is passed to the agent as a file, since Linux limits an argument to 128 KiB.
const ARGUMENT_LIMIT: usize = 100 * KIB;

pub struct InteractiveRequest {
    pub id: JobId,
    pub text: Option<String>,
    pub job_options: NewJobOptions,
    pub program: Program,
}

/// What to run in the job's worktree.
pub enum Program {
    /// The job's code agent.
    Agent,
    /// The agent that last coded in the job, resuming the same conversation.
    Resumed,
    Command(Vec<OsString>),
}

/// Runs the program in the foreground in the job's worktree, and returns its exit code.
pub fn run_interactive(project: &Project, request: &InteractiveRequest) -> Result<u8> {
    require_unnested(project)?;
    match &request.program {
        Program::Command(argv) => run_command(project, request, argv),
        Program::Agent => open_agent(project, request),
        Program::Resumed => resume(project, request),
    }
}

fn run_command(project: &Project, request: &InteractiveRequest, argv: &[OsString]) -> Result<u8> {
    let job = match project.store.live(&request.id)? {
        // Without a follow-up to save, no claim is needed, so this works on a running job too.
        Some(job) if request.text.is_none() && !request.job_options.carry => job,
        _ => save_and_provision(project, draft(project, request)?)?,
    };
    if Presence::Queued.is_present(&project.store, &job.id)? {
        project.emit(Event::EnteringRunningJob(&job.id));
    }
    let code = stage::run_attended(project, &job, argv, None)?;
    // The command has done the work of the text that was given with it, and of no earlier follow-up.
    let open = job
        .brief
        .follow_ups
        .iter()
        .filter(|follow_up| follow_up.state == FollowUpState::Open);
    if code == 0 && request.text.is_some() && open.count() == 1 {
        finish_follow_ups(project, &job)?;
    }
    Ok(code)
}

fn open_agent(project: &Project, request: &InteractiveRequest) -> Result<u8> {
    let mut draft = draft(project, request)?;
    draft.job.brief.had_session = true;
    let agent = code_agent(
        project,
        &draft.job,
        request
            .job_options
            .choice
            .clone()
            .or(draft.job.agent_choice()),
    )?;
    let job = save_and_provision(project, draft)?;

    let file = project.store.live_dir(&job.id).join("task.md");
    let task = if job.brief.has_task() {
        prompt::task(&job)?
    } else {
        String::new()
    };
    files::write(&file, &task)?;
    let argv = if task.is_empty() {
        agent.interactive_argv(None)
    } else if task.len() > ARGUMENT_LIMIT {
        agent.interactive_argv(Some(&format!("Your task is in {}", file.display())))
    } else {
        agent.interactive_argv(Some(&task))
    };
    let code = stage::run_attended(project, &job, &argv, Some(&file))?;
    if code == 0 && job.brief.has_open_follow_up() {
        finish_follow_ups(project, &job)?;
    }
    Ok(code)
}

/// Marks as done the follow-ups that the agent of a session was given. They stay open if a run has
/// taken the job or added another meanwhile.
fn finish_follow_ups(project: &Project, as_given: &Job) -> Result<()> {
    if let Some(claim) = Claim::try_take(&project.store, &as_given.id)?
        && let Some(mut job) = project.store.live(&as_given.id)?
        && job.brief.follow_ups.len() == as_given.brief.follow_ups.len()
    {
        job.brief.finish_follow_ups();
        claim.save(&job)?;
    }
    Ok(())
}

fn resume(project: &Project, request: &InteractiveRequest) -> Result<u8> {
    let id = &request.id;
    project.store.require_live(id)?;
    let no_session = || {
        refusal!(
            "job '{id}' has no conversation to resume";
            "only a built-in client leaves one; to start afresh: git agent run -i {id}"
        )
    };
    let session =
        Session::last(&project.store.live_dir(id), Stage::Code)?.ok_or_else(no_session)?;
    let mut draft = draft(project, request)?;
    draft.job.brief.had_session = true;
    let argv = code_agent(project, &draft.job, session.agent)?
        .resume_argv(&session.id)
        .ok_or_else(no_session)?;
    stage::run_attended(project, &save_and_provision(project, draft)?, &argv, None)
}

fn code_agent(project: &Project, job: &Job, choice: AgentChoice) -> Result<Agent> {
    Roles::new(&*project.settings(&job.base)?, project.repo.home(), choice)?
        .require_code()
        .cloned()
}

fn draft(project: &Project, request: &InteractiveRequest) -> Result<Draft> {
    let draft_request = DraftRequest {
        text: request.text.clone(),
        job_options: &request.job_options,
        from: None,
        is_for_an_agent: matches!(request.program, Program::Agent),
    };
    let claim = recover::claim(project, &request.id, IfRunning::Refuse)?;
    Ok(draft::draft(project, vec![claim], &draft_request)?.remove(0))
}

/// Saves the draft, and provisions a new job. Releases the claim, so that the person's session
/// blocks no other command.
fn save_and_provision(project: &Project, draft: Draft) -> Result<Job> {
    let Draft {
        claim,
        mut job,
        is_new,
    } = draft.save(project)?;
    if is_new {
        provision::provision_job(project, &claim, &mut job)?;
    }
    Ok(job)
}
