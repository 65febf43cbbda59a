//! A pass speaks of the commit as a fresh clone would get it, under the base's checks as they are.

use crate::harness::{Sandbox, has, lacks};

fn checked_in(s: &Sandbox) -> String {
    s.sh("xargs < $T/checks")
}

#[test]
fn a_tidy_job_costs_one_run_of_the_checks_from_run_to_landing() {
    let s = Sandbox::new();
    s.commit("printf 'target/\\n__pycache__/\\nbuild/\\n' >> .gitignore");
    s.sh("git config agent.setup 'mkdir -p node_modules/pkg; echo 1 > node_modules/pkg/index.js'");
    s.sh("git config agent.warm build/");
    s.check("true");
    s.coded(
        "one",
        "mkdir -p target sub/__pycache__ build node_modules/.cache
                touch target/CACHEDIR.TAG target/app build/out node_modules/.cache/x
                echo new > one.txt",
    );
    s.sh("git agent merge one");
    assert_eq!(checked_in(&s), "one");
}

#[test]
fn a_pass_that_needs_what_no_commit_holds_goes_back_with_the_cause() {
    for (edit, check, cause) in [
        (
            "touch local.db",
            "test -f local.db",
            "local.db (not in the commit)",
        ),
        ("mkdir empty", "test -d empty", "empty (not in the commit)"),
        ("mkfifo pipe", "test -p pipe", "pipe (not in the commit)"),
        (
            "chmod 600 a.txt",
            "test -n \"$(find a.txt -perm 600)\"",
            "a.txt (not as committed)",
        ),
        (
            "git update-index --assume-unchanged a.txt\necho hid > a.txt",
            "grep -q hid a.txt",
            "a.txt (not as committed)",
        ),
        (
            "git update-index --skip-worktree a.txt\nrm a.txt",
            "test ! -f a.txt",
            "a.txt (not as committed)",
        ),
        (
            "echo '*.sh text' > .gitattributes\nprintf 'x\\r\\n' > x.sh",
            "test $(wc -c < x.sh) = 3",
            "x.sh (not as committed)",
        ),
        (
            "echo 2 > node_modules/pkg",
            "grep -q 2 node_modules/pkg",
            "node_modules/pkg (made by setup",
        ),
        (
            "rm node_modules/pkg",
            "test ! -f node_modules/pkg",
            "node_modules/pkg (made by setup",
        ),
        (
            "mkdir env\necho '*' > env/.gitignore\ntouch env/CACHEDIR.TAG env/pyvenv.cfg",
            "test -d env",
            "env (not in the commit)",
        ),
    ] {
        let s = Sandbox::new();
        s.sh("git config agent.setup 'mkdir node_modules; echo 1 > node_modules/pkg'");
        s.sh("git config agent.rounds 2");
        s.check(check);
        s.coded("one", &format!("touch one.txt\n{edit}"));
        assert_eq!(s.state("one"), "blocked: checks", "{edit}");
        has(&s.read("../prompt.one.code.2"), cause);
        s.expect(1, "git agent merge one --force");
        assert!(!s.exists("one.txt"));
    }
}

#[test]
fn litter_that_makes_no_difference_costs_one_more_run_in_a_worktree_of_its_own() {
    let s = Sandbox::new();
    s.check("echo $GIT_AGENT_NAME $GIT_AGENT_PORT $(basename $PWD) >> $T/seen");
    s.sh("git config agent.teardown 'echo $GIT_AGENT_NAME $GIT_AGENT_PORT $(basename $PWD) >> $T/torn'");
    s.coded("One.1", "touch one scratch.db");
    s.coded("2", "touch two scratch.db");
    assert_eq!(s.job("2")["verified"], true);
    s.sh("git agent merge --all");
    assert_eq!(checked_in(&s), "One.1 _check1 2 _check1 .landing");
    s.assert_no_jobs();
    assert_eq!(s.sh("sort -u $T/seen"), s.sh("sort $T/torn"));
    assert_eq!(
        s.sh("cut -d' ' -f1 $T/torn | sort -u | grep -cx '[a-z][a-z0-9_]*'"),
        "4"
    );
    s.sh("not grep ' [.]' $T/seen");
}

