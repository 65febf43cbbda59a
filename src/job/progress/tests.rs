//! The transitions as a table: what happens to a new job, and where that leaves it.

use super::state::WorktreeUser;
use super::*;
use crate::git::Oid;
use crate::job::{BlockReason, Finding, FindingSource, Stage, StepName};

fn oid(digit: &str) -> Oid {
    Oid::parse(digit.repeat(40)).unwrap()
}

/// A run allows two rounds, and tree `a` is the usual one.
fn transition(word: &str) -> Transition {
    let run = |from| Transition::RunBegan { from, rounds: 2 };
    let committed = |tree| Transition::Committed {
        commit: oid("c"),
        tree: oid(tree),
    };
    let inspection = |stage| {
        Transition::ReadOnlyStageBegan(ReadOnlyStage {
            stage,
            commit: oid("c"),
        })
    };
    let sent_back = |reason, rounds| Transition::SentBack {
        reason,
        findings: vec![Finding::new(FindingSource::Merge, "wrong")],
        rounds,
    };
    let blocked = |reason| Transition::Blocked {
        reason,
        detail: String::new(),
    };
    match word {
        "follow-up" => Transition::FollowUpAdded,
        "plan" => Transition::PurposeChanged(Purpose::Plan),
        "planned" => blocked(BlockReason::Plan),
        "attempts" => Transition::PurposeChanged(Purpose::Choose),
        "took-held" => Transition::TookOver(Box::new(after("READY held"))),
        "took-failed" => Transition::TookOver(Box::new(after("run failed failed"))),
        "set-up" => Transition::SetupSucceeded,
        "run" => run(None),
        "run-from-code" => run(Some(StepName::Code)),
        "run-from-review" => run(Some(StepName::Review)),
        "resumed" => Transition::WorktreeEntered,
        "coded" => Transition::Coded,
        "rechecked" => Transition::Rechecked,
        "unchanged" => Transition::LeftUnchanged,
        "committed" => committed("a"),
        "committed-other" => committed("b"),
        "edited" => Transition::EditedWhileJudged,
        "reviewing" => inspection(Stage::Review),
        "inspected" => Transition::ReadOnlyStageEnded,
        "live-follow-up" => Transition::FollowUpAddedWhileRunning,
        "base-fails" => Transition::BaseFailsToo { tree: oid("a") },
        "outdated" => Transition::EvidenceOutdated,
        "held" => Transition::Held {
            detail: String::new(),
        },
        "released" => Transition::Released,
        "passed" => Transition::StepPassed { tree: oid("a") },
        "amended" => Transition::Amended { tree: oid("b") },
        "failed" => sent_back(BlockReason::Checks, 2),
        "conflict" => sent_back(BlockReason::Conflict, 2),
        "merge-failed" => sent_back(BlockReason::Checks, 0),
        "merge-conflict" => sent_back(BlockReason::Conflict, 0),
        "asked" => blocked(BlockReason::Question),
        "no-change" => blocked(BlockReason::NoChange),
        "setup-failed" => blocked(BlockReason::Setup),
        "panicked" => blocked(BlockReason::Internal),
        "left" => Transition::WorktreeLeft { files: oid("f") },
        other => panic!("no transition is called '{other}'"),
    }
}

/// `READY` stands for a whole run that passes at its first try.
fn after(history: &str) -> Progress {
    let history = history.replace("READY", "run coded committed passed passed passed");
    let mut progress = Progress::default();
    for word in history.split_whitespace() {
        progress.apply(transition(word)).unwrap();
    }
    progress
}

fn describe(state: &Progress) -> String {
    let step = |step: &Step| match step {
        Step::CatchUp { .. } => "catch-up".to_owned(),
        other => other.name().to_string(),
    };
    match state.phase() {
        Phase::Open => "open".to_owned(),
        Phase::Underway(at) => format!("{} after {} rounds", step(at), state.rounds()),
        Phase::Blocked(block) => format!("blocked: {}, at {}", block.reason, step(&block.resume)),
        Phase::Ready { tree } => format!("ready on {}", &tree.short()[..1]),
    }
}

