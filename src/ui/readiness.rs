//! Words for how the base's checks went, for `doctor --checks`.

use super::landing::evidence;
use super::{Message, Table, hint};
use crate::config::FILE;
use crate::error::Result;
use crate::gate::{Readiness, TriedCheck};
use crate::job::Project;
use crate::text;

pub fn print(project: &Project, readiness: &Readiness) -> Result<()> {
    let (checks, leftovers) = match readiness {
        Readiness::NoChecks => {
            Message::failure("there are no checks to try")
                .with_hint(format!("add a [[check]] to {FILE}"))
                .print();
            return Ok(());
        }
        Readiness::SetupFailed(finding) => {
            Message::failure(format!(
                "no check could run\n{}",
                evidence(std::slice::from_ref(finding))
            ))
            .print();
            return Ok(());
        }
        Readiness::Tried { checks, leftovers } => (checks, leftovers),
    };
    let mut table = Table::new(&["CHECK", "FIRST", "SECOND", "RESULT"]);
    for check in checks {
        let times = check.seconds.iter().map(|seconds| format!("{seconds:.1}s"));
        table.row(
            [check.name.clone()]
                .into_iter()
                .chain(times)
                .chain([result(check)]),
        );
    }
    table.page().print()?;
    for failure in checks.iter().filter_map(|check| check.failures.first()) {
        Message::failure(evidence(std::slice::from_ref(failure)).trim_start()).print();
    }
    if checks
        .iter()
        .any(|check| check.failures.len() == check.seconds.len())
    {
        hint(
            "if it passes in your checkout, it may need 'setup', or ignored files that \
             .worktreeinclude names",
        );
        if project
            .own_settings()?
            .worktree_dir
            .get()?
            .starts_with(".worktrees")
        {
            hint(
                "some tools fail under a folder that starts with a dot: git config \
                 agent.worktreeDir ../<project>.worktrees",
            );
        }
    }
    if !leftovers.is_empty() {
        let paths = text::listed(leftovers.iter().map(|path| path.display()));
        Message::warning(format!(
            "the checks leave {paths}, which can cost a job a second run of them"
        ))
        .with_hint("name in 'warm' what is only a cache or a report")
        .print();
    }
    Ok(())
}

fn result(check: &TriedCheck) -> String {
    if check.failures.len() == check.seconds.len() {
        "fails".to_owned()
    } else if !check.failures.is_empty() {
        "is flaky".to_owned()
    } else if !check.edited.is_empty() {
        format!("edits {}", text::listed(&check.edited))
    } else {
        "passes".to_owned()
    }
}
