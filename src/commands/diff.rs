use std::ffi::OsString;

use super::{Exit, shared};
use crate::error::{Result, refuse};
use crate::git::git;
use crate::status::Surveyor;

/// Show a job's whole change, uncommitted work included
///
/// It is 'git diff' from the merge base to the worktree, with untracked files too. For a finished job,
/// it shows the work as it was saved.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent diff fix-login
  git agent diff fix-login --stat -- src")]
pub struct Args {
    /// The job, then options and paths for 'git diff'. In a job's worktree, that job by default
    #[arg(
        id = "id",
        value_name = "id> <diff options",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<OsString>,
}

impl Args {
    pub fn run(&self) -> Result<Exit> {
        let project = &shared::open()?;
        let repo = &project.repo;
        // Clap swallows a `--` that comes first, and what follows that is no id.
        let paths_only = std::env::args_os()
            .rev()
            .nth(self.words.len())
            .is_some_and(|word| word == "--");
        let id = self
            .words
            .first()
            .and_then(|word| word.to_str())
            .filter(|word| !word.starts_with('-') && !paths_only);
        let rest = &self.words[usize::from(id.is_some())..];
        let (options, paths) = rest.split_at(if paths_only {
            0
        } else {
            rest.iter().position(|it| it == "--").unwrap_or(rest.len())
        });

        let job = shared::job_or_here(project, id)?;
        let worktree = project.worktree_of(&job);
        let (head, work) = match (&worktree, &job.end) {
            (Some(worktree), _) => (
                repo.head(worktree.git_dir()).ok().flatten(),
                Some(worktree.snapshot(repo)?.files),
            ),
            (None, Some(end)) => (
                end.tip.clone(),
                repo.find_ref(&job.saved_ref())
                    .ok()
                    .flatten()
                    .or(end.tip.clone()),
            ),
            (None, None) => (
                repo.branch_tip(&job.id.branch()).ok().flatten(),
                repo.branch_tip(&job.id.branch()).ok().flatten(),
            ),
        };
        let Some((head, work)) = head
            .zip(work)
            .filter(|(head, _)| repo.tree_of(head).is_ok())
        else {
            refuse!(
                "the work of job '{}' is gone: its branch was deleted, or it has expired",
                job.id
            );
        };
        let surveyor = Surveyor::new(project);
        let fork = match &job.landed {
            Some(landed) if landed.tip == head => Some(landed.fork.clone()),
            _ if surveyor.has_landed(&job, &head)? => None,
            _ => surveyor
                .facts(&job, &head)?
                .and_then(|facts| facts.fork.clone()),
        };
        let diff = git!(
            worktree.map_or_else(|| repo.git(), |it| it.git()),
            "diff",
            fork.unwrap_or(job.start),
            work
        );
        diff.args(options)
            .arg("--")
            .args(paths.iter().skip(usize::from(!paths_only)))
            .show()
            .map(Exit::Passed)
    }
}
