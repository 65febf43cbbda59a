//! The policy: what one stage may do, as data. Each back end translates the policy, and adds no
//! rules of its own about the user's files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What a stage may do with a path. The variants are ordered from least to most access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PathAccess {
    /// No reading, writing or connecting.
    Hidden,
    /// No connecting to sockets at or below the path. A back end may hide the path to achieve that.
    NoSockets,
    Read,
    Write,
}

/// The access to a path and to everything below it, unless a deeper rule says otherwise.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathRule {
    #[serde(with = "crate::files::stored_path")]
    pub path: PathBuf,
    pub access: PathAccess,
}

/// A bind mount, which makes `source` appear at `target`. Only bubblewrap applies these.
#[derive(Serialize, Deserialize)]
pub struct Mount {
    #[serde(with = "crate::files::stored_path")]
    pub source: PathBuf,
    #[serde(with = "crate::files::stored_path")]
    pub target: PathBuf,
    pub is_writable: bool,
}

/// A symlink to create inside a hidden folder. Only bubblewrap applies these.
#[derive(Serialize, Deserialize)]
pub struct Symlink {
    #[serde(with = "crate::files::stored_path")]
    pub path: PathBuf,
    #[serde(with = "crate::files::stored_path")]
    pub target: PathBuf,
}

/// Limits that the kernel enforces.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ResourceLimits {
    /// The limit on this stage's processes and threads. It is used by a back end in which the
    /// kernel counts them separately from the user's others.
    pub own_tasks: Option<u64>,
    /// The limit on all of the user's processes and threads. It is used by the other back ends.
    pub users_tasks: Option<u64>,
    /// The size of any one file, in bytes.
    pub file_size: Option<u64>,
}

/// The paths, environment variables and resources that one stage may use.
#[derive(Default, Serialize, Deserialize)]
pub struct Policy {
    /// Sorted by path, so a folder comes before its contents. A path that no rule covers is
    /// read-only.
    rules: Vec<PathRule>,
    pub mounts: Vec<Mount>,
    pub links: Vec<Symlink>,
    /// Files that tools search for in the folders above their project, and fail on if the file is
    /// visible but unreadable. These are made readable for the back ends that can deny access to a
    /// file but can't make it invisible.
    looked_up: Vec<PathRule>,
    /// The names of the environment variables that the stage doesn't get.
    pub withheld: Vec<String>,
    pub limits: ResourceLimits,
}

impl Policy {
    /// Sets the access to `path`, replacing any earlier rule for the same path. If `path` is a
    /// symlink, the rule applies to its target. If `path` doesn't exist, no rule is added.
    pub fn set(&mut self, path: impl AsRef<Path>, access: PathAccess) {
        if let Ok(path) = path.as_ref().canonicalize() {
            self.insert(PathRule { path, access });
        }
    }

    /// Like [`Self::set`], but never takes away access that the path already has.
    pub fn widen(&mut self, path: impl AsRef<Path>, access: PathAccess) {
        if let Ok(path) = path.as_ref().canonicalize()
            && self.access(&path) < access
        {
            self.insert(PathRule { path, access });
        }
    }

    /// Like [`Self::set`], but never grants access that the path lacks.
    pub fn narrow(&mut self, path: impl AsRef<Path>, access: PathAccess) {
        if let Ok(path) = path.as_ref().canonicalize()
            && self.access(&path) >= access
        {
            self.insert(PathRule { path, access });
        }
    }

    fn insert(&mut self, rule: PathRule) {
        match self.rules.binary_search_by(|old| old.path.cmp(&rule.path)) {
            Ok(position) => self.rules[position] = rule,
            Err(position) => self.rules.insert(position, rule),
        }
    }

    /// Marks a hidden file as one that must stay readable if the back end can't make it invisible.
    pub fn allow_lookup(&mut self, path: PathBuf) {
        let access = PathAccess::Read;
        self.looked_up.push(PathRule { path, access });
    }

    /// Returns the policy with its looked-up files made readable. This is for a back end that can't
    /// make files invisible.
    pub fn with_lookups(mut self) -> Self {
        for rule in std::mem::take(&mut self.looked_up) {
            self.widen(rule.path, rule.access);
        }
        self
    }

    /// Returns the access that the deepest rule at or above `path` gives. `path` must be canonical.
    pub fn access(&self, path: &Path) -> PathAccess {
        path.ancestors()
            .find_map(|folder| self.rule_for(folder))
            .map_or(PathAccess::Read, |rule| rule.access)
    }

    pub fn rule_for(&self, path: &Path) -> Option<&PathRule> {
        let found = self
            .rules
            .binary_search_by(|rule| rule.path.as_path().cmp(path));
        found.ok().map(|position| &self.rules[position])
    }

    pub fn has_rule_at_or_below(&self, folder: &Path) -> bool {
        self.rules.iter().any(|rule| rule.path.starts_with(folder))
    }

    /// Returns the rules to enforce, outermost first. A rule is left out if it repeats the access
    /// of its parent folder, or if its path is missing, as it may be on another machine under
    /// `wrap`.
    pub fn rules(&self) -> Vec<&PathRule> {
        let differs = |rule: &&PathRule| match rule.path.parent() {
            Some(parent) => self.access(parent) != rule.access,
            None => rule.access != PathAccess::Read,
        };
        let rules = self.rules.iter().filter(differs);
        rules.filter(|rule| rule.path.exists()).collect()
    }
}
