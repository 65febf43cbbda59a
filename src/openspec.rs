//! OpenSpec changes as tasks: `openspec/changes/<id>/`. Archiving is left to the real program.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{AtPath, Result, refusal, refuse};
use crate::files;
use crate::git::{self, Worktree};
use crate::job::JobId;
use crate::text::{self, MIB};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Tasks {
    pub done: usize,
    pub total: usize,
}

/// The change's folder, from the top of a worktree.
pub fn folder(id: &JobId) -> PathBuf {
    Path::new("openspec/changes").join(id.as_str())
}

pub fn exists(root: &Path, id: &JobId) -> bool {
    id.as_str() != "archive" && root.join(folder(id)).is_dir()
}

fn read(path: &Path) -> Result<Option<String>> {
    let file = files::optional(fs::File::open(path)).at(path)?;
    file.map(|file| text::read(file, path.display(), MIB))
        .transpose()
}

/// The progress in the change's `tasks.md`, if it has one.
pub fn tasks(root: &Path, id: &JobId) -> Result<Option<Tasks>> {
    Ok(read(&root.join(folder(id)).join("tasks.md"))?.map(|content| count_tasks(&content)))
}

/// Whether a line is a ticked task, if it is a task: a list item that starts with a box.
fn tick(line: &str) -> Option<bool> {
    let line = line.trim_start();
    let numbered = line
        .strip_prefix(|c: char| c.is_ascii_digit())
        .and_then(|rest| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit())
                .strip_prefix(['.', ')'])
        });
    let (mark, rest) = line
        .strip_prefix(['-', '*', '+'])
        .or(numbered)?
        .trim_start()
        .strip_prefix('[')?
        .split_once(']')?;
    let is_link = !mark.trim().is_empty() && rest.starts_with(['(', '[']);
    (mark.trim().chars().count() <= 1 && !is_link).then(|| mark.trim().eq_ignore_ascii_case("x"))
}

fn count_tasks(content: &str) -> Tasks {
    let ticks: Vec<_> = content.lines().filter_map(tick).collect();
    Tasks {
        done: ticks.iter().filter(|&&done| done).count(),
        total: ticks.len(),
    }
}

/// The requirements that the change modifies or removes, each as `<capability>: <name>`. When two
/// changes share one, both archive, and the later silently wins.
pub fn touched_requirements(root: &Path, id: &JobId) -> BTreeSet<String> {
    let specs = root.join(folder(id)).join("specs");
    let mut touched = BTreeSet::new();
    for file in walkdir::WalkDir::new(&specs)
        .into_iter()
        .flatten()
        .filter(|file| file.file_name() == "spec.md")
    {
        let capability = file
            .path()
            .strip_prefix(&specs)
            .ok()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""));
        let mut changing = false;
        for line in read(file.path()).ok().flatten().unwrap_or_default().lines() {
            if let Some(section) = line.strip_prefix("## ") {
                changing = ["MODIFIED", "REMOVED"]
                    .iter()
                    .any(|word| section.trim().to_uppercase().starts_with(word));
            } else if let Some(name) = line.strip_prefix("### Requirement:").filter(|_| changing) {
                touched.insert(format!("{}: {}", capability.display(), name.trim()));
            }
        }
    }
    touched
}

pub fn require_program(id: &JobId) -> Result<()> {
    if which::which("openspec").is_err() {
        refuse!("'{id}' is an OpenSpec change, and 'openspec' is not on PATH"; "npm install -g @fission-ai/openspec");
    }
    Ok(())
}

/// `openspec archive --yes` waives unticked tasks, so that gate is here.
pub fn require_done(root: &Path, id: &JobId, allow_incomplete: bool) -> Result<()> {
    match tasks(root, id)? {
        Some(Tasks { done, total }) if done < total && !allow_incomplete => {
            refuse!("'{id}' has {} of {total} tasks unticked", total - done; "finish them, or pass --allow-incomplete")
        }
        _ => Ok(()),
    }
}

/// Merges the change into the specs and files it, in a commit `archive: <id>`. After a failure,
/// the caller resets the worktree.
pub fn archive(worktree: &Worktree, id: &JobId, verify: bool) -> Result<()> {
    let mut env = git::environment();
    env.set("OPENSPEC_TELEMETRY", "0");
    env.set("PWD", worktree.root());
    let command = env.apply(&duct::cmd!(
        "openspec",
        "archive",
        id.as_str(),
        "--yes",
        "--json"
    ));
    let output = command
        .dir(worktree.root())
        .stdin_null()
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .run()?;
    // Some versions exit 0 after a failure, so the folder has the last word.
    if !output.status.success() || exists(worktree.root(), id) {
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let raw = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let said = report["status"][0]["message"]
            .as_str()
            .unwrap_or(raw.trim());
        return Err(
            refusal!("openspec could not archive '{id}': {}", text::tail(said, 2000); "'openspec validate {id}' says more"),
        );
    }
    git::git!(worktree, "add", "--all", "--sparse", "--", "openspec").run()?;
    git::git!(
        worktree,
        "commit",
        "--quiet",
        "-m",
        format!("archive: {id}")
    )
    .arg_if(!verify, "--no-verify")
    .run()
    .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn task_lines_are_counted_as_openspec_counts_them() {
        let content = "# Tasks\n- [x] a\n  * [X] b\n\t-[ ] c\n- [ ]\n- [link](x)\n[x] no bullet\n12. [x] d\n+ [~] e\n- [1](x)\n";
        assert_eq!(count_tasks(content), Tasks { done: 3, total: 6 });
    }
}
