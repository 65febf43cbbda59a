//! The requirements that an OpenSpec change modifies or removes.
//!
//! Archiving replaces each such requirement with the change's own text. If the requirement has been
//! edited since the change was written, that edit would be erased.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::OpenSpecChange;
use super::schema::read;
use crate::error::{Result, refuse};
use crate::git::{Oid, Repo, git};
use crate::text;

/// One file of a change's `specs/` folder.
struct Delta {
    /// The file's own path.
    path: PathBuf,
    /// The path of the spec that it changes.
    spec: PathBuf,
    capability: PathBuf,
    /// The names of the requirements that it modifies or removes.
    requirements: Vec<String>,
}

impl Delta {
    /// Returns the requirements whose text differs between two versions of the spec.
    fn edited_between(&self, then: &str, now: &str) -> Vec<String> {
        let differs = |name: &&String| requirement_text(then, name) != requirement_text(now, name);
        self.requirements
            .iter()
            .filter(differs)
            .map(|name| self.label(name))
            .collect()
    }

    fn label(&self, requirement: &str) -> String {
        format!("{}: {requirement}", self.capability.display())
    }
}

impl OpenSpecChange {
    /// Returns the requirements that the change modifies or removes, as `<capability>: <name>`.
    pub fn touched_requirements(&self, root: &Path) -> Result<BTreeSet<String>> {
        let mut touched = BTreeSet::new();
        for delta in self.deltas(root)? {
            touched.extend(delta.requirements.iter().map(|name| delta.label(name)));
        }
        Ok(touched)
    }

    /// Fails if archiving the change would erase an edit to a requirement. `root` has `commit` checked
    /// out. Each delta counts as written against the spec in the last commit that touched the delta.
    pub fn require_current(&self, repo: &Repo, root: &Path, commit: &Oid) -> Result<()> {
        let mut edited = Vec::new();
        for delta in self.deltas(root)? {
            let last_written = git!(repo, "rev-list", "-1", commit, "--", &delta.path)
                .env("GIT_LITERAL_PATHSPECS", "1");
            if let Some(written) = last_written.oids()?.pop() {
                edited.extend(delta.edited_between(
                    &repo.text_at(&written, &delta.spec)?,
                    &repo.text_at(commit, &delta.spec)?,
                ));
            }
        }
        self.refuse_if_any(&edited)
    }

    /// Like [`Self::require_current`], for a change that git ignores. It counts as written against
    /// the specs in the job's worktree, and is to be archived in `checkout`.
    pub fn require_current_in(&self, worktree: &Path, checkout: &Path) -> Result<()> {
        let mut edited = Vec::new();
        for delta in self.deltas(checkout)? {
            let spec_in =
                |root: &Path| read(&root.join(&delta.spec)).map(Option::unwrap_or_default);
            edited.extend(delta.edited_between(&spec_in(worktree)?, &spec_in(checkout)?));
        }
        self.refuse_if_any(&edited)
    }

    fn refuse_if_any(&self, edited: &[String]) -> Result<()> {
        if !edited.is_empty() {
            refuse!(
                "since the change was written, the specs have changed in {}, and archiving would erase \
                 that. Rewrite those requirements in {}/specs/, starting from their text in {}/specs/.",
                text::listed(edited.iter().map(|label| format!("'{label}'"))),
                self.folder().display(),
                self.openspec_folder().display();
                "'git agent run {}' hands that to its agent", self.id
            );
        }
        Ok(())
    }

    fn deltas(&self, root: &Path) -> Result<Vec<Delta>> {
        let mut deltas = Vec::new();
        for path in self.files(root)? {
            if let Ok(inside) = path.strip_prefix(self.folder().join("specs"))
                && inside.ends_with("spec.md")
                && let Some(capability) = inside.parent()
            {
                deltas.push(Delta {
                    spec: self.openspec_folder().join("specs").join(inside),
                    capability: self.package.join(capability),
                    requirements: changed_requirements(
                        &read(&root.join(&path))?.unwrap_or_default(),
                    ),
                    path,
                });
            }
        }
        Ok(deltas)
    }
}

fn changed_requirements(spec: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut section = String::new();
    for line in spec.lines() {
        if let Some(heading) = line.strip_prefix("## ") {
            section = heading.trim().to_uppercase();
        } else if let Some(name) = line.strip_prefix("### Requirement:")
            && (section.starts_with("MODIFIED") || section.starts_with("REMOVED"))
        {
            names.push(name.trim().to_owned());
        }
    }
    names
}

/// Returns the words of a requirement and its scenarios, so that layout makes no difference.
fn requirement_text<'a>(spec: &'a str, name: &str) -> Vec<&'a str> {
    let is_heading =
        |line: &&str| line.strip_prefix("### Requirement:").map(str::trim) == Some(name);
    let lines = spec.lines().skip_while(|line| !is_heading(line)).skip(1);
    let body = lines.take_while(|line| !line.starts_with("## ") && !line.starts_with("### "));
    body.flat_map(str::split_whitespace).collect()
}
