//! A held job leaves its worktree only with a person's word on those very changes.

use snapbox::str;

use crate::flags::tested_project;
use crate::harness::{Sandbox, has};

const EDIT_CI: &str = "sed -i 's/^10$/exit 0/' .gitlab-ci.yml";

/// The job `one` has changed CI, and is held.
fn held() -> Sandbox {
    let s = Sandbox::cloned();
    s.commit("seq 20 > .gitlab-ci.yml\necho 'hold = true' > .ithyno.toml");
    assert_eq!(s.coded(1, "one", EDIT_CI).code, 1);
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
    s.prints(
        0,
        "git agent next",
        str![[r#"
Blocked
  one (blocked: approval): task
    1 file, +1 -1
    protected: it changes how work is checked, or a protected file
        .gitlab-ci.yml:10: + exit 0
    git agent approve one
    or read it first: git agent review one
"#]],
    );
    s.prints(
        0,
        "git agent run --all --merge",
        str![[r#"
--- stderr
No job is waiting to run. 'git agent next' shows what needs you.
"#]],
    );
    s.prints(
        0,
        "git agent approve one",
        str![[r#"
Approved protected in one.
    protected: it changes how work is checked, or a protected file
        .gitlab-ci.yml:10: + exit 0
"#]],
    );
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
        1,
        "one",
        "echo 'echo 2' > app\nsed -i 's/= 1/= 2/' tests/one.sh\nexit 3",
    );
    s.sh("git agent run one -m more -- true");
    assert_eq!(s.state("one"), "open");
    s.prints(
        128,
        "git agent merge one --no-checks",
        str![[r#"
--- stderr
error: one: not merged: it changes tests, and the checks must run to tell whether it needs approval
hint: leave out --no-checks, or add --force
"#]],
    );
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
one: check, round 1: check
one: trying the base's tests on its code
one: check, round 1: check
one: trying its tests on the base's code
one: check, round 1: check
error: one: not merged: it waits for your approval
    base-tests: it passes only with its own changes to the tests
        tests/one.sh:1: test_one fails, and the job has changed it:
            - test $(sh app | head -1) = 1
            + test $(sh app | head -1) = 2
        with the base's tests, check 'check' fails:
            FAIL test_one
hint: read it with 'git agent diff one', and accept it with 'git agent approve one'
"#]],
    );
    s.sh("git agent approve one");
    s.sh("git agent merge one");
}

#[test]
fn a_job_that_carries_a_held_one_runs_and_is_kept_in() {
    let s = held();
    s.sh("git agent add two --after one");
    assert_eq!(s.coded(0, "two", "touch two").code, 0);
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
    assert_eq!(s.coded(0, "one", "touch unrelated").code, 0);
    for new in [
        "sed -i 's/^15$/skip/' .gitlab-ci.yml",
        "sed -i '/exit 0/d; 1i exit 0' .gitlab-ci.yml",
        "touch CLAUDE.md",
    ] {
        s.coded(1, "one", new);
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
    s.prints(
        0,
        "git agent show one",
        str![[r#"
job one
State:     merged
Branch:    agent/one
Base:      main
Saved as:  refs/git-agent/one/1/work
Records:   $T/repo/.git/git-agent/finished/one/1

Flags
    protected (approved): it changes how work is checked, or a protected file
        .gitlab-ci.yml:10: + exit 0
    Approved with --force on [DATE]: protected

Changes
    +1 -1       .gitlab-ci.yml

Commits
    [HASH] task

Task
    task

RUN  STARTED           TOOK  AGENT  ROUNDS  OUTCOME
1    [DATE]  [TIME]  coder  1       approval
"#]],
    );
}

#[test]
fn no_stage_can_approve() {
    let s = held();
    s.coded(0, "two", "touch two\nnot git agent approve one");
    assert_eq!(s.state("two"), "ready");
    s.prints(
        128,
        "git agent run two -- git agent approve one",
        str![[r#"
--- stderr
fatal: nothing can be approved from inside a job's session
hint: do it in a shell of your own
"#]],
    );
    s.prints(
        128,
        "git agent run two -- git agent merge one --force",
        str![[r#"
--- stderr
error: one: not merged: nothing can be approved from inside a job's session
hint: do it in a shell of your own
"#]],
    );
    assert_eq!(s.state("one"), "blocked: approval");
}

#[test]
fn work_by_hand_is_held_only_by_reverts() {
    let s = held();
    s.worked("mine", "touch AGENTS.md");
    s.prints(
        0,
        "git agent merge mine",
        str![[r#"
Merged mine into main as [HASH], unchecked.
--- stderr
warning: mine: protected: it changes how work is checked, or a protected file
    AGENTS.md: added
"#]],
    );
    s.worked("careless", "touch careless");
    s.commit("echo fix >> a.txt");
    s.sh("git -C .worktrees/careless reset -q --soft main");
    s.prints(
        128,
        "git agent merge careless",
        str![[r#"
--- stderr
error: careless: not merged: it waits for your approval
    reverts: it undoes a change that reached main after the job began
        a.txt:21: [HASH] "the user's change": it removes `fix`
hint: read it with 'git agent diff careless', and accept it with 'git agent approve careless'
"#]],
    );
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
    s.prints(
        0,
        "git agent show mends",
        str![[r#"
job mends
State:     ready (unchecked)
Branch:    agent/mends
Base:      main (1 ahead, 0 behind)
Worktree:  $T/repo/.worktrees/mends
Ports:     [PORTS]
Records:   $T/repo/.git/git-agent/jobs/mends

Flags
    Raised earlier, and handed back to its agent: large: it adds a file of over 5 MiB
        big: 5.72 MiB

Changes
    +0 -0       small

Commits
    [HASH] task

Task
    task

RUN  STARTED           TOOK  AGENT  ROUNDS  OUTCOME
1    [DATE]  [TIME]  coder  2       ready
"#]],
    );
    assert_eq!(s.state("explains"), "blocked: approval");
    assert!(!s.exists("../prompt.explains.code.3"));
    s.prints(
        0,
        "git agent show explains",
        str![[r#"
job explains
State:     blocked: approval
Branch:    agent/explains
Base:      main (1 ahead, 0 behind)
Worktree:  $T/repo/.worktrees/explains
Ports:     [PORTS]
Records:   $T/repo/.git/git-agent/jobs/explains

Flags
    large: it adds a file of over 5 MiB
        big: 5.72 MiB
    Its agent was asked to fix or explain large.

Changes
    binary      big
    +0 -0       small

Commits
    [HASH] task

Task
    task

Handoff
    The model needs it

RUN  STARTED           TOOK  AGENT  ROUNDS  OUTCOME
1    [DATE]  [TIME]  coder  2       approval
"#]],
    );
}

#[test]
fn a_misspelt_flag_in_hold_is_an_error() {
    let s = Sandbox::new();
    s.write(".ithyno.toml", "hold = ['secrets']\n");
    s.prints(
        128,
        "git agent add one",
        str![[r#"
--- stderr
fatal: .ithyno.toml, line 1: expected true, false or a list of the flags base-tests, tests-weakened, shortcut, untested, protected, dependencies, deletes, secret, large, reverts, unfinished and check-edits
    hold = ['secrets']
"#]],
    );
}

#[test]
fn held_commits_stay_held_in_a_job_that_they_come_after_and_once_theirs_is_dropped() {
    for afterwards in ["true", "git agent drop held"] {
        let s = Sandbox::new();
        s.sh("git config agent.hold true");
        s.coded(0, "first", "touch first");
        s.sh("git agent add held --after first");
        s.coded(1, "held", "touch AGENTS.md");
        s.worked("carrier", "git merge -q agent/held; touch carrier");
        s.sh(afterwards);
        s.prints(
            128,
            "git agent merge carrier",
            str![[r#"
--- stderr
warning: carrier: protected: it changes how work is checked, or a protected file
    AGENTS.md: added
error: carrier: not merged: it has commits of 'held', which waits for your approval
    protected: it changes how work is checked, or a protected file
        AGENTS.md: added
hint: read it with 'git agent diff held', and accept it with 'git agent approve held'
"#]],
        );
        s.sh("git agent merge first");
    }
}
