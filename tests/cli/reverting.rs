//! `revert` undoes a job's own change and nothing else, however the job landed.

use snapbox::str;

use crate::harness::{Sandbox, lacks};

/// The job `x`, which has caught up with someone else's commit since it started.
fn with_a_job_that_caught_up(s: Sandbox) -> Sandbox {
    s.check("true");
    s.simple_agent();
    s.sh("git agent run x -m 'Add x'; git agent run x -m 'Add more'");
    s.commit("echo fix > theirs; sed -i 's/^5$/five/' a.txt");
    s.sh("git agent run x");
    s
}

#[test]
fn only_the_jobs_own_change_is_undone_however_it_landed() {
    for landing in [
        "git agent merge x",
        "git agent merge x --squash",
        "git merge -q --ff-only agent/x",
        "git merge -q --no-ff --no-edit agent/x",
        "git merge -q --squash agent/x; git commit -qm 'Add x (#1)'",
        "git cherry-pick $(git rev-list --reverse --no-merges main..agent/x)",
    ] {
        for cleanup in ["true", "git agent gc"] {
            println!("{landing}; {cleanup}");
            let s = with_a_job_that_caught_up(Sandbox::new());
            let before = s.sh("git rev-parse main");
            s.sh(landing);
            s.commit("echo later > later");
            s.sh(cleanup);
            s.sh("git agent revert x");
            assert_eq!(
                s.sh(&format!("git diff --name-only {before} main")),
                "later"
            );
            assert_eq!(s.job("x")["reverted"], true);
        }
    }
}

#[test]
fn with_a_remote_base_a_colleagues_commit_stays_and_several_jobs_go() {
    let s = Sandbox::cloned();
    s.check("true");
    s.simple_agent();
    s.sh("git config agent.base origin/main
          git agent run one -m 'Add one' --merge
          git clone -q $T/remote $T/colleague
          (cd $T/colleague; echo fix > theirs; git add -A; git commit -qm 'Their fix'; git push -q)
          git agent run two -m 'Add two' --merge
          git agent run three -m 'Add three' --merge");
    s.prints(
        0,
        "git agent revert one two",
        str![[r#"
Merged revert-two into main as [HASH], which undoes two.
Merged revert-one into main as [HASH], which undoes one.
"#]],
    );
    assert_eq!(
        s.files_in("main"),
        ".gitignore a.txt b.txt sub/s.txt theirs three.txt"
    );
}

#[test]
fn a_revert_that_was_called_off_lands_only_when_asked_for_again() {
    for signal in ["INT", "KILL"] {
        let s = Sandbox::new();
        s.check(
            "test ! -e $T/slow || { touch $T/at; until test ! -e $T/slow; do sleep 0.1; done; }",
        );
        s.simple_agent();
        s.sh("git agent run x -m 'Add x' --merge; touch $T/slow");
        let mut revert = s.spawn("git-agent revert x");
        s.until("test -e $T/at");
        s.sh(&format!("kill -{signal} {}", revert.id()));
        revert.wait().unwrap();
        s.sh("rm $T/slow; git agent add y -m Tonight");
        let _ = s.run("git agent run --all --merge");
        assert!(s.exists("x.txt") && s.exists("y.txt"), "{signal}");
        s.until("git agent revert x");
        assert!(!s.exists("x.txt"));
    }
}

#[test]
fn a_job_that_builds_on_a_reverted_one_waits() {
    let s = Sandbox::new();
    s.check("true");
    s.simple_agent();
    s.sh("git agent run schema -m 'Add the column'
          git agent run query -m 'Use the column' --after schema
          git agent merge schema");
    s.prints(
        0,
        "git agent revert schema",
        str![[r#"
Merged revert-schema into main as [HASH], which undoes schema.
--- stderr
Checking main with revert-schema
(merged result): check: check
"#]],
    );
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready, but cannot land yet
  query: Use the column
    1 file, +1 -0; checks pass
    comes after schema
    waits for schema, whose work is not in its base
    git agent restore schema
"#]],
    );
    let _ = s.run("git agent merge --all; git agent run --all --merge");
    lacks(&s.files_in("main"), "query.txt");
}

#[test]
fn a_revert_is_remembered_by_a_job_that_is_running() {
    let s = Sandbox::new();
    s.check("true");
    s.coded(0, "x", "touch x");
    s.sh("git agent merge x --no-cleanup");
    s.agent(
        "code",
        "touch $T/at; until test -e $T/go; do sleep 0.1; done; touch more",
    );
    let mut run = s.spawn("git-agent run x -m More");
    s.until("test -e $T/at");
    s.sh("git agent revert x; test ! -e x");
    s.sh("touch $T/go");
    run.wait().unwrap();
    assert_eq!(s.job("x")["reverted"], true);
    s.sh("git agent merge x; test -e x; test -e more");
}

#[test]
fn unpushed_commits_that_a_job_took_from_the_local_branch_stay() {
    for options in ["", "--squash"] {
        let s = Sandbox::cloned();
        s.sh("git config agent.base origin/main");
        s.worked("x", "touch x");
        s.commit("touch mine");
        s.sh("git -C .worktrees/x merge -q --no-edit main");
        s.sh(&format!("git agent merge x {options}; git agent revert x"));
        assert_eq!(s.files_in("main"), ".gitignore a.txt b.txt mine sub/s.txt");
    }
}

#[test]
fn a_job_is_reverted_again_after_it_has_landed_again() {
    for options in ["", "--squash"] {
        let s = with_a_job_that_caught_up(Sandbox::new());
        let before = s.files_in("main");
        for _ in 0..2 {
            s.sh(&format!(
                "git agent merge x {options} --no-cleanup; test -e x.txt; git agent revert x"
            ));
            assert_eq!(s.files_in("main"), before);
        }
    }
}
