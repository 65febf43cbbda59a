//! Words for what the lower layers report as they work.

use super::{clock, count, hint, live, say, warn};
use crate::job::{Chore, Event, Stage, Standing, Wait};
use crate::land::YARD;
use crate::text;

pub fn listen(event: Event) {
    match event {
        Event::Queued(id, Wait::Slot) => say(format!("{id}: queued")),
        Event::Queued(id, Wait::Dependencies(others)) => {
            say(format!("{id}: waiting for {}", text::listed(others)))
        }
        Event::Queued(id, Wait::Limit(until)) => say(format!(
            "{id}: usage limit reached; waiting until {}",
            clock(*until)
        )),
        Event::Started {
            site,
            stage,
            round,
            what,
        } => {
            let what = text::title(what, 60);
            let is_agent = matches!(stage, Stage::Code | Stage::Review | Stage::Verify);
            let round = if is_agent || (stage == Stage::Check && site != YARD) {
                format!(", round {}", round.max(1))
            } else {
                String::new()
            };
            if live::is_on() {
                live::start(named(site), &format!("{stage}{round}"));
                live::update(named(site), &what);
            } else {
                say(format!("{}: {stage}{round}: {what}", named(site)));
            }
        }
        Event::Activity { site, line } => drop(live::update(named(site), line)),
        Event::Ended { site } => live::end(named(site)),
        Event::Copying { site, files } if live::is_on() => {
            if !live::update(named(site), &format!("{files} files")) {
                live::start(named(site), "copying");
            }
        }
        Event::Copying { site, files } if files.is_multiple_of(10_000) => {
            say(format!("{}: copied {files} files", named(site)))
        }
        Event::Copying { .. } => {}
        Event::SentBack(id, findings) => {
            let first = findings
                .first()
                .map(|it| text::title(&it.to_string(), 160))
                .unwrap_or_default();
            say(format!(
                "{id}: back to its agent with {}: {first}",
                count(findings.len(), "finding")
            ));
        }
        Event::RunEnded(job) => say(match &job.standing {
            Standing::Passed { .. } => format!("{}: ready", job.id),
            Standing::Blocked(block) => format!("{}: blocked: {}", job.id, block.reason),
            Standing::Open | Standing::Underway(_) => format!("{}: interrupted", job.id),
        }),
        Event::SetAside {
            site,
            stage,
            reference,
        } => {
            warn(format!(
                "{}: the {stage} stage changed files; that is undone, and saved as {reference}",
                named(site)
            ));
        }
        Event::CheckingMerge { branch, jobs: [] } => say(format!("Checking {branch} by itself")),
        Event::CheckingMerge { branch, jobs } => {
            say(format!("Checking {branch} with {}", text::listed(jobs)))
        }
        Event::BaseMoved(branch) => say(format!("{branch} has moved meanwhile; merging again")),
        Event::WaitingForJob(id) => say(format!(
            "Waiting for another command to be done with '{id}'"
        )),
        Event::WaitingToLand => say("Waiting for another merge to end"),
        Event::Adopted(id) => say(format!(
            "Adopted the worktree of '{}' as job '{id}'",
            id.branch()
        )),
        Event::Recovered { what, finished } => {
            warn(format!(
                "a command was cut off while {what}; that is now {}",
                if finished { "finished" } else { "undone" }
            ));
        }
        Event::Unguarded(why) => warn(format!(
            "running without the guard ({why}): agents can write wherever you can"
        )),
        Event::NoChecks => {
            warn("there are no checks, so work will land untested");
            hint("'git agent init' sets some up");
        }
        Event::HooksMissing(dir) => warn(format!(
            "your hooks will not run in the job: it has no '{}'",
            dir.display()
        )),
        Event::Skipped(chore, error) => {
            warn(match chore {
                Chore::Fetch(name) => {
                    format!("cannot fetch {name}, so going by what was fetched before: {error:#}")
                }
                Chore::Teardown(site) => {
                    format!("{}: going on without teardown: {error:#}", named(site))
                }
                Chore::Recovery(what) => {
                    format!("a command was cut off in '{what}', and tidying up failed: {error:#}")
                }
                Chore::Outbox(site) => {
                    format!("{site}: a file in the outbox is left out: {error:#}")
                }
                Chore::Cleanup(id) => {
                    format!("{id}: it has landed, and its worktree stays: {error:#}")
                }
            });
            super::hints_of(error);
        }
    }
}

fn named(site: &str) -> &str {
    if site == YARD {
        "(merged result)"
    } else {
        site
    }
}
