//! Reading trees and files out of the object store.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::git;
use super::{Oid, Repo};
use crate::error::{Result, WrapErr, refusal, refuse};
use crate::files;

/// A file, symlink or submodule in a tree.
pub struct TreeEntry {
    pub mode: u32,
    pub oid: Oid,
    pub path: PathBuf,
}

impl TreeEntry {
    /// Parses one record of `ls-tree -z`.
    fn parse(record: &[u8]) -> Option<Self> {
        let (fields, path) = record.split_once_str("\t")?;
        let fields: Vec<_> = fields.to_str().ok()?.split(' ').collect();
        let [mode, _kind, oid] = fields[..] else {
            return None;
        };
        Some(Self {
            mode: u32::from_str_radix(mode, 8).ok()?,
            oid: Oid::parse(oid)?,
            path: files::path_from_bytes(path),
        })
    }

    /// Whether the entry is a regular file, and not a symlink or a submodule.
    pub fn is_file(&self) -> bool {
        self.mode & 0o170000 == 0o100000
    }
}

impl Repo {
    /// Whether the object exists. An object that no ref can reach may have been pruned.
    pub fn has_object(&self, oid: &Oid) -> Result<bool> {
        match self.gix() {
            Some(gix) => Ok(gix.try_find_header(oid.for_gix())?.is_some()),
            None => Ok(git!(self, "cat-file", "-e", oid).text_if_any()?.is_some()),
        }
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        let context = || format!("cannot read commit {commit}");
        let Some(gix) = self.gix() else {
            let tree = git!(self, "rev-parse", "--verify", format!("{commit}^{{tree}}")).oid();
            return tree.wrap_err_with(context);
        };
        let commit = gix.find_commit(commit.for_gix()).wrap_err_with(context)?;
        Ok(commit.tree_id()?.detach().into())
    }

    /// Returns the size of an object in bytes.
    pub fn size_of(&self, oid: &Oid) -> Result<u64> {
        match self.gix() {
            Some(gix) => Ok(gix.find_header(oid.for_gix())?.size()),
            None => Ok(git!(self, "cat-file", "-s", oid).text()?.parse()?),
        }
    }

    pub(super) fn content_of(&self, oid: &Oid) -> Result<Vec<u8>> {
        match self.gix() {
            Some(gix) => Ok(gix.find_object(oid.for_gix())?.detach().data),
            None => git!(self, "cat-file", "-p", oid).bytes(),
        }
    }

    /// Returns the folder in which Git LFS stores the contents of files.
    pub fn lfs_objects(&self) -> Result<PathBuf> {
        let storage = self.config()?.get("lfs.storage").unwrap_or("lfs");
        Ok(self.common().join(storage).join("objects"))
    }

    pub fn write_blob(&self, content: impl Into<Vec<u8>>) -> Result<Oid> {
        git!(self, "hash-object", "-w", "--stdin")
            .input(content)
            .oid()
    }

    /// Returns the blobs added by the commits that are reachable from `tip` but not from `others`.
    /// Each blob comes with one of its paths.
    pub fn new_blobs(&self, tip: &Oid, others: &[Oid]) -> Result<Vec<(Oid, PathBuf)>> {
        let listing = git!(self, "rev-list", "--objects", "--filter=object:type=blob")
            .arg(tip)
            .arg("--not")
            .args(others)
            .bytes()?;
        let mut blobs = Vec::new();
        for (oid, path) in listing
            .split(|&byte| byte == b'\n')
            .filter_map(|line| line.split_once_str(" "))
        {
            blobs.extend(Oid::parse(oid).map(|oid| (oid, files::path_from_bytes(path))));
        }
        Ok(blobs)
    }

    /// Returns the id of the file or folder at `path` in a commit or a tree, if there is one.
    pub fn object_at(&self, tree: &Oid, path: &Path) -> Result<Option<Oid>> {
        let Some(gix) = self.gix() else {
            let mut name = OsString::from(format!("{tree}:"));
            name.push(path);
            return git!(self, "rev-parse", "--verify", "-q", name).oid_if_any();
        };
        let found = self.tree_cache.object_at(&gix, tree.for_gix(), path)?;
        Ok(found.map(Oid::from))
    }

    pub fn has_path(&self, tree: &Oid, path: &Path) -> Result<bool> {
        Ok(self.object_at(tree, path)?.is_some())
    }

    /// Lists the files of a tree recursively, or only those in the folder `under`.
    pub fn entries(&self, tree: &Oid, under: Option<&Path>) -> Result<Vec<TreeEntry>> {
        let list = git!(self, "ls-tree", "-r", "-z", "--full-tree", tree, "--").args(under);
        let mut entries = Vec::new();
        for record in list.records()? {
            let Some(entry) = TreeEntry::parse(&record) else {
                refuse!("cannot read what git ls-tree printed");
            };
            entries.push(entry);
        }
        Ok(entries)
    }

    /// Calls `take` with each blob's index in `oids` and its content, in order. One git process
    /// reads them all.
    pub fn read_blobs(
        &self,
        oids: &[&Oid],
        mut take: impl FnMut(usize, &mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        if oids.is_empty() {
            return Ok(());
        }
        let wanted: String = oids.iter().map(|oid| format!("{oid}\n")).collect();
        let mut stream = BufReader::new(git!(self, "cat-file", "--batch").input(wanted).stream()?);
        for (position, oid) in oids.iter().enumerate() {
            // Git prints a line `<oid> blob <size>`, then the content, then a newline.
            let mut header = String::new();
            stream.read_line(&mut header)?;
            let size = header.trim_end().rsplit(' ').next().unwrap_or_default();
            let size = size
                .parse()
                .map_err(|_| refusal!("object {oid} is missing"))?;
            let mut content = stream.by_ref().take(size);
            take(position, &mut content)?;
            std::io::copy(&mut content, &mut std::io::sink())?;
            stream.skip_until(b'\n')?;
        }
        // Reading to the end lets git be reaped.
        std::io::copy(&mut stream, &mut std::io::sink())?;
        Ok(())
    }

    /// Passes the content of a file in `commit` to `take`, and returns the result. Returns `None`
    /// if the commit has no such file.
    pub fn read_file<T>(
        &self,
        commit: &Oid,
        path: &Path,
        take: impl Fn(&mut dyn Read) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(blob) = self.object_at(commit, path)? else {
            return Ok(None);
        };
        let mut made = None;
        self.read_blobs(&[&blob], |_, content| {
            made = Some(take(content)?);
            Ok(())
        })?;
        Ok(made)
    }
}
