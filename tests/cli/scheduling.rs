use snapbox::str;

use crate::harness::{Sandbox, has};

/// Says that it has started, and waits for `$T/go`.
pub const PATIENT: &str = "echo work > $GIT_AGENT_ID.txt
                           touch $T/started.$GIT_AGENT_ID
                           until test -f $T/go; do sleep 0.05; done";

#[test]
fn jobs_run_in_parallel_up_to_a_cap_that_holds_across_invocations() {
    let s = Sandbox::new();
    s.agent("code", PATIENT);
    s.sh("git config agent.jobs 2");
    s.sh("git agent run a b c -m task --detach");
    s.sh("git agent run d -m task --detach");
    s.until(
        "test -f $T/started.a -a -f $T/started.b
         grep -q 'd: queued' .git/git-agent/runner.log",
    );
    assert_eq!(
        ["a", "b", "c", "d"].map(|id| s.state(id)),
        ["running", "running", "queued", "queued"]
    );
    s.prints(
        128,
        "git agent merge a",
        str![[r#"
--- stderr
fatal: job 'a' is running
hint: wait for it, or end the run with 'git agent stop a'
"#]],
    );
    s.prints(
        128,
        "git agent run c",
        str![[r#"
--- stderr
fatal: job 'c' is running
hint: wait for it, or end the run with 'git agent stop c'
"#]],
    );
    s.until(
        "touch $T/go
         test $(git agent list | grep -c ready) = 4",
    );
}

#[test]
fn a_job_waits_for_all_of_its_dependencies_and_builds_on_them() {
    let s = Sandbox::new();
    s.agent("code", &format!("case $GIT_AGENT_ID in slow) {PATIENT};; last) cat fast.txt slow.txt > last.txt;; *) echo f > fast.txt; esac"));
    s.sh("git agent add fast slow -m task");
    s.sh("git agent add last --after fast --after slow -m task");
    s.sh("git agent run --all --detach");
    s.until(
        "git agent show fast | grep -q ready
         test -f $T/started.slow",
    );
    assert_eq!(s.state("last"), "queued");
    s.until(
        "touch $T/go
         git agent show last | grep -q ready",
    );
    assert_eq!(s.read(".worktrees/last/last.txt"), "f\nwork\n");
}

#[test]
fn a_failed_or_dropped_dependency_blocks_and_a_cycle_is_refused() {
    let s = Sandbox::new();
    s.agent("code", "test -f $T/go && touch $GIT_AGENT_ID");
    s.sh("git agent add a -m task");
    s.sh("git agent add b --after a -m task");
    s.sh("git agent add c --after b -m task");
    s.expect(1, "git agent run --all");
    assert_eq!(["b", "c"].map(|id| s.state(id)), ["blocked: dependency"; 2]);
    s.prints(
        128,
        "git agent run a --after c",
        str![[r#"
--- stderr
fatal: that would make a cycle: a after c after b after a
"#]],
    );
    s.prints(
        128,
        "git agent add d --after d",
        str![[r#"
--- stderr
fatal: that would make a cycle: d after d
"#]],
    );
    s.sh("touch $T/go");
    s.sh("git agent drop a");
    s.prints(
        1,
        "git agent run b",
        str![[r#"
JOB  STATE                ROUNDS  NOTES
b    blocked: dependency  0       it comes after 'a', which is dropped
--- stderr
warning: the guard is off: agents can do whatever you can
b: blocked: dependency
hint: 'git agent show b' says more; to go on: git agent restore a
"#]],
    );
    s.sh("git agent restore a");
    s.sh("git agent run a");
    s.sh("git agent run --all");
    assert_eq!(s.state("c"), "ready");
}

#[test]
fn a_job_that_only_has_its_dependencys_work_has_made_no_change() {
    let s = Sandbox::new();
    s.agent("code", "touch same");
    s.sh("git agent add a -m task");
    s.sh("git agent add b --after a -m task");
    s.expect(1, "git agent run --all");
    s.sh("git agent merge a");
    assert_eq!(s.state("b"), "blocked: no-change");
}

#[test]
fn run_all_skips_and_names_what_a_person_is_at() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent add free edited visited -m task");
    s.sh("git agent add taskless");
    s.sh("touch .worktrees/edited/mine");
    let mut visit = s.spawn(
        "git-agent run visited -- sh -c 'touch $T/in; until test -f $T/go; do sleep 0.05; done'",
    );
    s.until("test -f $T/in");
    let said = s
        .expect(
            0,
            "git agent run --all
             touch $T/go",
        )
        .err;
    visit.wait().unwrap();
    has(&said, "skipping 'edited'");
    has(&said, "skipping 'visited'");
    assert_eq!(
        ["free", "edited", "visited", "taskless"].map(|id| s.state(id)),
        ["ready", "open", "open", "open"]
    );
}

#[test]
fn stop_and_drop_end_one_run_and_keep_its_work() {
    let s = Sandbox::new();
    s.agent(
        "code",
        &format!(
            "echo speaking
             {PATIENT}
             echo done"
        ),
    );
    s.sh("git agent run a b c -m task --detach");
    s.until("test -f $T/started.a -a -f $T/started.b -a -f $T/started.c");
    s.sh("git agent stop a");
    s.sh("git agent drop b");
    assert_eq!(
        ["a", "b", "c"].map(|id| s.state(id)),
        ["interrupted", "dropped", "running"]
    );
    s.prints(
        0,
        "git agent logs -f c | { read -r heading; touch $T/go; cat; }",
        str![[r#"
speaking
done
"#]],
    );
    s.sh("test -f \"$(git agent restore b)/b.txt\"");
    s.sh("git agent run --all");
    assert_eq!(["a", "b", "c"].map(|id| s.state(id)), ["ready"; 3]);
}

#[test]
fn ctrl_c_stops_cleanly() {
    let s = Sandbox::new();
    s.agent("code", PATIENT);
    let mut runner = s.spawn("git-agent run a b -j 1 -m task");
    s.until("test -f $T/started.a");
    s.sh(&format!("kill -INT {}", runner.id()));
    assert_eq!(runner.wait().unwrap().code(), Some(1));
    assert_eq!(["a", "b"].map(|id| s.state(id)), ["interrupted"; 2]);
    assert!(s.exists(".worktrees/a/a.txt") && !s.exists("../started.b"));
}

#[test]
fn a_remote_base_is_fetched_first_and_only_warned_about_if_it_cannot_be() {
    let s = Sandbox::cloned();
    s.simple_agent();
    s.sh("git clone -q $T/remote $T/peer");
    s.sh("cd $T/peer
          touch news
          git add news
          git commit -qm news
          git push -q");
    s.sh("git agent run one --base origin/main -m task");
    s.sh("test -f .worktrees/one/news");
    s.sh("test ! -f news");
    s.sh("mv $T/remote $T/away");
    s.prints(0, "git agent run one -m more", str![[r#"
JOB  STATE  ROUNDS  NOTES
one  ready  1       unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
warning: cannot fetch origin/main, so the last fetched commit is used: git fetch failed: '$T/remote' does not appear to be a git repository
fatal: Could not read from remote repository.

Please make sure you have the correct access rights
and the repository exists.
one: code, round 1: coder
one: ready
hint: read it with 'git agent diff one', and land it with 'git agent push --pr one'
"#]]);
    assert_eq!(
        s.sh("git agent merge -q --squash one
              git log -1 --format=%s HEAD~"),
        "news"
    );
}

#[test]
fn jobs_start_in_the_order_that_they_were_added_in() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "touch work
         echo $GIT_AGENT_ID >> $T/order",
    );
    s.sh("git agent add $(seq 12 -1 1) -m task");
    s.sh("git agent run --all -j 1");
    s.sh("seq 12 -1 1 | cmp - $T/order");
}

#[test]
fn one_job_that_cannot_go_on_does_not_stop_all() {
    let s = Sandbox::new();
    s.check("true");
    s.simple_agent();
    s.sh("git branch topic; git tag v1
          git agent add old -m Forgotten --base topic
          git agent add new -m Tonight
          git branch -D topic");
    has(&s.expect(1, "git agent run --all").err, "old");
    s.sh("git agent run backport -m 'For the release' --base v1");
    has(&s.expect(1, "git agent merge --all").err, "backport");
    assert_eq!(s.state("new"), "merged");
}

#[test]
fn under_a_low_limit_on_open_files_jobs_wait_for_their_turn() {
    let s = Sandbox::new();
    s.check("true");
    s.simple_agent();
    s.sh("for n in $(seq 24); do git agent add j$n -m task; done");
    s.sh("ulimit -n 64; git agent run --all -j 24 --merge");
    assert_eq!(s.sh("ls j*.txt | wc -l"), "24");
}

#[test]
fn jobs_that_fail_a_check_together_are_reworked_one_at_a_time() {
    let s = Sandbox::new();
    s.sh("mkdir migrations
          echo none > migrations/first
          git add -A
          git commit -qm 'Add the first migration'");
    s.check("test $(sort -u migrations/* | wc -l) = $(ls migrations | wc -l)");
    // Each migration names the last one as its parent. All six first tries start from one base.
    s.agent(
        "code",
        r#"rm -f migrations/$GIT_AGENT_ID
           last=$(ls migrations | grep -vxF "$(cat migrations/*)")
           echo "$last" > migrations/$GIT_AGENT_ID
           touch $T/started.$GIT_AGENT_ID
           until test $(ls $T/started.* | wc -l) = 6; do sleep 0.05; done"#,
    );
    s.sh("git agent add a b c d e f -m 'Add a table'");
    s.sh("git agent run --all --merge -j 6");
    assert_eq!(
        ["a", "b", "c", "d", "e", "f"].map(|id| s.state(id)),
        ["merged"; 6]
    );
    assert_eq!(s.sh("ls $T/prompt.* | wc -l").trim(), "11");
}
