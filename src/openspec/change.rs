//! One OpenSpec change: its files, its tasks, the requirements that it touches, and archiving it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::schema::{self, read};
use super::{TaskCounts, count_tasks};
use crate::error::{Result, refuse};
use crate::files::{self, Patterns};
use crate::git::{self, Oid, Repo};
use crate::process::{Helper, HelperOutput};
use crate::text;

/// The location of an OpenSpec change in a project. Its paths are relative to the top of a
/// worktree, which the methods take as `root`.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenSpecChange {
    pub id: String,
    /// The folder that contains `openspec/`. The path is empty except in a monorepo.
    #[serde(with = "crate::files::stored_path")]
    pub package: PathBuf,
    /// A pattern that matches the task lists, relative to the change's folder.
    tasks: String,
    /// Whether git ignores the change. If so, no commit has it, and each job gets its own copy.
    pub is_ignored: bool,
    /// For an ignored change, the digest of the job's copy at the time of copying.
    pub copied: Option<String>,
}

impl OpenSpecChange {
    pub fn new(id: &str, package: &Path) -> Self {
        Self {
            id: id.to_owned(),
            package: package.to_owned(),
            tasks: "tasks.md".to_owned(),
            is_ignored: false,
            copied: None,
        }
    }

    /// Sets the pattern for the task lists from the change's schema, if the schema gives one.
    pub fn read_schema(&mut self, root: &Path) -> Result<()> {
        if let Some(pattern) = schema::tasks_pattern(
            &root.join(self.openspec_folder()),
            &root.join(self.folder()),
        )? {
            self.tasks = pattern;
        }
        Ok(())
    }

    pub fn openspec_folder(&self) -> PathBuf {
        self.package.join("openspec")
    }

    pub fn folder(&self) -> PathBuf {
        self.openspec_folder()
            .join("changes")
            .join(self.id.as_str())
    }

    pub fn tasks_pattern(&self) -> &str {
        &self.tasks
    }

    pub fn exists(&self, root: &Path) -> bool {
        self.id.as_str() != "archive" && root.join(self.folder()).is_dir()
    }

    pub fn is_in(&self, repo: &Repo, commit: &Oid) -> Result<bool> {
        Ok(self.id.as_str() != "archive" && repo.has_path(commit, &self.folder())?)
    }

    pub fn is_task_list(&self, path: &Path) -> Result<bool> {
        let Ok(inside) = path.strip_prefix(self.folder()) else {
            return Ok(false);
        };
        Ok(Patterns::new("the change's schema", [format!("/{}", self.tasks)])?.has_file(inside))
    }

    /// Returns the paths of the change's files on disk, relative to `root`.
    pub(super) fn files(&self, root: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        if self.exists(root) {
            for entry in walkdir::WalkDir::new(root.join(self.folder())).sort_by_file_name() {
                let entry = entry?;
                if !entry.file_type().is_dir() {
                    paths.push(entry.path().strip_prefix(root)?.to_owned());
                }
            }
        }
        Ok(paths)
    }

    /// Returns a digest of the paths and contents of all the change's files.
    pub fn digest(&self, root: &Path) -> Result<String> {
        let mut all = String::new();
        for path in self.files(root)? {
            all += &format!(
                "{} {}\n",
                path.display(),
                text::digest(files::read(&root.join(&path))?.unwrap_or_default())
            );
        }
        Ok(text::digest(all))
    }

    /// Returns the path and content of each task list on disk.
    pub fn task_lists(&self, root: &Path) -> Result<Vec<(PathBuf, String)>> {
        let mut lists = Vec::new();
        for path in self.files(root)? {
            if self.is_task_list(&path)?
                && let Some(content) = read(&root.join(&path))?
            {
                lists.push((path, content));
            }
        }
        Ok(lists)
    }

    /// Returns the path and content of each task list in `commit`.
    pub fn task_lists_in(&self, repo: &Repo, commit: &Oid) -> Result<Vec<(PathBuf, String)>> {
        let mut lists = Vec::new();
        if self.is_in(repo, commit)? {
            for entry in repo.entries(commit, Some(&self.folder()))? {
                if entry.is_file() && self.is_task_list(&entry.path)? {
                    lists.push((entry.path, repo.blob_text(&entry.oid)?));
                }
            }
        }
        Ok(lists)
    }

    /// Counts the tasks in all the task lists. Returns `None` if the change has no task list.
    pub fn tasks(&self, root: &Path) -> Result<Option<TaskCounts>> {
        let lists: Vec<_> = self
            .task_lists(root)?
            .into_iter()
            .map(|(_, content)| content)
            .collect();
        if lists.is_empty() {
            return Ok(None);
        }
        Ok(Some(count_tasks(&lists.join("\n"))))
    }

    pub fn require_program(&self) -> Result<()> {
        if which::which("openspec").is_err() {
            refuse!(
                "'{}' is an OpenSpec change, and 'openspec' is not on PATH", self.id;
                "npm install -g @fission-ai/openspec"
            );
        }
        Ok(())
    }

    /// Returns an error if any task is unticked. `openspec archive --yes` skips that check.
    pub fn require_done(&self, root: &Path) -> Result<()> {
        if let Some(TaskCounts { done, total }) = self.tasks(root)?
            && done < total
        {
            refuse!(
                "'{}' has {} of {total} tasks unticked", self.id, total - done;
                "finish them, or pass --allow-incomplete"
            );
        }
        Ok(())
    }

    /// Runs `openspec archive`, which merges the change into the specs and moves it to the archive.
    /// `run` is the callback that starts the program.
    pub fn archive(
        &self,
        root: &Path,
        run: impl FnOnce(Helper) -> Result<HelperOutput>,
    ) -> Result<()> {
        let id = &self.id;
        let package: PathBuf = root.join(&self.package).components().collect();
        let mut env = git::environment();
        env.set("OPENSPEC_TELEMETRY", "0");
        env.set("PWD", &package);
        let mut openspec = Helper::new("openspec", &package, env);
        openspec.args = ["archive", id.as_str(), "--yes", "--json"]
            .map(Into::into)
            .into();
        let output = run(openspec)?;

        // Some versions exit 0 after a failure, so also check that the change's folder is gone.
        if !output.succeeded() || self.exists(root) {
            let report: serde_json::Value =
                serde_json::from_slice(&output.stdout).unwrap_or_default();
            let said = match report["status"][0]["message"].as_str() {
                Some(message) => message.to_owned(),
                None => output.message(),
            };
            refuse!(
                "openspec could not archive '{id}': {}", text::tail(&said, 2000);
                "'openspec validate {id}' says more"
            );
        }
        Ok(())
    }
}
