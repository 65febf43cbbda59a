//! A job's own change: its last commit, less what it has taken from its base and its dependencies.
//!
//! The merge base alone can't tell. After the base is reset, the commits that it lost look like
//! the job's. After an agent squashes its branch, so does everything that it had merged in.

use std::collections::HashMap;

use super::Surveyor;
use super::landed::is_recorded;
use crate::error::Result;
use crate::git::{Merge, Oid, Repo, git};
use crate::job::{Dependency, Job};

#[derive(Clone)]
pub struct OwnChange {
    pub tip: Oid,
    /// Holds the files that the job built on. With several commits for a footing, it merges them.
    pub ground: Oid,
    /// The latest commits that the job has taken, or has landed itself.
    pub footing: Vec<Oid>,
    /// The part of the footing that is in the job's files, but no longer in its history.
    pub unlinked: Vec<Oid>,
    /// The commits that it has taken, and that have since been rewritten, reset or dropped.
    pub withdrawn: Vec<Oid>,
}

/// Something that a job is to be built on, as it is now.
pub struct Source {
    pub name: String,
    pub commit: Oid,
}

impl OwnChange {
    /// Whether git, left to itself, would merge just the job's own work.
    pub fn is_plain(&self) -> bool {
        self.unlinked.is_empty() && self.withdrawn.is_empty()
    }

    /// The tip, in a history from which git can tell what it was built on.
    pub fn linked_tip(&self, repo: &Repo) -> Result<Oid> {
        if repo.contains(&self.tip, &self.ground)? {
            return Ok(self.tip.clone());
        }
        repo.internal_commit(
            &repo.tree_of(&self.tip)?,
            &[&self.tip, &self.ground],
            "link",
        )
    }
}

impl Surveyor<'_> {
    pub fn own_change(&self, job: &Job, tip: &Oid) -> Result<OwnChange> {
        let repo = &self.project.repo;
        let present = self.present_commits(job)?;
        let landed = self.own_landed_commits(job, tip)?;
        let mut linked = Vec::new();
        for commit in &present {
            linked.extend(repo.merge_base(tip, commit)?);
        }
        let mut loose = Vec::new();
        for commit in job.taken.iter().chain(&landed) {
            if repo.contains(tip, commit)? {
                linked.push(commit.clone());
            } else if repo.has_object(commit)? {
                loose.push(commit.clone());
            }
        }

        let mut footing = repo.independent(linked)?;
        let mut ground = merged(repo, &footing)?;
        let mut unlinked = Vec::new();
        for commit in repo.independent(loose)? {
            let with_it = merged(repo, &[ground.clone(), commit.clone()])?;
            if share_a_change(repo, &ground, &with_it, tip)? {
                ground = with_it;
                footing.push(commit.clone());
                unlinked.push(commit);
            }
        }

        let mut withdrawn = Vec::new();
        for commit in self.no_longer_there(job, &present)? {
            if repo.any_contains(&footing, &commit)? {
                withdrawn.push(commit);
            }
        }
        if landed.is_empty() {
            ground = without_undone_landing(repo, job, ground, &withdrawn)?;
        }
        Ok(OwnChange {
            tip: tip.clone(),
            ground,
            footing,
            unlinked,
            withdrawn,
        })
    }

    /// The commits that keep [`Self::own_change`] from being plain, if it may not be. It reads no
    /// file.
    pub(super) fn doubtful_commits(&self, job: &Job, tip: &Oid, base: &Oid) -> Result<Vec<Oid>> {
        let repo = &self.project.repo;
        let mut doubtful = Vec::new();
        let landed = job.state().landed().map(|landed| &landed.tip);
        for commit in job.taken.iter().chain(landed) {
            if !repo.contains(tip, commit)? && repo.has_object(commit)? {
                doubtful.push(commit.clone());
            }
        }
        for commit in &job.taken {
            if !repo.contains(base, commit)? {
                doubtful.extend(self.no_longer_there(job, &self.present_commits(job)?)?);
                break;
            }
        }
        Ok(doubtful)
    }

    fn no_longer_there(&self, job: &Job, present: &[Oid]) -> Result<Vec<Oid>> {
        let repo = &self.project.repo;
        let mut gone = Vec::new();
        // A base that was deleted has said nothing about its commits.
        if job.base.tip(repo)?.is_none() {
            return Ok(gone);
        }
        for commit in &job.taken {
            if !repo.any_contains(present, commit)? && repo.has_object(commit)? {
                gone.push(commit.clone());
            }
        }
        Ok(gone)
    }

    /// The base, and the branch that the job is bound for.
    pub(super) fn branches(&self, job: &Job) -> Result<Vec<Source>> {
        let repo = &self.project.repo;
        let mut branches = Vec::new();
        if let Some(commit) = job.base.tip(repo)? {
            branches.push(Source {
                name: job.base.to_string(),
                commit,
            });
        }
        if let Some(name) = &job.bound_for
            && let Some(commit) = repo.branch_tip(name)?
        {
            branches.push(Source {
                name: name.clone(),
                commit,
            });
        }
        Ok(branches)
    }

    /// What the job should have in it: its base, and the dependencies that the base lacks.
    pub fn sources(&self, job: &Job) -> Result<Vec<Source>> {
        let mut sources = self.branches(job)?;
        let Some(base) = job.base.tip(&self.project.repo)? else {
            return Ok(Vec::new());
        };
        for dependency in &job.after {
            // Having landed isn't enough, if that was in some other branch than this job's base.
            if let Some((other, commit)) = self.wanted(dependency)?
                && !self.is_in(&other, &commit, &base)?
            {
                sources.push(Source {
                    name: other.id.branch(),
                    commit,
                });
            }
        }
        Ok(sources)
    }

    /// Whatever is in the history of one of these commits may be in the job's.
    fn present_commits(&self, job: &Job) -> Result<Vec<Oid>> {
        let mut commits: Vec<_> = self
            .branches(job)?
            .into_iter()
            .map(|branch| branch.commit)
            .collect();
        for dependency in &job.after {
            commits.extend(self.wanted(dependency)?.map(|(_, commit)| commit));
        }
        Ok(commits)
    }

    /// A dependency with its last commit, unless it was dropped or its landing was rewritten.
    fn wanted(&self, dependency: &Dependency) -> Result<Option<(Job, Oid)>> {
        let repo = &self.project.repo;
        let Some(job) = self.project.store.dependency(dependency)? else {
            return Ok(None);
        };
        let Some(commit) = job.last_commit(repo)? else {
            return Ok(None);
        };
        if !repo.has_object(&commit)? {
            return Ok(None);
        }
        let is_wanted = match job.state().landed() {
            Some(landed) if landed.tip == commit => {
                is_recorded(repo, &job, &commit)?
                    || (!job.is_finished() && !self.has_landed(&job, &commit)?)
            }
            _ => !job.is_finished() || self.has_landed(&job, &commit)?,
        };
        Ok(is_wanted.then_some((job, commit)))
    }

    /// The job's earlier commits whose work is in its base.
    fn own_landed_commits(&self, job: &Job, tip: &Oid) -> Result<Vec<Oid>> {
        let repo = &self.project.repo;
        let mut commits = Vec::new();
        if let Some(landed) = job.state().landed()
            && job.base.branch() == Some(&landed.branch)
            && is_recorded(repo, job, &landed.tip)?
        {
            commits.push(landed.tip.clone());
        }
        if let Some(base) = job.base.tip(repo)? {
            commits.extend(self.pushed_part_in(job, tip, &base)?);
        }
        Ok(commits)
    }
}

