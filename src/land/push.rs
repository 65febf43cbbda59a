//! For a protected base: checking a job and pushing its branch alone, for a pull request.

use super::Candidate;
use crate::error::{Result, refusal, refuse};
use crate::git::{self, Base, Oid, git};
use crate::job::{Finding, Job, Progress, Project, Pushed, Reason, Standing};
use crate::stage::{Checked, Shelled, Site};
use crate::status::Surveyor;
use crate::text::{self, KIB};
use crate::{openspec, workspace};

/// A forge takes no longer text for a pull request.
const BODY_LIMIT: usize = 60 * KIB;

pub struct Push {
    remote: String,
    pr: bool,
}

pub enum Delivery {
    Pushed {
        remote: String,
        pull_request: Option<String>,
    },
    Failed(Vec<Finding>),
    Interrupted,
}

impl Push {
    /// Refuses, before anything has changed, if there is nowhere to push or nothing to ask with.
    pub fn new(project: &Project, job: &Job, pr: bool) -> Result<Self> {
        if pr && which::which("gh").is_err() {
            refuse!("--pr needs GitHub's 'gh', which is not on PATH"; "install it, or push without --pr");
        }
        let config = project.repo.config()?;
        let of_base = match &job.base {
            Base::Remote { remote, .. } => Some(remote.as_str()),
            base => base
                .branch()
                .and_then(|branch| config.get(&format!("branch.{branch}.remote"))),
        };
        let remotes = config.remotes();
        let only = remotes.first().copied().filter(|_| remotes.len() == 1);
        let choices = [
            job.pushed.as_ref().map(|it| &*it.remote),
            config.get("remote.pushDefault"),
            of_base,
            Some("origin"),
            only,
        ];
        match choices
            .into_iter()
            .flatten()
            .find(|remote| remotes.contains(remote))
        {
            Some(remote) => Ok(Self {
                remote: remote.to_owned(),
                pr,
            }),
            None => {
                refuse!("there is no remote to push job '{}' to", job.id; "git remote add origin <url>")
            }
        }
    }
}

pub fn push(
    project: &Project,
    candidate: &mut Candidate,
    how: &Push,
    options: &super::Options,
) -> Result<Delivery> {
    candidate.commit_leftovers(project, options)?;
    let Candidate {
        claim,
        job,
        worktree: Some(worktree),
        tip,
        ..
    } = candidate
    else {
        refuse!("it is finished")
    };
    let (repo, branch) = (&project.repo, job.id.branch());
    if Surveyor::new(project)
        .facts(job, tip)?
        .is_some_and(|facts| facts.paths.is_empty())
    {
        refuse!("it has no changes to push");
    }
    let site = Site::of_job(project, claim, job, worktree.clone())?;
    let undo = |error| {
        git!(worktree, "reset", "--quiet", "--hard", &*tip)
            .run()
            .map_or_else(|second| second, |_| error)
    };
    if candidate.archives_change {
        openspec::archive(worktree, &job.id, true).map_err(undo)?;
    }
    let commit = repo
        .branch_tip(&branch)
        .ok()
        .flatten()
        .unwrap_or(tip.clone());
    let tree = repo.tree_of(&commit)?;
    let checked = check(&site, &commit, &tree)?;
    if matches!(checked, Checked::Failed(_) | Checked::Cancelled) && commit != *tip {
        git!(worktree, "reset", "--quiet", "--hard", &*tip).run()?;
    }
    match checked {
        Checked::Cancelled => return Ok(Delivery::Interrupted),
        Checked::Failed(findings) => {
            job.block(
                Reason::Checks,
                findings
                    .iter()
                    .map(Finding::to_string)
                    .collect::<Vec<_>>()
                    .join("\n"),
                Progress::default(),
            );
            (job.brief.findings, job.checked) = (findings.clone(), None);
            return project.store.save(job).map(|()| Delivery::Failed(findings));
        }
        Checked::Passed => job.checked = Some(tree.clone()),
        Checked::Nothing => {}
    }
    if matches!(&job.standing, Standing::Passed { tree } if *tree == repo.tree_of(tip)?) {
        job.standing = Standing::Passed { tree };
    }
    (job.tip, job.archived) = (Some(commit.clone()), job.archived || options.archive);
    project.store.save(job)?;

    let push = git!(
        worktree,
        "push",
        "--porcelain",
        "--no-follow-tags",
        "--recurse-submodules=check",
        "--",
        &how.remote
    );
    let push = git!(push, format!("{0}:{0}", git::heads(&branch)))
        .config(&format!("remote.{}.mirror", how.remote), "false");
    // A remote given by a relative path is meant from the main checkout.
    let relative = repo
        .config()?
        .get(&format!("remote.{}.url", how.remote))
        .filter(|url| url.starts_with('.'));
    let absolute = |url: &str| format!("url.{}.insteadOf", repo.home().join(url).display());
    let output = relative
        .iter()
        .fold(push, |push, url| push.config(&absolute(url), url))
        .output()?;
    if String::from_utf8_lossy(&output.stdout).contains("\t[rejected]") {
        let remote = Base::Remote {
            remote: how.remote.clone(),
            branch: branch.clone(),
        };
        let _ = remote.fetch(repo);
        let advice = match project.remote_branch_of(job) {
            Some(_) => format!("'git agent run {}' merges them in", job.id),
            None => {
                format!(
                    "if it is an earlier job's and no longer wanted: git push {} --delete {branch}",
                    how.remote
                )
            }
        };
        refuse!("'{remote}' has commits that the job lacks"; "{advice}");
    } else if output.code != 0 {
        return Err(output.failure());
    }
    job.pushed = Some(Pushed {
        remote: how.remote.clone(),
        tip: commit,
    });
    project.store.save(job)?;
    let pull_request = how
        .pr
        .then(|| open_pull_request(&site, job, &candidate.target))
        .transpose()?;
    Ok(Delivery::Pushed {
        remote: how.remote.clone(),
        pull_request,
    })
}

