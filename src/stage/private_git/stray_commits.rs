//! Saving the commits of a stage that did not end up on its branch: stashes, other branches and
//! amended commits.

use std::collections::HashSet;

use walkdir::WalkDir;

use super::{PrivateGit, aside_name};
use crate::error::Result;
use crate::files;
use crate::git::{self, Oid, git};
use crate::store::Event;

impl PrivateGit<'_> {
    /// Saves the stage's stashes, and its commits that are on neither HEAD nor the branch, under
    /// refs. Call this after the stage's work has been copied back. Returns all the commits that
    /// the stage made, parents first.
    pub(super) fn save_other_commits(&self, start: Option<&Oid>) -> Result<Vec<Oid>> {
        let repo = &self.project.repo;
        let made = self.made_commits(start)?;
        if made.is_empty() {
            return Ok(made);
        }
        let mut kept = Vec::from_iter(repo.head(&self.real_git_dir)?);
        kept.extend(self.private_tip()?);
        for (number, stash) in self.stashes()?.into_iter().rev().enumerate() {
            let reference = self.save(&format!("stash-{number}"), &stash)?;
            self.project.emit(Event::StashSaved {
                worktree: &self.event_subject,
                reference: &reference,
            });
            kept.push(stash);
        }

        let left_behind = self.unreachable_among(&made, &kept, &[])?;
        if let Some(first) = left_behind.first() {
            let tree = repo.tree_of(first)?;
            let tips = repo.independent_commits(left_behind)?;
            let message = format!("Commits that a stage of {} left behind", self.event_subject);
            let holder = repo.internal_commit(&tree, &Vec::from_iter(&tips), &message)?;
            self.save("commits", &holder)?;
        }
        Ok(made)
    }

    fn save(&self, name: &str, commit: &Oid) -> Result<String> {
        let reference = format!("{}/{}", self.ref_prefix, aside_name(name));
        self.real_git()
            .args(["update-ref", &reference])
            .arg(commit)
            .run()?;
        Ok(reference)
    }

    /// Returns the commits in the private store, except those that the stage fetched or only
    /// repacked.
    fn made_commits(&self, start: Option<&Oid>) -> Result<Vec<Oid>> {
        let objects = self.private_objects()?;
        if objects.is_empty() {
            return Ok(objects);
        }
        let types = git!(
            self.project.repo,
            "cat-file",
            "--batch-check=%(objecttype) %(objectname)"
        )
        .input(git::oid_lines(&objects))
        .text()?;
        let commits: Vec<_> = types
            .lines()
            .filter_map(|line| Oid::parse(line.strip_prefix("commit ")?))
            .collect();

        let mut known = self.fetched_commits()?;
        known.extend(start.cloned());
        let own_branch = format!("--exclude={}", self.branch.as_deref().unwrap_or_default());
        self.unreachable_among(&commits, &known, &[&own_branch, "--branches", "--remotes"])
    }

    /// Returns, parents first, the members of `commits` that are reachable neither from `known` nor
    /// from the refs that the `rev-list` options in `ref_options` select.
    fn unreachable_among(
        &self,
        commits: &[Oid],
        known: &[Oid],
        ref_options: &[&str],
    ) -> Result<Vec<Oid>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let excluded: String = known.iter().map(|commit| format!("^{commit}\n")).collect();
        let mut found = git!(self.project.repo, "rev-list", "--reverse", "--topo-order")
            .args(["--ignore-missing", "--stdin", "--not"])
            .args(ref_options)
            .input(git::oid_lines(commits) + &excluded)
            .oids()?;
        let wanted: HashSet<_> = commits.iter().collect();
        found.retain(|commit| wanted.contains(commit));
        Ok(found)
    }

    /// Returns the commits that the stage's fetches recorded in `FETCH_HEAD` and in the reflogs of
    /// remote-tracking branches.
    fn fetched_commits(&self) -> Result<Vec<Oid>> {
        let git_dir = self.git_dir();
        let mut records = vec![git_dir.join("FETCH_HEAD")];
        let reflogs = WalkDir::new(git_dir.join("logs/refs/remotes")).into_iter();
        records.extend(reflogs.flatten().map(walkdir::DirEntry::into_path));
        let mut commits = Vec::new();
        for file in records.iter().filter(|file| file.is_file()) {
            commits.extend(Oid::all_in(&files::read(file)?.unwrap_or_default()));
        }
        Ok(commits)
    }

    /// Returns the stashes that the stage has not popped, oldest first.
    fn stashes(&self) -> Result<Vec<Oid>> {
        let reflog = files::read_line(&self.git_dir().join("logs/refs/stash"))?.unwrap_or_default();
        let stashes = reflog.lines().filter_map(|line| line.split(' ').nth(1));
        Ok(stashes.filter_map(Oid::parse).collect())
    }
}