#[rustfmt::skip]
const PHASES: &[(&str, &str)] = &[
    ("",                                               "open"),
    ("run",                                            "code after 1 rounds"),
    ("run coded",                                      "commit after 1 rounds"),
    ("run coded committed",                            "checks after 1 rounds"),
    ("run coded committed passed",                     "review after 1 rounds"),
    ("run coded committed passed passed",              "verify after 1 rounds"),
    ("READY",                                          "ready on a"),
    // Findings go back while rounds remain.
    ("run coded committed failed",                     "code after 2 rounds"),
    ("run failed coded committed failed",              "blocked: checks, at code"),
    ("run failed failed run",                          "code after 1 rounds"),
    ("run failed coded conflict",                      "blocked: conflict, at code"),
    // A round is not counted if the checks pass although it changed nothing.
    ("run failed unchanged committed passed failed",   "code after 3 rounds"),
    ("run failed unchanged committed passed failed run", "code after 3 rounds"),
    ("run failed unchanged committed failed",          "blocked: checks, at code"),
    ("run failed coded committed passed failed",       "blocked: checks, at code"),
    // An interrupted run goes on, and a blocked one gets its rounds afresh.
    ("run failed run",                                 "code after 2 rounds"),
    ("run coded committed passed run",                 "review after 1 rounds"),
    ("run coded committed passed run edited",          "commit after 1 rounds"),
    ("run coded committed passed asked run",           "review after 0 rounds"),
    ("run coded no-change",                            "blocked: no-change, at code"),
    ("run coded panicked",                             "blocked: internal, at commit"),
    // A ready job catches up.
    ("READY run",                                      "catch-up after 0 rounds"),
    ("READY run committed",                            "ready on a"),
    ("READY run committed-other",                      "checks after 0 rounds"),
    ("READY run conflict",                             "code after 1 rounds"),
    ("READY run conflict coded committed",             "checks after 1 rounds"),
    ("READY run-from-review committed",                "checks after 0 rounds"),
    ("READY run-from-code",                            "code after 1 rounds"),
    ("READY run outdated committed",                   "checks after 0 rounds"),
    // A follow-up during a run costs no round.
    ("run failed coded committed live-follow-up",      "code after 2 rounds"),
    ("READY run live-follow-up",                       "code after 1 rounds"),
    // Work that failed along with the base is checked again before it is coded again.
    ("run failed coded committed base-fails failed",   "blocked: checks, at commit"),
    // A held job keeps the tree that passed.
    ("READY held",                                     "blocked: approval, at catch-up"),
    ("READY held released",                            "ready on a"),
    ("READY held run committed-other",                 "checks after 0 rounds"),
    // A plan is never coded, and neither is a job until it has taken over an attempt.
    ("plan run-from-review",                           "plan after 1 rounds"),
    ("plan run failed",                                "plan after 2 rounds"),
    ("READY attempts run-from-code",                   "judge after 0 rounds"),
    ("attempts run no-change follow-up run",           "judge after 0 rounds"),
    ("attempts run took-held",                         "ready on a"),
    ("attempts run took-held follow-up run",           "code after 1 rounds"),
    ("attempts run took-failed",                       "blocked: checks, at code"),
    // A failed landing sends the job back in the same way.
    ("READY conflict",                                 "code after 2 rounds"),
    ("READY merge-failed",                             "blocked: checks, at code"),
    ("READY rechecked committed",                      "checks after 1 rounds"),
    ("READY merge-conflict",                           "blocked: conflict, at commit"),
    ("READY panicked",                                 "blocked: internal, at catch-up"),
    ("READY amended",                                  "ready on b"),
    // A follow-up, or a `setup` that succeeds, opens the job again.
    ("READY follow-up",                                "open"),
    ("run asked follow-up",                            "open"),
    ("setup-failed set-up",                            "open"),
];

#[test]
fn each_history_ends_in_its_phase() {
    for (history, expected) in PHASES {
        assert_eq!(describe(&after(history)), *expected, "after: {history}");
    }
}

#[test]
fn a_transition_out_of_turn_is_an_error_and_changes_nothing() {
    for (history, last) in [
        ("", "passed"),
        ("", "amended"),
        ("run", "passed"),
        ("run", "committed"),
        ("run", "edited"),
        ("run", "held"),
        ("run", "took-held"),
        ("run", "inspected"),
        ("run coded", "passed"),
        ("run asked", "coded"),
        ("run asked", "set-up"),
        ("plan run", "coded"),
        ("READY", "left"),
        ("READY rechecked committed", "rechecked"),
        ("READY", "reviewing"),
        ("READY panicked", "released"),
        ("READY held follow-up", "released"),
    ] {
        let mut progress = after(history);
        assert!(
            progress.apply(transition(last)).is_err(),
            "{last} after: {history}"
        );
        assert_eq!(progress, after(history));
    }
}

/// Returns the names of what the progress holds beside its phase.
fn details(progress: &Progress) -> String {
    let mut names = Vec::new();
    for (name, is_there) in [
        ("findings", !progress.findings().is_empty()),
        ("read-only-stage", progress.read_only_stage().is_some()),
        ("run", *progress.worktree_user() == WorktreeUser::Run),
        (
            "files",
            matches!(progress.worktree_user(), WorktreeUser::RunLeft(_)),
        ),
    ] {
        if is_there {
            names.push(name);
        }
    }
    names.join(" ")
}

#[rustfmt::skip]
const DETAILS: &[(&str, &str)] = &[
    ("run failed",                                      "findings"),
    ("run failed follow-up",                            "findings"),
    ("run failed coded committed passed passed passed", ""),
    ("run reviewing inspected",                         ""),
    ("run reviewing follow-up run",                     "read-only-stage"),
    ("run resumed follow-up",                           "run"),
    ("run resumed left follow-up run",                  "files"),
    ("run resumed left run resumed",                    "run"),
];

#[test]
fn each_history_keeps_its_details() {
    for (history, expected) in DETAILS {
        assert_eq!(details(&after(history)), *expected, "after: {history}");
    }
}
