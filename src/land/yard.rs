//! The landing worktree, where merges are built and checked out of everyone's way. It holds
//! nobody's work, and stays for its warm caches while any job has a worktree.

use std::path::PathBuf;

use super::{Candidate, Options, Verdict};
use crate::error::{Result, refusal};
use crate::files::{self, Lock};
use crate::git::{Base, Oid, git};
use crate::job::{Project, Stage};
use crate::process::Cancel;
use crate::stage::{Checked, Shelled, Site};
use crate::status::{self, Surveyor};
use crate::workspace::{self, submodules};
use crate::{openspec, text};

/// No job can have this name.
pub const YARD: &str = ".landing";

pub(super) struct Yard<'a> {
    project: &'a Project,
    pub lock: &'a Lock,
    base: Base,
    site: Option<Site<'a>>,
    /// The commit that it is known to be at.
    at: Option<Oid>,
}

/// Says where the landing worktree is, from before it is made until it is gone.
fn note(project: &Project) -> PathBuf {
    project.store.path("landing/folder")
}

fn noted_folder(project: &Project) -> Option<PathBuf> {
    std::fs::read(note(project)).ok().map(|bytes| project.repo.home().join(files::path_of(&bytes)))
}

impl<'a> Yard<'a> {
    pub fn new(project: &'a Project, lock: &'a Lock, base: Base) -> Self {
        Self { project, lock, base, site: None, at: None }
    }

