//! The transitions as a table: what happens to a new job, and where that leaves it.

use super::*;
use crate::job::Finding;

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
        Transition::InspectionBegan(Inspection {
            stage,
            commit: oid("c"),
        })
    };
    let sent_back = |reason, rounds| Transition::SentBack {
        reason,
        findings: vec![Finding::new("test", "wrong")],
        rounds,
    };
    let blocked = |reason| Transition::Blocked {
        reason,
        detail: String::new(),
    };
    match word {
        "told" => Transition::Told,
        "plan" => Transition::Purposed(Purpose::Plan),
        "planned" => blocked(BlockReason::Plan),
        "attempts" => Transition::Purposed(Purpose::Choose),
        "took-held" => Transition::TookOver(Box::new(after("READY held"))),
        "took-failed" => Transition::TookOver(Box::new(after("run failed failed"))),
        "set-up" => Transition::SetUp,
        "run" => run(None),
        "run-from-code" => run(Some(StepName::Code)),
        "run-from-review" => run(Some(StepName::Review)),
        "resumed" => Transition::Resumed,
        "coded" => Transition::Coded,
        "committed" => committed("a"),
        "committed-other" => committed("b"),
        "edited" => Transition::Edited,
        "checking" => inspection(Stage::Check),
        "reviewing" => inspection(Stage::Review),
        "inspected" => Transition::InspectionEnded,
        "checked" => Transition::ChecksPassed {
            tree: oid("a"),
            checks: String::new(),
        },
        "heard" => Transition::Heard,
        "base-fails" => Transition::BaseFailsToo { tree: oid("a") },
        "outdated" => Transition::Outdated,
        "held" => Transition::Held {
            detail: String::new(),
        },
        "released" => Transition::Released,
        "reviewed" => Transition::ReviewPassed { tree: oid("a") },
        "passed" => Transition::StepPassed { tree: oid("a") },
        "amended" => Transition::Amended {
            from: oid("a"),
            to: oid("b"),
        },
        "failed" => sent_back(BlockReason::Checks, 2),
        "conflict" => sent_back(BlockReason::Conflict, 2),
        "merge-failed" => sent_back(BlockReason::Checks, 0),
        "merge-conflict" => sent_back(BlockReason::Conflict, 0),
        "asked" => blocked(BlockReason::Question),
        "no-change" => blocked(BlockReason::NoChange),
        "setup-failed" => blocked(BlockReason::Setup),
        "panicked" => blocked(BlockReason::Internal),
        "left" => Transition::Left { files: oid("f") },
        other => panic!("no transition is called '{other}'"),
    }
}

/// `READY` stands for a whole run that passes at its first try.
fn after(history: &str) -> JobState {
    let history = history.replace("READY", "run coded committed passed passed passed");
    history
        .split_whitespace()
        .map(transition)
        .fold(JobState::default(), JobState::after)
}

