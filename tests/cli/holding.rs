//! A held job leaves its worktree only with a person's word on those very changes.

use crate::flags::tested_project;
use crate::harness::{Sandbox, has};

const EDIT_CI: &str = "sed -i 's/^10$/exit 0/' .gitlab-ci.yml";

/// The job `one` has changed CI, and is held.
fn held() -> Sandbox {
    let s = Sandbox::cloned();
    s.commit("seq 20 > .gitlab-ci.yml\necho 'hold = true' > .ithyno.toml");
    assert_eq!(s.coded("one", EDIT_CI).code, 1);
    assert_eq!(s.state("one"), "blocked: approval");
    s
}

#[track_caller]
fn assert_is_kept_in(s: &Sandbox, id: &str) {
    for verb in [
        "merge",
        "archive",
        "merge --no-checks",
        "merge --dry-run",
        "push",
    ] {
        let ran = s.run(&format!("git agent {verb} {id}"));
        assert_ne!(ran.code, 0, "{verb}");
        has(&(ran.out + &ran.err), "one");
    }
    s.sh("not grep -q exit .gitlab-ci.yml");
    assert_eq!(s.sh("git -C $T/remote branch --list 'agent/*'"), "");
}

#[test]
fn a_held_job_lands_once_it_is_approved() {
    let s = held();
    assert_is_kept_in(&s, "one");
    s.says(0, "git agent next", "git agent approve one");
    s.says(0, "git agent run --all --merge", "No job is waiting");
    s.says(0, "git agent approve one", "Approved protected in one");
    assert_eq!(s.state("one"), "ready");
    s.sh("git agent merge --all");
    has(&s.read(".gitlab-ci.yml"), "exit 0");
}

#[test]
fn no_change_of_state_lifts_a_hold() {
    for way_round in [
        "touch .worktrees/one/other",
        "git -C .worktrees/one commit -q --amend -m reworded",
        "git agent run one -m more || :",
        "git agent run one --from verify || :",
        "git agent run one -m more -- true",
        "git agent drop one\ngit agent restore one",
        ": > .git/git-agent/jobs/one/job.json\ngit agent doctor --fix",
        "echo 'hold = false' > .worktrees/one/.ithyno.toml",
    ] {
        let s = held();
        s.sh(way_round);
        assert_is_kept_in(&s, "one");
    }
}

#[test]
fn a_job_that_was_stopped_before_it_was_assessed_is_held_too() {
    let s = tested_project();
    s.sh("git config agent.hold base-tests");
    s.coded(
        "one",
        "echo 'echo 2' > app\nsed -i 's/= 1/= 2/' tests/one.sh\nexit 3",
    );
    s.sh("git agent run one -m more -- true");
    assert_eq!(s.state("one"), "open");
    s.says(
        128,
        "git agent merge one --no-checks",
        "only the checks can tell",
    );
    s.says(128, "git agent merge one", "base-tests");
    s.sh("git agent approve one");
    s.sh("git agent merge one");
}

#[test]
fn a_job_that_carries_a_held_one_runs_and_is_kept_in() {
    let s = held();
    s.sh("git agent add two --after one");
    assert_eq!(s.coded("two", "touch two").code, 0);
    assert_eq!(s.flags("two"), "");
    assert_is_kept_in(&s, "two");
    s.worked("by-hand", "git merge -q agent/one\ntouch three");
    assert_is_kept_in(&s, "by-hand");
    s.sh("git agent approve one");
    s.sh("git agent merge one two");
}

#[test]
fn an_approval_survives_a_catch_up_and_covers_nothing_new() {
    let s = held();
    s.sh("git agent approve one");
    s.commit("sed -i 1d .gitlab-ci.yml");
    assert_eq!(s.coded("one", "touch unrelated").code, 0);
    for new in [
        "sed -i 's/^15$/skip/' .gitlab-ci.yml",
        "sed -i '/exit 0/d; 1i exit 0' .gitlab-ci.yml",
        "touch CLAUDE.md",
    ] {
        s.coded("one", new);
        assert_eq!(s.state("one"), "blocked: approval", "{new}");
        s.sh("git agent approve one");
    }
    s.sh("git gc -q --prune=now");
    s.sh("git agent merge one");
}

#[test]
fn force_approves_and_is_recorded() {
    let s = held();
    s.sh("git agent merge one --force");
    s.says(0, "git agent show one", "Approved with --force");
}

#[test]
fn no_stage_can_approve() {
    let s = held();
    s.coded("two", "touch two\nnot git agent approve one");
    assert_eq!(s.state("two"), "ready");
    s.says(
        128,
        "git agent run two -- git agent approve one",
        "can be approved from inside",
    );
    s.says(
        128,
        "git agent run two -- git agent merge one --force",
        "can be approved from inside",
    );
    assert_eq!(s.state("one"), "blocked: approval");
}

#[test]
fn work_by_hand_is_held_only_by_reverts() {
    let s = held();
    s.worked("mine", "touch AGENTS.md");
    s.says(0, "git agent merge mine", "protected");
    s.worked("careless", "touch careless");
    s.commit("echo fix >> a.txt");
    s.sh("git -C .worktrees/careless reset -q --soft main");
    s.says(128, "git agent merge careless", "reverts");
    has(&s.read("a.txt"), "fix");
}

#[test]
fn the_agent_gets_one_round_to_mend_or_explain() {
    let s = Sandbox::new();
    s.sh("git config agent.hold 'large, secret'");
    s.agent(
        "code",
        "case $GIT_AGENT_ID$GIT_AGENT_ROUND in
     *1) head -c 6000000 /dev/zero > big; touch small ;;
     mends2) git rm -q big; git commit -q --amend --no-edit ;;
     *) echo 'The model needs it' > $GIT_AGENT_OUTBOX/handoff.md ;;
     esac",
    );
    s.expect(1, "git agent run mends explains -m task");
    has(&s.read("../prompt.mends.code.2"), "flag 'large'");
    assert_eq!(s.state("mends"), "ready");
    s.says(
        0,
        "git agent show mends",
        "Raised earlier, and handed back to its agent: large",
    );
    assert_eq!(s.state("explains"), "blocked: approval");
    assert!(!s.exists("../prompt.explains.code.3"));
    s.says(0, "git agent show explains", "The model needs it");
}

#[test]
fn a_misspelt_flag_in_hold_is_an_error() {
    let s = Sandbox::new();
    s.write(".ithyno.toml", "hold = ['secrets']\n");
    s.says(
        128,
        "git agent add one",
        "tests-weakened, shortcut, untested",
    );
}

#[test]
fn held_commits_stay_held_in_a_job_that_they_come_after_and_once_theirs_is_dropped() {
    for afterwards in ["true", "git agent drop held"] {
        let s = Sandbox::new();
        s.sh("git config agent.hold true");
        s.coded("first", "touch first");
        s.sh("git agent add held --after first");
        s.coded("held", "touch AGENTS.md");
        s.worked("carrier", "git merge -q agent/held; touch carrier");
        s.sh(afterwards);
        s.says(128, "git agent merge carrier", "commits of 'held'");
        s.sh("git agent merge first");
    }
}
