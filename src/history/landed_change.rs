//! A job's own change after it has landed.
//!
//! Once the base contains the job, their merge base is the job's own last commit. So the change is
//! worked out against the base as it was just before the landing, and is kept in the job's record.

use super::HistoryReader;
use super::landed::own_commits;
use super::own_change::merge_all;
use crate::error::Result;
use crate::git::{Base, Oid, Repo, git};
use crate::job::{Job, Landed};

impl HistoryReader<'_> {
    /// Notes in the job's record that `tip` has landed without git-agent, unless the record already
    /// has that landing. The caller has checked that it has landed, and saves the record.
    pub fn note_landed(&self, job: &mut Job, tip: &Oid) -> Result<()> {
        if job.landing.last().is_some_and(|landed| landed.tip == *tip) {
            return Ok(());
        }
        let Some((branch, commit)) = self.branch_with_work(job, tip)? else {
            return Ok(());
        };
        let upstream_commits = self.upstream_before_landing(job, tip, &branch, &commit)?;
        job.landing.add(Landed {
            tip: tip.clone(),
            fork: job.start.clone(),
            branch: branch.to_string(),
            onto: None,
            commit,
            upstream_commits,
            is_archive_commit: false,
        });
        Ok(())
    }

    /// Returns two commits whose difference is the job's own change in one of its landings: the one
    /// before the change, then the one after. Returns `None` if that change can't be told.
    pub fn landed_change(&self, job: &Job, landed: &Landed) -> Result<Option<(Oid, Oid)>> {
        let repo = &self.project.repo;
        if !repo.has_object(&landed.tip)? {
            // The job's commits have expired, so it was squashed. A squash that git-agent made has
            // the job's own change and nothing else.
            return Ok(landed
                .onto
                .clone()
                .map(|onto| (onto, landed.commit.clone())));
        }
        let Some(upstream_commits) = self.upstream_of_landing(job, landed)? else {
            return Ok(None);
        };
        Ok(Some((
            merge_all(repo, &upstream_commits)?,
            landed.tip.clone(),
        )))
    }

    /// Returns the commit that the job's own change starts from, and the commits whose history to
    /// exclude when listing the job's own commits. This also works after the job has landed.
    pub fn own_range(&self, job: &Job, tip: &Oid) -> Result<(Oid, Vec<Oid>)> {
        let is_recorded = job.landing.last().is_some_and(|landed| landed.tip == *tip);
        if !is_recorded && !self.has_landed(job, tip)? {
            let own = self.own_change(job, tip)?;
            return Ok((own.upstream, own.upstream_commits));
        }
        let mut job = job.clone();
        self.note_landed(&mut job, tip)?;
        let mut upstream_commits = vec![job.start.clone()];
        if let Some(landed) = job.landing.last() {
            upstream_commits = self
                .upstream_of_landing(&job, landed)?
                .unwrap_or(vec![landed.fork.clone()]);
        }
        Ok((
            merge_all(&self.project.repo, &upstream_commits)?,
            upstream_commits,
        ))
    }

    /// Returns the upstream commits of a landing from its record, or else from the history.
    fn upstream_of_landing(&self, job: &Job, landed: &Landed) -> Result<Option<Vec<Oid>>> {
        let repo = &self.project.repo;
        if let Some(commits) = &landed.upstream_commits {
            for commit in commits {
                if !repo.has_object(commit)? {
                    return Ok(None);
                }
            }
            // What the branch already had is not the job's, even if the job's base lacked it. The two
            // differ when the base is a remote branch and the job landed in the local one.
            let mut commits = commits.clone();
            if let Some(onto) = &landed.onto
                && repo.has_object(onto)?
            {
                commits.extend(repo.merge_base(onto, &landed.tip)?);
            }
            return Ok(Some(repo.independent_commits(commits)?));
        }
        let Ok(branch) = Base::parse(repo, &landed.branch) else {
            return Ok(None);
        };
        self.upstream_before_landing(job, &landed.tip, &branch, &landed.commit)
    }

    /// Returns the upstream commits that `tip` was built on when it landed in `branch`, which had
    /// the work by the time that it was at `commit`. Returns `None` if they can't be told.
    fn upstream_before_landing(
        &self,
        job: &Job,
        tip: &Oid,
        branch: &Base,
        commit: &Oid,
    ) -> Result<Option<Vec<Oid>>> {
        let repo = &self.project.repo;
        if !repo.has_object(commit)? {
            return Ok(None);
        }
        let own = own_commits(repo, job)?;
        let mut before = self.dependency_tips(job)?;
        // After a squash or a rebase, the merge base with the branch is still right.
        let mut is_known = !repo.contains(commit, tip)?;
        if is_known {
            before.push(commit.clone());
        } else {
            let mut former = Vec::from_iter(parent_of_merge(repo, commit, tip)?);
            former.extend(former_tip(repo, branch, tip)?);
            is_known = !former.is_empty();
            before.extend(former);
        }
        if job.base != *branch
            && let Some(base) = job.base.tip(repo)?
            && !repo.contains(&base, tip)?
        {
            before.push(base);
        }

        let mut unlanded = job.clone();
        unlanded.landing.forget_landings_from(tip);
        // A commit that the job took after this landing has the job's own work in it.
        unlanded
            .taken
            .retain(|taken| !repo.contains(taken, tip).unwrap_or(true));
        let upstream_commits = self
            .own_change_against(&unlanded, tip, before)?
            .upstream_commits;

        // After a fast-forward with no reflog, nothing says where the branch was. The answer still
        // holds if git-agent has seen this commit, or if each of its commits was made in the job.
        let was_seen = job.tip.as_ref() == Some(tip);
        if is_known
            || was_seen
            || repo
                .commits(tip, &upstream_commits)?
                .iter()
                .all(|commit| own.contains(commit))
        {
            return Ok(Some(upstream_commits));
        }
        Ok(None)
    }
}

/// Returns the first parent of the merge that brought `tip` into the history of `commit`. Returns
/// `None` if `tip` is itself on the line of first parents, as it is after a fast-forward.
fn parent_of_merge(repo: &Repo, commit: &Oid, tip: &Oid) -> Result<Option<Oid>> {
    let mut line = git!(repo, "rev-list", "--first-parent", commit, "--not", tip).oids()?;
    if let Some(oldest) = line.last() {
        let parent = git!(repo, "rev-parse", "--verify", "-q", format!("{oldest}^"));
        line.extend(parent.oid_if_any()?);
    }
    // The line is newest first, so the commits that contain `tip` come before those that don't.
    let first_without = line.partition_point(|commit| repo.contains(commit, tip).unwrap_or(false));
    Ok(line.get(first_without).cloned())
}

/// Returns the commit that `branch` was last at before it had `tip`, according to its reflog.
fn former_tip(repo: &Repo, branch: &Base, tip: &Oid) -> Result<Option<Oid>> {
    let Some(reference) = branch.reference() else {
        return Ok(None);
    };
    for entry in repo.reflog(&reference)? {
        if repo.has_object(&entry.commit)? && !repo.contains(&entry.commit, tip)? {
            return Ok(Some(entry.commit));
        }
    }
    Ok(None)
}
