//! A pass speaks of the commit as a fresh clone would get it, under the base's checks as they are.

use crate::harness::{Sandbox, has, lacks};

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
        s.coded("one", &format!("touch one.txt\n{edit}"));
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
    s.coded("one", "touch forbidden");
    s.sh("git config --add agent.check 'test ! -e forbidden'");
    assert_eq!(s.job("one")["verified"], false);
    s.says(0, "git agent next", "the checks have changed since");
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
    s.says(1, "git agent merge strict two", "git agent trust");
    s.sh("git agent trust");
    s.says(1, "git agent merge two", "the merged result fails");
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
    s.says(128, "git agent merge one", "not trusted");
}

#[test]
fn a_check_of_one_job_runs_on_it_and_on_merges_that_have_it() {
    let s = Sandbox::new();
    s.check("true");
    s.sh("git agent add one --check 'echo >> $T/own; test -f one && test ! -f two'");
    s.coded("one", "mkdir tests\ntouch one tests/one.sh");
    assert_eq!(s.state("one"), "ready");
    assert_eq!(s.read("../own"), "\n", "not in cross-checks");
    s.coded("two", "touch two");
    s.says(1, "git agent merge one two", "two: not merged");
    assert!(s.exists("one"));
}

#[test]
fn a_fixer_goes_first_in_a_run_and_is_an_ordinary_check_elsewhere() {
    let s = Sandbox::new();
    s.write(".ithyno.toml", "[[check]]\nrun = '! grep -q ugly *.txt'\n[[check]]\nname = 'format'\nrun = 'sed -i s/ugly/neat/ *.txt'\nfix = true\n");
    s.commit("git agent trust");
    s.coded("one", "echo ugly > one.txt");
    assert_eq!(
        (s.state("one"), s.flags("one")),
        ("ready".into(), String::new())
    );
    assert_eq!(
        s.sh("git log -1 --format=%s agent/one"),
        "Apply the fixes of format"
    );
    s.worked("two", "echo ugly > two.txt");
    s.says(1, "git agent merge one two", "two: not merged");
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
            s.coded("one", &format!("{edit}\n{commit}"));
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
    s.coded("one", "echo '*.txt conflict-marker-size=32' > .gitattributes\nprintf '<<<<<<< a\\n>>>>>>> b\\n' > new.txt");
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
    s.coded("one", "echo 2 > package.json");
    assert_eq!(s.state("one"), "blocked: setup");
    lacks(&s.run("git agent merge one --force").out, "Merged");
}
