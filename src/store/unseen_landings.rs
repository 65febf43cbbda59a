//! The jobs that runs have landed since the user last looked. Such a job is cleaned up at once, so
//! no list of live jobs would tell of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::error::Result;
use crate::files;
use crate::job::{Job, JobId};

const FOLDER: &str = "unseen-landings";

#[derive(Clone, Serialize, Deserialize)]
pub struct UnseenLanding {
    pub id: JobId,
    serial: u32,
    pub title: String,
    pub base: String,
    pub at: Timestamp,
    /// How long its last run took, from being queued to landing.
    pub seconds: i64,
    pub cost_usd: Option<f64>,
}

impl Store {
    pub fn add_unseen_landing(&self, job: &Job) -> Result<()> {
        let at = Timestamp::now();
        let landing = UnseenLanding {
            id: job.id.clone(),
            serial: job.serial,
            title: job.title(),
            base: job.base.to_string(),
            at,
            seconds: job
                .runs
                .last()
                .map_or(0, |run| at.duration_since(run.started).as_secs()),
            cost_usd: job.cost_usd(),
        };
        files::write_json(&self.path(FOLDER).join(landing.file_name()), &landing)
    }

    /// Returns the landings, oldest first.
    pub fn unseen_landings(&self) -> Result<Vec<UnseenLanding>> {
        let mut landings: Vec<UnseenLanding> = Vec::new();
        for file in files::children(&self.path(FOLDER))? {
            landings.extend(files::read_json_if_intact(&file)?);
        }
        landings.sort_by_key(|landing| landing.at);
        Ok(landings)
    }

    pub fn mark_landings_seen(&self, landings: &[UnseenLanding]) -> Result<()> {
        landings
            .iter()
            .try_for_each(|landing| files::remove(&self.path(FOLDER).join(landing.file_name())))
    }
}

impl UnseenLanding {
    fn file_name(&self) -> String {
        format!("{}.{}", self.id, self.serial)
    }
}
