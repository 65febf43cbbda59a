//! A cache of the commits that history walks have read, shared between walks.
//!
//! Landing many jobs walks the same commits once for each job, and those commits are loose object
//! files. gix's own cache would last for only one walk, since each walk gets a new gix handle.

use std::sync::{Arc, Mutex};

use gix::ObjectId;
use gix::object::Kind;
use gix::odb::pack::cache::Object;
use gix::odb::pack::cache::object::MemoryCappedHashmap;

use crate::process::lock;
use crate::text::MIB;

const SIZE: usize = 4 * MIB;

#[derive(Clone)]
pub(super) struct CommitCache(Arc<Mutex<MemoryCappedHashmap>>);

impl CommitCache {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(MemoryCappedHashmap::new(SIZE))))
    }

    /// Installs this cache as the object cache of a gix handle.
    pub fn install_in(&self, gix: &mut gix::Repository) {
        let cache = self.clone();
        gix.objects
            .set_object_cache(move || Box::new(cache.clone()));
    }
}

impl Object for CommitCache {
    fn put(&mut self, id: ObjectId, kind: Kind, data: &[u8]) {
        lock(&self.0).put(id, kind, data);
    }

    fn get(&mut self, id: &ObjectId, out: &mut Vec<u8>) -> Option<Kind> {
        lock(&self.0).get(id, out)
    }
}
