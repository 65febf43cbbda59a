//! A job's brief: its task and follow-ups, and what agents and checks have reported about it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::{CheckRecord, CommentOrigin, JobKey, closing_only};
use crate::agents::REFUSALS_LIMIT;
use crate::error::Result;
use crate::git::Oid;
use crate::openspec::OpenSpecChange;
use crate::text::{self, KIB};

/// The maximum size in bytes of a task and its follow-ups together.
pub const TASK_LIMIT: usize = 256 * KIB;

const EARLIER_FINDINGS_LIMIT: usize = 20;

/// The part of a job's record that holds its agents' instructions and their reports.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub task: Option<String>,
    /// Whether the job's task is an OpenSpec change.
    pub openspec: bool,
    /// The location of the OpenSpec change. Records of format 1 lack this field, and mean the
    /// default location.
    pub change: Option<OpenSpecChange>,
    /// The commit that added the user's uncommitted OpenSpec change to the job's branch.
    pub proposal: Option<Oid>,
    /// The user's uncommitted work as it was when the job got a copy of it.
    pub carried: Option<Oid>,
    pub follow_ups: Vec<FollowUp>,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// How many entries of the job's inbox have been copied into this brief.
    #[serde(rename = "heard")]
    pub inbox_read: usize,
    /// For an attempt, how many entries of the parent job's inbox have been copied into this brief.
    #[serde(rename = "heard_of_whole")]
    pub parent_inbox_read: usize,
    /// The task of the plan from which the job was created.
    pub goal: Option<String>,
    /// The job that wrote that plan.
    pub planner: Option<JobKey>,
    /// The latest content of `plan.toml`, written by the job's agent or by a person.
    pub plan: Option<String>,
    /// The code agent's summary of its work, or else its last message.
    pub summary: Option<String>,
    pub check_results: Vec<CheckRecord>,
    /// The branch's tip when an agent's turn began. The user's commit hooks have yet to run on what
    /// the agent committed after it. Cleared when they run.
    pub unhooked_since: Option<Oid>,
    /// The commands given with `--check`, which only this job has to pass.
    pub checks: Vec<String>,
    /// Whether an agent has worked on the job outside a run: by `run -i`, or through MCP.
    pub had_session: bool,
    /// The agent's notes from `handoff.md`, which go into the next code prompt.
    pub handoff: Option<String>,

    /// The files in which a merge left conflict markers.
    #[serde(with = "crate::files::stored_path::list")]
    pub conflicted: Vec<PathBuf>,
    /// The message that the agent or the user wrote for the next commit.
    #[serde(rename = "message")]
    pub commit_message: Option<String>,
    /// The message for the job's whole change, if its agent or the user has written one.
    pub job_message: Option<String>,
    /// The subjects that git-agent gave to commits that only record a step of a run.
    pub routine_subjects: BTreeSet<String>,
    /// The summary of the last review that passed.
    pub review: Option<String>,
    /// The findings that the last passing review reported even though it passed.
    pub review_findings: Vec<Finding>,
    /// The findings of the reviews that asked for rework, and the failures of checks that an agent has
    /// worked on, oldest first. A later round is told of them, so that it doesn't undo the fixes.
    pub earlier_findings: Vec<Finding>,
    /// The number of the issue that the job resolves.
    pub issue: Option<u64>,
    /// The latest tool calls of the code agent that its client refused.
    pub refused_tools: Vec<String>,
}

/// Text that the user added after the task.
#[derive(Clone, Serialize, Deserialize)]
pub struct FollowUp {
    /// The agent's question, if the text answers one.
    pub question: Option<String>,
    pub text: String,
    #[serde(default)]
    pub state: FollowUpState,
    /// For a comment, what its author wrote. `text` also has the place and the context for the agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// The file that the text is about, if it is a comment on a line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// That line's number when the comment was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// That line's text, by which it is found after it has moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_text: Option<String>,
    /// Set if the text is a comment from the job's pull request, and not the user's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<CommentOrigin>,
    /// The agent's answer, from `replies.md`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FollowUpState {
    #[default]
    Open,
    /// An agent was given the follow-up, and has finished its turn without asking a question.
    Done,
}

