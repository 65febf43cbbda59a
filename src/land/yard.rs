//! The landing worktree, where merges are built and checked out of everyone's way. It holds
//! nobody's work, and stays for its warm caches while any job has a worktree.

use std::path::PathBuf;

use crate::cancel::Cancel;
use crate::error::{Result, refusal};
use crate::files::{self, Lock};
use crate::git;
use crate::git::{Base, Oid, git};
use crate::job::{Project, Stage};
use crate::stage::{Checked, Shelled, Site};
use crate::workspace::{self, submodules};

/// No job can have this name.
pub const YARD: &str = ".landing";

pub(super) struct Yard<'a> {
    project: &'a Project,
    pub lock: &'a Lock,
    base: Base,
    cancel: Cancel,
    site: Option<Site<'a>>,
}

/// Says where the landing worktree is, from before it is made until it is gone.
fn note(project: &Project) -> PathBuf {
    project.store.path("landing/folder")
}

/// A note that a power cut emptied or cut short names some other folder, such as the repository.
fn noted_folder(project: &Project) -> Option<PathBuf> {
    let noted = files::path_of(&std::fs::read(note(project)).ok()?);
    noted
        .ends_with(YARD)
        .then(|| project.repo.home().join(noted))
}

impl<'a> Yard<'a> {
    pub fn new(project: &'a Project, lock: &'a Lock, base: Base, cancel: Cancel) -> Self {
        Self {
            project,
            lock,
            base,
            cancel,
            site: None,
        }
    }

    /// The worktree, with exactly `commit` in it.
    pub fn holding(&mut self, commit: &Oid) -> Result<&Site<'a>> {
        let site = match self.site.take() {
            Some(site) => site,
            None => self.open(commit)?,
        };
        // A merge that failed, or a hook, may have left something behind.
        let repo = &self.project.repo;
        let detached_at = repo
            .head(site.worktree.git_dir())
            .ok()
            .flatten()
            .filter(|_| {
                repo.head_branch(site.worktree.git_dir())
                    .ok()
                    .flatten()
                    .is_none()
            });
        if detached_at.as_ref() != Some(commit) || site.worktree.is_dirty(repo)? {
            let checkout = git!(
                site.worktree,
                "checkout",
                "--quiet",
                "--force",
                "--detach",
                commit
            );
            checkout.holding(self.lock).run()?;
            git!(site.worktree, "clean", "-qffd")
                .holding(self.lock)
                .run()?;
        }
        Ok(self.site.insert(site))
    }

    fn open(&mut self, commit: &Oid) -> Result<Site<'a>> {
        let (project, settings) = (self.project, self.project.settings(&self.base)?);
        let short = settings.worktree_dir.get()?.join(YARD);
        let folder = project.repo.home().join(&short);
        let whole = project
            .repo
            .linked_worktree(&folder)
            .filter(|it| it.git_dir().join("index").exists());
        let worktree = match whole {
            Some(worktree) => {
                // Only the holder of the landing lock runs git here.
                ["index.lock", "HEAD.lock", "locked"]
                    .iter()
                    .try_for_each(|it| files::remove(&worktree.git_dir().join(it)))?;
                worktree
            }
            None => {
                close(project)?;
                if git::is_checkout(&folder) {
                    return Err(
                        refusal!("'{}' belongs to another repository", folder.display(); "give each repository a worktree_dir of its own"),
                    );
                }
                files::write(&note(project), files::bytes_of(&short))?;
                workspace::discard_worktree(project, &folder, None)?;
                let worktree = workspace::add_worktree(project, &folder, None, commit)?;
                workspace::fill(project, &worktree, commit, self.lock)?;
                worktree
            }
        };
        let records = project.store.path("landing");
        files::remove(&records.join("log"))?;
        let port_note = records.join("port");
        let port = workspace::assign_ports(
            project,
            YARD,
            std::fs::read_to_string(&port_note)
                .ok()
                .and_then(|it| it.parse().ok()),
        )?;
        files::write(&port_note, port.to_string())?;
        let (name, base, refs) = (
            YARD.to_owned(),
            self.base.clone(),
            workspace::LANDING_REFS.to_owned(),
        );
        let (lock, cancel) = (self.lock, self.cancel.clone());
        Ok(Site {
            project,
            settings,
            worktree,
            name,
            branch: None,
            base,
            port,
            round: 1,
            lock,
            records,
            refs,
            cancel,
        })
    }

    /// Runs the checks on `commit`, unless they have already passed on its tree.
    pub fn check(&mut self, commit: &Oid, announce: impl Fn()) -> Result<Checked> {
        let project = self.project;
        if let Some(known) = Checked::already(
            project,
            &*project.settings(&self.base)?,
            &project.repo.tree_of(commit)?,
        )? {
            return Ok(known);
        }
        announce();
        let site = self.holding(commit)?;
        submodules::update(project, &site.worktree, submodules::Which::All)?;
        site.undo_edits(Stage::Check, commit)?;
        match workspace::provision(site)? {
            Shelled::Passed => site.check(commit),
            Shelled::Failed(finding) => Ok(Checked::Failed(vec![finding])),
            Shelled::Cancelled => Ok(Checked::Cancelled),
        }
    }
}

/// Removes the landing worktree once no job is left to land. The caller starts the sweeper.
pub fn close_if_idle(project: &Project) -> Result<()> {
    let Some(folder) = noted_folder(project).filter(|_| project.store.live_ids().is_empty()) else {
        return Ok(());
    };
    let Some(lock) = Lock::try_take(&project.store.path("locks/landing"))? else {
        return Ok(());
    };
    if let (Some(_), Ok(base)) = (project.repo.linked_worktree(&folder), project.base(None)) {
        let mut yard = Yard::new(project, &lock, base, Cancel::default());
        let has_teardown = project
            .settings(&yard.base)?
            .teardown
            .get()
            .is_ok_and(|commands| !commands.is_empty());
        let head = project
            .repo
            .linked_worktree(&folder)
            .and_then(|it| project.repo.head(it.git_dir()).ok().flatten());
        if let Some(head) = head.filter(|_| has_teardown) {
            workspace::teardown(&yard.open(&head)?);
        }
    }
    close(project)
}

fn close(project: &Project) -> Result<()> {
    let ours = |folder: &PathBuf| {
        project.repo.linked_worktree(folder).is_some() || !git::is_checkout(folder)
    };
    if let Some(folder) = noted_folder(project).filter(ours) {
        workspace::discard_worktree(project, &folder, None)?;
    }
    files::remove(&note(project))
}
