//! Running the user's commit hooks on an agent's commits after its turn. This is needed because an
//! agent can commit with hooks turned off, and Gemini CLI always does.

use crate::error::Result;
use crate::git::{Oid, git};
use crate::job::Job;
use crate::stage::StageContext;

/// Records the branch's tip before an agent's turn, if the user may have commit hooks, so that the
/// turn's commits can be identified afterwards.
pub fn record_tip_before_turn(context: &StageContext, job: &mut Job) -> Result<()> {
    let repo = &context.project.repo;
    if repo.may_have_hook("pre-commit")? || repo.may_have_hook("commit-msg")? {
        job.brief.unhooked_since = job.last_commit(repo)?;
    }
    Ok(())
}

/// Runs the `commit-msg` and `pre-commit` hooks on the commits of the agent's last turn.
///
/// If a hook rejects the commits or changes the index, the commits are undone and their changes are
/// left staged. The changes are later committed as usual, and a rejection then becomes a finding.
pub fn run_hooks_on_agent_commits(context: &StageContext, job: &mut Job) -> Result<()> {
    let (repo, worktree) = (&context.project.repo, &context.worktree);
    let Some(before) = job.brief.unhooked_since.take() else {
        return Ok(());
    };
    if !context.project.is_on_branch(job, worktree)?
        || worktree.is_merging()
        || !repo.has_object(&before)?
    {
        return Ok(());
    }
    let tip = job.require_last_commit(repo)?;
    let Some(since) = repo
        .merge_base(&before, &tip)?
        .filter(|since| *since != tip)
    else {
        return Ok(());
    };

    let staged = worktree.snapshot(repo)?.index;
    let messages_pass = messages_pass(context, &since, &tip)?;
    git!(worktree, "reset", "--quiet", "--soft", &since).run()?;
    let hook =
        git!(worktree, "hook", "run", "--ignore-missing", "pre-commit").holding(context.lock);
    let passes = context.with_hooks(hook).map(|output| output.succeeded());
    if messages_pass && matches!(passes, Ok(true)) && worktree.snapshot(repo)?.index == staged {
        return git!(worktree, "reset", "--quiet", "--soft", &tip).run();
    }
    job.save_replaced_tip(repo, &tip)?;
    // Return the error only here: an interrupted hook has approved nothing, so the commits must
    // stay undone in that case too.
    passes?;
    context.log_message(
        "your hooks did not accept the agent's commits, so the work is committed again with the \
         hooks",
    )
}

fn messages_pass(context: &StageContext, since: &Oid, tip: &Oid) -> Result<bool> {
    for commit in context
        .project
        .repo
        .log(tip, std::slice::from_ref(since), &[])?
    {
        if !context.accepts_message(&commit.message)? {
            return Ok(false);
        }
    }
    Ok(true)
}
