//! Questions about commits and trees, and the commits that need no worktree.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::{Oid, Repo, git};
use crate::error::{Result, refusal};
use crate::files;

/// The result of merging two commits in memory.
pub struct Merge {
    pub tree: Oid,
    /// None if the merge is clean.
    pub conflicts: Option<Vec<String>>,
}

pub struct TreeEntry {
    pub mode: u32,
    pub oid: Oid,
    pub path: PathBuf,
}

impl TreeEntry {
    pub fn is_file(&self) -> bool {
        self.mode & 0o170000 == 0o100000
    }
}

impl Repo {
    /// Whether `ancestor` is `commit` or comes before it.
    pub fn contains(&self, commit: &Oid, ancestor: &Oid) -> Result<bool> {
        Ok(commit == ancestor
            || git!(self, "merge-base", "--is-ancestor", ancestor, commit).holds()?)
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Option<Oid> {
        if one == other {
            Some(one.clone())
        } else {
            git!(self, "merge-base", one, other).oid().ok()
        }
    }

    /// How many commits `tip` has that `base` lacks, and the other way round.
    pub fn ahead_behind(&self, tip: &Oid, base: &Oid) -> Result<(u32, u32)> {
        let only_in = |one: &Oid, other: &Oid| {
            let (gix, [one, other]) = (
                self.gix()?,
                [one, other].map(|it| gix::ObjectId::from_hex(it.0.as_bytes()).ok()),
            );
            let mut walk = gix.rev_walk(one).with_hidden(other).all().ok()?;
            walk.try_fold(0, |count, commit| commit.ok().map(|_| count + 1))
        };
        if let Some(counts) = only_in(tip, base).zip(only_in(base, tip)) {
            return Ok(counts);
        }
        let counts = git!(
            self,
            "rev-list",
            "--left-right",
            "--count",
            format!("{tip}...{base}")
        )
        .text()?;
        let (ahead, behind) = counts.split_once('\t').unwrap_or_default();
        Ok((ahead.parse()?, behind.parse()?))
    }

    /// The paths that differ between two trees. A rename counts under both of its names.
    pub fn changed_paths(&self, from: &Oid, to: &Oid) -> Result<Vec<PathBuf>> {
        git!(
            self,
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=none",
            from,
            to
        )
        .path_list()
    }

    /// The files of a tree, or of one of its folders.
    pub fn entries(&self, tree: &Oid, under: Option<&Path>) -> Result<Vec<TreeEntry>> {
        let entry = |record: &Vec<u8>| {
            let (facts, path) = record.split_once_str("\t")?;
            let [mode, _, oid] = facts.to_str().ok()?.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(TreeEntry {
                mode: u32::from_str_radix(mode, 8).ok()?,
                oid: Oid::parse(oid)?,
                path: files::path_of(path),
            })
        };
        let records = git!(self, "ls-tree", "-r", "-z", "--full-tree", tree, "--")
            .args(under)
            .records()?;
        Ok(records.iter().filter_map(entry).collect())
    }

    /// Whether a commit has a file or folder at `path`.
    pub fn has_path(&self, commit: &Oid, path: &Path) -> bool {
        self.resolve(&format!("{commit}:{}", path.display()))
            .is_some()
    }

    /// Hands each blob's content to `take`, in order, through one git process.
    pub fn read_blobs(
        &self,
        oids: &[&Oid],
        mut take: impl FnMut(usize, &mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        let wanted: String = oids.iter().map(|oid| format!("{oid}\n")).collect();
        let mut stream = BufReader::new(git!(self, "cat-file", "--batch").input(wanted).stream()?);
        for (at, oid) in oids.iter().enumerate() {
            let mut header = String::new();
            stream.read_line(&mut header)?;
            let size = header
                .trim_end()
                .rsplit(' ')
                .next()
                .and_then(|size| size.parse().ok());
            let mut content = stream
                .by_ref()
                .take(size.ok_or_else(|| refusal!("object {oid} is missing"))?);
            take(at, &mut content)?;
            std::io::copy(&mut content, &mut std::io::sink())?;
            stream.read_line(&mut header)?;
        }
        // Reading to the end lets git be reaped.
        std::io::copy(&mut stream, &mut std::io::sink())?;
        Ok(())
    }

    /// What `take` makes of a file as a commit has it, if it has it.
    pub fn read_file<T>(
        &self,
        commit: &Oid,
        path: &Path,
        take: impl Fn(&mut dyn Read) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut made = None;
        if let Some(blob) = self.resolve(&format!("{commit}:{}", path.display())) {
            self.read_blobs(&[&blob], |_, content| {
                take(content).map(|value| made = Some(value))
            })?;
        }
        Ok(made)
    }

    /// Merges each pair in memory, through one git process. Each must have a merge base.
    pub fn merges(&self, pairs: &[(&Oid, &Oid)]) -> Result<Vec<Merge>> {
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = pairs
            .iter()
            .map(|(ours, theirs)| format!("{ours} {theirs}\n"))
            .collect();
        let output = git!(
            self,
            "merge-tree",
            "--stdin",
            "--name-only",
            "--no-messages",
            "-z"
        )
        .input(input)
        .run()?;
        let mut fields = output.split(|&byte| byte == 0);
        let mut next = || {
            // Unlike an exit code, 1 means clean here.
            let clean = fields.next()? == b"1";
            let tree = Oid::parse(fields.next()?)?;
            let paths = fields.by_ref().take_while(|field| !field.is_empty());
            let paths: Vec<_> = paths.map(|path| path.to_str_lossy().into_owned()).collect();
            Some(Merge {
                tree,
                conflicts: (!clean).then_some(paths),
            })
        };
        pairs
            .iter()
            .map(|_| next().ok_or_else(|| refusal!("git merge-tree stopped early")))
            .collect()
    }

    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merge> {
        Ok(self.merges(&[(ours, theirs)])?.remove(0))
    }

    /// A commit for git-agent's own books. It needs no identity, hook or signer, so a broken one
    /// can't keep work from being saved.
    pub fn note_commit(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let mut command = git!(self, "commit-tree", "--no-gpg-sign", "-m", message, tree);
        for role in ["AUTHOR", "COMMITTER"] {
            command = command
                .env(&format!("GIT_{role}_NAME"), "git-agent")
                .env(&format!("GIT_{role}_EMAIL"), "");
        }
        parents
            .iter()
            .fold(command, |command, parent| command.arg("-p").arg(parent))
            .oid()
    }

    /// A commit for the user's history, in their name and signed if they sign.
    pub fn user_commit(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let command = git!(self, "commit-tree", "-m", message, tree)
            .arg_if(self.config()?.is_true("commit.gpgSign"), "-S");
        parents
            .iter()
            .fold(command, |command, parent| command.arg("-p").arg(parent))
            .oid()
    }
}

impl Oid {
    /// Whether this blob is exactly the bytes of `file`, with no filter or line end conversion.
    pub fn is_content_of(&self, file: &Path) -> bool {
        let hash = || {
            let expected = gix::ObjectId::from_hex(self.0.as_bytes()).ok()?;
            let mut file = std::fs::File::open(file).ok()?;
            let size = file.metadata().ok()?.len();
            let (kind, progress, stop) = (
                gix::objs::Kind::Blob,
                &mut gix::progress::Discard,
                &Default::default(),
            );
            Some(
                gix::objs::compute_stream_hash(
                    expected.kind(),
                    kind,
                    &mut file,
                    size,
                    progress,
                    stop,
                )
                .ok()?
                    == expected,
            )
        };
        hash().unwrap_or(false)
    }
}