/// One commit with the files of them all. With none, it has no files.
fn merged(repo: &Repo, commits: &[Oid]) -> Result<Oid> {
    let [first, rest @ ..] = commits else {
        let empty = git!(repo, "mktree").oid()?;
        return repo.internal_commit(&empty, &[], "nothing");
    };
    let mut all = first.clone();
    for commit in rest {
        all = match repo.merge_base(&all, commit)? {
            Some(shared) if shared == all => commit.clone(),
            Some(shared) if shared != *commit => {
                let tree = repo.merge(&all, commit)?.into_tree();
                repo.internal_commit(&tree, &[&all, commit], "ground")?
            }
            _ => all,
        };
    }
    Ok(all)
}

/// Whether `one` and `other` have both made some same change to `from`.
fn share_a_change(repo: &Repo, from: &Oid, one: &Oid, other: &Oid) -> Result<bool> {
    let others: HashMap<_, _> = repo
        .edits(from, other)?
        .into_iter()
        .map(|edit| (edit.path.clone(), edit))
        .collect();
    for ours in repo.edits(from, one)? {
        let Some(theirs) = others.get(&ours.path) else {
            continue;
        };
        if ours.new == theirs.new {
            return Ok(true);
        }
        let (ours, theirs) = (repo.texts(&ours)?, repo.texts(theirs)?);
        if !ours.gained().is_disjoint(&theirs.gained()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A job that caught up with its own landing has taken its own work. If the landing is then
/// reset away, that work is the job's again.
fn without_undone_landing(repo: &Repo, job: &Job, ground: Oid, withdrawn: &[Oid]) -> Result<Oid> {
    if let Some(landed) = job.state().landed()
        && repo.any_contains(withdrawn, &landed.commit)?
        && repo.has_object(&landed.fork)?
        && let Merge::Clean { tree } = repo.transplant(&landed.tip, &landed.fork, &ground)?
    {
        return repo.internal_commit(&tree, &[&ground], "ground");
    }
    Ok(ground)
}