#[test]
fn there_are_no_more_check_worktrees_than_jobs_at_once() {
    let s = Sandbox::new();
    s.sh("git config agent.jobs 2");
    s.check("sleep 0.2");
    s.agent("code", "touch $GIT_AGENT_ID scratch.db");
    s.sh("git agent run a b c d -m task -j 4");
    assert!(
        ["_check1", "_check1 _check2"].contains(&s.sh("ls .worktrees | grep ^_ | xargs").as_str())
    );
}

#[test]
fn a_check_worktree_forgets_all_but_its_caches() {
    for litter in [
        "touch made.db",
        "mkdir -p ro/in; touch ro/in/file; chmod a-w ro/in",
        "echo 2 > node_modules/pkg",
        "git update-index --assume-unchanged a.txt; echo x > a.txt",
        "chmod 700 sub",
    ] {
        let s = Sandbox::new();
        s.commit("echo target/ >> .gitignore");
        s.sh("git config agent.setup 'mkdir node_modules; echo 1 > node_modules/pkg'");
        s.check(&format!("find . -name .git -prune -o -name target -prune -o -name 'job*' -o -printf '%p %m\\n' | sort > $T/now
     cat a.txt node_modules/pkg >> $T/now
     test -f $T/first || cp $T/now $T/first
     cmp $T/first $T/now || exit 1
     mkdir -p target; touch target/CACHEDIR.TAG; echo >> target/runs
     {litter}"));
        for id in ["job1", "job2", "job3"] {
            s.worked(id, &format!("touch {id}"));
        }
        s.sh("git agent merge job1");
        s.sh("git agent merge job2");
        assert_eq!(
            s.read(".worktrees/_landing/target/runs"),
            "\n\n",
            "{litter}"
        );
    }
}

#[test]
fn what_an_earlier_setup_installed_does_not_pass_for_this_ones() {
    let s = Sandbox::new();
    s.commit("printf 'one\\ntwo\\n' > deps.lock");
    s.sh("git config agent.setup 'mkdir -p node_modules; cd node_modules; xargs touch < ../deps.lock'");
    s.check("test -f node_modules/two");
    s.coded("warm", "touch warm scratch.db");
    s.coded("lean", "echo one > deps.lock");
    assert_eq!(s.state("lean"), "blocked: checks");
}

#[test]
fn no_cache_passes_for_a_changed_file() {
    let s = Sandbox::new();
    s.commit("printf 'target/\\n__pycache__/\\n' >> .gitignore\necho 1 > app.py");
    s.check("test ! -f __pycache__/app.cpython-311.pyc && test a.txt -nt target/built");
    s.coded(
        "one",
        "mkdir __pycache__ target
                echo old > changed
                touch -d 2001-01-01 changed
                touch __pycache__/app.cpython-311.pyc target/CACHEDIR.TAG target/built
                echo 2 > app.py
                mv changed a.txt",
    );
    assert_eq!(s.state("one"), "ready");
    assert_eq!(checked_in(&s), "one");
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
fn paths_into_the_main_checkout_lead_to_the_job_or_are_warned_of() {
    let s = Sandbox::new();
    s.script("repo/bin/tool", "echo main");
    s.commit("mkdir node_modules\necho {} > package.json");
    s.sh("ln -s repo $T/link");
    s.check("tool > $T/said\necho $PERL5LIB $CARGO_TARGET_DIR > $T/env.$GIT_AGENT_ID\nmkdir -p $CARGO_TARGET_DIR");
    s.agent("code", "sed -i s/main/job/ bin/tool");
    let said = s.expect(0, "PATH=$T/link/bin:$PATH PERL5LIB=$PWD/sub:/usr/lib CARGO_TARGET_DIR=$T/target DATA=$PWD/a.txt git agent run one two -m task").err;
    assert_eq!(s.read("../said"), "job\n");
    has(&s.read("../env.one"), "/.worktrees/one/sub:/usr/lib ");
    has(&said, "DATA leads into the main checkout");
    has(&said, "Node looks in parent folders");
    lacks(&said, "PERL5LIB");
    assert_eq!(s.sh("ls $T/target/git-agent | wc -l"), "2");
    s.sh("CARGO_TARGET_DIR=$T/target git agent drop one two");
    assert_eq!(s.sh("ls $T/target/git-agent"), "");
}
