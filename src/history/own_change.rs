//! Works out a job's own change: its last commit, minus the upstream commits that it has taken
//! from its base and its dependencies.
//!
//! The merge base alone isn't enough. After the base is reset, the commits that the base lost look
//! like the job's own. After an agent squashes the job's branch, so does everything that had been
//! merged into the branch.

use std::collections::HashMap;

use super::comparison::HistoryReader;
use super::landed::is_recorded_as_landed;
use crate::error::Result;
use crate::git::{MergeResult, Oid, Repo, git};
use crate::job::{Job, JobKey};

/// A job's own change, which is the diff from its upstream commits to `tip`.
#[derive(Clone)]
pub struct OwnChange {
    pub tip: Oid,
    /// The commit that the job's own change starts from. If there are several upstream commits,
    /// this is a merge of them.
    pub upstream: Oid,
    /// The latest upstream commits that the job builds on, including its own work that has landed.
    pub upstream_commits: Vec<Oid>,
    /// The upstream commits whose changes are in the job's files, but which are no longer ancestors
    /// of `tip`.
    pub unlinked: Vec<Oid>,
    /// The commits that the job took from an upstream that has since been rewritten, reset or
    /// dropped, and so no longer has them.
    pub withdrawn: Vec<Oid>,
}

/// A branch that a job should build on, such as its base or a dependency, with its current commit.
pub struct UpstreamBranch {
    pub name: String,
    pub commit: Oid,
}

impl OwnChange {
    /// Returns whether an ordinary git merge would bring in only the job's own work.
    pub fn can_merge_directly(&self) -> bool {
        self.unlinked.is_empty() && self.withdrawn.is_empty()
    }

    /// Returns a commit with the tree of `tip` and with the upstream commits among its ancestors,
    /// so that git finds the right merge base. This is `tip` itself if `tip` already has them.
    pub fn linked_tip(&self, repo: &Repo) -> Result<Oid> {
        if repo.contains(&self.tip, &self.upstream)? {
            return Ok(self.tip.clone());
        }
        repo.internal_commit(
            &repo.tree_of(&self.tip)?,
            &[&self.tip, &self.upstream],
            "link",
        )
    }
}

