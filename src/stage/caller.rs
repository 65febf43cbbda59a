//! Tells who started this process.

use crate::error::{Result, refuse};
use crate::store::Project;

/// Whether this process was started from inside a stage of this project. A user's `run -i` session
/// counts as a stage.
pub fn is_inside_stage(project: &Project) -> bool {
    let is_here =
        std::env::var_os("GIT_AGENT_ROOT").is_some_and(|root| root == project.repo.home());
    is_here && std::env::var_os("GIT_AGENT_STAGE").is_some()
}

/// Returns an error if this process is inside a stage. Approvals call this, since a command in a
/// stage may have been issued by an agent.
pub fn require_outside_stage(project: &Project) -> Result<()> {
    if is_inside_stage(project) {
        refuse!(
            "nothing can be approved from inside a job's session";
            "do it in a shell of your own"
        );
    }
    Ok(())
}