impl Brief {
    /// Stores the messages that an agent wrote in one turn. If the agent describes its commit but
    /// doesn't update the job's message, the commit's message is appended, so that a squash keeps it.
    pub fn record_messages(&mut self, of_commit: Option<String>, of_job: Option<String>) {
        let [of_commit, of_job] = [of_commit, of_job]
            .map(|message| message.map(|message| self.closing_only_its_issues(&message)));
        if of_job.is_some() {
            self.job_message = of_job;
        } else if let (Some(whole), Some(part)) = (&mut self.job_message, &of_commit)
            && !whole.contains(part)
        {
            *whole += &format!("\n\n* {part}");
        }
        if of_commit.is_some() {
            self.commit_message = of_commit;
        }
    }

    pub fn record_earlier_findings(&mut self, findings: impl Iterator<Item = Finding>) {
        self.earlier_findings.extend(findings);
        let excess = self
            .earlier_findings
            .len()
            .saturating_sub(EARLIER_FINDINGS_LIMIT);
        self.earlier_findings.drain(..excess);
    }

    pub fn record_refusals(&mut self, calls: impl Iterator<Item = String>) {
        for call in calls {
            self.refused_tools.retain(|earlier| *earlier != call);
            self.refused_tools.push(call);
        }
        let excess = self.refused_tools.len().saturating_sub(REFUSALS_LIMIT);
        self.refused_tools.drain(..excess);
    }

    pub fn has_open_follow_up(&self) -> bool {
        self.follow_ups
            .iter()
            .any(|follow_up| follow_up.state == FollowUpState::Open)
    }

    pub fn finish_follow_ups(&mut self) {
        for follow_up in &mut self.follow_ups {
            follow_up.state = FollowUpState::Done;
        }
    }

    /// Stores an agent's replies with the open follow-ups that they answer, which are numbered from 1.
    pub fn record_replies(&mut self, mut replies: BTreeMap<usize, String>) {
        for (number, follow_up) in (1..).zip(&mut self.follow_ups) {
            if follow_up.state == FollowUpState::Open
                && let Some(reply) = replies.remove(&number)
            {
                follow_up.reply = Some(reply);
            }
        }
    }

    fn users_follow_ups(&self) -> impl Iterator<Item = &FollowUp> {
        self.follow_ups
            .iter()
            .filter(|follow_up| follow_up.origin.is_none())
    }

    /// Disables the keywords by which a forge closes issues, such as `Fixes #12`. They stay for the job's
    /// own issue, and for those that the user's task or follow-ups mention.
    pub fn closing_only_its_issues(&self, text: &str) -> String {
        let task = self.task.iter().filter(|_| self.issue.is_none());
        let users_words: Vec<_> = task
            .chain(self.users_follow_ups().map(|follow_up| &follow_up.text))
            .collect();
        closing_only(text, |reference, number| match number {
            Some(number) => {
                self.issue == Some(number)
                    || users_words
                        .iter()
                        .flat_map(|words| words.split(|c: char| !c.is_ascii_digit()))
                        .any(|digits| digits.parse() == Ok(number))
            }
            None => users_words.iter().any(|words| words.contains(reference)),
        })
    }

    /// Returns the follow-ups from the pull request whose replies have yet to be posted there.
    pub fn unposted_replies(&self) -> impl Iterator<Item = (usize, &CommentOrigin, &str)> {
        self.follow_ups
            .iter()
            .enumerate()
            .filter_map(|(index, follow_up)| {
                let origin = follow_up
                    .origin
                    .as_ref()
                    .filter(|origin| !origin.is_answered)?;
                Some((index, origin, follow_up.reply.as_deref()?))
            })
    }

    pub fn has_task(&self) -> bool {
        self.task.is_some() || self.openspec
    }

    /// Returns the number of bytes that count towards [`TASK_LIMIT`].
    pub fn size(&self) -> usize {
        let mut size = self.task.as_ref().map_or(0, String::len);
        for follow_up in self.users_follow_ups() {
            size += follow_up.text.len() + follow_up.question.as_ref().map_or(0, String::len);
        }
        size
    }
}

impl FollowUp {
    /// Names the files that came with this follow-up, since a job may have several of each name.
    pub fn mention_attachments(&mut self, names: &[String]) {
        if !names.is_empty() {
            self.text += &format!("\n\nAttached: {}", names.join(", "));
        }
    }

    pub fn new(text: String) -> Self {
        Self {
            question: None,
            text,
            state: FollowUpState::Open,
            comment: None,
            file: None,
            line: None,
            line_text: None,
            origin: None,
            reply: None,
        }
    }
}

/// Checks a task or a follow-up that was typed elsewhere than on the command line, and trims it.
pub fn checked_text(typed: &str) -> Result<String> {
    text::trimmed_non_empty(&text::read(typed.as_bytes(), "the text", TASK_LIMIT)?)
}
