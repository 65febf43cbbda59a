//! Merging into a job what it should be built on: the base, its own branch on the remote, and the
//! jobs that it comes after.

use super::{Flow, Run};
use crate::error::Result;
use crate::git::{Oid, git};
use crate::job::{Finding, Reason};
use crate::status::{self, Surveyor};
use crate::workspace::{self, submodules};
use crate::{files, text};

impl Run<'_> {
    /// It stops at the first conflict, which becomes a finding, and goes on after the next commit.
    pub(super) fn catch_up(&mut self) -> Result<Flow> {
        let project = self.site.project;
        if self.caught_up
            || project
                .repo
                .head_branch(self.site.worktree.git_dir())
                .ok()
                .flatten()
                != self.site.branch
        {
            return Ok(Flow::Go);
        }
        // A merge with a conflict is for the agent to finish, and not to be committed as it is.
        if self.site.worktree.is_merging() {
            return Ok(Flow::Go);
        }
        if self.plan.passed.is_some()
            && self.progress.round == 0
            && Surveyor::new(project).job_has_landed(&self.job)
        {
            self.job.note_landed(&project.repo, &self.tip()?);
            return Ok(Flow::Go);
        }
        for (name, commit) in self.sources()? {
            if project.repo.contains(&self.tip()?, &commit)? {
                continue;
            }
            // Work that can't be committed yet is the code stage's to finish first.
            let message = format!("Work in progress on {}", self.job.id);
            if workspace::commit(&self.site, &mut self.job, &message, true)?.is_some() {
                return Ok(Flow::Go);
            }
            if let Some((reason, finding)) = self.merge_in(&name, &commit)? {
                return Ok(Flow::Back(reason, vec![finding]));
            }
        }
        self.caught_up = true;
        Ok(Flow::Go)
    }

    fn sources(&self) -> Result<Vec<(String, Oid)>> {
        let (project, job) = (self.site.project, &self.job);
        let mut sources = Vec::new();
        sources.extend(project.remote_branch_of(job).and_then(|remote| {
            Some((
                remote.to_string(),
                remote.tip(&project.repo).ok().flatten()?,
            ))
        }));
        let base = job.base.tip(&project.repo).ok().flatten();
        sources.extend(base.clone().map(|tip| (job.base.to_string(), tip)));
        let surveyor = Surveyor::new(project);
        for dependency in job
            .after
            .iter()
            .filter_map(|it| project.store.dependency(it))
        {
            let Some((tip, base)) = dependency.last_commit(&project.repo).zip(base.as_ref()) else {
                continue;
            };
            // Having landed isn't enough, if that was in some other branch than this job's base.
            if !surveyor.is_in(&dependency, &tip, base)? {
                sources.push((dependency.id.branch(), tip));
            }
        }
        Ok(sources)
    }

    fn merge_in(&mut self, name: &str, commit: &Oid) -> Result<Option<(Reason, Finding)>> {
        let (project, worktree, before) =
            (self.site.project, self.site.worktree.clone(), self.tip()?);
        self.site.note(&format!("merging {name}"))?;
        let landed = Surveyor::new(project).foundations(&self.job, commit);
        let bridged = status::bridge(&project.repo, commit, &before, &landed)?;
        // The bridge must not end up in history, so there is no fast-forward to it.
        let merge = git!(
            worktree,
            "merge",
            "--quiet",
            "--no-commit",
            if bridged == *commit {
                "--ff"
            } else {
                "--no-ff"
            }
        );
        let merge = git!(
            merge,
            "--no-autostash",
            "--no-verify-signatures",
            "--no-overwrite-ignore",
            "--no-squash",
            &bridged
        );
        let output = merge.holding(self.site.lock).output()?;
        if worktree.is_merging() {
            files::write(
                &worktree.git_dir().join("MERGE_HEAD"),
                format!("{commit}\n"),
            )?;
        } else if output.code != 0 {
            return Err(output.failure());
        }
        let changes = if output.code == 0 {
            Vec::new()
        } else {
            worktree.changes()?
        };
        let conflicted: Vec<_> = changes
            .into_iter()
            .filter(|it| it.is_unmerged())
            .map(|it| it.path)
            .collect();
        if !conflicted.is_empty() {
            let paths = text::listed(conflicted.iter().map(|path| path.display()));
            self.job.brief.conflicted = conflicted;
            let advice = "The merge is under way. Resolve it so that both sides' intent is kept, and leave no markers. \
                Where a file has none (it is binary, or one side deleted it), write, delete or `touch` it to show your choice.";
            return Ok(Some((
                Reason::Conflict,
                Finding::new("merge", format!("'{name}' conflicts in {paths}\n{advice}")),
            )));
        }
        submodules::update(project, &worktree, submodules::Which::All)?;
        let message = format!("Merge {name} into {}", self.job.id.branch());
        let obstacle = workspace::commit(&self.site, &mut self.job, &message, true)?;
        // What others pushed to the job's branch is its work. The rest is only what it starts from.
        if before == self.job.start && !name.ends_with(&format!("/{}", self.job.id.branch())) {
            self.job.start = self.tip()?;
        }
        Ok(obstacle)
    }
}
