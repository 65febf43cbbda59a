//! A pass speaks of the commit as a fresh clone would get it, under the base's checks as they are.

use snapbox::str;

use crate::harness::{Sandbox, has};

#[test]
fn a_pass_that_needs_what_no_commit_holds_fails() {
    for (edit, check) in [
        ("touch local.db", "test -f local.db"),
        ("mkdir empty", "test -d empty"),
        ("mkfifo pipe", "test -p pipe"),
        ("chmod 600 a.txt", "test -n \"$(find a.txt -perm 600)\""),
        (
            "git update-index --assume-unchanged a.txt\necho hid > a.txt",
            "grep -q hid a.txt",
        ),
        (
            "git update-index --skip-worktree a.txt\nrm a.txt",
            "test ! -f a.txt",
        ),
        (
            "echo '*.sh text' > .gitattributes\nprintf 'x\\r\\n' > x.sh",
            "test $(wc -c < x.sh) = 3",
        ),
        ("echo 2 > node_modules/pkg", "grep -q 2 node_modules/pkg"),
        ("rm node_modules/pkg", "test ! -f node_modules/pkg"),
        (
            "mkdir env\necho '*' > env/.gitignore\ntouch env/CACHEDIR.TAG env/pyvenv.cfg",
            "test -d env",
        ),
    ] {
        let s = Sandbox::new();
        s.sh("git config agent.setup 'mkdir node_modules; echo 1 > node_modules/pkg'");
        s.sh("git config agent.rounds 2");
        s.check(check);
        s.coded(1, "one", &format!("touch one.txt\n{edit}"));
        assert_eq!(s.state("one"), "blocked: checks", "{edit}");
        s.expect(1, "git agent merge one --force");
        assert!(!s.exists("one.txt"));
    }
}

#[test]
fn the_agent_is_told_of_the_ignored_files_that_only_its_own_worktree_has() {
    let s = Sandbox::new();
    s.commit("echo target/ >> .gitignore");
    s.sh("git config agent.setup 'mkdir node_modules; touch node_modules/pkg'");
    s.check("test ! -f one || test -f local.db");
    s.coded(
        1,
        "one",
        "mkdir target; touch one local.db target/CACHEDIR.TAG",
    );
    has(
        &s.read("../prompt.one.code.2"),
        "without these ignored files of the job's worktree: local.db\n",
    );
}

#[test]
fn a_new_check_takes_back_verified_and_is_met_by_the_next_run() {
    let s = Sandbox::new();
    s.check("true");
    s.coded(0, "one", "touch forbidden");
    s.sh("git config --add agent.check 'test ! -e forbidden'");
    assert_eq!(s.job("one")["verified"], false);
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  one (the checks have changed since): task
    1 file, +0 -0
  git agent merge one
"#]],
    );
    s.expect(1, "git agent run one");
    assert_eq!(s.state("one"), "blocked: checks");
}

#[test]
fn a_check_that_is_added_while_the_merge_is_checked_counts() {
    let s = Sandbox::new();
    s.worked("one", "touch forbidden");
    s.check("touch $T/checking\nuntil test -f $T/go; do sleep 0.05; done");
    let mut merge = s.spawn("git-agent merge one");
    s.until("test -f $T/checking");
    s.sh("git config --add agent.check 'test ! -e forbidden'");
    s.sh("touch $T/go");
    assert_eq!(merge.wait().unwrap().code(), Some(1));
    assert!(!s.exists("forbidden"));
}

