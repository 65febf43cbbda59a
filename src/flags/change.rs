//! A job's own change as the input to every flag, and the list of flags that need only git.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rayon::prelude::*;

use super::CredentialScanner;
use super::syntax::Language;
use crate::config::Settings;
use crate::error::Result;
use crate::files::Patterns;
use crate::git::{FileEdit, FileTexts, Repo};
use crate::history::OwnChange;
use crate::job::{Flag, Job};
use crate::store::Project;
use crate::text::MIB;

/// Paths that don't count as the project's source, such as docs, examples, and vendored or
/// generated code. In gitignore syntax.
const NON_SOURCE_PATHS: &str = "
    docs/ doc/ examples/ example/ benches/ benchmarks/ fuzz/ vendor/ third_party/ node_modules/ /dist/ /.github/
    *.min.js *.pb.go *_pb2.py *.generated.* *.config.[jt]s *.config.[cm][jt]s /setup.py /build.rs";

/// The most bytes of code that are parsed for one flag.
const PARSE_LIMIT: usize = 16 * MIB;
/// How many files are held in memory at once.
const BATCH: usize = 16;

/// A job's own change, with everything that is needed to compute its flags.
pub(super) struct JobChange<'a> {
    pub repo: &'a Repo,
    pub settings: &'a Settings,
    pub job: &'a Job,
    pub own: &'a OwnChange,
    /// The files that differ between the job's upstream and its last commit.
    pub edits: Vec<FileEdit>,
    /// Matches the paths of tests and their harnesses.
    pub tests: Patterns,
    not_source: Patterns,
    pub scanner: CredentialScanner,
}

impl<'a> JobChange<'a> {
    pub fn new(
        project: &'a Project,
        settings: &'a Settings,
        job: &'a Job,
        own: &'a OwnChange,
    ) -> Result<Self> {
        let repo = &project.repo;
        Ok(Self {
            repo,
            settings,
            job,
            own,
            edits: repo.edits(&own.upstream, &own.tip)?,
            tests: settings.test_paths()?,
            not_source: Patterns::extending(NON_SOURCE_PATHS, "source", &[])?,
            scanner: CredentialScanner::new(project, settings, &job.base)?,
        })
    }

    /// Returns `flag` with any credentials in its evidence redacted.
    pub fn redacted(&self, flag: Flag) -> Flag {
        let detail = self.scanner.redact(&flag.detail);
        Flag { detail, ..flag }
    }

    /// Returns the edits to source files, leaving out tests, docs, examples and generated code.
    pub fn source_edits(&self) -> Vec<&FileEdit> {
        let is_source = |edit: &&FileEdit| {
            !self.tests.has_file(&edit.path) && !self.not_source.has_file(&edit.path)
        };
        self.edits.iter().filter(is_source).collect()
    }

    /// Calls `read` on the old and new text of each edit, several in parallel, and passes the
    /// results to `take` in the order of `edits`.
    ///
    /// The last argument of `read` says whether it may parse the file. It is false once the code
    /// read so far exceeds [`PARSE_LIMIT`].
    pub fn read_each<'e, T: Send>(
        &self,
        edits: &[&'e FileEdit],
        read: impl Fn(&FileEdit, &FileTexts, bool) -> T + Sync,
        mut take: impl FnMut(&'e FileEdit, T),
    ) -> Result<()> {
        let mut bytes_read = 0;
        for batch in edits.chunks(BATCH) {
            let mut inputs = Vec::new();
            for edit in batch {
                let texts = self.repo.texts(edit)?;
                if Language::of(&edit.path, &texts.new).is_some() {
                    bytes_read += texts.old.len() + texts.new.len();
                }
                inputs.push((edit, texts, bytes_read <= PARSE_LIMIT));
            }
            let results: Vec<_> = inputs
                .par_iter()
                .map(|(edit, texts, may_parse)| read(edit, texts, *may_parse))
                .collect();
            for (edit, result) in batch.iter().zip(results) {
                take(edit, result);
            }
        }
        Ok(())
    }
}

/// Hashes a line or a word. The hash is stored in place of the text, to save memory.
pub(super) fn hash(words: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(words)
}