    /// The worktree, with exactly `commit` in it.
    fn holding(&mut self, commit: &Oid) -> Result<&Site<'a>> {
        let site = match self.site.take() {
            Some(site) => site,
            None => self.open(commit)?,
        };
        // A hook may have changed files since the last commit.
        if self.at.as_ref() != Some(commit) || site.worktree.is_dirty(&self.project.repo)? {
            let checkout = git!(site.worktree, "checkout", "--quiet", "--force", "--detach", commit);
            checkout.holding(self.lock).run()?;
            git!(site.worktree, "clean", "-qffd").holding(self.lock).run()?;
            self.at = Some(commit.clone());
        }
        Ok(self.site.insert(site))
    }

    fn open(&mut self, commit: &Oid) -> Result<Site<'a>> {
        let (project, settings) = (self.project, self.project.settings(&self.base)?);
        let short = settings.worktree_dir.get()?.join(YARD);
        let folder = project.repo.home().join(&short);
        let whole = project.repo.linked_worktree(&folder).filter(|it| it.git_dir().join("index").exists());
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
                if crate::git::is_checkout(&folder) {
                    return Err(
                        refusal!("'{}' belongs to another repository", folder.display(); "give each repository a worktree_dir of its own"),
                    );
                }
                files::write(&note(project), files::bytes_of(&short))?;
                workspace::discard_worktree(project, &folder, None)?;
                let worktree = workspace::add_worktree(project, &folder, None, commit)?;
                workspace::fill(project, &worktree, commit, self.lock)?;
                self.at = Some(commit.clone());
                worktree
            }
        };
        let records = project.store.path("landing");
        files::remove(&records.join("log"))?;
        let port_note = records.join("port");
        let port = workspace::assign_ports(
            project,
            YARD,
            std::fs::read_to_string(&port_note).ok().and_then(|it| it.parse().ok()),
        )?;
        files::write(&port_note, port.to_string())?;
        let (name, base, refs) = (YARD.to_owned(), self.base.clone(), workspace::LANDING_REFS.to_owned());
        let (lock, cancel) = (self.lock, Cancel::default());
        Ok(Site { project, settings, worktree, name, branch: None, base, port, round: 1, lock, records, refs, cancel })
    }

    /// Lands one job on `onto`, and returns the new commit and the merge base.
    pub fn merge(
        &mut self,
        candidate: &Candidate,
        onto: &Oid,
        ahead: &[&Candidate],
        options: &Options,
    ) -> Result<std::result::Result<(Oid, Oid), Verdict>> {
        let (project, repo, job) = (self.project, &self.project.repo, &candidate.job);
        let theirs = bridged(project, candidate, onto, ahead)?;
        let fork = repo.merge_base(onto, &candidate.tip).unwrap_or(job.start.clone());
        let (lock, worktree) = (self.lock, self.holding(onto)?.worktree.clone());
        self.at = None;
        if candidate.merges && fork != candidate.tip {
            let merge = git!(worktree, "merge", "--quiet", "--no-edit", "--no-autostash")
                .arg_if(options.no_verify, "--no-verify");
            let merge = match options.squash {
                true => git!(merge, "--squash", "--ff"),
                false => git!(merge, "--no-ff", "--commit", "-m", merge_message(candidate)),
            };
            let mut output = git!(merge, &theirs).holding(lock).output()?;
            if output.code != 0 {
                let unmerged = worktree.changes()?.into_iter().filter(|change| change.is_unmerged());
                let paths: Vec<_> = unmerged.map(|change| change.path.to_string_lossy().into_owned()).collect();
                if !paths.is_empty() {
                    return Ok(Err(Verdict::Conflict(paths)));
                }
            } else if options.squash {
                let commit = git!(
                    worktree,
                    "commit",
                    "--quiet",
                    "--allow-empty",
                    "-m",
                    squash_message(project, candidate, onto)?
                );
                output = commit.arg_if(options.no_verify, "--no-verify").holding(lock).output()?;
            }
            if output.code != 0 {
                let said = output.said().replace("Not committing merge; use 'git commit' to complete the merge.", "");
                return Ok(Err(Verdict::Rejected(refusal!("git would not make its commit: {}", said.trim()))));
            }
        }
        let archive = || {
            openspec::require_done(worktree.root(), &job.id, options.allow_incomplete)?;
            openspec::archive(&worktree, &job.id, !options.no_verify)
        };
        if let Err(error) = candidate.archives_change.then(archive).transpose() {
            return Ok(Err(Verdict::Rejected(error)));
        }
        let commit = repo.head(worktree.git_dir()).ok_or_else(|| refusal!("the landing worktree has lost its HEAD"))?;
        self.at = Some(commit.clone());
        Ok(Ok((commit, fork)))
    }

    /// Runs the checks on `commit`, unless they have already passed on its tree.
    pub fn check(&mut self, commit: &Oid, announce: impl Fn()) -> Result<Checked> {
        let project = self.project;
        if let Some(known) = Checked::already(project, &*project.settings(&self.base)?, &project.repo.tree_of(commit)?)?
        {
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

/// The job's commit, caught up with `onto` if a squashed dependency would cause a false conflict.
fn bridged(project: &Project, candidate: &Candidate, onto: &Oid, ahead: &[&Candidate]) -> Result<Oid> {
    let (repo, job, tip) = (&project.repo, &candidate.job, &candidate.tip);
    let mut landed = Surveyor::new(project).foundations(job, onto);
    landed.extend(ahead.iter().filter(|_| !job.after.is_empty()).map(|it| it.tip.clone()));
    let bridge = status::bridge(repo, onto, tip, &landed)?;
    match (bridge != *onto).then(|| repo.merge(tip, &bridge)).transpose()? {
        Some(merge) if merge.conflicts.is_none() => {
            repo.user_commit(&merge.tree, &[tip, onto], &format!("Merge {} into {}", candidate.target, job.id.branch()))
        }
        _ => Ok(tip.clone()),
    }
}

fn merge_message(candidate: &Candidate) -> String {
    let job = &candidate.job;
    let title = job.brief.task.as_ref().map(|_| format!("\n\n{}", job.title())).unwrap_or_default();
    format!("Merge branch '{}'{title}", job.id.branch())
}

/// The message of the job's one commit, or else its title over the subjects of them all.
fn squash_message(project: &Project, candidate: &Candidate, onto: &Oid) -> Result<String> {
    let (job, range) = (&candidate.job, format!("{onto}..{}", candidate.tip));
    let log = git!(
        project.repo,
        "log",
        "-z",
        "--reverse",
        "--no-merges",
        "--first-parent",
        "--no-show-signature",
        "--format=%B"
    );
    let messages = git!(log, range, format!("^{}", job.start), "--").records()?;
    let messages: Vec<_> = messages.iter().map(|message| String::from_utf8_lossy(message)).collect();
    if let [only] = &messages[..] {
        return Ok(text::head(only, 64 * text::KIB));
    }
    let subjects: String =
        messages.iter().take(100).map(|message| format!("\n* {}", text::title(message, 200))).collect();
    Ok(format!("{}\n{subjects}", job.title()))
}

/// Removes the landing worktree once no job is left to land. The caller starts the sweeper.
pub fn close_if_idle(project: &Project) -> Result<()> {
    let Some(folder) = noted_folder(project).filter(|_| project.store.live_ids().is_empty()) else { return Ok(()) };
    let Some(lock) = Lock::try_take(&project.store.path("locks/landing"))? else { return Ok(()) };
    if let (Some(_), Ok(base)) = (project.repo.linked_worktree(&folder), project.base(None)) {
        let mut yard = Yard::new(project, &lock, base);
        let has_teardown = project.settings(&yard.base)?.teardown.get().is_ok_and(|commands| !commands.is_empty());
        let head = project.repo.linked_worktree(&folder).and_then(|it| project.repo.head(it.git_dir()));
        if let Some(head) = head.filter(|_| has_teardown) {
            workspace::teardown(&yard.open(&head)?);
        }
    }
    close(project)
}

fn close(project: &Project) -> Result<()> {
    let ours = |folder: &PathBuf| project.repo.linked_worktree(folder).is_some() || !crate::git::is_checkout(folder);
    if let Some(folder) = noted_folder(project).filter(ours) {
        workspace::discard_worktree(project, &folder, None)?;
    }
    files::remove(&note(project))
}
