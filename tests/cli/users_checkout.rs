//! What a job shares with the user: their checkout at the moment of landing, the stash, the config.

use snapbox::str;

use crate::harness::{Sandbox, has};

/// Runs `merge one` with a git that first runs `meddle`, which finds git's arguments in `$*`.
fn merge_with(s: &Sandbox, meddle: &str) -> i32 {
    s.script("wrap/git", &format!("user() {{ env -i HOME=$HOME $T/bin/git -C $T/repo \"$@\" < /dev/null; }}\n{meddle}\nexec $T/bin/git \"$@\""));
    s.run("PATH=$T/wrap:$PATH git-agent merge one --no-cleanup")
        .code
}

#[test]
fn a_switch_at_any_moment_moves_no_other_branch_and_leaves_the_checkout_clean() {
    for (from, to) in [("main", "other"), ("other", "main")] {
        for moment in ["update-index", "read-tree", "update-ref"] {
            let s = Sandbox::new();
            s.worked("one", "touch one\necho more >> a.txt\nrm b.txt");
            s.sh(&format!("git branch other\ngit switch -q {from}"));
            let before = s.sh("git rev-parse other");
            let code = merge_with(
                &s,
                &format!(
                    "test $1 != {moment} || test -f $T/done || {{ touch $T/done; user switch -q {to}; }}"
                ),
            );
            assert_eq!((code, s.sh("git rev-parse other")), (0, before), "{moment}");
            assert_eq!(s.sh("git status --short"), "", "to {to} before {moment}");
            has(&s.files_in("main"), "one");
        }
    }
}

#[test]
fn a_file_that_git_could_not_finish_is_taken_back() {
    for path in ["a.txt", "new.txt"] {
        let s = Sandbox::new();
        s.worked("one", "seq 5 5000 | tee a.txt > new.txt");
        let before = s.fingerprint(".");
        assert_eq!(
            merge_with(
                &s,
                &format!(
                    "test $1 != read-tree || {{ seq 5 300 > {path}; echo 'No space left on device' >&2; exit 128; }}"
                )
            ),
            128
        );
        assert_eq!(s.fingerprint("."), before);
        s.sh("git agent merge one");
    }
}

#[test]
fn ignored_files_in_a_folder_that_becomes_a_file_are_safe() {
    let s = Sandbox::new();
    s.worked("one", "rm -r sub\ntouch sub");
    s.sh("echo precious > sub/local.db");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
error: one: not merged: it would overwrite your local changes in sub
hint: commit those files, or move them away
"#]],
    );
    assert_eq!(s.read("sub/local.db"), "precious\n");
}

