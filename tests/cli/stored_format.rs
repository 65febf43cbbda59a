//! What a release stored must open whole in every later one. These records are frozen: when the
//! format changes, they stay as they are and a migration makes them pass.

use crate::harness::{Sandbox, has};

const FORMAT_1: &str = r#"{
  "id": "old", "serial": 1, "created": "2026-01-01T00:00:00Z", "base": {"branch": "main"},
  "folder": ".worktrees/old", "admin": "old", "port": 10000, "start": "$HEAD", "tip": null,
  "brief": {
    "task": "Paint it", "openspec": false, "proposal": null, "agent": null, "handoff": "Half done",
    "follow_ups": [{"question": "When?", "text": "Now"}], "conflicted": [], "message": null, "review": null,
    "findings": [{"source": "review", "message": "Too dull", "severity": "high", "file": "a.txt", "line": 1}]
  },
  "after": [],
  "standing": {"blocked": {"reason": "question", "detail": "Which colour?",
    "resume": {"step": "code", "round": 1, "judged": null, "judging": false, "left": null}}},
  "checked": null, "reviewed": null,
  "runs": [{"started": "2026-01-01T00:00:00Z", "ended": "2026-01-01T00:01:00Z", "agent": "claude", "rounds": 1,
    "outcome": "question", "input_tokens": 10, "output_tokens": 2, "cost_usd": 0.5}],
  "pushed": null, "landed": null, "archived": false, "end": null
}"#;

#[test]
fn a_job_of_format_1_opens_whole() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git worktree add -q .worktrees/old -b agent/old");
    s.sh("mkdir -p .git/git-agent/jobs/old");
    s.sh("echo 1 > .git/git-agent/version");
    let record = FORMAT_1.replace("$HEAD", &s.sh("git rev-parse HEAD"));
    std::fs::write(s.repo.join(".git/git-agent/jobs/old/job.json"), record).unwrap();
    assert_eq!(
        (s.state("old"), s.job("old")["cost_usd"].as_f64()),
        ("blocked: question".into(), Some(0.5))
    );
    s.sh("git agent run old -m Blue");
    assert_eq!(s.read(".git/git-agent/version"), "3\n");
    let prompt = s.read("../prompt.old.code.1");
    [
        "Paint it",
        "When?",
        "Half done",
        "Too dull",
        "Which colour?",
        "Blue",
    ]
    .iter()
    .for_each(|words| has(&prompt, words));
}
