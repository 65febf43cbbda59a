//! `git agent merge` and `git agent archive`: land jobs in their base.

use super::{Exit, shared};
use crate::config::Cleanup;
use crate::error::{Result, refuse};
use crate::git::Hooks;
use crate::job::LandingVerdict;
use crate::land::{LandOptions, LandingResult};
use crate::ops::{self, MergeRequest};
use crate::store::Project;
use crate::text::{self, KIB};
use crate::ui;

/// Land jobs in their base, if the merged result passes the checks
///
/// The merge is built and checked in a separate worktree, and only then is the base fast-forwarded
/// to it. Your uncommitted changes are left alone: a merge that would overwrite them is refused.
/// Several jobs are checked as one batch. If the batch fails, bisection finds the jobs at fault,
/// which are blocked, and the others land.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent merge fix-login
  git agent merge --all --squash")]
pub struct MergeArgs {
    #[command(flatten)]
    landing: LandingArgs,
}

/// Land jobs if they have not landed, and keep their records permanently
///
/// Works like 'git agent merge', except that the job's record never expires. If the job has an
/// OpenSpec change, 'openspec' archives the change in a commit that lands with the merge or not at
/// all.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git agent archive add-dark-mode")]
pub struct ArchiveArgs {
    #[command(flatten)]
    landing: LandingArgs,
    /// Archive an OpenSpec change that has unticked tasks
    #[arg(long)]
    allow_incomplete: bool,
}

#[derive(clap::Args)]
struct LandingArgs {
    /// The jobs to land
    #[arg(value_name = "id", required_unless_present = "all")]
    ids: Vec<String>,
    /// Land every job that is ready, in the order that lets the most jobs land
    #[arg(short, long, conflicts_with = "ids")]
    all: bool,
    /// Make one plain commit for each job, in place of a merge commit
    #[arg(long)]
    squash: bool,
    /// The message of the merge or squash commit, when landing one job. Several -m values are
    /// joined as paragraphs
    #[arg(
        short,
        long,
        value_name = "text",
        conflicts_with = "all",
        allow_hyphen_values = true
    )]
    message: Vec<String>,
    /// Land in this branch, in place of the job's base
    #[arg(long, value_name = "branch")]
    into: Option<String>,
    /// Remove the worktree and branch afterwards, without asking
    #[arg(long, overrides_with = "no_cleanup")]
    cleanup: bool,
    /// Keep the worktree and branch
    #[arg(long)]
    no_cleanup: bool,
    /// Do not run the checks
    #[arg(long)]
    no_checks: bool,
    /// Skip git's pre-commit, pre-merge-commit and commit-msg hooks
    #[arg(long)]
    no_verify: bool,
    /// Land a job even if it is blocked, in use or has an open follow-up, and approve its flags.
    /// The checks still run
    #[arg(short, long)]
    force: bool,
    /// Print what would be merged, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

impl MergeArgs {
    pub fn run(&self) -> Result<Exit> {
        self.landing.run(&self.landing.request()?)
    }
}

impl ArchiveArgs {
    pub fn run(&self) -> Result<Exit> {
        let mut request = self.landing.request()?;
        request.options.archive = true;
        request.options.allow_incomplete = self.allow_incomplete;
        self.landing.run(&request)
    }
}

impl LandingArgs {
    fn request(&self) -> Result<MergeRequest> {
        let cleanup = if self.cleanup {
            Some(Cleanup::Always)
        } else if self.no_cleanup {
            Some(Cleanup::Never)
        } else {
            None
        };
        let message = text::read(
            self.message.join("\n\n").as_bytes(),
            "the message",
            64 * KIB,
        )?;
        if !self.message.is_empty() && (message.trim().is_empty() || self.ids.len() > 1) {
            refuse!("-m needs exactly one job, and a message that isn't empty");
        }
        let options = LandOptions {
            message: (!message.is_empty()).then_some(message),
            squash: self.squash,
            into: self.into.clone(),
            skip_checks: self.no_checks,
            hooks: if self.no_verify {
                Hooks::Skip
            } else {
                Hooks::Run
            },
            force: self.force,
            ..LandOptions::default()
        };
        Ok(MergeRequest {
            jobs: shared::selection(self.all, &self.ids)?,
            options,
            cleanup,
        })
    }

    fn run(&self, request: &MergeRequest) -> Result<Exit> {
        let project = shared::open()?;
        if self.dry_run {
            return preview(&project, request);
        }
        if ui::can_ask() && self.message.is_empty() {
            ops::describe_hand_work(&project, &shared::ids(&self.ids)?)?;
        }
        report_and_clean_up(&project, ops::merge(&project, request)?)
    }
}

fn preview(project: &Project, request: &MergeRequest) -> Result<Exit> {
    let preview = ops::preview_merge(project, request)?;
    ui::landing::print_preview(&preview, &request.options)?;
    let would_land = |result: &LandingResult| {
        matches!(result.verdict, LandingVerdict::WouldLand) || result.verdict.has_landed()
    };
    Ok(Exit::done_if(preview.jobs.iter().all(would_land)))
}

/// Prints each job's verdict, removes the worktrees of landed jobs as `cleanup` or the user
/// decides, and returns the exit status.
pub(super) fn report_and_clean_up(project: &Project, merged: ops::Merged) -> Result<Exit> {
    let ops::Merged { landings, cleanups } = merged;
    if landings.is_empty() {
        ui::landing::nothing_is_ready();
        return Ok(Exit::Done);
    }
    for landing in &landings {
        ui::landing::verdict(&landing.job, &landing.verdict).print();
    }
    let mut to_remove = cleanups.automatic;
    if ui::landing::ask_about_cleanup(&cleanups.to_ask_about) {
        to_remove.extend(cleanups.to_ask_about);
    }
    ops::clean_up(project, &to_remove);
    ui::outcomes::warn_if_folder_is_gone(project);

    if landings.iter().all(|landing| {
        matches!(
            landing.verdict,
            LandingVerdict::Refused(_) | LandingVerdict::Held(..) | LandingVerdict::FollowUpOpen
        )
    }) {
        return Ok(Exit::Refused);
    }
    Ok(Exit::done_if(
        landings.iter().all(|landing| landing.verdict.has_landed()),
    ))
}
