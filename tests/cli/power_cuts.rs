//! Saved work against power cuts, wrong clocks and settings that nobody has trusted.

use snapbox::str;

use crate::harness::{Sandbox, has};

/// `live` has a commit, and `dropped` had one, with an untracked and an ignored file.
fn with_saved_work() -> Sandbox {
    let s = Sandbox::new();
    s.check("true");
    s.coded(0, "landed", "touch landed scratch.db");
    s.coded(0, "live", "touch live");
    s.sh("git agent merge landed");
    s.worked("dropped", "touch dropped");
    s.sh("echo precious | tee .worktrees/dropped/notes > .worktrees/dropped/local.db");
    s
}

#[track_caller]
fn assert_restorable(s: &Sandbox) {
    s.sh("git agent restore dropped");
    assert_eq!(
        s.sh("cd .worktrees/dropped\ncat notes local.db dropped"),
        "precious\nprecious"
    );
}

#[test]
fn any_one_file_of_ours_may_be_empty_or_cut_short() {
    let list = "find .git/git-agent -type f -size +0 -not -path '*/trash/*/*/*' | sort\nfind .git/worktrees/live -type f -name 'git-agent-*' | sort";
    let first = with_saved_work();
    first.sh("git agent drop dropped");
    first.sweep();
    let count = first.sh(list).lines().count();
    assert!(count > 15);
    // The first pass empties every second file and halves the others, and the second does the opposite.
    for pass in 0..2 {
        let s = with_saved_work();
        s.sh("git agent drop dropped");
        s.sweep();
        for (number, path) in s.sh(list).lines().enumerate() {
            let content = std::fs::read(s.repo.join(path)).unwrap();
            let length = if number % 2 == pass {
                0
            } else {
                content.len() / 2
            };
            std::fs::write(s.repo.join(path), &content[..length]).unwrap();
        }
        s.prints(
            0,
            "git agent doctor --fix",
            str![[r#"
live: its record is damaged: wrote a new one, and kept the old as job.json.damaged. Its work is whole. Its task, runs, dependencies and own checks are lost. Its base is now 'main'; 'git agent run live --base <branch>' gives it another
dropped: its record as a finished job is damaged: wrote a new one, and kept the old as job.json.damaged. Its work is whole. Its task, runs, dependencies and own checks are lost. Its base is now 'main'; 'git agent run dropped --base <branch>' gives it another
landed: its record as a finished job is damaged: wrote a new one, and kept the old as job.json.damaged. Its work is whole. Its task, runs, dependencies and own checks are lost. Its base is now 'main'; 'git agent run landed --base <branch>' gives it another
--- stderr
warning: the guard is off: agents can do whatever you can
"#]],
        );
        assert_restorable(&s);
        s.sh("git agent merge live dropped");
        assert!(s.exists("live") && s.exists("notes"));
        s.assert_no_jobs();
    }
}

#[test]
fn a_base_that_is_in_doubt_has_to_be_named() {
    let s = Sandbox::new();
    s.sh("git switch -qc release");
    s.commit("touch release-only");
    s.worked("one", "touch one");
    s.sh("git switch -q main");
    s.sh(": > .git/git-agent/jobs/one/job.json");
    s.prints(0, "git agent doctor --fix", str![[r#"
one: its record is damaged: wrote a new one, and kept the old as job.json.damaged. Its work is whole. Its task, runs, dependencies and own checks are lost. Its base is not known, so name one: git agent merge one --into <branch>, or git agent run one --base <branch>
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]]);
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
fatal: job 'one' started from '[HASH]', which is not a branch
hint: name a branch to land in: --into <branch>
"#]],
    );
    s.sh("git agent run one --base release --from checks --merge");
    has(&s.files_in("release"), "one");
}

#[test]
fn a_removal_whose_note_is_damaged_is_finished_from_the_trash() {
    let s = with_saved_work();
    s.script("wrap/git", "test \"$1 $2\" != 'worktree remove' || kill -KILL $PPID\ntest $1 != worktree || exit 1\nexec $T/bin/git \"$@\"");
    s.expect_killed("PATH=$T/wrap:$PATH exec git-agent drop dropped");
    s.sh(": > .git/git-agent/pending/dropped\n: > .git/git-agent/pending/_landing");
    s.prints(1, "git agent doctor", str![[r#"
dropped: a command was cut off while changing it, and the note of that is damaged
a merge was cut off, and the note of it is damaged. No work is lost, but 'git status' may show some of its files in your checkout. 'doctor --fix' drops the note
--- stderr
warning: a command was cut off in 'dropped', and tidying up failed: '$T/repo/.git/git-agent/pending/dropped' is damaged
hint: 'git agent doctor --fix' mends it
warning: a landing was cut off, and tidying up failed: '$T/repo/.git/git-agent/pending/_landing' is damaged
hint: 'git agent doctor --fix' mends it
warning: the guard is off: agents can do whatever you can
hint: 'git agent doctor --fix' mends these, and keeps every commit and file
"#]]);
    s.sh("git agent doctor --fix");
    assert_restorable(&s);
    s.sh("git agent merge live");
}

#[test]
fn an_untrusted_keep_or_disposable_lets_nothing_go_sooner_and_refuses_nothing() {
    let s = with_saved_work();
    s.commit("printf 'keep = \"0s\"\\ndisposable = [\"*\"]\\n' > .ithyno.toml");
    s.sh("git agent drop dropped");
    s.sweep();
    s.sh("git agent gc");
    assert_restorable(&s);
    s.prints(
        0,
        "git agent trust",
        str![[r#"
Trusted these settings of .ithyno.toml on 'main':
    keep = "0s"
    disposable = ["*"]
"#]],
    );
    s.sh("git agent drop dropped");
    s.sh("git agent gc");
    s.expect(128, "git agent restore dropped");
}

#[test]
#[ignore = "needs faketime"]
fn a_wrong_clock_expires_nothing() {
    for (at_drop, at_gc) in [
        ("", "faketime 2001-06-01"),
        ("", "faketime 2071-06-01"),
        ("faketime 2001-06-01", ""),
    ] {
        let s = with_saved_work();
        s.allow("faketime");
        s.sh(&format!("{at_drop} git agent drop dropped"));
        s.sh(&format!("{at_gc} git agent gc"));
        s.sh("git agent gc");
        assert_restorable(&s);
    }
}

#[test]
#[ignore = "needs strace"]
fn what_replaces_a_file_is_on_disk_before_the_file_goes() {
    let s = with_saved_work();
    s.allow("strace");
    s.sweep();
    s.sh("strace -f -o $T/trace -e trace=syncfs,unlink,unlinkat git agent drop dropped");
    has(&s.sh("sed '/unlink.*files.notes/q' $T/trace"), "syncfs(");
    s.sh("grep -q 'unlink.*files.notes' $T/trace");
}
