//! Keeps the entries of the trees that were read lately, by name. Without it, looking up each file
//! of a large folder would decompress and scan that folder's tree once for every file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use gix::ObjectId;

use crate::error::Result;
use crate::process::lock;

/// Once the cached trees have this many entries in all, the cache is emptied.
const ENTRY_LIMIT: usize = 200_000;

/// A tree's entries, each with its id and whether it is a tree too.
type Entries = Arc<HashMap<Vec<u8>, (ObjectId, bool)>>;

/// Clones share the cache.
#[derive(Clone, Default)]
pub(super) struct TreeCache(Arc<Mutex<Trees>>);

#[derive(Default)]
struct Trees {
    by_id: HashMap<ObjectId, Entries>,
    entry_count: usize,
}

impl TreeCache {
    /// Returns the id of the file or folder at `path` in a commit or a tree, if there is one.
    pub fn object_at(
        &self,
        gix: &gix::Repository,
        root: ObjectId,
        path: &Path,
    ) -> Result<Option<ObjectId>> {
        let mut found = None;
        let mut folder = Some(root);
        for name in path {
            let Some(tree) = folder else { return Ok(None) };
            let Some(&(id, is_tree)) = self.entries(gix, tree)?.get(name.as_encoded_bytes()) else {
                return Ok(None);
            };
            found = Some(id);
            folder = is_tree.then_some(id);
        }
        Ok(found)
    }

    fn entries(&self, gix: &gix::Repository, id: ObjectId) -> Result<Entries> {
        if let Some(entries) = lock(&self.0).by_id.get(&id) {
            return Ok(entries.clone());
        }
        let tree = gix.find_object(id)?.peel_to_tree()?;
        let mut entries = HashMap::new();
        for entry in tree.decode()?.entries {
            entries.insert(
                entry.filename.to_vec(),
                (entry.oid.to_owned(), entry.mode.is_tree()),
            );
        }
        let entries = Arc::new(entries);
        let mut trees = lock(&self.0);
        if trees.entry_count > ENTRY_LIMIT {
            *trees = Trees::default();
        }
        trees.entry_count += entries.len();
        trees.by_id.insert(id, entries.clone());
        Ok(entries)
    }
}