#[test]
fn a_merge_over_two_bases_reports_each_job() {
    let s = Sandbox::new();
    s.sh("git worktree add -q -b release $T/release");
    s.worked("one", "touch one");
    s.sh("touch \"$(git agent add two --base release)/two\"");
    s.sh("git -C $T/release bisect start");
    s.prints(
        1,
        "git agent merge one two",
        str![[r#"
Merged one into main as [HASH], unchecked.
--- stderr
error: two: not merged: 'release' is being rebased or bisected in '$T/release'
hint: finish that first
"#]],
    );
}

#[test]
fn a_dry_run_names_the_checks_of_the_branch_that_it_would_land_in() {
    let s = Sandbox::new();
    s.sh("git switch -qc release");
    s.commit("printf '[[check]]\\nrun = \"echo full\"\\n' > .ithyno.toml\ngit agent trust");
    s.sh("git switch -q main");
    s.worked("one", "touch one");
    s.prints(
        0,
        "git agent merge -n one --into release",
        str![[r#"
Would merge one into release
The merged result must pass: echo full
"#]],
    );
}

#[test]
fn an_agent_finds_no_stash_of_the_users_and_its_own_lines_are_never_taken_for_one() {
    let s = Sandbox::new();
    s.sh("echo same >> b.txt\necho private > notes\ngit stash -qu");
    let stash = s.sh("git stash list");
    s.coded(
        0,
        "one",
        "not git stash pop\ngit stash clear\necho same >> b.txt",
    );
    s.sh("git agent merge one");
    assert_eq!(
        s.sh("tail -1 b.txt; git stash list"),
        format!("same\n{stash}")
    );
    assert!(!s.exists("notes"));
}

#[test]
fn setup_and_hooks_cannot_change_the_shared_config() {
    let s = Sandbox::new();
    s.sh("git config agent.setup 'git config core.hooksPath $PWD/hooks'");
    s.hook("pre-commit", "mkdir $T/scratch; cd $T/scratch; git init -q");
    let config = s.read(".git/config");
    s.coded(0, "one", "touch one");
    assert_eq!(s.state("one"), "ready");
    assert!(s.exists("../scratch"));
    assert_eq!(s.read(".git/config"), config);
}

#[test]
fn a_name_that_is_not_utf8_breaks_no_command() {
    let s = Sandbox::cloned();
    s.check("true");
    s.commit("mkdir tests\necho old > \"$(printf 'tests/caf\\351.sh')\"");
    s.coded(
        0,
        "one",
        "echo new | tee tests/* > \"$(printf 'n\\351w')\"\ntouch \"$(printf '\\351.db')\"",
    );
    for command in [
        "list",
        "show one --json",
        "next",
        "diff one",
        "approve one",
        "push one --with-base",
        "drop one",
        "restore one",
        "merge one",
    ] {
        s.sh(&format!("git agent {command}"));
    }
    assert_eq!(s.sh("cat tests/*"), "new");
}

#[test]
fn a_conflict_that_rerere_knows_is_taken_up_by_a_run() {
    let s = Sandbox::new();
    s.sh("git config rerere.enabled true\ngit config rerere.autoUpdate true");
    s.coded(0, "one", "echo job > b.txt");
    s.commit("echo user > b.txt");
    s.commit("not git merge -q agent/one\necho both > b.txt");
    s.sh("git reset -q --hard HEAD~");
    s.prints(
        1,
        "git agent merge one",
        str![[r#"
--- stderr
error: one: not merged: it conflicts in b.txt
hint: 'git agent run one' hands it back to its agent
"#]],
    );
    s.sh("git agent run one --merge");
    assert_eq!(s.read("b.txt"), "both\n");
}

#[test]
fn a_lock_of_gits_goes_only_when_nothing_holds_it() {
    let s = Sandbox::new();
    s.coded(
        0,
        "stale",
        "touch one \"$(git rev-parse --git-path index.lock)\"",
    );
    assert_eq!(s.state("stale"), "ready");
    s.script(
        "bin/editor",
        "touch $T/editing\nuntil test -f $T/go; do sleep 0.05; done\necho Mine > $1",
    );
    s.sh("echo mine >> .worktrees/stale/a.txt");
    let mut user = s.spawn("git -C .worktrees/stale -c core.editor=editor commit -qa");
    s.until("test -f $T/editing");
    s.expect(1, "git agent run stale");
    s.sh("touch $T/go");
    assert!(user.wait().unwrap().success());
}

#[test]
fn a_commit_in_the_middle_of_a_landing_leaves_nothing_of_the_job_staged() {
    for options in ["", "--squash"] {
        let s = Sandbox::new();
        s.check("true");
        s.worked("x", "touch x; echo job >> a.txt; rm sub/s.txt");
        s.script(
            "wrap/git",
            r#"case " $* " in *" update-ref "*" refs/heads/main "*)
                   mkdir $T/once 2> /dev/null && env -i HOME=$HOME $T/bin/git -C $T/repo commit -qm Mine -- b.txt
               esac
               exec $T/bin/git "$@""#,
        );
        s.sh(&format!(
            "echo mine > b.txt; PATH=$T/wrap:$PATH git-agent merge x {options}; test -e $T/once"
        ));
        assert_eq!(s.sh("git status --short"), "");
        assert_eq!(s.files_in("main"), ".gitignore a.txt b.txt x");
        assert_eq!(s.sh("git show main:b.txt"), "mine");
    }
}
