//! What is stored about a job. Whatever git or a lock can tell is left out, and derived.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Attempt, Brief, FollowUp, JobId, JobState, Reason, Stage, Transition};
use crate::agents::Choice;
use crate::config::CheckId;
use crate::error::{Result, refusal};
use crate::git::{Base, Oid, Repo, git};
use crate::openspec::Change;
use crate::text;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    /// Tells apart the jobs that have had this id.
    pub serial: u32,
    pub created: Timestamp,
    pub base: Base,
    /// Relative to the main checkout where it can be, so that it survives a move or a copy.
    pub folder: PathBuf,
    /// Git picks this, and it needn't be the id.
    pub git_dir_name: String,
    pub port: u16,
    /// The last commit of its branch at which it had no work of its own.
    pub start: Oid,
    /// The last commit of its own work that a command saw, in case the branch is deleted.
    pub tip: Option<Oid>,
    /// The commits of its base and its dependencies that it is built on. All else in its branch is
    /// its own.
    #[serde(default)]
    pub taken: Vec<Oid>,
    /// The branch that `merge --into` failed to land it in, which its rework catches up with too.
    #[serde(default)]
    pub bound_for: Option<String>,
    pub brief: Brief,
    pub after: Vec<Dependency>,
    pub runs: Vec<RunRecord>,
    pub pushed: Option<Pushed>,
    #[serde(default)]
    pub pull_request: Option<PullRequest>,
    /// The job that this one undoes.
    #[serde(default)]
    pub reverts: Option<Dependency>,
    #[serde(default)]
    pub attempts: Vec<Attempt>,
    /// The job that this one is an attempt at.
    #[serde(default)]
    pub attempt_of: Option<Dependency>,
    state: JobState,
}

/// One job that another comes after. A later job of the same id is not that job.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dependency {
    pub id: JobId,
    pub serial: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunRecord {
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub agent: Option<String>,
    pub rounds: u32,
    /// The state that it ended in, or the reason if that was `blocked`.
    pub outcome: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
    /// What flags had said, which holds for a run that takes this one up.
    #[serde(default)]
    pub chosen: Choice,
    #[serde(default)]
    pub stages: Vec<StageRecord>,
}

/// One turn of an agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct StageRecord {
    pub stage: Stage,
    pub round: u32,
    pub agent: String,
    /// As the client reported it, or else as it was asked for.
    pub model: Option<String>,
    pub resumed: bool,
}

/// How one check last went on a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckRecord {
    /// Formats 1 and 2 had none.
    #[serde(default)]
    pub id: CheckId,
    pub name: String,
    pub passed: bool,
    /// It failed, and then passed on the same commit.
    pub flaky: bool,
    pub seconds: f64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pushed {
    pub remote: String,
    pub tip: Oid,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PullRequest {
    pub url: String,
    /// The forge's ids of the comments and failures that its agent has been given.
    pub seen: Vec<String>,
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
            state: JobState::default(),
        }
    }

    pub fn state(&self) -> &JobState {
        &self.state
    }

    pub fn apply(&mut self, transition: Transition) {
        self.state = std::mem::take(&mut self.state).after(transition);
    }

    /// Whether its worktree has been removed.
    pub fn is_finished(&self) -> bool {
        self.state.end().is_some()
    }

    pub fn as_dependency(&self) -> Dependency {
        Dependency {
            id: self.id.clone(),
            serial: self.serial,
        }
    }

    /// The prefix of the refs that keep this job's saved work alive.
    pub fn refs(&self) -> String {
        format!("refs/git-agent/{}/{}", self.id, self.serial)
    }

    /// The worktree as it was removed, in the shape of a stash.
    pub fn saved_ref(&self) -> String {
        format!("{}/work", self.refs())
    }

    /// The branch as it was removed.
    pub fn saved_branch_ref(&self) -> String {
        format!("{}/branch", self.refs())
    }

    /// Saves a commit that its branch is about to leave behind, and returns the ref.
    pub fn keep_replaced(&self, repo: &Repo, tip: &Oid) -> Result<String> {
        let name = format!("{}/replaced/{}", self.refs(), tip.short());
        git!(repo, "update-ref", &name, tip).run()?;
        Ok(name)
    }

    /// Where its branch is, or was when it was removed.
    pub fn last_commit(&self, repo: &Repo) -> Result<Option<Oid>> {
        match self.state.end() {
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

    /// Whether an agent has ever coded in it.
    pub fn has_agents_work(&self) -> bool {
        self.brief.had_session
            || !self.attempts.is_empty()
            || self.runs.iter().any(|run| run.rounds > 0)
    }

    /// Whether a run has ever started an agent in it, in any role.
    pub fn has_had_unattended_agent(&self) -> bool {
        let had_agent = |run: &RunRecord| run.rounds > 0 || !run.stages.is_empty();
        self.attempts.iter().any(|attempt| attempt.chosen) || self.runs.iter().any(had_agent)
    }

    /// Its OpenSpec change, or the place where one of its id would be.
    pub fn change(&self) -> Change {
        self.brief
            .change
            .clone()
            .unwrap_or_else(|| Change::new(&self.id, Path::new("")))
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

    pub fn choice(&self) -> Choice {
        Choice {
            agent: self.brief.agent.clone(),
            model: self.brief.model.clone(),
        }
    }

    /// Takes new words from the user: the task, the answer to a question, or a follow-up.
    pub fn tell(&mut self, text: String) {
        self.add_words(text);
        self.apply(Transition::Told);
    }

    /// The same without a change of state.
    pub(super) fn add_words(&mut self, text: String) {
        let question = match self.state.blocked() {
            Some(block) if block.reason == Reason::Question => Some(block.detail.clone()),
            _ => None,
        };
        if self.brief.has_task() {
            self.brief.follow_ups.push(FollowUp { question, text });
        } else {
            self.brief.task = Some(text);
        }
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        if let Some(cost) = other.cost_usd {
            self.cost_usd = Some(self.cost_usd.unwrap_or(0.0) + cost);
        }
    }
}
