//! The order in which to read a change: source, tests, docs, and last what is generated or locked.

use std::collections::HashMap;

use serde::Serialize;

use crate::error::Result;
use crate::files::{self, Patterns};
use crate::git::{FileStat, Oid, git, nul_joined};
use crate::job::Job;
use crate::store::Project;

const DOCS: &str = "docs/ doc/ *.md *.mdx *.rst *.adoc README* CHANGELOG* CHANGES* LICENSE*";
const GENERATED: &str = "*.lock *.lockb *.lockfile *-lock.json *-lock.yaml packages.lock.json npm-shrinkwrap.json \
    go.sum *.min.js *.min.css *.js.map *.pb.go *_pb2.py *.generated.*";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    Source,
    Tests,
    Docs,
    Generated,
}

#[derive(Serialize)]
pub struct ChangedFile {
    #[serde(flatten)]
    pub stat: FileStat,
    pub kind: FileKind,
}

/// Returns the files that differ between two trees of a job, in reading order.
pub fn changed_files(
    project: &Project,
    job: &Job,
    from: &Oid,
    to: &Oid,
) -> Result<Vec<ChangedFile>> {
    let stats = project.repo.file_stats(from, to)?;
    let marked = marked_as_generated(project, &stats)?;
    // A finished job's base may be gone, or its settings broken.
    let tests = project
        .settings(&job.base)
        .and_then(|settings| settings.test_paths())
        .ok();
    let docs = Patterns::extending(DOCS, "docs", &[])?;
    let generated = Patterns::extending(GENERATED, "generated", &[])?;

    let mut changed = Vec::new();
    for stat in stats {
        let path = stat.new_path();
        let is_generated = marked.get(files::path_bytes(path)).copied();
        let kind = if is_generated.unwrap_or_else(|| generated.has_file(path)) {
            FileKind::Generated
        } else if tests.as_ref().is_some_and(|tests| tests.has_file(path)) {
            FileKind::Tests
        } else if docs.has_file(path) {
            FileKind::Docs
        } else {
            FileKind::Source
        };
        changed.push(ChangedFile { stat, kind });
    }
    changed.sort_by_key(|file| file.kind);
    Ok(changed)
}

/// Reads the attribute `linguist-generated` of the paths that have it. It comes from the user's
/// checkout, so that a job can't fold its own files away.
fn marked_as_generated(project: &Project, stats: &[FileStat]) -> Result<HashMap<Vec<u8>, bool>> {
    if stats.is_empty() {
        return Ok(HashMap::new());
    }
    let output = git!(
        project.repo,
        "check-attr",
        "-z",
        "--stdin",
        "linguist-generated"
    )
    .input(nul_joined(
        stats.iter().filter_map(|stat| stat.names.last()),
    ))
    .output()?;
    let fields: Vec<_> = output.stdout.split(|&byte| byte == 0).collect();
    let triples = fields.as_chunks::<3>().0.iter();
    let marked = triples.filter(|[.., value]| *value != b"unspecified");
    Ok(marked
        .map(|[path, _, value]| (path.to_vec(), matches!(*value, b"set" | b"true")))
        .collect())
}
