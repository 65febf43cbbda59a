//! Checking a job and pushing only its branch, optionally with a pull request. This is how work
//! reaches a protected base.

use super::pull_request;
use super::remote::remote_for;
use crate::cancel::Interrupted;
use crate::checks::{self, CheckSuite, CheckWorktree, Checked};
use crate::error::{Report, Result, WrapErr, refusal, refuse};
use crate::git::{self, Base, Hooks, Oid, git};
use crate::history::HistoryReader;
use crate::job::{BlockReason, Finding, Job, LandingVerdict, PushOutcome, Pushed, Transition};
use crate::land::{Clearance, FlaggedJobs, LandOptions, LandingCandidate};
use crate::stage::StageContext;
use crate::store::{OptionalOperation, Project};
use crate::{files, text, worktree};

/// Whether a push also opens a pull request, and whether a person is present.
#[derive(Clone, Copy, PartialEq)]
pub enum PushMode {
    Branch,
    PullRequest,
    /// A pull request that a run opens with nobody watching. It is withheld if it has an unapproved
    /// credential, which can't be taken back once pushed, or an unapproved change to CI, which
    /// would run with the forge's own credentials.
    UnattendedPullRequest,
}

/// Prepares and checks the job, pushes its branch, and opens a pull request if asked.
pub fn push(
    project: &Project,
    candidate: &mut LandingCandidate,
    options: &LandOptions,
    mode: PushMode,
) -> Result<PushOutcome> {
    let repo = &project.repo;
    let flagged_jobs = FlaggedJobs::held(project)?.with_dependencies_of(project, &candidate.job)?;
    match candidate.prepare(project, options, &flagged_jobs, &[]) {
        Clearance::Allowed => {}
        Clearance::Stopped(LandingVerdict::Rejected(error) | LandingVerdict::Refused(error)) => {
            return Err(error);
        }
        Clearance::Stopped(LandingVerdict::Interrupted) => return Err(Interrupted.into()),
        Clearance::Stopped(LandingVerdict::Failed(findings)) => {
            return send_back_failed(candidate, findings);
        }
        Clearance::Stopped(verdict) => return Ok(PushOutcome::Refused(verdict)),
    }
    if mode == PushMode::UnattendedPullRequest
        && let Some((holder, flags)) = flagged_jobs.flags_blocking_push(project, candidate)?
    {
        return Ok(PushOutcome::Refused(LandingVerdict::Held(holder, flags)));
    }
    let comparison =
        HistoryReader::new(project).compare_with_base(&candidate.job, &candidate.tip)?;
    if comparison.is_some_and(|comparison| comparison.paths.is_empty()) {
        refuse!("it has no changes to push");
    }
    let remote = remote_for(project, &candidate.job)?;
    if !options.with_base {
        require_base_published(project, &candidate.job, &candidate.tip, &remote)?;
    }
    let context = StageContext::of_job(project, candidate.claim, &candidate.job)?;
    // From here on, only `commit` counts. Someone may commit on the branch while the checks run.
    let mut commit = candidate.tip.clone();
    let checked = archive_and_check(&context, candidate, &mut commit);
    let has_passed = matches!(checked, Ok(Checked::Passed(_) | Checked::NoChecks));
    if candidate.archives_change && !has_passed {
        git!(
            context.worktree,
            "reset",
            "--quiet",
            "--hard",
            &candidate.tip
        )
        .run()?;
    }
    let tree = repo.tree_of(&commit)?;
    match checked? {
        Checked::NoChecks => {}
        Checked::Passed(_) => {
            let checks = context.settings.checks_digest(&candidate.job.brief.checks);
            candidate
                .job
                .evidence
                .record_passed_checks(tree.clone(), checks);
        }
        Checked::Failed { findings, .. } => return send_back_failed(candidate, findings),
        Checked::SetupFailed { finding, .. } => {
            return send_back_failed(candidate, vec![finding]);
        }
    }

    let job = &mut candidate.job;
    if job.progress.is_ready() && job.progress.passed() == Some(&repo.tree_of(&candidate.tip)?) {
        job.progress.apply(Transition::Amended { tree })?;
    }
    if options.archive {
        job.landing.mark_archived();
    }
    job.tip = Some(commit.clone());
    candidate.claim.save(job)?;

    run_pre_push(&context, job, &remote, &commit)?;
    push_branch(&context, job, &remote, &commit)?;
    job.pushed = Some(Pushed {
        remote: remote.clone(),
        tip: commit.clone(),
    });
    candidate.claim.save(job)?;
    if mode == PushMode::Branch {
        return Ok(PushOutcome::Pushed {
            remote,
            pull_request: None,
        });
    }
    let url = pull_request::open(project, candidate.claim, job, &candidate.target)
        .wrap_err("it is pushed, but has no pull request")?;
    Ok(PushOutcome::Pushed {
        remote,
        pull_request: Some(url),
    })
}

