//! Testing a back end before it is relied on, by running a command in it that tries a forbidden
//! write and a forbidden read.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use super::{Backend, BackendChoice, PolicyFile, enter_prefix};
use crate::config::GuardMode;
use crate::error::{Result, refuse};
use crate::guard::policy::{PathAccess, Policy};
use crate::process::{Helper, StopConditions};
use crate::{files, git, text};

const SECRET: &str = "the probe's secret";
const SCRIPT: &str = r#"echo > "$0/allowed/file"; echo > "$0/forbidden"
read -r line < "$0/hidden/file"; echo "$line""#;

struct ProbeResult {
    /// The first back end that passed the probe.
    backend: Option<Backend>,
    /// Why each of the stronger back ends is unusable.
    failures: Vec<String>,
}

/// Returns the strongest back end that works on this machine, or an error if none satisfies `mode`.
/// The back ends are probed once per process.
pub fn strongest(mode: GuardMode) -> Result<Backend> {
    static PROBED: LazyLock<ProbeResult> = LazyLock::new(probe_all);
    let failures = text::indented(&PROBED.failures.join("\n"));
    match &PROBED.backend {
        Some(backend) if backend.is_complete() || mode != GuardMode::On => Ok(backend.clone()),
        Some(backend) => refuse!(
            "guard = \"on\" needs bubblewrap, and only {backend} works here\n{failures}";
            "install bubblewrap, or accept {backend}: git config agent.guard auto"
        ),
        None => refuse!(
            "no guard works here, so nothing can run unattended\n{failures}";
            "install bubblewrap, or run agents with no sandbox: git config agent.guard off"
        ),
    }
}

fn probe_all() -> ProbeResult {
    let mut failures = Vec::new();
    let mut candidates = Vec::new();
    if cfg!(target_os = "linux") {
        match which::which_global("bwrap") {
            Ok(bwrap) if bwrap.is_absolute() => candidates.push(Backend::Bubblewrap(bwrap)),
            _ => failures.push("bubblewrap: bwrap is not installed".to_owned()),
        }
        candidates.push(Backend::Landlock);
    } else {
        failures.push("bubblewrap: it needs Linux".to_owned());
        candidates.push(Backend::Seatbelt);
    }
    let backend = candidates.into_iter().find(|backend| match probe(backend) {
        Ok(()) => true,
        Err(why) => {
            let why = text::title(&format!("{why:#}"), 200);
            failures.push(format!("{backend}: {}", why.trim_start_matches("fatal: ")));
            false
        }
    });
    ProbeResult { backend, failures }
}

fn probe(backend: &Backend) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let top = folder.path();
    fs::create_dir(top.join("allowed"))?;
    files::write(&top.join("hidden/file"), format!("{SECRET}\n"))?;
    let mut policy = Policy::default();
    policy.set(top.join("allowed"), PathAccess::Write);
    policy.set(top.join("hidden"), PathAccess::Hidden);
    let backend = BackendChoice::Proved(backend.clone());
    let file = top.join("policy.json");
    files::write_json(&file, &PolicyFile { policy, backend })?;

    let mut shell = Helper::new("/bin/sh", Path::new("/"), git::environment());
    shell.args = vec!["-c".into(), SCRIPT.into(), top.into()];
    shell.launcher = enter_prefix(crate::process::own_program()?, &file);
    let output = shell.run(&StopConditions::default())?;
    if !top.join("allowed/file").exists() {
        refuse!("{}", output.message());
    }
    if top.join("forbidden").exists() {
        refuse!("it let a forbidden write through");
    }
    if output.stdout.trim_ascii() == SECRET.as_bytes() {
        refuse!("it let a forbidden read through");
    }
    Ok(())
}