impl HistoryReader<'_> {
    /// Separates the job's own change at `tip` from the upstream commits that it builds on.
    pub fn own_change(&self, job: &Job, tip: &Oid) -> Result<OwnChange> {
        self.own_change_against(job, tip, self.upstream_tips(job)?)
    }

    /// Like [`Self::own_change`], with `present` as the commits that the job's upstreams are at.
    pub(super) fn own_change_against(
        &self,
        job: &Job,
        tip: &Oid,
        present: Vec<Oid>,
    ) -> Result<OwnChange> {
        let repo = &self.project.repo;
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

        let mut upstream_commits = repo.independent_commits(linked)?;
        let mut upstream = merge_all(repo, &upstream_commits)?;
        let mut unlinked = Vec::new();
        for commit in repo.independent_commits(loose)? {
            let with_it = merge_all(repo, &[upstream.clone(), commit.clone()])?;
            if share_a_change(repo, &upstream, &with_it, tip)? {
                upstream = with_it;
                upstream_commits.push(commit.clone());
                unlinked.push(commit);
            }
        }

        let mut withdrawn = Vec::new();
        for commit in self.withdrawn_commits(job, &present)? {
            if repo.any_contains(&upstream_commits, &commit)? {
                withdrawn.push(commit);
            }
        }
        if landed.is_empty() {
            upstream = without_undone_landing(repo, job, upstream, &withdrawn)?;
        }
        Ok(OwnChange {
            tip: tip.clone(),
            upstream,
            upstream_commits,
            unlinked,
            withdrawn,
        })
    }

    /// Returns the upstream commits that may make the job's own change differ from what an ordinary
    /// git merge sees: those missing from the history of `tip`, and those that their upstream has
    /// lost. Unlike [`Self::own_change`], this doesn't compare the contents of those commits.
    pub(super) fn unlinked_or_withdrawn_commits(
        &self,
        job: &Job,
        tip: &Oid,
        base: &Oid,
    ) -> Result<Vec<Oid>> {
        let repo = &self.project.repo;
        let mut doubtful = Vec::new();
        let landed = job.landing.last().map(|landed| &landed.tip);
        for commit in job.taken.iter().chain(landed) {
            if !repo.contains(tip, commit)? && repo.has_object(commit)? {
                doubtful.push(commit.clone());
            }
        }
        for commit in &job.taken {
            if !repo.contains(base, commit)? {
                doubtful.extend(self.withdrawn_commits(job, &self.upstream_tips(job)?)?);
                break;
            }
        }
        Ok(doubtful)
    }

    /// Returns the commits that the job has taken and that none of the `present` commits contains.
    fn withdrawn_commits(&self, job: &Job, present: &[Oid]) -> Result<Vec<Oid>> {
        let repo = &self.project.repo;
        let mut gone = Vec::new();
        // A deleted base is no evidence that its commits were withdrawn.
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

    /// Returns the job's base, and the branch that a failed `merge --into` tried to land it in.
    pub(super) fn target_branches(&self, job: &Job) -> Result<Vec<UpstreamBranch>> {
        let repo = &self.project.repo;
        let mut branches = Vec::new();
        if let Some(commit) = job.base.tip(repo)? {
            branches.push(UpstreamBranch {
                name: job.base.to_string(),
                commit,
            });
        }
        if let Some(name) = &job.bound_for
            && let Some(commit) = repo.branch_tip(name)?
        {
            branches.push(UpstreamBranch {
                name: name.clone(),
                commit,
            });
        }
        Ok(branches)
    }

    /// Returns the upstreams that the job should contain: its base, the target of a failed
    /// `merge --into`, and the dependencies that the base lacks. Returns none if the base is gone.
    pub fn upstreams(&self, job: &Job) -> Result<Vec<UpstreamBranch>> {
        let mut upstreams = self.target_branches(job)?;
        let Some(base) = job.base.tip(&self.project.repo)? else {
            return Ok(Vec::new());
        };
        for dependency in &job.after {
            // A dependency that landed in a branch other than this job's base is still needed.
            if let Some((other, commit)) = self.usable_dependency(dependency)?
                && !self.is_work_in(&other, &commit, &base)?
            {
                upstreams.push(UpstreamBranch {
                    name: other.id.branch(),
                    commit,
                });
            }
        }
        Ok(upstreams)
    }

    /// Returns the current commit of each of the job's upstreams. The job's history may rightly
    /// contain any ancestor of these commits.
    fn upstream_tips(&self, job: &Job) -> Result<Vec<Oid>> {
        let branches = self.target_branches(job)?.into_iter();
        let mut commits: Vec<_> = branches.map(|branch| branch.commit).collect();
        commits.extend(self.dependency_tips(job)?);
        Ok(commits)
    }

    pub(super) fn dependency_tips(&self, job: &Job) -> Result<Vec<Oid>> {
        let mut commits = Vec::new();
        for dependency in &job.after {
            commits.extend(
                self.usable_dependency(dependency)?
                    .map(|(_, commit)| commit),
            );
        }
        Ok(commits)
    }

    /// Returns a dependency's record and last commit. Returns `None` if the dependency is gone, was
    /// dropped, or has had its landing rewritten.
    fn usable_dependency(&self, dependency: &JobKey) -> Result<Option<(Job, Oid)>> {
        let repo = &self.project.repo;
        let Some(job) = self.project.store.find_by_key(dependency)? else {
            return Ok(None);
        };
        let Some(commit) = job.last_commit(repo)? else {
            return Ok(None);
        };
        if !repo.has_object(&commit)? {
            return Ok(None);
        }
        let is_wanted = match job.landing.last() {
            Some(landed) if landed.tip == commit => {
                is_recorded_as_landed(repo, &job, &commit)?
                    || (!job.is_finished() && !self.has_landed(&job, &commit)?)
            }
            _ => !job.is_finished() || self.has_landed(&job, &commit)?,
        };
        Ok(is_wanted.then_some((job, commit)))
    }

    /// Returns the job's earlier commits whose work has landed in its base.
    fn own_landed_commits(&self, job: &Job, tip: &Oid) -> Result<Vec<Oid>> {
        let repo = &self.project.repo;
        let mut commits = Vec::new();
        if let Some(landed) = job.landing.last()
            && job.base.branch() == Some(&landed.branch)
            && is_recorded_as_landed(repo, job, &landed.tip)?
        {
            commits.push(landed.tip.clone());
        }
        if let Some(base) = job.base.tip(repo)? {
            commits.extend(self.pushed_part_in(job, tip, &base)?);
        }
        Ok(commits)
    }
}

/// Merges the commits into one. Given no commits, returns a commit with an empty tree.
pub(super) fn merge_all(repo: &Repo, commits: &[Oid]) -> Result<Oid> {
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

/// Returns whether `one` and `other` have a change to `from` in common: they give a file the same
/// new content, or add the same line to it.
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
        if !ours.gained_lines().is_disjoint(&theirs.gained_lines()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Removes the job's own work from the commit that its change starts from, if the job's landing
/// was reset away. A job that merged its base after landing has taken its own work as an upstream
/// commit. Once the base loses that landing, the work must count as the job's own again.
fn without_undone_landing(repo: &Repo, job: &Job, upstream: Oid, withdrawn: &[Oid]) -> Result<Oid> {
    if let Some(landed) = job.landing.last()
        && repo.any_contains(withdrawn, &landed.commit)?
        && repo.has_object(&landed.fork)?
        && let MergeResult::Clean { tree } =
            repo.apply_change(&landed.tip, &landed.fork, &upstream)?
    {
        return repo.internal_commit(&tree, &[&upstream], "ground");
    }
    Ok(upstream)
}
