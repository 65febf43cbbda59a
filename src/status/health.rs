//! What `doctor` looks for, and what it can mend.

use std::path::Path;

use crate::agents::Roles;
use crate::error::{Report, Result, refuse};
use crate::git::{self, git};
use crate::job::{Claim, Job, JobId, Project};
use crate::stage::guard;
use crate::workspace::{self, Damage};

/// Something wrong with one job.
pub enum Fault {
    DamagedRecord,
    Damaged(Damage),
    OffBranch,
    BaseGone(String),
    /// A killed command's step that could be neither finished nor undone.
    HalfDone,
}

/// Something that will get in the way, though nothing is damaged.
pub enum Caution {
    Refused(Report),
    Unguarded(&'static str),
    NoChecks,
    StrayBranch(String),
    NodeLooksUp,
    JestLooksDown,
    CargoLooksUp,
}

pub fn faults(project: &Project) -> Vec<(JobId, Fault)> {
    let live = project.store.all_live();
    let of_job = |job: &Job| {
        let off_branch = |it: git::Worktree| {
            project.repo.head_branch(it.git_dir()).ok().flatten() != Some(job.id.branch())
        };
        let faults = [
            workspace::damage(project, job).map(Fault::Damaged),
            project
                .worktree_of(job)
                .is_some_and(off_branch)
                .then_some(Fault::OffBranch),
            job.base
                .tip(&project.repo)
                .ok()
                .flatten()
                .is_none()
                .then(|| Fault::BaseGone(job.base.to_string())),
        ];
        faults
            .into_iter()
            .flatten()
            .map(|fault| (job.id.clone(), fault))
            .collect::<Vec<_>>()
    };
    let pending = project.store.ids_in("pending");
    let abandoned = pending
        .iter()
        .filter(|id| Claim::try_take(&project.store, id).is_ok_and(|claim| claim.is_some()));
    (live
        .damaged
        .into_iter()
        .map(|(id, _)| (id, Fault::DamagedRecord)))
    .chain(abandoned.map(|id| (id.clone(), Fault::HalfDone)))
    .chain(
        live.jobs
            .iter()
            .filter(|job| !pending.contains(&job.id))
            .flat_map(of_job),
    )
    .collect()
}

pub fn mend(project: &Project, id: &JobId, fault: &Fault) -> Result<()> {
    let claim = Claim::take(project, id)?;
    let mut job = match fault {
        Fault::DamagedRecord => workspace::rebuild_record(project, &claim)?,
        Fault::HalfDone => return workspace::resume(project, &claim),
        _ => project.store.require_live(id)?,
    };
    let worktree = workspace::mend(project, &claim, &mut job)?;
    match fault {
        Fault::BaseGone(_) => {
            job.base = project.base_seen_from(project.repo.common())?;
            project.store.save(&job)
        }
        Fault::OffBranch => switch_back(project, &job, &worktree),
        _ => Ok(()),
    }
}

/// Git refuses to switch in the middle of a rebase, or over a change.
fn switch_back(project: &Project, job: &Job, worktree: &git::Worktree) -> Result<()> {
    let (repo, branch) = (&project.repo, job.id.branch());
    let switch = git!(worktree, "switch", "--quiet", "--no-overwrite-ignore");
    match (
        repo.head(worktree.git_dir()).ok().flatten(),
        repo.branch_tip(&branch).ok().flatten(),
    ) {
        (Some(head), Some(tip))
            if repo
                .head_branch(worktree.git_dir())
                .ok()
                .flatten()
                .is_none()
                && !repo.contains(&tip, &head)? =>
        {
            if !repo.contains(&head, &tip)? {
                refuse!("its detached HEAD has commits that '{branch}' lacks, and the other way round"; "merge them by hand");
            }
            git!(switch, "--no-track", "-C", branch).run()
        }
        _ => git!(switch, branch).run(),
    }
}

/// An error means that no job could be started at all.
pub fn cautions(project: &Project) -> Result<Vec<Caution>> {
    let (repo, base) = (&project.repo, project.base(None)?);
    let settings = project.settings(&base)?;
    let mut found = Vec::new();
    if !settings.sensitive.is_trusted(repo)? {
        found.push(Caution::Refused((*settings.sensitive).clone().into()));
    } else {
        let cast = || {
            Roles::new(&settings, repo.home(), None)?
                .require_code()
                .map(drop)
        };
        let failures = [
            workspace::Blueprint::new(project, base, Default::default(), Vec::new()).map(drop),
            repo.require_identity(),
            cast(),
        ];
        found.extend(
            failures
                .into_iter()
                .filter_map(Result::err)
                .map(Caution::Refused),
        );
        found.extend(guard::absence(&settings).map_or_else(
            |why| Some(Caution::Refused(why)),
            |why| why.map(Caution::Unguarded),
        ));
        found.extend(
            settings
                .checks
                .get()?
                .is_empty()
                .then_some(Caution::NoChecks),
        );
    }
    let live = project.store.live_ids();
    let branches = repo
        .refs_under("refs/heads/agent/")?
        .into_iter()
        .map(|name| name["refs/heads/".len()..].to_owned());
    found.extend(
        branches
            .filter(|it| JobId::of_branch(it).is_none_or(|id| !live.contains(&id)))
            .map(Caution::StrayBranch),
    );
    if let (Some(main), Ok(dir)) = (&repo.location.main, settings.worktree_dir.get())
        && main.join(dir).starts_with(&**main)
        && !dir
            .components()
            .any(|part| part == std::path::Component::ParentDir)
    {
        found.extend(nesting(main, &dir.to_string_lossy()));
    }
    Ok(found)
}

/// The tools that trip over worktrees inside the main checkout.
fn nesting(main: &Path, dir: &str) -> impl Iterator<Item = Caution> {
    let read = |name: &str| {
        String::from_utf8_lossy(&std::fs::read(main.join(name)).unwrap_or_default()).into_owned()
    };
    let jest = ["js", "cjs", "mjs", "ts", "json"]
        .map(|kind| read(&format!("jest.config.{kind}")))
        .concat();
    let package = read("package.json");
    let collects =
        (!jest.is_empty() || package.contains("jest")) && !(jest + &package).contains(dir);
    let cargo =
        read("Cargo.toml").contains("[workspace") || main.join(".cargo/config.toml").exists();
    let tools = [
        (!package.is_empty(), Caution::NodeLooksUp),
        (collects, Caution::JestLooksDown),
        (cargo, Caution::CargoLooksUp),
    ];
    tools
        .into_iter()
        .filter_map(|(bites, caution)| bites.then_some(caution))
}
