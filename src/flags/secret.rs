//! `secret`: the job adds a credential or a `.env` file, in any commit that would land or in a
//! commit message.

use std::collections::HashSet;
use std::path::Path;

use super::change::JobChange;
use super::credentials::CredentialMatch;
use super::evidence::Evidence;
use crate::config::FlagName;
use crate::error::Result;
use crate::files::Patterns;
use crate::history::AddedBlob;
use crate::job::Flag;
use crate::text;

/// The names of files that usually contain credentials, in gitignore syntax.
const CREDENTIAL_FILES: &str = ".env .env.* *.env !*example* !*sample* !*template* !*.dist !*.defaults id_rsa id_dsa id_ecdsa id_ed25519
    .netrc .pypirc .pgpass .git-credentials *.p12 *.pfx *.jks";

pub fn credential_file_names() -> Result<Patterns> {
    Patterns::extending(CREDENTIAL_FILES, "secret", &[])
}

pub(super) fn flag(change: &JobChange, blobs: &[AddedBlob]) -> Result<Option<Flag>> {
    let repo = change.repo;
    let risky_files = credential_file_names()?;
    let mut known: Option<HashSet<String>> = None;
    let mut evidence = Evidence::default();
    for blob in blobs {
        let remark = if blob.is_superseded {
            ", in an earlier commit"
        } else {
            ""
        };
        if risky_files.has_file(Path::new(blob.path.file_name().unwrap_or_default()))
            && !repo.has_path(&change.own.upstream, &blob.path)?
        {
            evidence.in_file(
                &blob.path,
                &format!("a file of this name usually holds credentials{remark}"),
            );
            evidence.marks.push(blob.oid.to_string());
            continue;
        }
        let content = repo.blob_text(&blob.oid)?;
        for CredentialMatch { what, value } in change.scanner.find(&content) {
            let known = match &mut known {
                Some(known) => known,
                None => known.insert(existing_credentials(change, blobs)?),
            };
            let mark = credential_digest(&content[value.clone()]);
            if known.insert(mark.clone()) {
                let line = content[..value.start].matches('\n').count() + 1;
                evidence.at_line(&blob.path, line, &format!("{what}{remark}"));
                evidence.marks.push(mark);
            }
        }
    }
    for commit in repo.log(&change.own.tip, &change.own.upstream_commits, &[])? {
        for CredentialMatch { what, value } in change.scanner.find(&commit.message) {
            evidence.without_file(format!(
                "the message of commit {}: {what}",
                commit.id.short()
            ));
            evidence
                .marks
                .push(credential_digest(&commit.message[value]));
        }
    }
    Ok(evidence.into_flag(FlagName::Secret, "it commits what looks like a credential"))
}

/// Returns digests of the credentials that were already in the files that the job touches. The job
/// may only have moved these, so they don't raise the flag.
fn existing_credentials(change: &JobChange, blobs: &[AddedBlob]) -> Result<HashSet<String>> {
    let mut paths: HashSet<_> = change.edits.iter().map(|edit| &edit.path).collect();
    paths.extend(blobs.iter().map(|blob| &blob.path));
    let mut marks = HashSet::new();
    for path in paths {
        let content = change.repo.text_at(&change.own.upstream, path)?;
        marks.extend(
            change
                .scanner
                .find(&content)
                .into_iter()
                .map(|found| credential_digest(&content[found.value])),
        );
    }
    Ok(marks)
}

/// Returns a short digest that identifies a credential without revealing it.
fn credential_digest(value: &str) -> String {
    text::digest(value.trim())[..16].to_owned()
}
