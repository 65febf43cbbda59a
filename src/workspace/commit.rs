//! Committing whatever is in a job's worktree, with the user's hooks.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};

use crate::error::Result;
use crate::git::{Change, Worktree, git};
use crate::job::{Finding, Job, Reason};
use crate::stage::Site;
use crate::text::{self, MIB};
use crate::{files, git};

/// Returns what stands in the way of a commit, if it is something that an agent could put right.
pub fn commit(
    site: &Site,
    job: &mut Job,
    message: &str,
    hooks: bool,
) -> Result<Option<(Reason, Finding)>> {
    let (repo, worktree, branch) = (&site.project.repo, &site.worktree, job.id.branch());
    if repo.head_branch(worktree.git_dir()).ok().flatten().as_ref() != Some(&branch) {
        let advice = format!(
            "the worktree is not on '{branch}'. Finish any rebase, and bring the work to that branch."
        );
        return Ok(Some((Reason::Agent, Finding::new("git", advice))));
    }
    // Only an agent's own commit can have put a nested repository in the index.
    if repo.branch_tip(&branch).ok().flatten().as_ref()
        != Some(job.tip.as_ref().unwrap_or(&job.start))
    {
        unlink_nested_repositories(worktree, job)?;
    }
    // A hook that formats files leaves more to commit, or refuses once after changing them.
    let mut refusal = None;
    for _ in 0..2 {
        let dirty = worktree.is_dirty(repo)?;
        let changes = if dirty {
            worktree.status()?
        } else {
            Vec::new()
        };
        if let Some(finding) = unresolved(site, job, &changes)? {
            return Ok(Some((Reason::Conflict, finding)));
        }
        if !dirty {
            job.brief.conflicted.clear();
            return Ok(None);
        }
        if refusal.is_some() && !changes.iter().any(Change::is_unstaged) {
            break;
        }
        stage_all(site, changes)?;
        let commit = git!(
            worktree,
            "commit",
            "--quiet",
            "--cleanup=whitespace",
            "-m",
            message
        )
        .arg_if(!hooks, "--no-verify");
        let output = commit.holding(site.lock).output()?;
        refusal = match output.code {
            0 => None,
            1 => Some(Finding::new(
                "git commit",
                format!("the commit was refused:\n{}", output.said()),
            )),
            _ => return Err(output.failure()),
        };
    }
    if !worktree.is_dirty(repo)? {
        job.brief.conflicted.clear();
        return Ok(None);
    }
    let unsettled = || {
        Finding::new(
            "git commit",
            "files are still changing after the commit; a hook may be writing them",
        )
    };
    Ok(Some((Reason::Checks, refusal.unwrap_or_else(unsettled))))
}

/// `git add` would stage a nested repository as a link to a commit that nobody else has. With one
/// entry below it in the index, git takes it for a plain folder and stages its files.
fn stage_all(site: &Site, mut status: Vec<Change>) -> Result<()> {
    let worktree = &site.worktree;
    while status.iter().any(Change::is_nested_repository) {
        let empty = git!(worktree, "hash-object", "-w", "--stdin").oid()?;
        let head = format!("100644 {empty}\t");
        let nested = status.iter().filter(|change| change.is_nested_repository());
        let entries = nested.flat_map(|it| {
            [
                head.as_bytes(),
                files::bytes_of(&it.path),
                b".placeholder\0",
            ]
            .concat()
        });
        git!(worktree, "update-index", "-z", "--add", "--index-info")
            .input(entries.collect::<Vec<_>>())
            .run()?;
        status = worktree.status()?;
    }
    git!(worktree, "add", "--all", "--sparse")
        .holding(site.lock)
        .run()
        .map(drop)
}

/// Takes out of the index the links to repositories that `.gitmodules` doesn't declare.
fn unlink_nested_repositories(worktree: &Worktree, job: &Job) -> Result<()> {
    let added = git!(
        worktree,
        "diff-index",
        "--cached",
        "-z",
        "--name-only",
        "--diff-filter=AT",
        &job.start
    )
    .path_list()?;
    let mut links: Vec<_> = added
        .into_iter()
        .filter(|path| files::occupied(&worktree.root().join(path).join(".git")))
        .collect();
    if !links.is_empty() {
        let declared = worktree.submodules()?;
        links.retain(|link| !declared.iter().any(|it| it.path == *link));
        git!(worktree, "update-index", "-z", "--force-remove", "--stdin")
            .input(git::nul_joined(&links))
            .run()?;
    }
    Ok(())
}

/// The conflicts that are still there: as markers, or as a file that nobody has touched since git
/// gave up on it. A binary file has no markers, and neither has one that the other side deleted.
fn unresolved(site: &Site, job: &Job, status: &[Change]) -> Result<Option<Finding>> {
    let repo = &site.project.repo;
    let merged = files::changed_at(&site.worktree.git_dir().join("MERGE_HEAD"));
    let unmerged: BTreeSet<_> = status
        .iter()
        .filter(|change| change.is_unmerged())
        .map(|change| &change.path)
        .collect();
    let (mut marked, mut untouched) = (Vec::new(), Vec::new());
    for path in unmerged
        .iter()
        .copied()
        .chain(&job.brief.conflicted)
        .collect::<BTreeSet<_>>()
    {
        let file = site.root().join(path);
        // A file may be about conflicts, and have had such lines all along.
        let base = job
            .base
            .tip(repo)
            .ok()
            .flatten()
            .unwrap_or(job.start.clone());
        let usual = repo
            .read_file(&base, path, |content| Ok(count_markers(content)))?
            .unwrap_or(0);
        if std::fs::File::open(&file).map_or(0, count_markers) > usual {
            marked.push(path.display());
        } else if unmerged.contains(path)
            && files::changed_at(&file).is_some_and(|at| Some(at) <= merged)
        {
            untouched.push(path.display());
        }
    }
    let parts = [
        (!marked.is_empty())
            .then(|| format!("conflict markers remain in {}", text::listed(marked))),
        (!untouched.is_empty()).then(|| {
            format!(
                "no side was chosen for {}: write, delete or `touch` each",
                text::listed(untouched)
            )
        }),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    Ok((!parts.is_empty()).then(|| Finding::new("merge", parts.join("; "))))
}

/// An attribute can make markers longer than seven characters.
fn count_markers(content: impl Read) -> usize {
    let is_marker = |line: &Vec<u8>| {
        let word = line.split(|&byte| byte == b' ').next().unwrap_or_default();
        word.len() >= 7
            && word.len() < line.len()
            && [b'<', b'>']
                .iter()
                .any(|mark| word.iter().all(|byte| byte == mark))
    };
    BufReader::new(content.take(64 * MIB as u64))
        .split(b'\n')
        .map_while(Result::ok)
        .filter(is_marker)
        .count()
}
