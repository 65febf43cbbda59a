//! Working out what `run` was asked for, so that every job is validated before any is touched.

use super::Args;
use crate::error::{Report, Result, refusal, refuse};
use crate::job::{Claim, Job, JobId, Project, Step, TASK_LIMIT};
use crate::text::KIB;
use crate::{openspec, text, workspace};

/// A claimed job with what it has been told, which isn't saved yet.
pub(super) struct Draft {
    pub claim: Claim,
    pub job: Job,
    pub is_new: bool,
}

impl Args {
    /// Claims the jobs and works out what each would be. It changes nothing.
    pub(super) fn draft(
        &self,
        project: &Project,
        ids: &[JobId],
        text: Option<String>,
    ) -> Result<Vec<Draft>> {
        let after = self.origin.dependencies(project, ids)?;
        let (mut drafts, mut blueprint) = (Vec::new(), None);
        for claim in Claim::take_all(project, ids)? {
            workspace::resume(project, &claim)?;
            let id = &claim.id;
            let Some(mut job) = project.store.live(id)? else {
                let plan = blueprint.take().map_or_else(
                    || self.origin.blueprint(project, text.clone(), after.clone()),
                    Ok,
                )?;
                let job = plan.sketch(project, id);
                if !job.brief.has_task() && self.command.is_empty() {
                    return Err(no_such_job(project, id));
                }
                plan.check(project, &claim)?;
                blueprint = Some(plan);
                drafts.push(Draft {
                    claim,
                    job,
                    is_new: true,
                });
                continue;
            };
            let worktree = project.require_worktree(&job)?;
            if self.origin.base.is_some() && project.base(self.origin.base.as_deref())? != job.base
            {
                refuse!("job '{id}' already has the base '{}'", job.base; "to land it elsewhere, use 'merge --into <branch>'");
            }
            job.brief.openspec |= openspec::exists(worktree.root(), id);
            job.after
                .retain(|old| !after.iter().any(|new| new.id == old.id));
            job.after.extend(after.iter().cloned());
            if text.is_some() && job.brief.has_task() && self.from > Some(Step::Code) {
                refuse!("a follow-up is for the code stage, and --from skips that"; "leave out one or the other");
            }
            text.iter().for_each(|text| job.tell(text.clone()));
            if job.brief.size() > TASK_LIMIT {
                refuse!(
                    "the task of job '{id}' and its follow-ups would pass the limit of {} KiB",
                    TASK_LIMIT / KIB
                );
            }
            drafts.push(Draft {
                claim,
                job,
                is_new: false,
            });
        }
        Ok(drafts)
    }
}

impl Draft {
    pub fn commit(mut self, project: &Project) -> Result<Self> {
        if self.is_new {
            self.job = workspace::create(project, &self.claim, self.job)?;
        } else {
            workspace::refresh_proposal(project, &mut self.job)?;
            project.store.save(&self.job)?;
        }
        Ok(self)
    }
}

fn no_such_job(project: &Project, id: &JobId) -> Report {
    let ids = project.store.live_ids();
    let create = format!("to create it, give it a task: git agent run {id} -m '<task>'");
    match (
        project.store.newest(id),
        text::nearest(id.as_str(), ids.iter().map(JobId::as_str)),
    ) {
        (Ok(Some(_)), _) => {
            refusal!("job '{id}' is finished"; "'git agent restore {id}' brings it back")
        }
        (_, Some(meant)) => refusal!("there is no job '{id}'"; "did you mean '{meant}'?\n{create}"),
        _ => refusal!("there is no job '{id}'"; "{create}"),
    }
}
