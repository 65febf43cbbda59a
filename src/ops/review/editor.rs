//! Opens a file in git's editor. If the edited text can't be accepted, it is kept and offered again
//! at the next review.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{self, Refusal, Result};
use crate::files;
use crate::job::Job;
use crate::ops::editor::edit;
use crate::store::{Event, Project};

/// A document that a person is given to edit.
pub(super) trait Form: Serialize + DeserializeOwned {
    /// The name of the file that the editor opens.
    const FILE: &str;
    /// What gives the text its colours in vim, if the file's name doesn't.
    const VIM_SCRIPT: Option<&str> = None;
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
    let taken = edit(project, &file, F::VIM_SCRIPT).and_then(|edited| take(&form, &edited));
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
