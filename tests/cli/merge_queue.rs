use snapbox::str;

use crate::harness::Sandbox;

/// Ready jobs, of which `bad` passes alone and fails once the base has `strict`.
fn sixteen(bad: &str) -> Sandbox {
    let s = Sandbox::new();
    s.simple_agent();
    s.check(":");
    s.sh("git agent add $(seq -f j%02g 16) -m task");
    s.sh("git agent run --all");
    s.sh("touch strict");
    s.sh("git add strict");
    s.sh("git commit -qm strict");
    s.check(&format!("test ! -f {bad}.txt"));
    s
}

#[test]
fn sixteen_good_jobs_land_after_one_check() {
    let s = sixteen("none");
    s.sh("git agent merge --all");
    assert_eq!(
        (
            s.checks_run(),
            s.sh("git rev-list --count --first-parent --merges main")
        ),
        (1, "16".into())
    );
    s.assert_no_jobs();
}

#[test]
fn one_bad_job_among_sixteen_is_found_in_at_most_eight_checks() {
    for bad in ["j01", "j07", "j16"] {
        let s = sixteen(bad);
        s.expect(1, "git agent merge $(seq -f j%02g 16)");
        assert!(s.checks_run() <= 8, "{} checks for {bad}", s.checks_run());
        assert_eq!(
            (s.sh("ls j*.txt | wc -l"), s.state(bad)),
            ("15".into(), "blocked: checks".into())
        );
    }
}

