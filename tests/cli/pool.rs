//! The pool of check worktrees: where it is, what it costs, what it forgets, and when it goes.

use snapbox::str;

use crate::harness::Sandbox;

/// `$T/log` gets a line for each `setup` and `teardown`.
fn with_setup() -> Sandbox {
    let s = Sandbox::new();
    s.commit("echo 1 > deps.lock; echo target/ >> .gitignore");
    s.sh("git config agent.setup 'echo up $GIT_AGENT_ID >> $T/log; mkdir node_modules; cp deps.lock node_modules/pkg'
          git config agent.teardown 'echo down $GIT_AGENT_ID $GIT_AGENT_NAME $GIT_AGENT_PORT >> $T/log'");
    s.check("echo $GIT_AGENT_ID $GIT_AGENT_NAME $GIT_AGENT_PORT > $T/identity; pwd > $T/place");
    s.simple_agent();
    s
}

fn pool_setups(s: &Sandbox) -> usize {
    s.read("../log").matches("up _check").count()
}

#[test]
fn a_check_runs_outside_the_checkout_in_a_worktree_that_git_does_not_list() {
    let s = with_setup();
    s.sh("git agent run one -m task");
    let place = s.sh("sed \"s|^$T/||\" $T/place");
    assert!(
        place.starts_with("pool/") && !place.contains("/."),
        "{place}"
    );
    assert_eq!(s.sh("git worktree list | wc -l"), "2");
    assert_eq!(
        s.sh("find $T/pool -maxdepth 1 -mindepth 1 -printf %m"),
        "700"
    );
}

#[test]
fn jobs_that_land_one_by_one_cost_one_run_of_the_checks_each_and_the_pool_one_setup() {
    let s = with_setup();
    for number in 1..=10 {
        s.sh(&format!(
            "git agent run j{number} -m task; git agent merge j{number}"
        ));
        s.assert_no_jobs();
        s.sweep();
    }
    assert_eq!((s.checks_run(), pool_setups(&s)), (10, 1));
    assert_eq!(s.read("../log").matches("up j").count(), 10);
}

#[test]
fn a_job_that_changes_tests_costs_three_runs_of_the_checks_up_to_its_landing() {
    let s = Sandbox::new();
    s.commit("mkdir tests; echo 'test -f a.txt' > tests/old.sh");
    s.check("for test in tests/*.sh; do sh $test || exit 1; done");
    s.coded(0, "one", "touch new; echo 'test -f new' > tests/new.sh");
    s.sh("git agent merge one");
    assert_eq!(s.checks_run(), 3);
}

#[test]
fn there_are_no_more_check_worktrees_than_jobs_at_once() {
    let s = with_setup();
    s.sh("git config agent.jobs 2");
    s.check("sleep 0.2");
    s.sh("git agent run a b c d -m task -j 4; git agent merge --all");
    assert!(pool_setups(&s) <= 2);
}

#[test]
fn nothing_that_a_check_leaves_reaches_the_next_but_its_caches() {
    for (litter, setups) in [
        (
            "touch made.db stray; mkdir empty; mkfifo pipe; git init -q nested",
            1,
        ),
        ("mkdir -p ro/in; touch ro/in/file; chmod a-w ro/in", 1),
        (
            "git update-index --assume-unchanged a.txt; echo x > a.txt",
            1,
        ),
        ("git update-index --skip-worktree a.txt; rm a.txt", 1),
        ("chmod 700 sub; chmod 600 a.txt", 1),
        (
            "git commit -q --allow-empty -m Mine; git tag mine; git config a.b c",
            1,
        ),
        ("touch $TMPDIR/left node_modules/more", 1),
        ("mkdir sub/__pycache__; touch sub/__pycache__/s.pyc", 1),
        ("echo 2 > node_modules/pkg", 2),
        ("rm -r node_modules", 2),
    ] {
        let s = with_setup();
        s.check(&format!(
            "{{ find . $TMPDIR -name .git -prune -o -name target -prune -o -name 'j?' -o -printf '%P %m\\n' | sort
               cat a.txt node_modules/pkg; git tag; git config a.b; }} > $T/now
             test -f $T/first || cp $T/now $T/first
             cmp $T/first $T/now || exit 1
             mkdir -p target; touch target/CACHEDIR.TAG; echo >> target/runs; cp target/runs $T/runs
             {litter}"
        ));
        for id in ["j1", "j2"] {
            s.worked(id, &format!("touch {id}"));
            s.sh(&format!("git agent merge {id}"));
        }
        assert_eq!(
            (s.read("../runs").len(), pool_setups(&s)),
            (2, setups),
            "{litter}"
        );
    }
}

