use snapbox::str;

use crate::harness::Sandbox;

#[test]
fn gc_expires_old_saved_work_and_never_unfinished_work() {
    let s = Sandbox::new();
    s.worked("live", "touch live");
    s.worked("filed", "touch filed");
    s.sh("head -c 3000000 /dev/zero > \"$(git agent add gone)/big.db\"");
    s.sh("git agent drop gone");
    s.sh("git agent archive filed");
    s.prints(
        0,
        "git agent gc",
        str![[r#"
The worktrees for checks take [..].
--- stderr
Nothing to clean up.
hint: they are deleted after two idle weeks, or with 'git agent gc --now'
"#]],
    );
    s.prints(
        0,
        "git agent gc --now --dry-run",
        str![[r#"
Would expire the saved work of filed ([..])
Would expire the saved work of gone ([..])
Would expire the worktrees for checks ([..])
"#]],
    );
    s.sh("git agent restore gone");
    s.sh("git agent drop gone");
    s.sh("git agent gc --now");
    s.sweep();
    assert_eq!(
        s.sh("git for-each-ref refs/git-agent
              find .git -name big.db"),
        ""
    );
    s.prints(
        128,
        "git agent restore gone",
        str![[r#"
--- stderr
fatal: there is no job 'gone'
hint: 'git agent list --all' shows the jobs
"#]],
    );
    s.prints(
        128,
        "git agent restore filed",
        str![[r#"
--- stderr
fatal: the saved work of job 'filed' has expired
hint: the setting 'keep' says how long it lasts
"#]],
    );
    assert_eq!([s.state("filed"), s.state("live")], ["archived", "open"]);
}

/// Drops a job, and holds its sweeper halfway through the trash folder until `$T/go` exists.
fn drop_with_a_slow_sweeper(s: &Sandbox) {
    s.script(
        "wrap/git",
        "if test $1 = ls-tree && grep -q __sweep /proc/$PPID/cmdline; then
             touch $T/sweeping
             until test -e $T/go || test ! -d $T; do sleep 0.05; done
         fi
         exec $T/bin/git \"$@\"",
    );
    s.sh("PATH=$T/wrap:$PATH git-agent drop one");
    s.until("test -e $T/sweeping");
}

#[test]
fn a_sweeper_at_work_brings_back_nothing_that_gc_has_expired() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    drop_with_a_slow_sweeper(&s);
    let mut gc = s.spawn("git agent gc --now");
    s.until("test -z \"$(git for-each-ref refs/git-agent)\"");
    s.sh("touch $T/go");
    assert!(gc.wait().unwrap().success());
    s.sweep();
    assert_eq!(s.sh("ls -A .git/git-agent/trash"), "");
}

#[test]
fn a_restore_beside_a_sweeper_at_work_is_whole_and_leaves_no_trash() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    let work = s.fingerprint(".worktrees/one");
    drop_with_a_slow_sweeper(&s);
    let mut restore = s.spawn("git agent restore one");
    s.until("test -e .git/git-agent/claims/one");
    s.sh("touch $T/go");
    assert!(restore.wait().unwrap().success());
    s.sweep();
    assert_eq!(s.fingerprint(".worktrees/one"), work);
    assert_eq!(s.sh("ls -A .git/git-agent/trash"), "");
}

#[test]
fn saved_work_expires_by_itself() {
    let s = Sandbox::new();
    s.sh("git agent add old");
    s.sh("git agent drop old");
    s.sweep();
    s.sh("sed -i 's/\"at\": \"20../\"at\": \"2001/' .git/git-agent/finished/old/1/job.json");
    s.sh("touch -t 200101010000 .git/git-agent/swept");
    s.until(
        "git agent list
         test -z \"$(git for-each-ref refs/git-agent)\"",
    );
}

#[test]
fn saved_work_that_has_grown_large_is_told_of() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    s.sh("git agent drop one");
    s.until("test -f .git/git-agent/trash/one.1/size");
    s.sh("git agent next | not grep Saved");
    // A file of that size would fill a small disk.
    s.sh("echo 3221225472 > .git/git-agent/trash/one.1/size");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Nothing needs you. Start a job with: git agent run <id> -m '<task>'

Saved work takes 3.00 GiB
  'git agent gc --now' deletes it all, and the setting 'disposable' names what is not worth saving
"#]],
    );
    s.prints(0, "git agent doctor", str![[r#"
No problems found.
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
warning: the saved work of finished jobs takes 3.00 GiB
hint: 'git agent gc --now' deletes it all, and the setting 'disposable' names what is not worth saving
"#]]);
    s.sh("git agent gc --now");
    s.sh("git agent next | not grep Saved");
}
