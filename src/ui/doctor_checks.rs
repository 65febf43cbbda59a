//! Prints the result of `doctor --checks`, which runs the checks on the base.

use super::landing::findings_excerpt;
use super::output::hint;
use super::{Table, UserMessage};
use crate::checks::{GuardVerdict, Readiness, TriedCheck};
use crate::config::{FILE, GuardAllowance};
use crate::error::Result;
use crate::text;

/// Prints the result of each check and, if `verdict` is given, whether the guard caused a failure.
pub fn print(readiness: &Readiness, verdict: Option<&GuardVerdict>) -> Result<()> {
    let is_caused_by_guard =
        verdict.is_some_and(|verdict| !matches!(verdict, GuardVerdict::NotTheCause));
    print_results(readiness, is_caused_by_guard)?;
    if let Some(verdict) = verdict {
        about_guard(verdict).print();
    }
    Ok(())
}

fn about_guard(verdict: &GuardVerdict) -> UserMessage {
    match verdict {
        GuardVerdict::NotTheCause => UserMessage::result("It fails without the guard too."),
        GuardVerdict::Needs(needed) if needed.is_empty() => UserMessage::warning(
            "it passes in the guard now that it has run once without: it had something to \
             download or create",
        ),
        GuardVerdict::Needs(needed) => {
            let command = |widening: &GuardAllowance| {
                format!(
                    "git config --add {} {}",
                    widening.key(),
                    text::shell_quoted(&widening.to_string())
                )
            };
            let commands: Vec<_> = needed.iter().map(command).collect();
            UserMessage::failure(
                "the guard is the cause. It passes with this, which agents then get too:",
            )
            .with_hint(commands.join("\n"))
        }
        GuardVerdict::NoSettingHelps => UserMessage::failure(
            "the guard is the cause, and no value of 'writable', 'readable' or 'pass_env' was \
             found that helps",
        )
        .with_hint("to let agents do whatever you can: git config agent.guard off"),
    }
}

fn print_results(readiness: &Readiness, is_caused_by_guard: bool) -> Result<()> {
    let (checks, changed_setup_files) = match readiness {
        Readiness::NoChecks => {
            UserMessage::failure("there are no checks to try")
                .with_hint(format!("add a [[check]] to {FILE}"))
                .print();
            return Ok(());
        }
        Readiness::SetupFailed(finding) => {
            UserMessage::failure(format!(
                "no check could run\n{}",
                findings_excerpt(std::slice::from_ref(finding))
            ))
            .print();
            return Ok(());
        }
        Readiness::Tried {
            checks,
            changed_setup_files,
        } => (checks, changed_setup_files),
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
        UserMessage::failure(findings_excerpt(std::slice::from_ref(failure)).trim_start()).print();
    }
    if checks.iter().any(TriedCheck::always_fails) && !is_caused_by_guard {
        hint(
            "if it passes in your checkout, it may need 'setup', or ignored files that \
             .worktreeinclude names",
        );
    }
    if !changed_setup_files.is_empty() {
        let paths = text::listed(changed_setup_files.iter().map(|path| path.display()));
        UserMessage::warning(format!(
            "the checks change {paths}, which setup has made, so setup has to run before each of \
             them"
        ))
        .with_hint("name in 'warm' what is only a cache or build output")
        .print();
    }
    Ok(())
}

fn result(check: &TriedCheck) -> String {
    if check.always_fails() {
        "fails".to_owned()
    } else if !check.failures.is_empty() {
        "is flaky".to_owned()
    } else if !check.edited.is_empty() {
        format!("edits {}", text::listed(&check.edited))
    } else {
        "passes".to_owned()
    }
}
