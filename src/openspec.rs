//! OpenSpec changes as tasks: `openspec/changes/<id>/`. Archiving is left to the real program.

use std::collections::BTreeSet;

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Result, refuse};
use crate::files;
use crate::git::{self, Hooks, Oid, Repo, Worktree, git};
use crate::job::JobId;
use crate::process::Helper;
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

pub fn tasks_file(id: &JobId) -> PathBuf {
    folder(id).join("tasks.md")
}

pub fn exists(root: &Path, id: &JobId) -> bool {
    id.as_str() != "archive" && root.join(folder(id)).is_dir()
}

/// Whether a commit has the change.
pub fn is_in(repo: &Repo, commit: &Oid, id: &JobId) -> Result<bool> {
    Ok(id.as_str() != "archive" && repo.has_path(commit, &folder(id))?)
}

fn read(path: &Path) -> Result<Option<String>> {
    files::read_text(path, path.display(), MIB)
}

/// The progress in the change's `tasks.md`, if it has one.
pub fn tasks(root: &Path, id: &JobId) -> Result<Option<Tasks>> {
    Ok(read(&root.join(tasks_file(id)))?.map(|content| count_tasks(&content)))
}

/// What stands in the box of a task line, which is a list item that starts with a box.
fn task_mark(line: &str) -> Option<&str> {
    let item = without_bullet(line.trim_start())?;
    let (mark, rest) = item.trim_start().strip_prefix('[')?.split_once(']')?;
    let mark = mark.trim();
    let is_link = !mark.is_empty() && rest.starts_with(['(', '[']);
    if is_link || mark.chars().count() > 1 {
        return None;
    }
    Some(mark)
}

fn without_bullet(line: &str) -> Option<&str> {
    if line.starts_with(|c: char| c.is_ascii_digit()) {
        let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
        return after_number.strip_prefix(['.', ')']);
    }
    line.strip_prefix(['-', '*', '+'])
}

/// The lines of the tasks that are yet to be done, with their numbers.
pub fn unticked(content: &str) -> Vec<(usize, &str)> {
    let is_open = |line: &str| task_mark(line).is_some_and(|mark| !mark.eq_ignore_ascii_case("x"));
    (1..)
        .zip(content.lines().map(str::trim))
        .filter(|(_, line)| is_open(line))
        .collect()
}

pub fn count_tasks(content: &str) -> Tasks {
    let marks: Vec<_> = content.lines().filter_map(task_mark).collect();
    let ticked = marks.iter().filter(|mark| mark.eq_ignore_ascii_case("x"));
    Tasks {
        done: ticked.count(),
        total: marks.len(),
    }
}

/// The requirements that the change modifies or removes, each as `<capability>: <name>`. When two
/// changes share one, both archive, and the later silently wins.
pub fn touched_requirements(root: &Path, id: &JobId) -> Result<BTreeSet<String>> {
    let specs = root.join(folder(id)).join("specs");
    let mut touched = BTreeSet::new();
    if !specs.is_dir() {
        return Ok(touched);
    }
    for file in walkdir::WalkDir::new(&specs) {
        let file = file?.into_path();
        if !file.ends_with("spec.md") {
            continue;
        }
        let capability = file.strip_prefix(&specs)?.parent().unwrap_or(Path::new(""));
        for name in changed_requirements(&read(&file)?.unwrap_or_default()) {
            touched.insert(format!("{}: {name}", capability.display()));
        }
    }
    Ok(touched)
}

fn changed_requirements(spec: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut section = String::new();
    for line in spec.lines() {
        if let Some(heading) = line.strip_prefix("## ") {
            section = heading.trim().to_uppercase();
        } else if let Some(name) = line.strip_prefix("### Requirement:")
            && (section.starts_with("MODIFIED") || section.starts_with("REMOVED"))
        {
            names.push(name.trim());
        }
    }
    names
}

pub fn require_program(id: &JobId) -> Result<()> {
    if which::which("openspec").is_err() {
        refuse!(
            "'{id}' is an OpenSpec change, and 'openspec' is not on PATH";
            "npm install -g @fission-ai/openspec"
        );
    }
    Ok(())
}

/// `openspec archive --yes` waives unticked tasks, so they are refused here.
pub fn require_done(root: &Path, id: &JobId) -> Result<()> {
    if let Some(Tasks { done, total }) = tasks(root, id)?
        && done < total
    {
        refuse!(
            "'{id}' has {} of {total} tasks unticked", total - done;
            "finish them, or pass --allow-incomplete"
        );
    }
    Ok(())
}

/// Merges the change into the specs and files it, in a commit of its own. After a failure,
/// the caller resets the worktree.
pub fn archive(
    repo: &Repo,
    worktree: &Worktree,
    id: &JobId,
    message: &str,
    hooks: Hooks,
) -> Result<()> {
    let mut env = git::environment();
    env.set("OPENSPEC_TELEMETRY", "0");
    env.set("PWD", worktree.root());
    let mut openspec = Helper::new("openspec", worktree.root(), env);
    openspec.args = ["archive", id.as_str(), "--yes", "--json"]
        .map(Into::into)
        .into();
    let output = openspec.run(&repo.oversight)?;
    // Some versions exit 0 after a failure, so the folder has the last word.
    if !output.succeeded() || exists(worktree.root(), id) {
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let said = match report["status"][0]["message"].as_str() {
            Some(message) => message.to_owned(),
            None => output.said(),
        };
        refuse!(
            "openspec could not archive '{id}': {}", text::tail(&said, 2000);
            "'openspec validate {id}' says more"
        );
    }
    git!(worktree, "add", "--all", "--sparse", "--", "openspec").run()?;
    git!(worktree, "commit", "--quiet", "-m", message)
        .hooks(hooks)
        .run()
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