fn describe(state: &JobState) -> String {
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
    ("",                                           "open"),
    ("run",                                        "code after 1 rounds"),
    ("run coded",                                  "commit after 1 rounds"),
    ("run coded committed",                        "checks after 1 rounds"),
    ("run coded committed passed",                 "review after 1 rounds"),
    ("run coded committed passed passed",          "verify after 1 rounds"),
    ("READY",                                      "ready on a"),
    // Nothing makes a job ready out of turn.
    ("passed",                                     "open"),
    ("run passed committed",                       "code after 1 rounds"),
    ("run coded passed",                           "commit after 1 rounds"),
    ("run asked passed coded",                     "blocked: question, at code"),
    // Findings go back while rounds remain.
    ("run coded committed failed",                 "code after 2 rounds"),
    ("run failed coded committed failed",          "blocked: checks, at code"),
    ("run failed failed run",                      "code after 1 rounds"),
    ("run failed coded conflict",                  "blocked: conflict, at code"),
    // An interrupted run goes on, and a blocked one gets its rounds afresh.
    ("run failed run",                             "code after 2 rounds"),
    ("run coded committed passed run",             "review after 1 rounds"),
    ("run coded committed passed run edited",      "commit after 1 rounds"),
    ("run edited",                                 "code after 1 rounds"),
    ("run coded committed passed asked run",       "review after 0 rounds"),
    ("run coded no-change",                        "blocked: no-change, at code"),
    ("run coded panicked",                         "blocked: internal, at commit"),
    // A ready job catches up.
    ("READY run",                                  "catch-up after 0 rounds"),
    ("READY run committed",                        "ready on a"),
    ("READY run committed-other",                  "checks after 0 rounds"),
    ("READY run conflict",                         "code after 1 rounds"),
    ("READY run conflict coded committed",         "checks after 1 rounds"),
    ("READY run-from-review committed",            "checks after 0 rounds"),
    ("READY run-from-code",                        "code after 1 rounds"),
    ("READY run outdated committed",               "checks after 0 rounds"),
    // Words that come during a run cost no round.
    ("run failed coded committed heard",           "code after 2 rounds"),
    ("READY run heard",                            "code after 1 rounds"),
    // Work that failed along with the base is checked again before it is coded again.
    ("run failed base-fails failed",               "blocked: checks, at commit"),
    // Only a job that has passed is held, and only a held one is released.
    ("READY held",                                 "blocked: approval, at catch-up"),
    ("READY held released",                        "ready on a"),
    ("READY held run committed-other",             "checks after 0 rounds"),
    ("READY held told released",                   "open"),
    ("run held",                                   "code after 1 rounds"),
    ("READY panicked released",                    "blocked: internal, at catch-up"),
    // A plan is never coded, and neither is a job until it has taken over an attempt.
    ("plan run-from-review",                       "plan after 1 rounds"),
    ("plan run failed",                            "plan after 2 rounds"),
    ("plan run planned told run coded",            "plan after 1 rounds"),
    ("READY attempts run-from-code",               "judge after 0 rounds"),
    ("attempts run no-change told run",            "judge after 0 rounds"),
    ("attempts run took-held",                     "ready on a"),
    ("attempts run took-held told run",            "code after 1 rounds"),
    ("attempts run took-failed",                   "blocked: checks, at code"),
    // Landing sends it back in the same way.
    ("READY conflict",                             "code after 2 rounds"),
    ("READY merge-failed",                         "blocked: checks, at code"),
    ("READY merge-conflict",                       "blocked: conflict, at commit"),
    ("READY panicked",                             "blocked: internal, at catch-up"),
    ("READY amended",                              "ready on b"),
    ("amended",                                    "open"),
    // The user's words and provisioning open it again.
    ("READY told",                                 "open"),
    ("run asked told",                             "open"),
    ("setup-failed set-up",                        "open"),
    ("run asked set-up",                           "blocked: question, at code"),
];

#[test]
fn each_history_ends_in_its_phase() {
    for (history, expected) in PHASES {
        assert_eq!(describe(&after(history)), *expected, "after: {history}");
    }
}

/// The names of what a state holds beside its phase.
fn evidence(state: &JobState) -> String {
    let mut names = Vec::new();
    for (name, is_there) in [
        ("findings", !state.findings().is_empty()),
        ("checked", state.checked().is_some()),
        ("reviewed", state.reviewed().is_some()),
        ("inspection", state.inspection().is_some()),
        ("left", state.left().is_some()),
    ] {
        if is_there {
            names.push(name);
        }
    }
    names.join(" ")
}

#[rustfmt::skip]
const EVIDENCE: &[(&str, &str)] = &[
    ("run failed",                                      "findings"),
    ("run failed told",                                 "findings"),
    ("run failed coded committed passed passed passed", ""),
    ("checked reviewed",                                "checked reviewed"),
    ("checked reviewed told",                           "checked"),
    ("checked reviewed checking",                       "reviewed inspection"),
    ("checked reviewed reviewing inspected",            "checked"),
    ("reviewing told run",                              "inspection"),
    ("run left run",                                    "left"),
    ("run left run resumed",                            ""),
    ("READY left",                                      ""),
];

#[test]
fn each_history_keeps_its_evidence() {
    for (history, expected) in EVIDENCE {
        assert_eq!(evidence(&after(history)), *expected, "after: {history}");
    }
}
