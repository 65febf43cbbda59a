//! Creates the job that undoes a landed job.

use crate::error::{Result, refuse};
use crate::git::{Base, Hooks, MergeResult, Oid, Repo, git};
use crate::history::{self, CommitMessage, HistoryReader};
use crate::job::{Brief, Job, Landed};
use crate::stage::StageContext;
use crate::store::{Claim, Project};
use crate::text;
use crate::worktree::{self, CommitOutcome, JobTemplate};

pub(super) fn claim_id(project: &Project, original: &Job) -> Result<Claim> {
    let name = text::head(original.id.as_str(), 180);
    let wanted = format!("revert-{}", name.trim_end_matches(['…', '.']));
    worktree::claim_free_id(project, &wanted.parse()?)
}

/// Returns the tree of the job's last landing, with the job's own changes undone.
pub(super) fn tree_without_job(project: &Project, job: &Job) -> Result<Oid> {
    let repo = &project.repo;
    let id = &job.id;
    let by_hand =
        "undo it with 'git revert', or have an agent do so: git agent run <id> -m 'Undo …'";
    let start = &last_landing(job).commit;
    let mut without = start.clone();
    for landed in job.landing.all().iter().rev() {
        if !repo.contains(start, &landed.commit)? {
            continue;
        }
        let Some(own_change) = HistoryReader::new(project).landed_change(job, landed)? else {
            refuse!(
                "cannot tell which of the landed commits are the work of job '{id}'";
                "{by_hand}"
            );
        };
        let mut changes = Vec::new();
        if landed.is_archive_commit {
            let parent = git!(repo, "rev-parse", format!("{}^", landed.commit)).oid()?;
            changes.push((parent, landed.commit.clone()));
        }
        changes.push(own_change);
        for (before, after) in changes {
            without = match repo.apply_change(&after, &before, &without)? {
                MergeResult::Clean { tree } => repo.internal_commit(&tree, &[], "undone")?,
                MergeResult::Conflict { paths, .. } => refuse!(
                    "what job '{id}' landed as {} has been changed since, in {}",
                    landed.commit.short(),
                    text::listed(paths);
                    "{by_hand}"
                ),
            };
        }
    }
    repo.tree_of(&without)
}

/// Creates the job, and commits `tree` in it. The job starts at the landing, where the change is
/// simplest to undo. A conflict with later commits is then like any job's conflict with its base.
pub(super) fn create(project: &Project, claim: &Claim, original: &Job, tree: &Oid) -> Result<()> {
    let landed = last_landing(original);
    let message = format!(
        "Revert \"{}\"\n\nThis undoes the job {}, which landed as {}.",
        history::subject_of_job(project, original)?,
        original.id,
        landed.commit.short()
    );
    let task = format!(
        "{message}\n\nThe first commit of this branch does that. Keep what has come since, and \
         make it work without that job."
    );
    let brief = Brief {
        task: Some(task),
        ..Brief::default()
    };
    let template = JobTemplate::new(
        project,
        base_with_landing(&project.repo, original)?,
        brief,
        Vec::new(),
    )?;
    let mut draft = template.draft(project, &claim.id)?;
    JobTemplate::require_available(project, &draft)?;
    draft.start = landed.commit.clone();
    draft.taken = vec![landed.commit.clone()];
    draft.reverts = Some(original.key());
    let mut job = worktree::create(project, claim, draft)?;

    let context = StageContext::of_job(project, claim, &job)?;
    git!(context.worktree, "read-tree", "--reset", "-u", tree)
        .holding(claim.lock())
        .run()?;
    let message = CommitMessage::Generated(&message);
    if let CommitOutcome::Refused(_, finding) =
        worktree::commit(&context, &mut job, message, Hooks::Run)?
    {
        refuse!("the revert cannot be committed: {}", finding.message);
    }
    job.tip = job.last_commit(&project.repo)?;
    claim.save(&job)
}

/// Returns the original's base if that has the landing. A remote base lacks a landing that has not
/// been pushed, and the revert is then based on the local branch.
fn base_with_landing(repo: &Repo, original: &Job) -> Result<Base> {
    let landed = last_landing(original);
    if original.base.branch() == Some(&landed.branch)
        && let Some(tip) = original.base.tip(repo)?
        && repo.contains(&tip, &landed.commit)?
    {
        return Ok(original.base.clone());
    }
    Base::parse(repo, &landed.branch)
}

fn last_landing(job: &Job) -> &Landed {
    job.landing.last().expect("only a landed job is reverted")
}
