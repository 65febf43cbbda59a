//! Replaces a job's work and record with those of its chosen attempt.

use crate::error::{Result, refuse};
use crate::files::Copier;
use crate::git::git;
use crate::job::Evidence;
use crate::job::FollowUpState;
use crate::job::{FollowUp, Job, Removal, Transition};
use crate::saved::trash::{self, Trash};
use crate::saved::{self};
use crate::stage::{Completion, StageContext};
use crate::store::{Claim, Event, Inbox, Project, Store};
use crate::worktree::{move_branch, undo_interrupted_read_only_stage};
use crate::{flags, provision};

/// Gives the job the work of its chosen attempt, recomputes its flags, and holds it if they need
/// approval. `claims` are the claims on the attempts that still exist.
pub fn take_over(
    context: &StageContext,
    claim: &Claim,
    job: &mut Job,
    claims: &[Claim],
) -> Result<()> {
    let project = context.project;
    take_over_work(context, job, claims)?;
    let tip = job.require_last_commit(&project.repo)?;
    let assessment = flags::flags_of(project, &context.settings, job, &tip)?;
    // The base's checks may have changed since the attempt passed them.
    if assessment.checks.is_none() && job.progress.is_ready() {
        job.progress.apply(Transition::EvidenceOutdated)?;
    }
    job.evidence.assessment = Some(assessment);
    flags::hold_if_flagged(&context.settings, job)?;
    claim.save(job)?;
    for attempt in job.attempts.iter().filter(|attempt| attempt.chosen) {
        project.emit(Event::AttemptChosen(&job.id, attempt));
    }
    if let Completion::Failed(finding) = provision::provision(context, job)? {
        project.emit(Event::SetupFailed(&job.id, &finding.message));
    }
    Ok(())
}

/// Drops the attempts that `claims` are for, and gives the job the saved work of the chosen
/// attempt. The job's worktree must be clean. It is safe to call again after a kill.
fn take_over_work(context: &StageContext, job: &mut Job, claims: &[Claim]) -> Result<()> {
    let project = context.project;
    let repo = &project.repo;
    for claim in claims {
        let mut attempt = project.store.require_live(&claim.id)?;
        if project.worktree_of(&attempt)?.is_some() {
            undo_interrupted_read_only_stage(
                &StageContext::of_job(project, claim, &attempt)?,
                claim,
                &mut attempt,
            )?;
        }
        saved::remove(project, claim, Removal::Dropped)?;
    }
    let Some(chosen) = job.attempts.iter().find(|attempt| attempt.chosen) else {
        refuse!("no attempt of job '{}' is chosen", job.id);
    };
    let Some(attempt) = project.store.find_by_key(&chosen.job)? else {
        refuse!("the saved work of '{}' has expired", chosen.job.id);
    };
    let tip = attempt.require_last_commit(repo)?;
    let old = job.require_last_commit(repo)?;
    if !repo.contains(&tip, &old)? {
        let saved = job.save_replaced_tip(repo, &old)?;
        project.emit(Event::Replaced {
            job: &job.id,
            saved: &saved,
        });
    }
    move_branch(context, job, &tip)?;
    // Bring over uncommitted changes too, which an attempt that didn't pass may have had.
    git!(
        context.worktree,
        "read-tree",
        "-m",
        "-u",
        &tip,
        attempt.saved_ref()
    )
    .holding(context.lock)
    .run()?;

    let change = job.openspec_change();
    let saved = Trash::of(project, &attempt).files();
    if change.is_ignored && change.exists(&saved) {
        let aside = format!("aside/{}-openspec", jiff::Timestamp::now().as_millisecond());
        if change.exists(context.root()) {
            trash::relocate(
                project,
                &context.root().join(change.folder()),
                &context.records_dir.join(aside),
            )?;
        }
        Copier::new().tree(
            &saved.join(change.folder()),
            &context.root().join(change.folder()),
        )?;
    }
    job.take_over(project, &attempt)
}

impl Job {
    /// Copies the brief and state of the winning attempt, whose commits the job's branch already
    /// has. Any follow-up to the job or the attempt that the attempt's agent never received goes
    /// into the job's inbox, for the next run.
    pub fn take_over(&mut self, project: &Project, attempt: &Job) -> Result<()> {
        let lock = Inbox::lock(project, &self.id)?;
        let mut missed = self.follow_ups_missed_by(&project.store, attempt)?;
        for follow_up in &mut missed {
            follow_up.state = FollowUpState::Open;
        }
        self.copy_record_from(attempt)?;
        self.brief.inbox_read = Inbox::of(&project.store, self).all()?.len();
        if !missed.is_empty() {
            Inbox::of(&project.store, self).add(&lock, missed)?;
        }
        Ok(())
    }

    /// Returns the follow-ups, to this job or to `attempt`, that the attempt's agent never got.
    fn follow_ups_missed_by(&self, store: &Store, attempt: &Job) -> Result<Vec<FollowUp>> {
        // Each follow-up that the attempt got accounts for one of the job's with the same text.
        let mut received: Vec<_> = attempt.brief.follow_ups.iter().collect();
        let mut missed = Vec::new();
        for follow_up in &self.brief.follow_ups {
            match received
                .iter()
                .position(|theirs| theirs.text == follow_up.text)
            {
                Some(position) => {
                    received.remove(position);
                }
                None => missed.push(follow_up.clone()),
            }
        }
        for follow_up in Inbox::of(store, attempt).unread()? {
            if !missed.iter().any(|other| other.text == follow_up.text) {
                missed.push(follow_up);
            }
        }
        Ok(missed)
    }

    fn copy_record_from(&mut self, attempt: &Job) -> Result<()> {
        let own = std::mem::replace(&mut self.brief, attempt.brief.clone());

        self.brief.had_session |= own.had_session;
        for check in own.checks {
            if !self.brief.checks.contains(&check) {
                self.brief.checks.push(check);
            }
        }
        self.start = attempt.start.clone();
        self.taken = attempt.taken.clone();
        self.tip = attempt.tip.clone();
        self.progress
            .apply(Transition::TookOver(Box::new(attempt.progress.clone())))?;
        // What was established about the attempt's commit holds for the job too, but a person's
        // approval was of the attempt alone.
        self.evidence = Evidence {
            approvals: std::mem::take(&mut self.evidence.approvals),
            ..attempt.evidence.clone()
        };
        let has_other_requirements = self.base != attempt.base
            || self.after != attempt.after
            || self.brief.checks != attempt.brief.checks;
        if has_other_requirements && self.progress.is_ready() {
            self.progress.apply(Transition::EvidenceOutdated)?;
        }
        if let (Some(run), Some(theirs)) = (self.runs.last_mut(), attempt.runs.last()) {
            run.agent = theirs.agent.clone();
            run.chosen = theirs.chosen.clone();
            run.rounds = theirs.rounds;
            run.stages.extend(theirs.stages.iter().cloned());
        }
        Ok(())
    }
}
