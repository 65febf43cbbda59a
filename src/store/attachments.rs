//! The files that the user has given a job's agent. They are kept with the job's record, outside its
//! worktree, so that they can never be committed.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use super::Store;
use crate::error::{AtPath, Result};
use crate::files;
use crate::job::Job;
use crate::text::MIB;

#[derive(Clone)]
pub struct Attachment {
    pub name: String,
    pub content: Vec<u8>,
}

impl Attachment {
    pub const LIMIT: usize = 20 * MIB;
}

impl Store {
    /// An attempt has the attachments of its parent job.
    pub fn attachments_folder(&self, job: &Job) -> PathBuf {
        let owner = job.attempt_of.as_ref().map_or(&job.id, |parent| &parent.id);
        self.live_dir(owner).join("attachments")
    }

    pub fn attachments(&self, job: &Job) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for file in files::children(&self.attachments_folder(job))? {
            attachments.push(Attachment {
                name: files::name(&file).to_owned(),
                content: files::read(&file)?.unwrap_or_default(),
            });
        }
        Ok(attachments)
    }

    /// Saves the files where only the user can read them, and returns their names there. One with the
    /// name of another gets a number in front.
    pub fn attach(&self, job: &Job, attachments: &[Attachment]) -> Result<Vec<String>> {
        let folder = self.attachments_folder(job);
        if !attachments.is_empty() {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)
                .at(&folder)?;
        }
        let mut names = Vec::new();
        for Attachment { name, content } in attachments {
            let mut file = folder.join(name);
            for number in 2.. {
                if files::read(&file)?.is_none_or(|earlier| earlier == *content) {
                    break;
                }
                file = folder.join(format!("{number}-{name}"));
            }
            files::write_durably(&file, content)?;
            names.push(files::name(&file).to_owned());
        }
        Ok(names)
    }
}
