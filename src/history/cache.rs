//! A key-value cache in a JSON file. Saving keeps only the entries that this process looked up.
//! Losing the cache only costs time, so errors in reading or writing the file are ignored.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files;
use crate::store::Project;

pub struct Cache<T> {
    file: PathBuf,
    known: HashMap<String, T>,
    used: HashSet<String>,
    changed: bool,
}

impl<T: Clone + Serialize + DeserializeOwned> Cache<T> {
    pub fn open(project: &Project, name: &str) -> Self {
        let file = project.store.path("cache").join(name);
        let known = match files::read_json(&file) {
            Ok(Some(known)) => known,
            Ok(None) | Err(_) => HashMap::new(),
        };
        Self {
            file,
            known,
            used: HashSet::new(),
            changed: false,
        }
    }

    pub fn get(&mut self, key: &str) -> Option<T> {
        self.used.insert(key.to_owned());
        self.known.get(key).cloned()
    }

    pub fn put(&mut self, key: String, value: T) {
        self.known.insert(key, value);
        self.changed = true;
    }

    /// Writes the file if an entry was added, leaving out the entries that were never looked up.
    pub fn save(&mut self) {
        if !self.changed {
            return;
        }
        self.known.retain(|key, _| self.used.contains(key));
        if let Ok(bytes) = serde_json::to_vec(&self.known) {
            let _ = files::write(&self.file, bytes);
        }
    }
}
