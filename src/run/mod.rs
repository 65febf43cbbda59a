//! One job's loop: code, commit, checks, review, verify, with findings going back to the start.
//! Where it has got to is saved before each step, so that any run can go on from there.

mod catch_up;
mod plan;
pub mod prompt;
mod steps;
mod turns;

use jiff::Timestamp;

pub use self::plan::{Options, Plan, begin, conclude};
use crate::cancel::Cancel;
use crate::config::OnLimit;
use crate::error::{Report, Result, refusal};
use crate::git::{Oid, clear_stale_locks};
use crate::job::{
    Block, Claim, Event, Finding, Job, Progress, Project, Reason, RunRecord, Standing, Step,
};
use crate::stage::Site;
use crate::workspace;

/// Why [`advance`] returned.
pub enum Pause {
    /// The job's standing says how.
    Ended,
    /// A usage limit is to be waited out, until this time if the client gave one.
    Limited(Option<Timestamp>),
}

/// Where a step sends the run.
enum Flow {
    Go,
    /// To the code stage if there is a round left, and otherwise blocked for this reason.
    Back(Reason, Vec<Finding>),
    Block(Reason, String),
    Limited(String, Option<Timestamp>),
    Stopped,
}

struct Run<'a> {
    site: Site<'a>,
    job: Job,
    plan: &'a Plan,
    progress: Progress,
    caught_up: bool,
}

/// Takes a job that [`begin`] has prepared as far as it can go, and saves how it stands.
pub fn advance(
    project: &Project,
    claim: &Claim,
    job: &mut Job,
    plan: &Plan,
    cancel: &Cancel,
) -> Result<Pause> {
    let site = Site {
        cancel: cancel.clone(),
        ..Site::of_job(project, claim, job, project.require_worktree(job)?)?
    };
    let progress = job.progress().cloned().unwrap_or_default();
    let mut run = Run {
        site,
        job: job.clone(),
        plan,
        progress,
        caught_up: false,
    };
    let pause = run
        .resume()
        .and_then(|()| run.go())
        .unwrap_or_else(|error| run.fail(&error));
    run.progress.judging = false;
    let saved = run.leave();
    *job = run.job;
    saved.map(|()| pause)
}

impl Run<'_> {
    /// Takes up the worktree as the last run, or a person since, left it.
    fn resume(&mut self) -> Result<()> {
        let (repo, git_dir) = (&self.site.project.repo, self.site.worktree.git_dir());
        if self.plan.resumes {
            let branch = repo
                .common()
                .join(format!("refs/heads/{}", self.job.id.branch()));
            clear_stale_locks(&[git_dir.join("index"), git_dir.join("HEAD"), branch])?;
        }
        workspace::undo_cut_off_stage(&self.site, &self.job)?;
        self.progress.judging = false;
        if self.progress.step > Step::Commit {
            let unchanged = repo.head(git_dir).ok().flatten() == self.progress.judged
                && !self.site.worktree.is_dirty(repo)?;
            if !unchanged {
                self.progress.step = Step::Commit;
            }
        }
        Ok(())
    }

    fn go(&mut self) -> Result<Pause> {
        loop {
            if self.progress.step == Step::Code {
                self.progress.round = self.progress.round.max(1);
            }
            self.site.round = self.progress.round;
            self.job.standing = Standing::Underway(self.progress.clone());
            let flow = if self.site.cancel.is_requested() {
                Flow::Stopped
            } else {
                self.step()?
            };
            self.progress.judging = false;
            match flow {
                Flow::Go if self.move_on()? => {}
                Flow::Back(reason, findings) if self.send_back(reason, &findings) => {}
                Flow::Go | Flow::Back(..) | Flow::Stopped => return Ok(Pause::Ended),
                Flow::Limited(_, resets) if self.site.settings.on_limit == OnLimit::Wait => {
                    return Ok(Pause::Limited(resets));
                }
                Flow::Limited(detail, _) => return Ok(self.block(Reason::Limit, detail)),
                Flow::Block(reason, detail) => return Ok(self.block(reason, detail)),
            }
        }
    }

    /// Goes to the next step, and says whether there is one.
    fn move_on(&mut self) -> Result<bool> {
        let tree = self
            .progress
            .judged
            .as_ref()
            .map(|commit| self.site.project.repo.tree_of(commit))
            .transpose()?;
        self.progress.step = match self.progress.step {
            Step::Code => Step::Commit,
            // There was nothing to catch up with, so what passed before still stands.
            Step::Commit if self.progress.round == 0 && self.plan.passed == tree => Step::Code,
            Step::Commit => Step::Checks,
            Step::Checks => Step::Review,
            Step::Review => Step::Verify,
            Step::Verify => Step::Code,
        };
        let Some(tree) = tree.filter(|_| self.progress.step == Step::Code) else {
            return if self.progress.step == Step::Commit {
                self.save().map(|()| true)
            } else {
                Ok(true)
            };
        };
        self.job.brief.findings.clear();
        self.job.standing = Standing::Passed { tree };
        Ok(false)
    }

    /// Starts another round, and says whether there was one left.
    fn send_back(&mut self, reason: Reason, findings: &[Finding]) -> bool {
        self.job.brief.findings = findings.to_vec();
        self.progress.step = Step::Code;
        if !self.plan.has_round_after(self.progress.round, &self.job) {
            self.block(
                reason,
                findings
                    .iter()
                    .map(Finding::to_string)
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
            return false;
        }
        self.site
            .project
            .emit(Event::SentBack(&self.job.id, findings));
        self.progress.round += 1;
        true
    }

    fn block(&mut self, reason: Reason, detail: String) -> Pause {
        self.progress.judging = false;
        self.job.block(reason, detail, self.progress.clone());
        Pause::Ended
    }

    /// Git or the disk has failed. Ctrl-C reaches git too, and that is only an interruption.
    fn fail(&mut self, error: &Report) -> Pause {
        if self.site.cancel.is_requested() {
            Pause::Ended
        } else {
            self.block(Reason::Agent, format!("{error:#}"))
        }
    }

    /// Notes how the worktree is left, so that a person's later edits can be told from the run's.
    fn leave(&mut self) -> Result<()> {
        let repo = &self.site.project.repo;
        if let Standing::Underway(progress)
        | Standing::Blocked(Block {
            resume: progress, ..
        }) = &mut self.job.standing
        {
            let left = self
                .site
                .worktree
                .snapshot(repo)
                .ok()
                .map(|snapshot| snapshot.files);
            *progress = Progress {
                left,
                ..self.progress.clone()
            };
        }
        self.site.project.store.save(&self.job)
    }

    fn save(&mut self) -> Result<()> {
        self.job.standing = Standing::Underway(Progress {
            left: None,
            ..self.progress.clone()
        });
        self.site.project.store.save(&self.job)
    }

    fn tip(&self) -> Result<Oid> {
        let branch = self.job.id.branch();
        self.site
            .project
            .repo
            .branch_tip(&branch)
            .ok()
            .flatten()
            .ok_or_else(|| refusal!("the branch '{branch}' was deleted"))
    }

    fn record(&mut self) -> &mut RunRecord {
        self.job
            .runs
            .last_mut()
            .expect("a run is recorded before it begins")
    }
}
