//! The step that runs the checks on a commit, decides whether the job or its base is to blame for
//! a failure, and raises flags.

use super::{Run, StepOutcome, prompt};
use crate::checks::{self, CheckSuite, CheckWorktree, Checked, Pass, flake_log};
use crate::error::Result;
use crate::git::Oid;
use crate::job::{BlockReason, Circumstance, Finding, FindingSource, StepName, Transition};
use crate::store::Event;
use crate::{flags, guard};

const BASE_FAILS: &str = "it fails without this job. If the task is to mend that, go on. If the \
    cause lies elsewhere, as with a service that is down, change nothing.";

impl Run<'_> {
    pub fn checks(&mut self, commit: &Oid) -> Result<StepOutcome> {
        let tree = self.repo().tree_of(commit)?;
        let settings = self.context.settings.clone();
        let suite = CheckSuite::of_jobs(&settings, [&*self.job]);
        let has_passed = self.job.evidence.checked.as_ref().is_some_and(|passed| {
            passed.tree == tree
                && passed
                    .digest
                    .as_ref()
                    .is_none_or(|digest| *digest == suite.digest())
        });
        // An earlier pass can be reused if the tree is unchanged, as it is after a round in which
        // the agent only explained a flag.
        let may_skip = has_passed
            && (self.config.from > Some(StepName::Checks) || self.job.progress.rounds() > 0);
        let mut worktree = CheckWorktree::for_job(&self.context)?;
        let checked = match suite.cached_result(self.context.project, commit)? {
            Some(known) if may_skip => known,
            _ => checks::check_job(&mut worktree, &self.context, self.job, commit)?,
        };
        let pass = match checked {
            Checked::NoChecks => Pass::default(),
            Checked::Passed(pass) => {
                self.job
                    .evidence
                    .record_passed_checks(tree.clone(), suite.digest());
                pass
            }
            Checked::Failed { findings, .. } => {
                return self.handle_failed_checks(&mut worktree, tree, findings);
            }
            // Setup worked before the agent changed its inputs, so this is the agent's to fix.
            Checked::SetupFailed {
                finding,
                fails_on_base: false,
            } if self.job.progress.rounds() > 0 => {
                return Ok(self.send_back(BlockReason::Setup, vec![finding]));
            }
            Checked::SetupFailed { finding, .. } => {
                return Ok(StepOutcome::block(BlockReason::Setup, finding.message));
            }
        };

        self.job.progress.apply(Transition::BaseNotToBlame)?;
        let assessment = flags::assess(&mut worktree, &self.context, self.job, commit, &pass)?;
        self.context
            .project
            .emit(Event::Flagged(&self.job.id, &assessment.flags));
        self.job.evidence.assessment = Some(assessment);
        Ok(self
            .ask_agent_about_flags()?
            .unwrap_or(StepOutcome::Apply(Transition::StepPassed { tree })))
    }

    /// Sends the job back so that its agent can fix or explain the flags that would hold it. The
    /// agent is asked about each flag once. Returns `None` if there is nothing new to ask about, or
    /// if no round is left.
    fn ask_agent_about_flags(&mut self) -> Result<Option<StepOutcome>> {
        let sent_to_agent = &self.job.evidence.sent_to_agent;
        let mut flags = flags::held_flags(&self.context.settings, self.job);
        flags.retain(|flag| {
            flag.agent_may_fix()
                && !sent_to_agent
                    .iter()
                    .any(|old| old.name == flag.name && old.files == flag.files)
        });
        if flags.is_empty() || !self.job.progress.has_round_left(self.config.rounds) {
            return Ok(None);
        }
        let findings = flags
            .iter()
            .map(prompt::flag_finding)
            .collect::<Result<_>>()?;
        self.job.evidence.sent_to_agent.extend(flags);
        Ok(Some(self.send_back(BlockReason::Approval, findings)))
    }

    /// Sends the job back after failed checks, and tells the agent which of them fail on the base
    /// too. If the base fails too and the last round changed nothing, the job is blocked instead.
    fn handle_failed_checks(
        &mut self,
        worktree: &mut CheckWorktree,
        tree: Oid,
        mut findings: Vec<Finding>,
    ) -> Result<StepOutcome> {
        let shared = self.runner.base_health.shared_failures(
            worktree,
            &self.context,
            self.job,
            &findings,
        )?;
        if shared.is_empty() {
            self.job.progress.apply(Transition::BaseNotToBlame)?;
            let project = self.context.project;
            if flake_log::grant_recheck(project, self.job, &findings, self.config.rounds)? {
                return Ok(StepOutcome::Apply(Transition::Rechecked));
            }
            return Ok(self.send_back(BlockReason::Checks, findings));
        }
        let is_unchanged =
            self.job.progress.failed_with_base() == Some(&tree) && self.job.progress.rounds() > 0;
        self.job.progress.apply(Transition::BaseFailsToo { tree })?;
        let is_guarded = self.context.settings.is_guarded();
        self.context.project.emit(Event::BaseFailsToo {
            job: self.job,
            is_guarded,
        });
        for finding in &mut findings {
            if finding.check().is_some_and(|check| shared.contains(check)) {
                finding.circumstance = Some(Circumstance::AlsoFailsOn(self.job.base.to_string()));
            }
        }
        findings.push(Finding::new(FindingSource::Base, BASE_FAILS));
        if is_guarded {
            let advice = format!("{}. Only the user can do that.", guard::GUARD_HINT);
            findings.push(Finding::new(FindingSource::Base, advice));
        }
        if is_unchanged {
            return Ok(StepOutcome::block(
                BlockReason::Checks,
                Finding::join(&findings),
            ));
        }
        Ok(self.send_back(BlockReason::Checks, findings))
    }
}
