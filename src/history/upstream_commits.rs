//! Records which commits of a job's branch came from its upstreams: its base and its dependencies.
//!
//! A person or an agent can merge an upstream by hand, and the upstream can lose those commits
//! before git-agent next runs. Then only reflogs and merge messages show where they came from.

use super::comparison::HistoryReader;
use super::landed::own_commits;
use crate::error::Result;
use crate::git::{Base, Oid};
use crate::job::Job;

impl HistoryReader<'_> {
    /// Adds to `job.taken` the upstream commits that the job's branch has gained since the last
    /// call, whether by a merge, a rebase or a reset.
    pub fn note_taken(&self, job: &mut Job, tip: &Oid) -> Result<()> {
        let repo = &self.project.repo;
        let mut upstreams = vec![job.base.clone()];
        let mut tips: Vec<_> = self
            .target_branches(job)?
            .into_iter()
            .map(|branch| branch.commit)
            .collect();
        let unlanded = repo.commits(tip, &tips)?;
        for dependency in &job.after {
            if let Some(other) = self.project.store.find_by_key(dependency)? {
                if !other.is_finished() {
                    upstreams.push(Base::Branch(other.id.branch()));
                }
                if let Some(commit) = other.last_commit(repo)?
                    && repo.has_object(&commit)?
                {
                    tips.push(commit);
                }
            }
        }

        let mut found = Vec::new();
        for commit in &tips {
            found.extend(repo.merge_base(tip, commit)?);
        }
        let own = own_commits(repo, job)?;
        if unlanded.iter().any(|commit| !own.contains(commit)) {
            let former_tips = self.former_tips(job, &upstreams, &unlanded)?;
            found.extend(
                former_tips
                    .into_iter()
                    .filter(|commit| unlanded.contains(commit)),
            );
        }

        for commit in found {
            if !own.contains(&commit) && !job.taken.contains(&commit) {
                job.taken.push(commit);
            }
        }
        Ok(())
    }

    /// Returns the commits that the upstreams have pointed to in the past. People expire reflogs to
    /// purge a secret, so three places are searched: each upstream's own reflog, the reflog of the
    /// job's worktree, and the subjects of the job's merge commits.
    fn former_tips(&self, job: &Job, upstreams: &[Base], unlanded: &[Oid]) -> Result<Vec<Oid>> {
        let repo = &self.project.repo;
        let moves = repo.head_reflog(&self.project.git_dir_of(job))?;
        let merges = repo.merge_commits(unlanded)?;
        let mut tips = Vec::new();
        for source in upstreams {
            let Some(reference) = source.reference() else {
                continue;
            };
            let reflog = repo.reflog(&reference)?;
            tips.extend(reflog.into_iter().map(|entry| entry.commit));

            let moved_there = [
                format!("merge {source}: Fast-forward"),
                format!("rebase (start): checkout {source}"),
                format!("reset: moving to {source}"),
            ];
            for entry in &moves {
                if moved_there.contains(&entry.message) {
                    tips.push(entry.commit.clone());
                }
            }

            let action = format!("merge {source}: ");
            let subject = merge_subject(source, job);
            for merge in &merges {
                let is_logged = moves
                    .iter()
                    .any(|entry| entry.commit == merge.id && entry.message.starts_with(&action));
                if is_logged || merge.subject == subject {
                    tips.push(merge.second_parent.clone());
                }
            }
        }
        Ok(tips)
    }
}

/// Returns git's default subject for a merge of `source` into the job's branch.
fn merge_subject(source: &Base, job: &Job) -> String {
    let kind = match source {
        Base::Remote { .. } => "remote-tracking branch",
        Base::Branch(_) | Base::Fixed { .. } => "branch",
    };
    format!("Merge {kind} '{source}' into {}", job.id.branch())
}