#[test]
fn of_two_jobs_that_break_together_one_lands_and_the_other_goes_back_with_evidence() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "if grep -q 'both at once' $PROMPT; then rm two.txt; touch fixed; else touch $GIT_AGENT_ID.txt; fi",
    );
    s.check("! test -f one.txt -a -f two.txt || { echo both at once; exit 1; }");
    s.sh("git agent run one two -m task");
    s.prints(
        1,
        "git agent merge one two",
        str![[r#"
Merged one into main as [HASH].
--- stderr
Checking main with one, two
(merged result): check: check
(merged result): check: check
error: two: not merged: the merged result fails
    check 'check': it exited with 1
    both at once
hint: 'git agent run two' hands it back to its agent
"#]],
    );
    assert_eq!(
        [s.state("one"), s.state("two")],
        ["merged", "blocked: checks"]
    );
    s.sh("check");
    s.sh("git agent run two --merge");
    s.sh("test -f fixed");
}

#[test]
fn a_broken_base_blames_no_job_and_a_job_can_mend_it() {
    let s = Sandbox::new();
    s.worked("one", "touch one");
    s.worked("cure", "touch cure");
    s.check("test -f cure");
    s.prints(1, "git agent merge one", str![[r#"
--- stderr
Checking main with one
(merged result): check: check
(merged result): check: check
Checking main by itself
(merged result): check: check
(merged result): check: check
error: one: not merged: the base fails its checks by itself, so no job is to blame
    check 'check': it exited with 1
hint: fix the base first, or pass --no-checks; 'git agent logs .landing' has the whole output
hint: if they pass in your checkout, the guard may be the cause: 'git agent doctor --checks' tries without it, and names the setting that is needed
"#]]);
    assert_eq!(s.state("one"), "open");
    s.sh("git agent merge one cure");
}

#[test]
fn a_commit_to_the_base_meanwhile_is_checked_too() {
    let s = Sandbox::new();
    s.worked("one", "touch one");
    s.check(
        "test -f one -a -f poison && exit 1
         cd $GIT_AGENT_ROOT
         test -f poison || { touch poison; git add poison; git commit -qm poison; }",
    );
    s.prints(
        1,
        "git agent merge one",
        str![[r#"
--- stderr
Checking main with one
(merged result): check: check
main has moved meanwhile; merging again
Checking main with one
(merged result): check: check
(merged result): check: check
Checking main by itself
(merged result): check: check
error: one: not merged: the merged result fails
    check 'check': it exited with 1
hint: 'git agent run one --from checks' merges the base into its worktree, where you can fix it
"#]],
    );
    assert_eq!(
        (s.sh("git log -1 --format=%s"), s.state("one")),
        ("poison".into(), "blocked: checks".into())
    );
}

#[test]
fn jobs_land_after_their_dependencies_or_not_at_all() {
    let s = Sandbox::new();
    s.agent("code", "echo $GIT_AGENT_ID >> shared");
    s.sh("git agent add one -m task");
    s.sh("git agent add two --after one -m task");
    s.sh("git agent run --all");
    s.prints(
        1,
        "git agent merge two",
        str![[r#"
--- stderr
error: two: not merged: it comes after 'one', which has not landed
hint: land that job first; 'git agent show one' gives its state
"#]],
    );
    s.check("test ! -f shared");
    // With no hold, the jobs aren't first checked one by one for their flags.
    s.expect(1, "git -c agent.hold=false agent merge two one");
    assert_eq!(
        [s.state("one"), s.state("two"), s.sh("git log --format=%s")],
        ["blocked: checks", "ready", "first"]
    );
    s.check(":");
    s.sh("git agent merge two one --force --squash");
    assert_eq!(
        s.sh("git log --format= -p -2 shared | grep '^+[ot]'"),
        "+two\n+one"
    );
}

#[test]
fn a_squashed_dependency_causes_no_false_conflict() {
    for finish in [
        "git agent merge two",
        "git agent run two; git agent merge two --squash",
    ] {
        let s = Sandbox::new();
        s.agent("code", "echo $GIT_AGENT_ID > shared");
        s.sh("git agent add one -m task");
        s.sh("git agent add two --after one -m task");
        s.sh("git agent run --all");
        s.sh("git agent merge one --squash");
        assert_eq!(s.job("two")["conflicts_with_base"], false);
        s.sh(finish);
        assert_eq!(
            (s.read("shared"), s.sh("git log --format=%an | sort -u")),
            ("two\n".into(), "Tester".into())
        );
    }
}

#[test]
fn a_dry_run_prints_the_plan_and_changes_nothing() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > a.txt");
    s.worked("two", "echo 2 > a.txt");
    s.check(":");
    let refs = s.sh("git for-each-ref");
    s.prints(
        1,
        "git agent merge -n one two",
        str![[r#"
Would merge one into main
Would skip two: it conflicts in a.txt
The merged result must pass: check
"#]],
    );
    assert_eq!(
        (s.sh("git for-each-ref"), s.checks_run(), s.state("two")),
        (refs, 0, "open".into())
    );
}

#[test]
fn overlapping_jobs_get_all_the_way_to_the_base_unattended() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "{ grep '^j' list; echo $GIT_AGENT_ID; } | sort -u > new
         mv new list",
    );
    s.check("! grep -v '^j' list");
    s.sh("touch list");
    s.sh("git add list");
    s.sh("git commit -qm list");
    s.sh("git agent add j1 j2 j3 j4 j5 -m task");
    s.sh("git agent add j6 --after j5 -m task");
    s.sh("git agent run --all --merge");
    assert_eq!(s.read("list"), "j1\nj2\nj3\nj4\nj5\nj6\n");
    s.assert_no_jobs();
}

#[test]
fn unattended_landing_warns_if_nothing_is_checked() {
    let s = Sandbox::new();
    s.simple_agent();
    s.prints(
        0,
        "git agent run one -m task --merge",
        str![[r#"
Merged one into main as [HASH], unchecked.
JOB  STATE   ROUNDS
one  merged  1
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so work will land untested
hint: 'git agent init' sets some up
one: code, round 1: coder
one: ready
"#]],
    );
}

#[test]
fn a_dependency_that_landed_elsewhere_or_was_undone_is_never_reverted() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git branch side");
    s.sh("git agent add x z -m task");
    s.sh("git agent add y --after x -m task");
    s.sh("git agent add zz --after z -m task");
    s.sh("git agent run --all");
    s.sh("git agent merge x --into side");
    s.sh("git agent merge y");
    s.sh("test -f x.txt");
    s.sh("git agent merge z");
    s.sh("git reset -q --hard HEAD~");
    s.prints(1, "git agent merge zz", str![[r#"
--- stderr
warning: zz: it was built on commits that its base and dependencies no longer have, so its own work is replayed without them; the old branch is saved as refs/git-agent/zz/1/replaced/[HASH]
error: zz: not merged: it comes after 'z', which has not landed
hint: land that job first; 'git agent show z' gives its state
"#]]);
}

#[test]
fn a_squash_causes_no_false_conflict_further_down_a_chain() {
    let s = Sandbox::new();
    s.agent("code", "echo $GIT_AGENT_ID > shared");
    s.sh("git agent add x -m task");
    s.sh("git agent add y --after x -m task");
    s.sh("git agent add z --after y -m task");
    s.sh("git agent run --all");
    s.sh("git agent merge x --squash");
    assert_eq!(s.job("z")["conflicts_with_base"], false);
    s.sh("git agent run y z --rounds 1 --merge");
    assert_eq!(s.read("shared"), "z\n");
}

#[test]
fn a_dropped_dependency_counts_only_if_it_had_landed() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent add x z -m task");
    s.sh("git agent add y --after x -m task");
    s.sh("git agent add zz --after z -m task");
    s.sh("git agent run --all");
    s.sh("git merge -q --no-ff --no-edit agent/x");
    s.sh("git agent drop x z");
    s.sh("git agent run y --merge");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Landed since you last looked: 1 job
  y ([..]): task

Ready, but cannot land yet
  zz (no checks ran): task
    1 file, +1 -0
    comes after z
    waits for z, whose work is not in its base
    git agent restore z
"#]],
    );
    s.sh("git agent run z -m unrelated");
    s.prints(
        1,
        "git agent merge z zz",
        str![[r#"
Merged z into main as [HASH], unchecked.
--- stderr
error: zz: not merged: it comes after 'z', which has not landed
hint: land that job first; 'git agent show z' gives its state
"#]],
    );
}

#[test]
fn a_bounced_job_is_sent_back_even_while_another_waits_for_it() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "case $GIT_AGENT_ID.$GIT_AGENT_ROUND in
         j2.1) until test -f $T/repo/list; do sleep 0.05; done ;;
         j2.2) exit 1 ;;
         esac
         echo $GIT_AGENT_ID > list",
    );
    s.sh("git agent add j1 j2 j3 -m task");
    s.sh("git agent add j4 --after j3 -m task");
    s.expect(1, "git agent run --all --merge -j 2");
    assert_eq!(
        ["j1", "j2", "j3"].map(|id| s.state(id)),
        ["merged", "blocked: agent", "merged"]
    );
}

#[test]
fn a_job_that_is_stopped_or_dropped_while_its_merge_is_checked_does_not_land() {
    for (command, state) in [("stop", "ready"), ("drop", "dropped")] {
        let s = Sandbox::new();
        s.simple_agent();
        s.check("if test -f one.txt -a -f two.txt; then touch $T/checking; sleep 600; fi");
        let mut runner = s.spawn("git-agent run one two -m task --merge");
        s.until("test -f $T/checking");
        s.sh(&format!("git agent {command} one"));
        assert_eq!(runner.wait().unwrap().code(), Some(1));
        assert_eq!(["one", "two"].map(|id| s.state(id)), [state, "merged"]);
        s.sh("test ! -f one.txt");
        s.sh("test -f two.txt");
    }
}

#[test]
fn ctrl_c_in_the_middle_of_bisection_lands_nothing_and_blames_no_job() {
    for command in ["merge one two three", "run one two three --merge -j 1"] {
        let s = Sandbox::new();
        s.simple_agent();
        s.check(
            "test -f one.txt || exit 0
             test ! -f two.txt || exit 1
             test ! -f three.txt || { touch $T/checking; sleep 600; }",
        );
        let before = s.sh("git agent run -q one two three -m task > /dev/null
                           git rev-parse main");
        let mut landing = s.spawn(&format!("git-agent {command}"));
        s.until("test -f $T/checking");
        s.sh(&format!("kill -INT {}", landing.id()));
        assert_eq!(landing.wait().unwrap().code(), Some(1));
        assert_eq!(["one", "two", "three"].map(|id| s.state(id)), ["ready"; 3]);
        assert_eq!(s.sh("git rev-parse main"), before);
    }
}
