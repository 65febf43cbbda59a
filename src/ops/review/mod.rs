//! `review`: deciding on a job in git's editor, and commenting on its lines.

mod sheet;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::sheet::{Comment, Decision, Sheet};
use super::{Approved, Dropped, MergeRequest, Merged, Selection, approve, require_unnested, tell};
use crate::error::{self, Refusal, Result, refuse};
use crate::git::{Oid, git};
use crate::job::{Inbox, Job, JobId, Project};
use crate::status::{self, Status};
use crate::text::MIB;
use crate::{files, land, process, stage};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    SinceLastLook,
    Full,
}

/// What the text above the diff is made from.
pub struct Preamble<'a> {
    pub status: &'a Status,
    pub extent: Extent,
}

pub enum Reviewed {
    Skipped,
    /// So many comments have gone to the job.
    Commented(usize),
    Approved(Approved),
    Merged(Merged),
    Dropped(Dropped),
}

/// The change as it was when a person last commented or decided.
#[derive(Serialize, Deserialize)]
struct Look {
    ground: Oid,
    tip: Oid,
}

/// The jobs that are ready or held, in landing order.
pub fn to_review(project: &Project) -> Result<Vec<JobId>> {
    let statuses = status::survey(project, project.readable(project.store.all_live()?));
    let order = status::landing_order(&statuses);
    let held = statuses
        .iter()
        .filter(|status| status.has_passed() && status.reason.is_some());
    let all = order
        .now
        .into_iter()
        .chain(order.later)
        .chain(held)
        .collect();
    Ok(status::with_dependencies_first(all, |status| &status.job)
        .into_iter()
        .map(|status| status.id.clone())
        .collect())
}

pub fn review(
    project: &Project,
    id: &JobId,
    extent: Extent,
    word: fn(&Project, &Preamble) -> Result<String>,
) -> Result<Reviewed> {
    require_unnested(project)?;
    stage::require_a_person(project)?;
    let job = project.store.require_live(id)?;
    // Outside the job's folder, which moves if the job is dropped meanwhile.
    let file = project
        .store
        .path(format!("reviews/{id}.{}/REVIEW", job.serial));
    let given = file.with_extension("json");
    // What was typed and could not be taken is offered again.
    let sheet = match serde_json::from_slice(&files::read(&given)?.unwrap_or_default()) {
        Ok(sheet) if file.exists() => sheet,
        _ => {
            let sheet = new_sheet(project, &job, extent, word)?;
            files::write(&file, sheet.text())?;
            files::write(&given, serde_json::to_vec(&sheet)?)?;
            sheet
        }
    };

    let taken = edit(project, &file).and_then(|edited| take(project, &job, &sheet, &edited));
    let has_own_words =
        taken.is_err() && files::read(&file)?.is_some_and(|now| now != sheet.text().as_bytes());
    if let (Err(error), true) = (&taken, has_own_words) {
        let hint = error::hint_of(error)
            .map(|hint| format!("{hint}\n"))
            .unwrap_or_default();
        return Err(Refusal::report(
            format!("{error:#}"),
            Some(format!(
                "{hint}your text is kept in {}, and 'git agent review {id}' opens it again",
                file.display()
            )),
        ));
    }
    files::remove(&file)?;
    files::remove(&given)?;
    files::remove_parent_if_empty(&file);

    let (decision, comments) = taken?;
    if comments == 0 && decision == Decision::Skip {
        return Ok(Reviewed::Skipped);
    }
    if decision != Decision::Skip {
        project.require_unchanged(&project.store.require_live(id)?, &sheet.tip)?;
    }
    let (ground, tip) =
        project
            .repo
            .keep_change(&format!("{}/looked", job.refs()), &sheet.ground, &sheet.tip)?;
    files::write_json(&look_file(project, &job), &Look { ground, tip })?;
    decide(project, id, decision, &sheet.tip, comments)
}

fn look_file(project: &Project, job: &Job) -> PathBuf {
    project.store.dir_of(job).join("looked.json")
}

fn new_sheet(
    project: &Project,
    job: &Job,
    mut extent: Extent,
    word: fn(&Project, &Preamble) -> Result<String>,
) -> Result<Sheet> {
    let repo = &project.repo;
    let status = super::show(project, job.clone())?;
    let tip = job.require_last_commit(repo)?;
    let (ground, _) = status::span(project, job, &tip)?;
    let last =
        serde_json::from_slice::<Look>(&files::read(&look_file(project, job))?.unwrap_or_default());
    let from = match last {
        // What was seen then, on what the job is built on now.
        Ok(look) if extent == Extent::SinceLastLook && repo.has_object(&look.tip)? => repo
            .transplant(&look.ground, &look.tip, &ground)?
            .into_tree(),
        _ => {
            extent = Extent::Full;
            ground.clone()
        }
    };
    Sheet::new(
        repo,
        ground,
        tip,
        &from,
        &word(
            project,
            &Preamble {
                status: &status,
                extent,
            },
        )?,
    )
}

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

/// Hands the comments to the job, all or none, and returns their number with the decision.
fn take(project: &Project, job: &Job, sheet: &Sheet, edited: &str) -> Result<(Decision, usize)> {
    let (decision, comments) = sheet.read(edited)?;
    if comments.is_empty() {
        return Ok((decision, 0));
    }
    if decision != Decision::Skip {
        refuse!("comments go back to the agent, so they go only with the decision 'skip'");
    }
    let mut texts = Vec::new();
    for Comment { spot, text } in &comments {
        texts.push(match spot {
            Some(spot) => format!(
                "{}\n\n{text}",
                tell::excerpt(
                    &spot.path,
                    &project.repo.text_at(&sheet.tip, &spot.path)?,
                    spot.line
                )
            ),
            None => text.clone(),
        });
    }
    let lock = Inbox::lock(project, &job.id)?;
    Inbox::of(&project.store, &project.store.require_live(&job.id)?).add(&lock, texts)?;
    Ok((decision, comments.len()))
}

fn decide(
    project: &Project,
    id: &JobId,
    decision: Decision,
    shown: &Oid,
    comments: usize,
) -> Result<Reviewed> {
    Ok(match decision {
        Decision::Skip => Reviewed::Commented(comments),
        Decision::Approve => Reviewed::Approved(approve::approve_shown(project, id, shown)?),
        Decision::Drop => Reviewed::Dropped(
            super::drop(project, std::slice::from_ref(id))?
                .done
                .remove(0),
        ),
        Decision::Merge => {
            approve::approve_shown(project, id, shown)?;
            let options = land::Options {
                only_commit: Some(shown.clone()),
                ..land::Options::default()
            };
            Reviewed::Merged(super::merge(
                project,
                &MergeRequest {
                    jobs: Selection::These(vec![id.clone()]),
                    options,
                    cleanup: None,
                },
            )?)
        }
    })
}
