use crate::harness::{Sandbox, has};

#[test]
fn an_alias_works_as_a_shell_does() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git config alias.ag '!git agent'");
    s.sh("git agent add host");
    s.sh("echo 'From a file' > sub/task");
    s.sh("cp sub/task .worktrees/host/sub");
    s.sh("cd sub
          git ag run one -F task
          cd ../.worktrees/host/sub
          git ag run two -F task
          git ag merge one two");
    assert_eq!(
        [&s.job("one")["task"], &s.job("two")["task"]],
        ["From a file"; 2]
    );
    assert_eq!(
        s.sh("ls *.txt
              git -C .worktrees/host log --format=%s
              git config core.bare"),
        "a.txt\nb.txt\none.txt\ntwo.txt\nfirst\nfalse"
    );
}

#[test]
fn a_commit_hook_can_run_jobs_and_its_index_stays_intact() {
    for place in [".", ".worktrees/host"] {
        let s = Sandbox::new();
        s.simple_agent();
        s.sh("git agent add host");
        s.script(
            "repo/.git/hooks/pre-commit",
            "mkdir $T/once 2> /dev/null || exit 0
             git agent run one -m task && git agent add two && git agent drop two",
        );
        s.sh(&format!(
            "cd {place}
             echo x >> a.txt
             git commit -qam mine --author 'Guest <guest@example.com>'"
        ));
        assert_eq!(
            s.sh(&format!(
                "cd {place}
                 git status --short
                 git show --format=%an --name-only"
            )),
            "Guest\n\na.txt"
        );
        assert_eq!(
            s.sh("git show --format=%an --name-only agent/one"),
            "Tester\n\none.txt"
        );
    }
}

#[test]
fn a_stage_or_a_fired_hook_can_read_but_not_change_jobs() {
    let s = Sandbox::new();
    let calls =
        "git agent list >> $T/said; git agent drop one 2>> $T/said; echo \"exit $?\" >> $T/said";
    s.agent(
        "code",
        &format!(
            "touch x
             {calls}"
        ),
    );
    s.script("repo/.git/hooks/post-checkout", calls);
    s.sh("git agent run one -m task");
    assert_eq!(s.read("../said").matches("exit 128").count(), 2);
    has(&s.read("../said"), "running");
    assert_eq!(s.state("one"), "ready");
}

#[test]
fn a_stage_can_use_git_agent_on_another_repository() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "touch x
         git clone -q $T/repo $T/other
         cd $T/other
         git agent add inner",
    );
    s.sh("git agent run one -m task");
    s.sh("test -d $T/other/.worktrees/inner");
}

#[test]
#[ignore = "needs git 2.54 or later"]
fn a_configured_hook_runs_as_often_as_a_hook_file() {
    for event in ["post-checkout", "post-commit", "post-merge"] {
        let runs = |install: &str| {
            let s = Sandbox::new();
            s.check("echo edited >> a.txt");
            s.simple_agent();
            s.script("hook", "echo >> $T/runs");
            s.sh(&format!("{install}; git hook run {event}; test -s $T/runs"));
            s.sh("git -c agent.hold=false agent -q run one -m task --merge >&2; wc -l < $T/runs")
        };
        assert_eq!(
            runs(&format!(
                "git config hook.mine.event {event}; git config hook.mine.command $T/hook"
            )),
            runs(&format!("cp $T/hook .git/hooks/{event}")),
            "{event}"
        );
    }
}
