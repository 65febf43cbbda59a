//! Importing the objects that a stage has written into the real repository.

use std::fs::{self, File};
use std::path::Path;

use walkdir::WalkDir;

use super::PrivateGit;
use crate::error::{AtPath, Result};
use crate::files;
use crate::git::{self, Git, Oid, git};

impl PrivateGit<'_> {
    /// Returns the ids of all objects in the private store, loose or packed.
    pub(super) fn private_objects(&self) -> Result<Vec<Oid>> {
        let mut objects = Vec::new();
        for folder in files::children(&self.git_dir().join("objects"))? {
            if !folder.is_dir() {
                continue;
            }
            for file in files::children(&folder)? {
                if file.extension().is_some_and(|ending| ending == "idx") {
                    objects.extend(self.objects_in_pack(&file)?);
                } else {
                    objects.extend(Oid::parse(
                        [files::name(&folder), files::name(&file)].concat(),
                    ));
                }
            }
        }
        Ok(objects)
    }

    fn objects_in_pack(&self, index: &Path) -> Result<Vec<Oid>> {
        let listing = git!(self.project.repo, "show-index")
            .input_file(File::open(index))
            .text()?;
        // Each line is an offset, an object id and a checksum.
        let ids = listing.lines().filter_map(|line| line.split(' ').nth(1));
        Ok(ids.filter_map(Oid::parse).collect())
    }

    /// Copies the private store's objects into the real store. They go through a pack, so git
    /// hashes each one again, and a file that the stage has damaged can't enter the real store
    /// under a good object's id.
    pub(super) fn import_objects(&self) -> Result<()> {
        let objects = self.private_objects()?;
        if objects.is_empty() {
            return Ok(());
        }
        let repo = &self.project.repo;
        let mut packer = git!(repo, "pack-objects", "--quiet", "--local", "--stdout")
            .args(["--window=0", "--compression=0"])
            .env("GIT_OBJECT_DIRECTORY", self.git_dir().join("objects"))
            .input(git::oid_lines(&objects))
            .stream()?;
        let pack = self.folder().join("pack");
        std::io::copy(&mut packer, &mut File::create(&pack).at(&pack)?)?;
        git!(repo, "unpack-objects", "-q")
            .input_file(File::open(&pack))
            .run()?;
        files::remove(&pack)
    }

    /// Returns an error unless the real store has every object that `commits` and `index` refer to.
    pub(super) fn require_complete(&self, commits: &[&Oid], index: Option<&Path>) -> Result<()> {
        let start = files::read(&self.start_marker())?.and_then(Oid::parse);
        let mut walk: Git = git!(self.project.repo, "rev-list", "--quiet", "--objects")
            .args(["--missing=allow-promisor", "--single-worktree"])
            .args(commits);
        if let Some(index) = index {
            walk = walk.index(index).arg("--indexed-objects");
        }
        walk.arg("--not").args(&start).arg("--").run()
    }

    /// Moves the stage's Git LFS objects into the real repository's storage. A stage that is still
    /// running finds them there through the private store's alternates.
    pub(super) fn import_lfs_objects(&self) -> Result<()> {
        let private = self.git_dir().join("lfs/objects");
        if !private.is_dir() {
            return Ok(());
        }
        let real = self.project.repo.lfs_objects()?;
        for entry in WalkDir::new(&private).follow_root_links(false) {
            let entry = entry?;
            let target = real.join(entry.path().strip_prefix(&private)?);
            if !entry.file_type().is_file() || target.exists() {
                continue;
            }
            if files::rename(entry.path(), &target).is_err() {
                // The storage is on another filesystem.
                let partial = target.with_extension("partial");
                fs::copy(entry.path(), &partial).at(&partial)?;
                files::rename(&partial, &target)?;
            }
        }
        Ok(())
    }
}