fn check(site: &Site, commit: &Oid, tree: &Oid) -> Result<Checked> {
    if let Some(known) = Checked::already(site.project, &site.settings, tree)? {
        return Ok(known);
    }
    match workspace::provision(site)? {
        Shelled::Passed => site.check(commit),
        Shelled::Failed(finding) => Ok(Checked::Failed(vec![finding])),
        Shelled::Cancelled => Ok(Checked::Cancelled),
    }
}

/// Returns the address of the job's open pull request, which is made if there is none.
fn open_pull_request(site: &Site, job: &Job, target: &str) -> Result<String> {
    let gh = |args: &[&str], input: String| {
        let command = git::environment()
            .apply(&duct::cmd("gh", args))
            .dir(site.root());
        let output = command
            .stdin_bytes(input)
            .stdout_capture()
            .stderr_capture()
            .unchecked()
            .run()?;
        let [said, complaint] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).trim().to_owned());
        output
            .status
            .success()
            .then_some(said)
            .ok_or_else(|| refusal!("it is pushed, but gh failed: {complaint}"))
    };
    let head = format!("--head={}", job.id.branch());
    let open = gh(
        &[
            "pr",
            "list",
            &head,
            "--state=open",
            "--json=url",
            "--jq=.[].url",
        ],
        String::new(),
    )?;
    if let Some(url) = open.lines().next() {
        return Ok(url.to_owned());
    }
    let (base, title) = (
        format!("--base={target}"),
        format!("--title={}", job.title()),
    );
    let made = gh(
        &[
            "pr",
            "create",
            "--draft",
            &head,
            &base,
            &title,
            "--body-file=-",
        ],
        describe(site, job)?,
    )?;
    Ok(made.lines().next_back().unwrap_or_default().to_owned())
}

fn describe(site: &Site, job: &Job) -> Result<String> {
    let proposal = job
        .brief
        .openspec
        .then(|| format!("The OpenSpec change `{}`.", job.id));
    let task: Vec<_> = proposal
        .iter()
        .chain(&job.brief.task)
        .chain(job.brief.follow_ups.iter().map(|it| &it.text))
        .cloned()
        .collect();
    let passed: Vec<_> = site
        .settings
        .checks
        .get()?
        .iter()
        .map(|it| format!("- passed: `{}`", it.run))
        .collect();
    let checks = if passed.is_empty() {
        "None are set up.".to_owned()
    } else {
        passed.join("\n")
    };
    let reviewed = job
        .tip
        .as_ref()
        .and_then(|tip| site.project.repo.tree_of(tip).ok())
        == job.reviewed;
    let review = job
        .brief
        .review
        .as_deref()
        .filter(|_| reviewed)
        .unwrap_or("No agent has reviewed this commit.");
    let task = text::head(&task.join("\n\n"), BODY_LIMIT / 2);
    Ok(text::head(
        &format!("## Task\n\n{task}\n\n## Checks\n\n{checks}\n\n## Review\n\n{review}\n"),
        BODY_LIMIT,
    ))
}