#[test]
fn a_check_that_one_job_adds_is_met_by_the_next_of_the_batch() {
    let s = Sandbox::new();
    s.worked(
        "strict",
        "printf '[[check]]\\nrun = \"test ! -e forbidden\"\\n' > .ithyno.toml",
    );
    s.worked("two", "touch forbidden");
    s.prints(
        1,
        "git agent merge strict two",
        str![[r#"
Merged strict into main as [HASH], unchecked.
--- stderr
warning: strict: protected: it changes how work is checked, or a protected file
    .ithyno.toml: added
error: two: not merged: .ithyno.toml on 'main' has settings that you have not trusted:
    check = "test ! -e forbidden"
hint: if they are safe to run: git agent trust --base main
"#]],
    );
    s.sh("git agent trust");
    s.prints(
        1,
        "git agent merge two",
        str![[r#"
--- stderr
Checking main with two
(merged result): check: test ! -e forbidden
(merged result): check: test ! -e forbidden
Checking main by itself
(merged result): check: test ! -e forbidden
error: two: not merged: the merged result fails
    check 'test ! -e forbidden': it exited with 1
hint: 'git agent run two --from checks' merges the base into its worktree, where you can fix it
"#]],
    );
    assert!(s.exists(".ithyno.toml") && !s.exists("forbidden"));
}

#[test]
fn a_remote_base_has_its_own_checks_before_they_are_pulled() {
    let s = Sandbox::cloned();
    s.sh("git config agent.base origin/main");
    s.worked("one", "touch one");
    s.commit("printf '[[check]]\\nrun = \"false\"\\n' > .ithyno.toml");
    s.sh("git push -q origin main");
    s.sh("git reset -q --hard HEAD~");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
fatal: .ithyno.toml on 'origin/main' has settings that you have not trusted:
    check = "false"
hint: if they are safe to run: git agent trust --base origin/main
"#]],
    );
}

#[test]
fn a_check_of_one_job_runs_on_it_and_on_merges_that_have_it() {
    let s = Sandbox::new();
    s.check("true");
    s.sh("git agent add one --check 'echo >> $T/own; test -f one && test ! -f two'");
    s.coded(0, "one", "mkdir tests\ntouch one tests/one.sh");
    assert_eq!(s.state("one"), "ready");
    assert_eq!(s.read("../own"), "\n", "not in cross-checks");
    s.coded(0, "two", "touch two");
    s.prints(
        1,
        "git agent merge one two",
        str![[r#"
Merged one into main as [HASH].
--- stderr
Checking main with one, two
(merged result): check: check
(merged result): check: echo >> $T/own; test -f one && test ! -f two
(merged result): check: check
(merged result): check: echo >> $T/own; test -f one && test ! -f two
error: two: not merged: the merged result fails
    check 'echo >> $T/own; test -f one && test ! -f two': it exited with 1
hint: 'git agent run two' hands it back to its agent
"#]],
    );
    assert!(s.exists("one"));
}

#[test]
fn a_fixer_goes_first_in_a_run_and_is_an_ordinary_check_elsewhere() {
    let s = Sandbox::new();
    s.write(".ithyno.toml", "[[check]]\nrun = '! grep -q ugly *.txt'\n[[check]]\nname = 'format'\nrun = 'sed -i s/ugly/neat/ *.txt'\nfix = true\n");
    s.commit("git agent trust");
    s.coded(0, "one", "echo ugly > one.txt");
    assert_eq!(
        (s.state("one"), s.flags("one")),
        ("ready".into(), String::new())
    );
    assert_eq!(
        s.sh("git log -1 --format=%s agent/one"),
        "Apply the fixes of format"
    );
    s.worked("two", "echo ugly > two.txt");
    s.prints(1, "git agent merge one two", str![[r#"
Merged one into main as [HASH].
--- stderr
Checking main with one, two
(merged result): check: ! grep -q ugly *.txt
(merged result): check: format
warning: (merged result): the check stage changed files; the edits are undone, and saved as refs/git-agent/_landing/aside/[DATE]-check
(merged result): check: ! grep -q ugly *.txt
(merged result): check: format
warning: (merged result): the check stage changed files; the edits are undone, and saved as refs/git-agent/_landing/aside/[DATE]-check
error: two: not merged: the merged result fails
    check '! grep -q ugly *.txt': it exited with 1
hint: 'git agent run two --from checks' merges the base into its worktree, where you can fix it
"#]]);
    assert_eq!(s.read("one.txt"), "neat\n");
}

#[test]
fn markers_and_huge_files_go_back_whoever_commits_them() {
    let markers = "printf '<<<<<<< a\\n1\\n=======\\n2\\n>>>>>>> b\\n' > new.txt";
    let huge = "truncate -s 101M core";
    for (edit, words) in [
        (markers, "conflict markers remain in new.txt"),
        (huge, "100 MiB"),
    ] {
        for commit in ["", "git add -A\ngit commit -qm mine"] {
            let s = Sandbox::new();
            s.allow("truncate");
            s.sh("git config agent.rounds 2");
            s.coded(1, "one", &format!("{edit}\n{commit}"));
            has(&s.state("one"), "blocked");
            has(&s.read("../prompt.one.code.2"), words);
            assert_eq!(
                s.sh("git rev-list --count main..agent/one") == "0",
                commit.is_empty()
            );
        }
    }
}

#[test]
fn a_file_about_conflicts_can_say_so() {
    let s = Sandbox::new();
    s.coded(0, "one", "echo '*.txt conflict-marker-size=32' > .gitattributes\nprintf '<<<<<<< a\\n>>>>>>> b\\n' > new.txt");
    assert_eq!(s.state("one"), "ready");
}

#[test]
fn a_path_into_the_checkout_in_any_variable_leads_into_the_worktree() {
    let s = Sandbox::new();
    s.script("repo/bin/tool", "echo main");
    s.commit(":");
    s.sh("ln -s repo $T/link");
    s.check(
        "{ tool; echo $LIB $DATABASE $BESIDE $CI $TURBO_FORCE; } | sed \"s|$PWD|HERE|g; s|$T|T|g\" > $T/said
         mkdir -p $CARGO_TARGET_DIR",
    );
    s.agent(
        "code",
        "sed -i s/main/job/ bin/tool; git mv sub renamed; mkdir -p $CARGO_TARGET_DIR",
    );
    let variables = "export PATH=$T/link/bin:$PATH LIB=$PWD/sub:/usr/lib DATABASE=sqlite:///$PWD/local.db \
                     BESIDE=$PWD-lib CARGO_TARGET_DIR=$T/target";
    s.sh(&format!("{variables}; git agent run one -m task"));
    assert_eq!(
        s.read("../said"),
        "job\nHERE/sub:/usr/lib sqlite:///HERE/local.db T/repo-lib true true\n"
    );
    assert_eq!(s.sh("ls $T/target/git-agent | wc -l"), "2");
    s.sh(&format!(
        "{variables}; git agent drop one; git agent gc --now"
    ));
    assert_eq!(s.sh("ls $T/target/git-agent"), "");
}

#[test]
fn a_copied_virtualenv_is_rewritten_for_the_checkout_and_not_for_its_sibling() {
    let s = Sandbox::new();
    s.commit("echo .venv >> .gitignore; echo .venv > .worktreeinclude");
    let paths = ".venv/lib/python3/site-packages/own.pth";
    s.write(".venv/pyvenv.cfg", "");
    s.write(paths, &format!("{0}/src\n{0}-lib\n", s.repo.display()));
    s.sh("git agent add one");
    assert_eq!(
        s.read(&format!(".worktrees/one/{paths}")),
        format!("{0}/.worktrees/one/src\n{0}-lib\n", s.repo.display())
    );
}

#[test]
fn a_manifest_that_changes_without_its_lock_file_fails_setup() {
    let s = Sandbox::new();
    s.commit("echo 1 | tee package.json > package-lock.json");
    s.sh("git config agent.setup 'cmp package.json package-lock.json'");
    s.check("true");
    s.coded(1, "one", "echo 2 > package.json");
    assert_eq!(s.state("one"), "blocked: setup");
    s.prints(
        1,
        "git agent merge one --force",
        str![[r#"
--- stderr
Checking main with one
(merged result): setup: cmp package.json package-lock.json
(merged result): setup: cmp package.json package-lock.json
Checking main by itself
(merged result): setup: cmp package.json package-lock.json
(merged result): check: check
error: one: not merged: the merged result fails
    setup: `cmp package.json package-lock.json` exited with 1
    package.json package-lock.json differ: byte 1, line 1
hint: 'git agent run one' hands it back to its agent
"#]],
    );
}
