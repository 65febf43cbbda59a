//! `trust`: allows the settings of `.ithyno.toml` that run programs or widen the guard.

use std::sync::Arc;

use crate::config::SensitiveSettings;
use crate::error::Result;
use crate::stage::require_unnested;
use crate::store::{Project, SharedLock};

/// Trusts the sensitive settings of the base, and returns them.
pub fn trust(project: &Project, base: Option<&str>) -> Result<Arc<SensitiveSettings>> {
    require_unnested(project)?;
    let sensitive = project.settings(&project.base(base)?)?.sensitive.clone();
    trust_shown(project, &sensitive)?;
    Ok(sensitive)
}

/// Trusts exactly these settings, which the user has just been shown.
pub fn trust_shown(project: &Project, sensitive: &SensitiveSettings) -> Result<()> {
    let _registry = project.lock(SharedLock::Registry)?;
    sensitive.trust(&project.repo)
}
