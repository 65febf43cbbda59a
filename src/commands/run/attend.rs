//! `run -i` and `run <id> -- <command>`: a person at work in a job, with no stages or guard.

use super::Args;
use crate::agents::Roles;
use crate::commands::{Exit, add, shared};
use crate::error::{Result, refuse};
use crate::job::{Flag, Job, Project};
use crate::run::prompt;
use crate::text::KIB;
use crate::{files, stage, ui, workspace};

/// Linux takes no argument longer than 128 KiB.
const ARGUMENT_LIMIT: usize = 100 * KIB;

pub(super) fn attend(args: &Args, project: &Project, text: Option<String>) -> Result<Exit> {
    let [id] = &shared::ids(&args.ids)?[..] else {
        refuse!("name one job: a terminal can only be in one worktree")
    };
    let cast = |job: &Job| {
        let chosen = args.origin.agent.as_deref().or(job.brief.agent.as_deref());
        Roles::new(&*project.settings(&job.base)?, project.repo.home(), chosen)?
            .require_code()
            .cloned()
    };
    // A command may look in on a job that is running.
    if let (Some(job), None, false) = (project.store.live(id)?, &text, args.interactive) {
        if Flag::Held.is_up(&project.store, id) {
            ui::warn(format!(
                "job '{id}' is running, and what you change in it will be taken for its agents' doing"
            ));
        }
        return stage::attend(project, &job, &args.command, &[]).map(Exit::Passed);
    }
    let draft = args
        .draft(project, std::slice::from_ref(id), text)?
        .remove(0);
    let agent = args.interactive.then(|| cast(&draft.job)).transpose()?;
    let super::Draft {
        claim,
        mut job,
        is_new,
    } = draft.commit(project)?;
    if is_new {
        workspace::provision_job(project, &claim, &mut job)?;
        add::report_setup(&job);
    }
    drop(claim);
    let Some(agent) = agent else {
        return stage::attend(project, &job, &args.command, &[]).map(Exit::Passed);
    };

    let file = project.store.live_dir(id).join("task.md");
    let task = job.brief.has_task().then(|| prompt::task(&job));
    files::write(&file, task.as_deref().unwrap_or_default())?;
    let task = task.map(|task| {
        if task.len() > ARGUMENT_LIMIT {
            format!("Your task is in {}", file.display())
        } else {
            task
        }
    });
    stage::attend(
        project,
        &job,
        &agent.interactive(task.as_deref()),
        &[("GIT_AGENT_TASK_FILE", &file)],
    )
    .map(Exit::Passed)
}
