//! What one stage may do, as data. Each back end translates it, and none adds rules of its own
//! about the user's files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    /// No reading, writing or connecting.
    Hidden,
    /// No connecting to the sockets here. A back end may hide the path to achieve that.
    NoSockets,
    Read,
    Write,
}

/// The access to a path and to everything below it, unless a deeper rule says otherwise.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    #[serde(with = "any_bytes")]
    pub path: PathBuf,
    pub access: Access,
}

/// Shows one file or folder at the path of another. Only bubblewrap can do that.
#[derive(Serialize, Deserialize)]
pub struct Mount {
    #[serde(with = "any_bytes")]
    pub source: PathBuf,
    #[serde(with = "any_bytes")]
    pub target: PathBuf,
    pub is_writable: bool,
}

/// A symlink in a hidden folder. Only bubblewrap can make one.
#[derive(Serialize, Deserialize)]
pub struct Link {
    #[serde(with = "any_bytes")]
    pub path: PathBuf,
    #[serde(with = "any_bytes")]
    pub target: PathBuf,
}

/// Limits that the kernel enforces.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Limits {
    /// Processes and threads of this stage, where the kernel can count them apart.
    pub own_tasks: Option<u64>,
    /// Processes and threads of the user in all, where it can't.
    pub users_tasks: Option<u64>,
    /// The size of any one file, in bytes.
    pub file_size: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Policy {
    /// Sorted, so a folder comes before what is in it. A path with no rule can only be read.
    rules: Vec<Rule>,
    pub mounts: Vec<Mount>,
    pub links: Vec<Link>,
    /// For back ends that deny a hidden file and can't make it vanish: the files that tools look
    /// for above their project, and fail on if they can't read them.
    looked_up: Vec<Rule>,
    /// The names of the environment variables that the stage doesn't get.
    pub withheld: Vec<String>,
    pub limits: Limits,
}

impl Policy {
    /// Replaces any earlier rule for the same path. The rule applies to the target of a symlink,
    /// and there is none for a path that doesn't exist.
    pub fn set(&mut self, path: impl AsRef<Path>, access: Access) {
        if let Ok(path) = path.as_ref().canonicalize() {
            self.insert(Rule { path, access });
        }
    }

    /// The same, but it never takes away access that the path has.
    pub fn widen(&mut self, path: impl AsRef<Path>, access: Access) {
        if let Ok(path) = path.as_ref().canonicalize()
            && self.access(&path) < access
        {
            self.insert(Rule { path, access });
        }
    }

    /// The same, but it never gives access that the path lacks.
    pub fn narrow(&mut self, path: impl AsRef<Path>, access: Access) {
        if let Ok(path) = path.as_ref().canonicalize()
            && self.access(&path) >= access
        {
            self.insert(Rule { path, access });
        }
    }

    fn insert(&mut self, rule: Rule) {
        match self.rules.binary_search_by(|old| old.path.cmp(&rule.path)) {
            Ok(position) => self.rules[position] = rule,
            Err(position) => self.rules.insert(position, rule),
        }
    }

    pub fn allow_lookup(&mut self, path: PathBuf) {
        let access = Access::Read;
        self.looked_up.push(Rule { path, access });
    }

    /// The policy for a back end that can't make files vanish.
    pub fn with_lookups(mut self) -> Self {
        for rule in std::mem::take(&mut self.looked_up) {
            self.widen(rule.path, rule.access);
        }
        self
    }

    /// `path` has no symlinks in it.
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors()
            .find_map(|folder| self.rule_for(folder))
            .map_or(Access::Read, |rule| rule.access)
    }

    pub fn rule_for(&self, path: &Path) -> Option<&Rule> {
        let found = self
            .rules
            .binary_search_by(|rule| rule.path.as_path().cmp(path));
        found.ok().map(|position| &self.rules[position])
    }

    pub fn has_rule_at_or_below(&self, folder: &Path) -> bool {
        self.rules.iter().any(|rule| rule.path.starts_with(folder))
    }

    /// The rules that make a difference, outermost first. Under `wrap` a path may be missing on
    /// the machine that the stage runs on.
    pub fn rules(&self) -> Vec<&Rule> {
        let differs = |rule: &&Rule| match rule.path.parent() {
            Some(parent) => self.access(parent) != rule.access,
            None => rule.access != Access::Read,
        };
        let rules = self.rules.iter().filter(differs);
        rules.filter(|rule| rule.path.exists()).collect()
    }
}

/// A path need not be UTF-8, which JSON's strings are.
mod any_bytes {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}
