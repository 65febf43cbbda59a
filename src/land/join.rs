//! The commits by which one job lands. They are made by git in a real worktree, so that merge
//! drivers, hooks and signing all apply as they would for the user.

use super::{Candidate, Options, Verdict};
use crate::error::{Result, refusal};
use crate::git::{Git, Oid, git};
use crate::job::Project;
use crate::stage::Site;
use crate::status::{self, Surveyor};
use crate::{openspec, text};

pub(super) enum Joined {
    Made {
        commit: Oid,
        /// The merge base.
        fork: Oid,
    },
    Not(Verdict),
}

/// Lands a job in `site`, which holds `onto`. The jobs `ahead` of it are in that already.
pub(super) fn join(
    site: &Site,
    onto: &Oid,
    candidate: &Candidate,
    ahead: &[&Candidate],
    options: &Options,
) -> Result<Joined> {
    let (repo, job) = (&site.project.repo, &candidate.job);
    let fork = repo
        .merge_base(onto, &candidate.tip)
        .ok()
        .flatten()
        .unwrap_or(job.start.clone());
    if candidate.merges && fork != candidate.tip {
        let theirs = bridged(site.project, candidate, onto, ahead)?;
        if let Some(verdict) = merge(site, onto, &theirs, candidate, options)? {
            return Ok(Joined::Not(verdict));
        }
    }
    let archive = || {
        openspec::require_done(site.root(), &job.id, options.allow_incomplete)?;
        openspec::archive(&site.worktree, &job.id, !options.no_verify)
    };
    if let Some(Err(error)) = candidate.archives_change.then(archive) {
        return Ok(Joined::Not(Verdict::Rejected(error)));
    }
    let commit = repo
        .head(site.worktree.git_dir())
        .ok()
        .flatten()
        .ok_or_else(|| refusal!("the landing worktree has lost its HEAD"))?;
    Ok(Joined::Made { commit, fork })
}

/// Returns a verdict only if there is no commit to show for it.
fn merge(
    site: &Site,
    onto: &Oid,
    theirs: &Oid,
    candidate: &Candidate,
    options: &Options,
) -> Result<Option<Verdict>> {
    let run = |command: Git| {
        command
            .arg_if(options.no_verify, "--no-verify")
            .holding(site.lock)
            .output()
    };
    let merge = git!(
        site.worktree,
        "merge",
        "--quiet",
        "--no-edit",
        "--no-autostash",
        theirs
    );
    let mut output = run(match options.squash {
        true => git!(merge, "--squash", "--ff"),
        false => git!(merge, "--no-ff", "--commit", "-m", merge_message(candidate)),
    })?;
    if output.code != 0 {
        let unmerged = site
            .worktree
            .changes()?
            .into_iter()
            .filter(|change| change.is_unmerged());
        let paths: Vec<_> = unmerged
            .map(|change| change.path.to_string_lossy().into_owned())
            .collect();
        if !paths.is_empty() {
            return Ok(Some(Verdict::Conflict(paths)));
        }
    } else if options.squash {
        let message = squash_message(site.project, candidate, onto)?;
        output = run(git!(
            site.worktree,
            "commit",
            "--quiet",
            "--allow-empty",
            "-m",
            message
        ))?;
    }
    // That advice is for the landing worktree, where the user has no business.
    let said = output.said().replace(
        "Not committing merge; use 'git commit' to complete the merge.",
        "",
    );
    Ok((output.code != 0)
        .then(|| Verdict::Rejected(refusal!("git would not make its commit: {}", said.trim()))))
}

/// The job's commit, caught up with `onto` if a squashed dependency would cause a false conflict.
fn bridged(
    project: &Project,
    candidate: &Candidate,
    onto: &Oid,
    ahead: &[&Candidate],
) -> Result<Oid> {
    let (repo, job, tip) = (&project.repo, &candidate.job, &candidate.tip);
    let mut landed = Surveyor::new(project).foundations(job, onto);
    landed.extend(
        ahead
            .iter()
            .filter(|_| !job.after.is_empty())
            .map(|it| it.tip.clone()),
    );
    let bridge = status::bridge(repo, onto, tip, &landed)?;
    match (bridge != *onto)
        .then(|| repo.merge(tip, &bridge))
        .transpose()?
    {
        Some(crate::git::Merge::Clean { tree }) => repo.user_commit(
            &tree,
            &[tip, onto],
            &format!("Merge {} into {}", candidate.target, job.id.branch()),
        ),
        _ => Ok(tip.clone()),
    }
}

fn merge_message(candidate: &Candidate) -> String {
    let job = &candidate.job;
    let title = job
        .brief
        .task
        .as_ref()
        .map(|_| format!("\n\n{}", job.title()))
        .unwrap_or_default();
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
    let messages: Vec<_> = messages
        .iter()
        .map(|message| String::from_utf8_lossy(message))
        .collect();
    if let [only] = &messages[..] {
        return Ok(text::head(only, 64 * text::KIB));
    }
    let subjects: String = messages
        .iter()
        .take(100)
        .map(|message| format!("\n* {}", text::title(message, 200)))
        .collect();
    Ok(format!("{}\n{subjects}", job.title()))
}
