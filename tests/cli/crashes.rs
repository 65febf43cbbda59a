//! SIGKILL before and after each git call of a command, one run for each.

use crate::harness::{Sandbox, lacks};

/// Kills git-agent around its `$KILL_AT`th half-call. Calls overlap, so each finds its own line.
const SHIM: &str = r#"
echo $$ >> $T/calls; n=1; while read -r pid && test $pid != $$; do n=$((n + 1)); done < $T/calls
test $((2 * n - 1)) = $KILL_AT && { touch $T/killed; kill -9 $PPID; exit 1; }
PATH=$T/bin git "$@"; code=$?
test $((2 * n)) = $KILL_AT && { touch $T/killed; kill -9 $PPID; }
exit $code"#;

fn at_every_point(prepare: &str, command: &str, verify: impl Fn(&Sandbox, &str)) {
    let s = Sandbox::new();
    // The sweeper is niced, and is not the command under test.
    s.script(
        "shim/git",
        &format!("grep -q __sweep /proc/$PPID/cmdline 2> /dev/null && PATH=$T/bin exec git \"$@\"\n{SHIM}"),
    );
    s.worked(
        "one",
        "echo 1 > one
         echo job >> a.txt
         git rm -q b.txt
         echo data > data.db",
    );
    let work = s.fingerprint(".worktrees/one");
    s.sh(prepare);
    s.sweep();
    s.sh("echo mine > mine");
    s.sh("echo edited >> sub/s.txt");
    s.sh("cp -a $T/repo $T/start");
    let mut seen = std::collections::HashSet::new();
    for point in 1.. {
        s.until(
            "cd $T
             rm -rf repo calls killed
             cp -a start repo",
        );
        let ran = s.run(&format!(
            "KILL_AT={point} PATH=$T/shim:$PATH git-agent {command} > /dev/null 2>&1"
        ));
        if !s.exists("../killed") {
            assert!(
                ran.code == 0 && point > 8,
                "{command} ended with {} at {point}",
                ran.code
            );
            return;
        }
        println!("killed at {point}");
        // A call that only reads leaves what the kill before it left, which has been seen to.
        if !seen.insert(
            s.run(
                "find . -path ./.git/objects -prune -o -type f -printf '%p %s\\n' | sort
                 cat .git/refs/heads/main",
            )
            .out,
        ) {
            continue;
        }
        s.until(
            "git agent list
             test -z \"$(ls .git/git-agent/pending)\"
             test ! -f .git/git-agent/landing/intent.json",
        );
        assert_eq!(s.sh("git status --short"), " M sub/s.txt\n?? mine");
        verify(&s, &work);
        lacks(&s.sh("git worktree list"), "prunable");
        s.sh("git agent doctor");
        s.sweep();
        assert_eq!(s.sh("find .git -name '*.lock'"), "");
    }
}

fn whole_or_restorable(s: &Sandbox, work: &str) {
    if s.job("one")["path"].is_null() {
        s.sh("test ! -e .worktrees/one");
        s.sh("git agent restore one");
    }
    assert_eq!(s.fingerprint(".worktrees/one"), work);
}

fn landed_or_not(command: &'static str, state: &'static str) -> impl Fn(&Sandbox, &str) {
    move |s, work| {
        assert_eq!(s.state("one"), if s.exists("one") { state } else { "open" });
        whole_or_restorable(s, work);
        s.sh(&format!("git agent {command}"));
        s.sh("test -f one");
        assert_eq!(s.sh("git rev-list --count --first-parent main"), "2");
        s.assert_no_jobs();
    }
}

#[test]
fn add() {
    at_every_point(":", "add two", |s, _| {
        if s.run("git agent path two").code != 0 {
            s.sh("test ! -e .worktrees/two");
            s.sh("not git rev-parse -q --verify agent/two");
            s.sh("git agent add two");
        }
        assert_eq!(
            s.sh("cd .worktrees/two
                  git status --short
                  ls"),
            "a.txt\nb.txt\nsub"
        );
    });
}

#[test]
fn drop() {
    at_every_point(":", "drop one", whole_or_restorable);
}

#[test]
fn restore() {
    at_every_point("git agent drop one", "restore one", whole_or_restorable);
}

#[test]
fn merge() {
    at_every_point(
        "git config agent.check true",
        "merge one",
        landed_or_not("merge one", "merged"),
    );
}

#[test]
fn archive() {
    at_every_point(
        ":",
        "archive one --squash",
        landed_or_not("archive one --squash", "archived"),
    );
}

#[test]
fn git_itself_killed_between_the_files_and_the_branch() {
    let s = Sandbox::new();
    s.worked(
        "one",
        "echo 1 > one
         echo job >> a.txt
         git rm -q b.txt",
    );
    s.sh("echo mine > mine");
    let before = s.fingerprint(".");
    let kill = "test $1 = prepared && grep -q refs/heads/main && kill -9 $(cat $T/pid) $PPID; :";
    s.script("repo/.git/hooks/reference-transaction", kill);
    s.expect_killed(
        "echo $$ > $T/pid
         exec git-agent merge one",
    );
    s.sh("rm .git/hooks/reference-transaction");
    s.sh("test -f .git/refs/heads/main.lock");
    s.sh("test -f one");
    s.until("git agent list 2>&1 | grep undone");
    assert_eq!(s.fingerprint("."), before);
    s.sh("git agent merge one");
}

#[test]
fn work_begun_in_a_half_added_job_is_kept() {
    let s = Sandbox::new();
    s.script("repo/.git/hooks/post-checkout", "kill -9 $(cat $T/pid)");
    s.expect_killed(
        "echo $$ > $T/pid
         exec git-agent add one",
    );
    s.until(
        "echo work > .worktrees/one/work.db
         git agent list | grep open",
    );
    assert_eq!(s.read(".worktrees/one/work.db"), "work\n");
}

#[test]
fn recovery_leaves_the_users_own_index_lock() {
    let s = Sandbox::new();
    s.worked("one", "touch one");
    s.script(
        "repo/.git/hooks/post-merge",
        "test $PWD != $T/repo || kill -9 $(cat $T/pid)",
    );
    s.expect_killed(
        "echo $$ > $T/pid
         exec git-agent merge one",
    );
    s.script(
        "bin/editor",
        "until git agent list --quick | grep merged; do sleep 0.1; done
         echo mine > $1",
    );
    s.sh("echo mine >> a.txt");
    s.sh("GIT_EDITOR=editor git commit -qa");
}

#[test]
fn a_killed_approval_makes_all_of_a_plans_jobs_or_none() {
    let prepare = r#"printf '[[job]]\nid = "p"\ntask = "t"\n[[job]]\nid = "q"\ntask = "t"\nafter = ["p"]' > $T/plan
        git config agent.planner.command "cp $T/plan .agent-outbox/plan.toml"
        git agent plan goal -m goal --agent planner"#;
    at_every_point(prepare, "approve goal", |s, _| {
        let found = format!("{}, {}", s.state("goal"), s.sh("ls .worktrees | xargs"));
        assert!(
            ["blocked: plan, goal one", "archived, one p q"].contains(&found.as_str()),
            "{found}"
        );
    });
}
