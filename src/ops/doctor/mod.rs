//! `doctor`: finding what is wrong with jobs and with the set-up.

mod cautions;
mod faults;

pub use self::cautions::Caution;
pub use self::faults::Fault;
use super::require_unnested;
use crate::error::Result;
use crate::job::{JobId, Project};

pub struct DoctorRequest {
    pub fix: bool,
}

pub struct Diagnosis {
    /// Each fault, and how mending it went if that was asked for.
    pub faults: Vec<(JobId, Fault, Option<Result<()>>)>,
    /// An error means that no job could be started at all.
    pub cautions: Result<Vec<Caution>>,
    /// Whether no problem remains.
    pub is_healthy: bool,
}

pub fn doctor(project: &Project, request: &DoctorRequest) -> Result<Diagnosis> {
    if request.fix {
        require_unnested(project)?;
    }
    let mut faults = Vec::new();
    for (id, fault) in faults::find(project)? {
        let mended = if request.fix {
            Some(faults::mend(project, &id, &fault))
        } else {
            None
        };
        faults.push((id, fault, mended));
    }
    let cautions = cautions::find(project);
    let faults_remain = if request.fix {
        !faults::find(project)?.is_empty()
    } else {
        !faults.is_empty()
    };
    Ok(Diagnosis {
        is_healthy: cautions.is_ok() && !faults_remain,
        faults,
        cautions,
    })
}
