use crate::harness::{Sandbox, has};

#[test]
fn gc_expires_old_saved_work_and_never_unfinished_work() {
    let s = Sandbox::new();
    s.worked("live", "touch live");
    s.worked("filed", "touch filed");
    s.sh("yes | head -c 3000000 > \"$(git agent add gone)/big.db\"");
    s.sh("git agent drop gone");
    s.sh("git agent archive filed");
    s.says(0, "git agent gc", "Nothing to clean up");
    has(
        &s.sh("git agent gc --now --dry-run"),
        "Would expire the saved work of gone (2.9",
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
    s.says(128, "git agent restore gone", "there is no job 'gone'");
    s.says(128, "git agent restore filed", "has expired");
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
    s.says(0, "git agent next", "Saved work takes 3.00 GiB");
    s.says(0, "git agent doctor", "git agent gc --now");
    s.sh("git agent gc --now");
    s.sh("git agent next | not grep Saved");
}
