//! Testing a back end before it is relied on, by running a command in it that tries a forbidden
//! write and a forbidden read.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use super::{Backend, Choice, Instructions};
use crate::config::GuardMode;
use crate::error::{Result, refuse};
use crate::guard::policy::{Access, Policy};
use crate::process::{Helper, Oversight};
use crate::{files, git, guard, text};

const SECRET: &str = "the probe's secret";
const SCRIPT: &str = r#"echo > "$0/allowed/file"; echo > "$0/forbidden"
read -r line < "$0/hidden/file"; echo "$line""#;

struct Probed {
    /// The first back end that passed the probe.
    backend: Option<Backend>,
    /// Why each of the stronger back ends is unusable.
    obstacles: Vec<String>,
}

/// Returns the strongest back end that works on this machine, or an error if none satisfies `mode`.
/// The back ends are probed once per process.
pub fn strongest(mode: GuardMode) -> Result<Backend> {
    static PROBED: LazyLock<Probed> = LazyLock::new(probe_all);
    let obstacles = text::indented(&PROBED.obstacles.join("\n"));
    match &PROBED.backend {
        Some(backend) if backend.is_complete() || mode != GuardMode::On => Ok(backend.clone()),
        Some(backend) => refuse!(
            "guard = \"on\" needs bubblewrap, and only {backend} works here\n{obstacles}";
            "install bubblewrap, or accept {backend}: git config agent.guard auto"
        ),
        None => refuse!(
            "no guard works here, so nothing can run unattended\n{obstacles}";
            "install bubblewrap, or let agents do whatever you can: git config agent.guard off"
        ),
    }
}

fn probe_all() -> Probed {
    let mut obstacles = Vec::new();
    let mut candidates = Vec::new();
    if cfg!(target_os = "linux") {
        match which::which_global("bwrap") {
            Ok(bwrap) if bwrap.is_absolute() => candidates.push(Backend::Bubblewrap(bwrap)),
            _ => obstacles.push("bubblewrap: bwrap is not installed".to_owned()),
        }
        candidates.push(Backend::Landlock);
    } else {
        obstacles.push("bubblewrap: it needs Linux".to_owned());
        candidates.push(Backend::Seatbelt);
    }
    let backend = candidates.into_iter().find(|backend| match probe(backend) {
        Ok(()) => true,
        Err(why) => {
            let why = text::title(&format!("{why:#}"), 200);
            obstacles.push(format!("{backend}: {}", why.trim_start_matches("fatal: ")));
            false
        }
    });
    Probed { backend, obstacles }
}

fn probe(backend: &Backend) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let top = folder.path();
    fs::create_dir(top.join("allowed"))?;
    files::write(&top.join("hidden/file"), format!("{SECRET}\n"))?;
    let mut policy = Policy::default();
    policy.set(top.join("allowed"), Access::Write);
    policy.set(top.join("hidden"), Access::Hidden);
    let backend = Choice::Proved(backend.clone());
    let file = top.join("policy.json");
    files::write_json(&file, &Instructions { policy, backend })?;

    let mut shell = Helper::new("/bin/sh", Path::new("/"), git::environment());
    shell.args = vec!["-c".into(), SCRIPT.into(), top.into()];
    shell.launcher = guard::launcher(crate::process::own_program()?, &file);
    let output = shell.run(&Oversight::default())?;
    if !top.join("allowed/file").exists() {
        refuse!("{}", output.said());
    }
    if top.join("forbidden").exists() {
        refuse!("it let a forbidden write through");
    }
    if output.stdout.trim_ascii() == SECRET.as_bytes() {
        refuse!("it let a forbidden read through");
    }
    Ok(())
}
