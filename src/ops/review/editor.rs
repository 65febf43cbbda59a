//! Opens a file in git's editor. If the edited text can't be accepted, it is kept and offered again
//! at the next review.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{self, Refusal, Result, refuse};
use crate::git::git;
use crate::job::Job;
use crate::store::{Event, Project};
use crate::text::MIB;
use crate::{files, process};

/// A document that a person is given to edit.
pub(super) trait Form: Serialize + DeserializeOwned {
    /// The name of the file that the editor opens.
    const FILE: &str;
    /// Returns the text before any edits.
    fn text(&self) -> String;
    /// Returns whether both forms show the same version of the job's work.
    fn shows_same_work(&self, other: &Self) -> bool;
}

/// Opens `new` in the editor, or the text kept from an earlier review of the same work. Passes the
/// edited text to `take`, and returns the form that was opened with the result of `take`.
pub(super) fn edit_form<F: Form, T>(
    project: &Project,
    job: &Job,
    new: F,
    take: impl FnOnce(&F, &str) -> Result<T>,
) -> Result<(F, T)> {
    // The file is outside the job's folder, which moves if the job is dropped during the review.
    let file = project
        .store
        .path(format!("reviews/{}.{}/{}", job.id, job.serial, F::FILE));
    let given = file.with_extension("json");
    let form = match files::read_json_if_intact::<F>(&given)? {
        Some(kept) if file.exists() && kept.shows_same_work(&new) => kept,
        _ => {
            if file.exists() {
                let aside =
                    file.with_extension(format!("{}.old", jiff::Timestamp::now().as_second()));
                files::rename(&file, &aside)?;
                project.emit(Event::ReviewOutdated(&job.id, &aside));
            }
            files::write(&file, new.text())?;
            files::write_json(&given, &new)?;
            new
        }
    };
    let taken = edit(project, &file).and_then(|edited| take(&form, &edited));
    if let Err(error) = &taken
        && files::read(&file)?.is_some_and(|now| now != form.text().as_bytes())
    {
        let mut hints = Vec::from_iter(error::hint_of(error).map(String::from));
        hints.push(format!(
            "your text is kept in {}, and 'git agent review {}' opens it again",
            file.display(),
            job.id
        ));
        return Err(Refusal::report(
            format!("{error:#}"),
            Some(hints.join("\n")),
        ));
    }
    files::remove(&file)?;
    files::remove(&given)?;
    files::remove_parent_if_empty(&file);
    Ok((form, taken?))
}

/// Runs git's editor on the file, and returns the file's text afterwards.
fn edit(project: &Project, file: &Path) -> Result<String> {
    let editor = git!(project.repo, "var", "GIT_EDITOR").output()?;
    if !editor.succeeded() {
        refuse!("git has no editor to open"; "set one: git config --global core.editor <program>");
    }
    let editor = String::from_utf8_lossy(&editor.stdout).trim().to_owned();
    let code = process::foreground(&duct::cmd!(
        "sh",
        "-c",
        format!("{editor} \"$@\""),
        &editor,
        file
    ))?;
    if code != 0 {
        refuse!("the editor exited with {code}, so nothing is decided");
    }
    Ok(files::read_text(file, "the review", 16 * MIB)?.unwrap_or_default())
}