/// Checks `commit`. If the job's OpenSpec change is archived first, `commit` becomes that commit.
fn archive_and_check(
    context: &StageContext,
    candidate: &mut LandingCandidate,
    commit: &mut Oid,
) -> Result<Checked> {
    let project = context.project;
    if candidate.archives_change {
        worktree::commit_archive(context, &candidate.job, Hooks::Run)?;
        *commit = candidate.job.require_last_commit(&project.repo)?;
    }
    match CheckSuite::of_jobs(&context.settings, [&candidate.job]).cached_result(project, commit)? {
        Some(known) => Ok(known),
        None => {
            let mut worktree = CheckWorktree::for_job(context)?;
            checks::check_job(&mut worktree, context, &mut candidate.job, commit)
        }
    }
}

fn send_back_failed(
    candidate: &mut LandingCandidate,
    findings: Vec<Finding>,
) -> Result<PushOutcome> {
    candidate.job.evidence.checked = None;
    candidate.send_back(BlockReason::Checks, findings.clone())?;
    Ok(PushOutcome::Failed(findings))
}

/// Refuses a push that would publish commits which the job is only built on, such as the user's own
/// unpushed commits. The commits of a remote base, or of the base's upstream, are public already.
fn require_base_published(project: &Project, job: &Job, tip: &Oid, remote: &str) -> Result<()> {
    let repo = &project.repo;
    let upstream_commits = HistoryReader::new(project)
        .own_change(job, tip)?
        .upstream_commits;
    if upstream_commits.is_empty() {
        return Ok(());
    }
    let remotes = [Some(remote), job.base.remote(repo.config()?)]
        .into_iter()
        .flatten();
    let listing = git!(
        repo,
        "log",
        "--no-show-signature",
        "--no-merges",
        "--abbrev=8",
        "--format=%h %s"
    )
    .args(upstream_commits)
    .arg("--not")
    .args(remotes.map(|remote| format!("--remotes={remote}")))
    .arg("--")
    .text()?;
    let commits: Vec<_> = listing.lines().map(|line| text::head(line, 100)).collect();
    if !commits.is_empty() {
        refuse!(
            "it is built on {} that {remote} lacks, which a push would publish too:\n{}",
            text::count(commits.len(), "commit"), text::indented(&commits[..commits.len().min(10)].join("\n"));
            "push those first, or publish them with it: git agent push --with-base {}", job.id
        );
    }
    Ok(())
}

/// Does the work of the `pre-push` hook before the push itself. The hook runs inside the guard, and
/// the Git LFS upload runs outside it.
fn run_pre_push(context: &StageContext, job: &Job, remote: &str, commit: &Oid) -> Result<()> {
    let repo = &context.project.repo;
    let theirs = Base::Remote {
        remote: remote.to_owned(),
        branch: job.id.branch(),
    };
    let old = theirs.tip(repo)?.unwrap_or(commit.null());
    let updates = format!(
        "{0} {commit} {0} {old}\n",
        git::branch_ref(&job.id.branch())
    );
    let url = git!(repo, "remote", "get-url", "--push", "--", remote).text()?;
    if repo.may_have_hook("pre-push")? {
        let output = context.pre_push(remote, &text::without_url_credentials(&url), &updates)?;
        if !output.succeeded() {
            refuse!("the pre-push hook refused it: {}", output.message());
        }
    }
    if repo.config()?.get("filter.lfs.clean").is_some()
        && !files::children(&repo.lfs_objects()?)?.is_empty()
    {
        git!(repo, "lfs", "pre-push", remote, url)
            .input(updates)
            .run()?;
    }
    Ok(())
}

fn push_branch(context: &StageContext, job: &Job, remote: &str, commit: &Oid) -> Result<()> {
    let repo = &context.project.repo;
    let mut push = git!(context.worktree, "push", "--porcelain", "--no-follow-tags")
        .args(["--recurse-submodules=check", "--", remote])
        .arg(format!("{commit}:{}", git::branch_ref(&job.id.branch())))
        .config(&format!("remote.{remote}.mirror"), "false");
    // A remote's relative path is relative to the main checkout, not to the job's worktree.
    if let Some(url) = repo.config()?.get(&format!("remote.{remote}.url"))
        && url.starts_with('.')
    {
        push = push.config(
            &format!("url.{}.insteadOf", repo.home().join(url).display()),
            url,
        );
    }
    let output = push.output()?;
    if String::from_utf8_lossy(&output.stdout).contains("\t[rejected]") {
        return Err(explain_rejection(context.project, job, remote)?);
    }
    if !output.succeeded() {
        return Err(output.failure());
    }
    Ok(())
}

fn explain_rejection(project: &Project, job: &Job, remote: &str) -> Result<Report> {
    let branch = job.id.branch();
    let theirs = Base::Remote {
        remote: remote.to_owned(),
        branch: branch.clone(),
    };
    project.warn_on_error(
        OptionalOperation::Fetch(&theirs.to_string()),
        theirs.fetch(&project.repo),
    );
    let advice = match project.remote_branch_of(job)? {
        Some(_) => format!("'git agent run {}' merges them in", job.id),
        None => format!(
            "if that branch is an earlier job's and no longer wanted: git push {remote} --delete {branch}"
        ),
    };
    Ok(refusal!("'{theirs}' has commits that the job lacks"; "{advice}"))
}
