//! What a review shows of a job, and what a person can do about it. The editor and the browser both
//! go through here, so a decision in either holds only for the commit that was shown.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Reviewed;
use crate::config::FlagName;
use crate::error::{Result, refuse};
use crate::files;
use crate::git::Oid;
use crate::history::HistoryReader;
use crate::job::{FollowUp, Job, JobId};
use crate::land::LandOptions;
use crate::ops::{self, MergeRequest, Selection, approve, tell};
use crate::saved::recover;
use crate::stage::{self, require_unnested};
use crate::store::{IfRunning, Inbox, Project};

/// How much of a job's change a review shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Only what has changed since the person last commented or decided.
    SinceLastReview,
    Full,
}

/// A job's change, from `upstream` to `tip`, as a person is shown it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Look {
    #[serde(rename = "ground")]
    pub upstream: Oid,
    pub tip: Oid,
    /// The flags that are shown. A decision approves no others.
    #[serde(default)]
    pub flags: Vec<FlagName>,
}

/// What a person decides, by the word on the first line of the review.
#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    Skip,
    Approve,
    Merge,
    Drop,
}

impl Decision {
    pub fn parse(line: &str) -> Option<Self> {
        match line.trim().to_lowercase().as_str() {
            "skip" => Some(Self::Skip),
            "approve" => Some(Self::Approve),
            "merge" => Some(Self::Merge),
            "drop" => Some(Self::Drop),
            _ => None,
        }
    }
}

impl Look {
    pub fn at(project: &Project, job: &Job, tip: Oid) -> Result<Self> {
        let (upstream, _) = HistoryReader::new(project).own_range(job, &tip)?;
        Ok(Self {
            upstream,
            tip,
            flags: Vec::new(),
        })
    }

    /// Returns the tree to compare `tip` with in order to see only what is new, or `None` at the
    /// first look. It is the change that was last reviewed, replayed on the job's current upstream.
    pub fn last_reviewed_tree(&self, project: &Project, job: &Job) -> Result<Option<Oid>> {
        let repo = &project.repo;
        match files::read_json_if_intact::<Self>(&last_look_file(project, job))? {
            Some(last) if repo.has_object(&last.tip)? => Ok(Some(
                repo.apply_change(&last.upstream, &last.tip, &self.upstream)?
                    .into_tree(),
            )),
            _ => Ok(None),
        }
    }

    fn record(&self, project: &Project, job: &Job) -> Result<()> {
        let name = format!("{}/looked", job.ref_prefix());
        let (upstream, tip) =
            project
                .repo
                .protect_change_from_gc(&name, &self.upstream, &self.tip)?;
        let flags = self.flags.clone();
        files::write_json(
            &last_look_file(project, job),
            &Self {
                upstream,
                tip,
                flags,
            },
        )
    }

    /// Adds comments to the job's inbox. Each has the file and line that it is about, if any.
    pub fn comment<'a>(
        &self,
        project: &Project,
        id: &JobId,
        comments: impl IntoIterator<Item = (Option<(&'a Path, usize)>, &'a str)>,
    ) -> Result<()> {
        require_unnested(project)?;
        let mut follow_ups = Vec::new();
        for (place, text) in comments {
            follow_ups.push(match place {
                Some((path, line)) => {
                    tell::comment(path, &project.repo.text_at(&self.tip, path)?, line, text)
                }
                None => FollowUp::new(text.to_owned()),
            });
        }
        let lock = Inbox::lock(project, id)?;
        let job = project.store.require_live(id)?;
        Inbox::of(&project.store, &job).add(&lock, follow_ups)?;
        self.record(project, &job)
    }

    /// Carries out a decision. Refuses if the job is no longer at the commit that was shown.
    pub fn decide(&self, project: &Project, id: &JobId, decision: Decision) -> Result<Reviewed> {
        require_unnested(project)?;
        stage::require_user(project)?;
        let job = project.store.require_live(id)?;
        // Uncommitted files are no reason to refuse a drop, which saves them.
        let is_drop_as_shown = decision == Decision::Drop
            && job.last_commit(&project.repo)?.as_ref() == Some(&self.tip);
        if decision != Decision::Skip && !is_drop_as_shown {
            project.require_unchanged(&job, &self.tip)?;
            self.record(project, &job)?;
        }
        Ok(match decision {
            Decision::Skip => Reviewed::Skipped,
            Decision::Approve => {
                Reviewed::Approved(approve::approve_shown(project, id, &self.tip, &self.flags)?)
            }
            Decision::Drop => Reviewed::Dropped(ops::drop_job(project, id)?),
            Decision::Merge => {
                approve::approve_shown(project, id, &self.tip, &self.flags)?;
                let options = LandOptions {
                    shown: [(id.clone(), self.tip.clone())].into(),
                    into: job.bound_for,
                    ..LandOptions::default()
                };
                let jobs = Selection::These(vec![id.clone()]);
                Reviewed::Merged(ops::merge(
                    project,
                    &MergeRequest {
                        jobs,
                        options,
                        cleanup: None,
                    },
                )?)
            }
        })
    }
}

fn last_look_file(project: &Project, job: &Job) -> PathBuf {
    project.store.dir_of(job).join("looked.json")
}

/// Replaces the job's message.
pub fn reword(project: &Project, id: &JobId, message: &str) -> Result<()> {
    if message.trim().is_empty() {
        refuse!("the message is empty");
    }
    let claim = recover::claim(project, id, IfRunning::Refuse)?;
    let mut job = project.store.require_live(id)?;
    job.brief.job_message = Some(message.to_owned());
    claim.save(&job)
}