#[test]
fn only_the_files_that_differ_get_a_new_time_so_a_build_is_incremental() {
    let s = with_setup();
    s.sh("git config agent.warm out/cache/");
    s.check("find *.txt -newer out/cache/built > $T/stale; mkdir -p out/cache; sleep 1.1; touch out/cache/built");
    s.sh("sleep 1.1");
    s.coded(0, "one", "echo one >> a.txt");
    s.coded(0, "two", "echo one >> a.txt; echo two >> b.txt");
    s.coded(0, "three", "echo one >> a.txt; touch three");
    assert_eq!(s.read("../stale"), "b.txt\n");
}

#[test]
fn what_an_earlier_setup_installed_does_not_pass_for_this_ones() {
    let s = Sandbox::new();
    s.commit("printf 'one\\ntwo\\n' > deps.lock");
    s.sh("git config agent.setup 'mkdir -p node_modules; cd node_modules; xargs touch < ../deps.lock'");
    s.check("test -f node_modules/two");
    s.coded(0, "warm", "touch warm");
    s.coded(1, "lean", "echo one > deps.lock");
    assert_eq!(s.state("lean"), "blocked: checks");
}

#[test]
fn a_change_to_an_included_file_reaches_the_pool() {
    let s = with_setup();
    s.commit("echo .env > .worktreeinclude");
    s.check("cp .env $T/seen");
    for (id, content) in [("one", "first\n"), ("two", "the second\n")] {
        s.write(".env", content);
        s.sh(&format!("git agent run {id} -m task"));
        assert_eq!(s.read("../seen"), content);
    }
}

#[test]
#[ignore = "needs util-linux"]
fn setup_runs_again_after_a_reboot() {
    let s = with_setup();
    s.allow("unshare");
    s.allow("mount");
    s.sh("git agent run one -m task; echo another-boot > $T/boot");
    s.sh("unshare --map-root-user --mount sh -ec \
          'mount --bind $T/boot /proc/sys/kernel/random/boot_id; git agent run two three -j 1 -m task'");
    assert_eq!(pool_setups(&s), 2);
}

#[test]
fn a_damaged_or_deleted_pool_is_rebuilt_without_a_word() {
    let s = with_setup();
    s.sh("git agent run first -m task");
    let git_dir = ".git/git-agent/pool/_check1";
    for (number, damage) in [
        "rm -r $T/pool".to_owned(),
        "rm -r $(cat $T/place)".to_owned(),
        "rm $(cat $T/place)/.git".to_owned(),
        "find $T/pool -type f -not -name .git -delete".to_owned(),
        format!("rm -r {git_dir}"),
        format!("echo junk > {git_dir}/index"),
        format!("echo junk > {git_dir}/HEAD"),
        format!("touch {git_dir}/index.lock"),
        format!("for file in {git_dir}/git-agent-setup $T/pool/*/*.json; do : > $file; done"),
    ]
    .iter()
    .enumerate()
    {
        s.sh(damage);
        let said = s
            .expect(0, &format!("git agent run j{number} -m task --rounds 1"))
            .err;
        assert_eq!(said.matches("warning").count(), 1, "{damage}\n{said}");
    }
}

