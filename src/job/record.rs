//! What is stored about a job. Whatever git or a lock can tell is left out, and derived.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Brief, FollowUp, JobId};
use crate::git::{Base, Oid, Repo};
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
    /// The name of its git directory, which needn't be the id.
    pub admin: String,
    pub port: u16,
    /// The last commit of its branch at which it had no work of its own.
    pub start: Oid,
    /// The last commit of its own work that a command saw, in case the branch is deleted.
    pub tip: Option<Oid>,
    #[serde(default)]
    pub brief: Brief,
    #[serde(default)]
    pub after: Vec<Dependency>,
    #[serde(default)]
    pub standing: Standing,
    /// The tree on which at least one check last ran and all passed.
    pub checked: Option<Oid>,
    /// The tree that the last review passed.
    pub reviewed: Option<Oid>,
    #[serde(default)]
    pub runs: Vec<RunRecord>,
    pub pushed: Option<Pushed>,
    pub landed: Option<Landed>,
    #[serde(default)]
    pub archived: bool,
    pub end: Option<End>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    pub id: JobId,
    pub serial: u32,
}

/// How the last run left the job.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Open,
    /// Without a runner to hold the job, this is `interrupted`.
    Underway(Progress),
    Blocked(Block),
    Passed {
        tree: Oid,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    pub step: Step,
    pub round: u32,
    /// The commit that the checks, the review and verify were given.
    pub judged: Option<Oid>,
    /// Set while one of those runs: whatever differs from `judged` is its doing.
    pub judging: bool,
    /// The files as the run left them, to tell a person's later edits from the agent's.
    pub left: Option<Oid>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Block {
    pub reason: Reason,
    pub detail: String,
    /// Where the next run picks up.
    pub resume: Progress,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    #[default]
    Code,
    Commit,
    #[value(alias = "check")]
    Checks,
    Review,
    Verify,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Question,
    NoChange,
    Checks,
    Review,
    Conflict,
    Timeout,
    Limit,
    Budget,
    Agent,
    Setup,
    Dependency,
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
pub struct Landed {
    pub tip: Oid,
    /// The merge base just before, which landing makes impossible to find again.
    pub fork: Oid,
    pub branch: String,
    /// What that branch moved to.
    pub commit: Oid,
}

impl Landed {
    pub fn is_in(&self, repo: &Repo, commit: &Oid) -> bool {
        repo.contains(commit, &self.commit).unwrap_or(false)
    }

    /// Whether the job is still at what landed, and nobody has reset the branch to before it.
    pub fn holds(&self, repo: &Repo, tip: Option<&Oid>) -> bool {
        tip == Some(&self.tip)
            && repo
                .branch_tip(&self.branch)
                .ok()
                .flatten()
                .is_none_or(|now| self.is_in(repo, &now))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct End {
    pub at: Timestamp,
    pub dropped: bool,
    /// Its branch's last commit, unless the branch was gone.
    pub tip: Option<Oid>,
}

impl Job {
    pub fn new(id: JobId, serial: u32, base: Base, folder: PathBuf, port: u16, start: Oid) -> Self {
        Self {
            admin: id.to_string(),
            id,
            serial,
            created: Timestamp::now(),
            base,
            folder,
            port,
            start,
            tip: None,
            brief: Brief::default(),
            after: Vec::new(),
            standing: Standing::Open,
            checked: None,
            reviewed: None,
            runs: Vec::new(),
            pushed: None,
            landed: None,
            archived: false,
            end: None,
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

    /// Where its branch is, or was when it was removed.
    pub fn last_commit(&self, repo: &Repo) -> Option<Oid> {
        self.end.as_ref().map_or_else(
            || repo.branch_tip(&self.id.branch()).ok().flatten(),
            |end| end.tip.clone(),
        )
    }

    pub fn title(&self) -> String {
        let task = self.brief.task.as_deref().map(|task| text::title(task, 68));
        task.unwrap_or_else(|| format!("Work on {}", self.id))
    }

    pub fn cost_usd(&self) -> Option<f64> {
        self.runs
            .iter()
            .filter_map(|run| run.usage.cost_usd)
            .reduce(|sum, cost| sum + cost)
    }

    pub fn block(&mut self, reason: Reason, detail: impl Into<String>, resume: Progress) {
        self.standing = Standing::Blocked(Block {
            reason,
            detail: detail.into(),
            resume,
        });
    }

    /// Records that `tip` was found in the base, if nothing records that yet.
    pub fn note_landed(&mut self, repo: &Repo, tip: &Oid) {
        if let Some(commit) = self
            .base
            .tip(repo)
            .ok()
            .flatten()
            .filter(|_| self.landed.as_ref().is_none_or(|it| it.tip != *tip))
        {
            let (fork, branch) = (self.start.clone(), self.base.to_string());
            self.landed = Some(Landed {
                tip: tip.clone(),
                fork,
                branch,
                commit,
            });
        }
    }

    /// Where a run would pick up, if the last one didn't get through.
    pub fn progress(&self) -> Option<&Progress> {
        match &self.standing {
            Standing::Underway(progress)
            | Standing::Blocked(Block {
                resume: progress, ..
            }) => Some(progress),
            Standing::Open | Standing::Passed { .. } => None,
        }
    }

    /// Takes new words from the user: the task, the answer to a question, or a follow-up.
    pub fn tell(&mut self, text: String) {
        let question = match &self.standing {
            Standing::Blocked(block) if block.reason == Reason::Question => {
                Some(block.detail.clone())
            }
            _ => None,
        };
        if self.brief.has_task() {
            self.brief.follow_ups.push(FollowUp { question, text });
        } else {
            self.brief.task = Some(text);
        }
        // Whatever was vouched for or under way was for the old task.
        self.standing = match self.progress().filter(|progress| progress.judging) {
            Some(progress) => Standing::Underway(Progress {
                step: Step::Code,
                round: 0,
                ..progress.clone()
            }),
            None => Standing::Open,
        };
        self.reviewed = None;
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd = [self.cost_usd, other.cost_usd]
            .into_iter()
            .flatten()
            .reduce(|sum, cost| sum + cost);
    }
}

/// Has an enum's variants display as the words that JSON has for them.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_serialized;

display_as_serialized!(Step, Reason);
