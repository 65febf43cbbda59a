//! What has been established about a job's work. Each fact names the tree or commit that it is
//! about, so an edit to the job makes the fact irrelevant and never wrong.

use serde::{Deserialize, Serialize};

use super::{Approval, Assessment, Flag};
use crate::git::Oid;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub checked: Option<PassedChecks>,
    /// The tree that the last review passed.
    pub reviewed: Option<Oid>,
    pub assessment: Option<Assessment>,
    /// The flags that the job's agent was asked to fix or explain.
    pub sent_to_agent: Vec<Flag>,
    pub approvals: Vec<Approval>,
}

/// A run of at least one check in which all passed.
#[derive(Clone, Serialize, Deserialize)]
pub struct PassedChecks {
    pub tree: Oid,
    /// The digest of the checks that ran. Records of format 1 have none.
    pub digest: Option<String>,
}

impl Evidence {
    pub fn record_passed_checks(&mut self, tree: Oid, digest: String) {
        self.checked = Some(PassedChecks {
            tree,
            digest: Some(digest),
        });
    }

    /// Returns the flags of the last assessment.
    pub fn flags(&self) -> &[Flag] {
        self.assessment
            .as_ref()
            .map_or(&[], |assessment| &assessment.flags)
    }
}
