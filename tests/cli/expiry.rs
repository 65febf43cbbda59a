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