#[test]
fn gc_counts_the_pool_and_expires_it_with_teardown() {
    let s = with_setup();
    s.sh("git agent run one -m task --merge; : > $T/log");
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
    s.sh("touch -d '15 days ago' $T/pool/*/*.json");
    s.prints(
        0,
        "git agent gc --dry-run",
        str![[r#"
Would expire the worktrees for checks ([..])
"#]],
    );
    assert_eq!(s.read("../log"), "");
    s.sweep();
    assert_eq!(s.read("../log"), format!("down {}", s.read("../identity")));
    s.sh("test ! -e $(cat $T/place)");

    s.sh("git agent run two -m task --merge");
    s.prints(
        0,
        "git agent gc --now",
        str![[r#"
Expired the saved work of one ([..])
Expired the saved work of two ([..])
Expired the worktrees for checks ([..])
--- stderr
(the base): teardown: echo down $GIT_AGENT_ID $GIT_AGENT_NAME $GIT_AGENT_PORT >> $…
"#]],
    );
    s.sh("test ! -e $(cat $T/place)");
}

#[test]
fn a_pool_whose_repository_has_gone_is_torn_down_by_anothers_sweep() {
    let s = with_setup();
    s.sh("git agent run one -m task; git clone -q . $T/other; rm -rf .git; : > $T/log");
    s.sh("cd $T/other; git agent add one; git agent drop one");
    s.until("test ! -e $(cat $T/place)");
    assert_eq!(s.read("../log"), format!("down {}", s.read("../identity")));
}

#[test]
fn a_pool_that_others_could_write_or_that_lies_in_the_checkout_is_refused() {
    let s = with_setup();
    s.worked("one", "touch one");
    s.prints(
        128,
        "git -c agent.checkDir=sub agent doctor --checks",
        str![[r#"
--- stderr
fatal: check_dir is inside the checkout, where a check could find your files
hint: name a folder outside it
"#]],
    );
    s.sh("git agent doctor --checks; chmod 777 $T/pool/*");
    s.prints(128, "git agent merge one", str![[r#"
--- stderr
error: one: not merged: '$T/pool/git-agent-checks-[HASH]' holds your jobs' files, so it must be a folder that only you can access
hint: remove it, or set check_dir to another folder
"#]]);
    assert!(!s.exists("one"));
}

#[test]
fn what_setup_builds_from_the_source_is_built_again_for_each_commit() {
    for output in ["dist/a.txt", "lib/a.js", "src/_speedups.so"] {
        let s = Sandbox::new();
        s.sh(&format!(
            "git config agent.setup 'mkdir -p $(dirname {output}); cp a.txt {output}'"
        ));
        s.check(&format!("! grep -q broken {output}"));
        s.sh("git config agent.rounds 1");
        s.coded(0, "good", "echo fine > a.txt");
        s.coded(1, "bad", "echo broken > a.txt");
        assert_eq!(s.state("bad"), "blocked: checks", "{output}");
    }
}

#[test]
fn source_that_setup_installs_as_a_package_is_installed_again_for_each_commit() {
    let copied = "cp main.js $P/main.js";
    let compiled =
        r#"sed s,^,compiled, main.js > $P/main.js; echo "{\"dir_info\": {}}" > $P/direct_url.json"#;
    for install in [copied, compiled] {
        let s = Sandbox::new();
        s.commit("seq 100 > main.js");
        s.sh(&format!(
            "git config agent.setup 'P=node_modules/main; mkdir -p $P; {install}'"
        ));
        s.check("! grep -q XXX node_modules/main/main.js");
        s.sh("git config agent.rounds 1");
        s.coded(0, "good", "echo fine >> main.js");
        s.coded(1, "bad", "echo XXX >> main.js");
        assert_eq!(s.state("bad"), "blocked: checks", "{install}");
    }
}

#[test]
fn packages_included_files_and_fetched_settings_are_no_reason_to_set_up_again() {
    let s = Sandbox::new();
    s.sh("mkdir build; echo 1 > build/tool.js; echo build/ | tee .worktreeinclude >> .git/info/exclude
          git config agent.setup 'echo $GIT_AGENT_ID >> $T/log; mkdir -p node_modules/x/dist vendor; touch node_modules/x/dist/x.js vendor/y.php; echo 1 > local.json'");
    s.check("true");
    s.coded(0, "one", "echo 1 > a.txt");
    s.coded(0, "two", "echo 2 > a.txt");
    assert_eq!(s.sh("grep -cvx -e one -e two $T/log"), "1");
}
