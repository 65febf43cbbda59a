//! A job's stored record. Anything that can be derived from git or from a lock is not stored.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::PullRequest;
use super::evidence::Evidence;
use super::key::JobKey;
use super::landing::LandingHistory;
use super::runs::RunRecord;
use super::{AttemptSummary, BlockReason, Brief, End, FollowUp, JobId, Progress, Transition};
use crate::agents::{AgentChoice, Usage};
use crate::error::{Result, refusal};
use crate::git::{Base, Oid, Repo, git};
use crate::openspec::OpenSpecChange;
use crate::text;

/// The record of one job, as stored in `job.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    /// Distinguishes the successive jobs that have had this id.
    pub serial: u32,
    pub created: Timestamp,
    pub base: Base,
    /// The worktree's path. It is relative to the main checkout where possible, so that it stays
    /// valid if the repository is moved or copied.
    #[serde(with = "crate::files::stored_path")]
    pub folder: PathBuf,
    /// The name of the worktree's git directory under `worktrees/`. Git chooses the name, which may
    /// differ from the id.
    pub git_dir_name: String,
    pub port: u16,
    /// The last commit of the job's branch at which the job had no work of its own.
    pub start: Oid,
    /// The last commit of the job's own work that any command saw, recorded in case the branch is
    /// deleted.
    pub tip: Option<Oid>,
    /// The upstream commits: those of the base and the dependencies that the job is built on.
    /// Everything else on the branch is the job's own work.
    #[serde(default)]
    pub taken: Vec<Oid>,
    /// The branch in which `merge --into` failed to land the job. During rework, the job catches up
    /// with this branch as well as with its base.
    #[serde(default)]
    pub bound_for: Option<String>,
    pub brief: Brief,
    /// The job's dependencies.
    pub after: Vec<JobKey>,
    pub runs: Vec<RunRecord>,
    pub pushed: Option<Pushed>,
    #[serde(default)]
    pub pull_request: Option<PullRequest>,
    /// The job that this job reverts.
    #[serde(default)]
    pub reverts: Option<JobKey>,
    #[serde(default)]
    pub attempts: Vec<AttemptSummary>,
    /// The parent job, if this job is an attempt.
    #[serde(default)]
    pub attempt_of: Option<JobKey>,
    pub progress: Progress,
    pub evidence: Evidence,
    pub landing: LandingHistory,
    pub end: Option<End>,
}

/// The remote to which a job was last pushed, and the commit that was pushed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pushed {
    pub remote: String,
    pub tip: Oid,
}

impl Job {
    pub fn new(id: JobId, serial: u32, base: Base, folder: PathBuf, start: Oid) -> Self {
        Self {
            git_dir_name: id.to_string(),
            id,
            serial,
            created: Timestamp::now(),
            base,
            folder,
            port: 0,
            taken: vec![start.clone()],
            bound_for: None,
            start,
            tip: None,
            brief: Brief::default(),
            after: Vec::new(),
            runs: Vec::new(),
            pushed: None,
            pull_request: None,
            reverts: None,
            attempts: Vec::new(),
            attempt_of: None,
            progress: Progress::default(),
            evidence: Evidence::default(),
            landing: LandingHistory::default(),
            end: None,
        }
    }

    /// Returns whether the job has ended, which means that its worktree has been removed.
    pub fn is_finished(&self) -> bool {
        self.end.as_ref().is_some()
    }

    pub fn key(&self) -> JobKey {
        JobKey {
            id: self.id.clone(),
            serial: self.serial,
        }
    }

    /// Returns the prefix of the refs that keep this job's saved work reachable.
    pub fn ref_prefix(&self) -> String {
        format!("refs/git-agent/{}/{}", self.id, self.serial)
    }

    /// Returns the ref of a stash-like commit that saves the worktree's contents on removal.
    pub fn saved_ref(&self) -> String {
        format!("{}/work", self.ref_prefix())
    }

    /// Returns the ref that saves the tip of the job's branch on removal.
    pub fn saved_branch_ref(&self) -> String {
        format!("{}/branch", self.ref_prefix())
    }

    /// Saves `tip` under a ref before the job's branch is moved off it, and returns the ref's name.
    pub fn save_replaced_tip(&self, repo: &Repo, tip: &Oid) -> Result<String> {
        let name = format!("{}/replaced/{}", self.ref_prefix(), tip.short());
        git!(repo, "update-ref", &name, tip).run()?;
        Ok(name)
    }

    /// Returns the tip of the job's branch, or for a finished job the tip at the time of removal.
    pub fn last_commit(&self, repo: &Repo) -> Result<Option<Oid>> {
        match self.end.as_ref() {
            Some(end) => Ok(end.tip.clone()),
            None => repo.branch_tip(&self.id.branch()),
        }
    }

    pub fn require_last_commit(&self, repo: &Repo) -> Result<Oid> {
        self.last_commit(repo)?.ok_or_else(|| {
            refusal!(
                "the branch '{}' was deleted", self.id.branch();
                "'git agent doctor --fix' brings it back"
            )
        })
    }

    /// Returns whether an agent has ever written code in the job, unattended or interactively.
    pub fn has_agents_work(&self) -> bool {
        self.brief.had_session
            || !self.attempts.is_empty()
            || self.runs.iter().any(|run| run.rounds > 0)
    }

    /// Returns whether a run has ever started an agent in the job, in any role.
    pub fn has_had_unattended_agent(&self) -> bool {
        let had_agent = |run: &RunRecord| run.rounds > 0 || !run.stages.is_empty();
        self.attempts.iter().any(|attempt| attempt.chosen) || self.runs.iter().any(had_agent)
    }

    /// Returns the job's OpenSpec change. If none is recorded, returns the default location for a
    /// change named after the job.
    pub fn openspec_change(&self) -> OpenSpecChange {
        self.brief
            .change
            .clone()
            .unwrap_or_else(|| OpenSpecChange::new(self.id.as_str(), Path::new("")))
    }

    pub fn title(&self) -> String {
        match &self.brief.task {
            Some(task) => text::title(task, 68),
            None => format!("Work on {}", self.id),
        }
    }

    pub fn cost_usd(&self) -> Option<f64> {
        let mut total = Usage::default();
        for run in &self.runs {
            total += run.usage;
        }
        total.cost_usd
    }

    /// Returns the agent and model that are stored in the job's brief.
    pub fn agent_choice(&self) -> AgentChoice {
        AgentChoice {
            agent: self.brief.agent.clone(),
            model: self.brief.model.clone(),
        }
    }

    /// Adds text from the user (the task, the answer to a question, or a follow-up) and updates the
    /// job's state to match.
    pub fn tell(&mut self, text: String) -> Result<()> {
        self.add_task_or_follow_up(FollowUp::new(text));
        self.progress.apply(Transition::FollowUpAdded)
    }

    /// Stores the text as the task if the job has none, and otherwise as a follow-up. Leaves the
    /// job's state unchanged.
    pub fn add_task_or_follow_up(&mut self, follow_up: FollowUp) {
        // The last review judged the work against the old instructions.
        self.evidence.reviewed = None;
        let question = match self.progress.blocked() {
            Some(block) if block.reason == BlockReason::Question => Some(block.detail.clone()),
            _ => None,
        };
        if self.brief.has_task() {
            self.brief.follow_ups.push(FollowUp {
                question,
                ..follow_up
            });
        } else {
            self.brief.task = Some(follow_up.text);
        }
    }
}
