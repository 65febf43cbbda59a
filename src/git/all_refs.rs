//! Lists every ref with its target. Each stage needs this list for its private git directory, and
//! git takes 20 ms for 10,000 refs, so the refs are read through gix where possible.

use std::collections::BTreeMap;

use gix::bstr::{BString, ByteSlice};
use gix::refs::Target;

use super::Repo;
use super::git;
use crate::error::Result;

/// What a ref points at.
pub enum RefTarget {
    /// An object's id, in hexadecimal.
    Object(BString),
    /// The name of another ref.
    Symbolic(BString),
}

impl Repo {
    /// Returns every ref, keyed by its full name. An unreadable ref is skipped, as git skips it.
    pub fn all_refs(&self) -> Result<BTreeMap<BString, RefTarget>> {
        let Some(repo) = self.gix() else {
            return self.all_refs_by_git();
        };
        // Loose refs are read before packed ones, so a ref that git is packing at this moment is
        // seen in at least one of the two places.
        let loose: Vec<_> = repo.refs.loose_iter()?.flatten().collect();
        let mut refs = Vec::new();
        if let Some(packed) = repo.refs.open_packed_buffer()? {
            for entry in packed.iter()?.flatten() {
                let target = RefTarget::Object(entry.target.to_owned());
                refs.push((entry.name.as_bstr().to_owned(), target));
            }
        }
        let mut refs = BTreeMap::from_iter(refs);
        for entry in loose {
            let target = match entry.target {
                Target::Object(id) => RefTarget::Object(id.to_string().into()),
                Target::Symbolic(name) => RefTarget::Symbolic(name.into_inner()),
            };
            refs.insert(entry.name.into_inner(), target);
        }
        Ok(refs)
    }

    fn all_refs_by_git(&self) -> Result<BTreeMap<BString, RefTarget>> {
        let format = "--format=%(refname) %(objectname) %(symref)";
        let listing = git!(self, "for-each-ref", format).bytes()?;
        let mut refs = BTreeMap::new();
        for line in listing.lines() {
            match line.split_str(" ").collect::<Vec<_>>()[..] {
                [name, id, b""] => refs.insert(name.into(), RefTarget::Object(id.into())),
                [name, _, other] => refs.insert(name.into(), RefTarget::Symbolic(other.into())),
                _ => None,
            };
        }
        Ok(refs)
    }
}
