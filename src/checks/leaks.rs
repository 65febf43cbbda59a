//! The ways in which a check could still reach the main checkout, which a run without the guard
//! warns of.

use super::Exam;
use crate::config::Settings;
use crate::error::Result;
use crate::files;
use crate::job::{Job, Leak, Project};
use crate::stage::{redirect, virtualenv};

pub fn leaks(project: &Project, settings: &Settings, job: &Job) -> Result<Vec<Leak>> {
    let repo = &project.repo;
    let checks = Exam::of_jobs(settings, [job]).checks()?;
    let mut leaks = Vec::new();
    if checks.is_empty() {
        return Ok(leaks);
    }
    // The guard hides the checkout.
    if settings.is_guarded() {
        return Ok(leaks);
    }
    let variables = redirect::leaking_variables(repo, &job.base.require_tip(repo)?)?;
    leaks.extend(variables.into_iter().map(Leak::Variable));

    if let Some(main) = &repo.location.main
        && main.join("node_modules").is_dir()
        && main.join("package.json").exists()
        && project
            .folder_of(job)
            .strip_prefix(&**main)
            .is_ok_and(files::stays_inside)
    {
        leaks.push(Leak::NodeModules);
    }

    let bypasses = |command: &str| {
        command.contains("PYTHONPATH=")
            || command.contains("python -I")
            || command.contains("python3 -I")
    };
    if checks.iter().any(|check| bypasses(&check.run)) && virtualenv::has_editable_install(repo)? {
        leaks.push(Leak::PythonPath);
    }

    let setup = settings.setup.get()?.join("\n");
    if setup.contains("pip install")
        && !setup.contains("venv")
        && virtualenv::active().is_some()
        && virtualenv::of_checkout(repo)?.is_none()
    {
        leaks.push(Leak::SharedVirtualenv);
    }
    Ok(leaks)
}
