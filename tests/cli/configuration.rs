use snapbox::str;

use crate::harness::Sandbox;

#[test]
fn a_flag_beats_git_config_which_beats_the_file() {
    let s = Sandbox::new();
    s.sh("for b in file config dash flag; do git branch $b; done");
    s.sh("echo 'base = \"file\"' > .ithyno.toml");
    s.sh("git agent add a");
    s.sh("git config agent.base config");
    s.sh("git agent add b");
    s.sh("git -c agent.base=dash agent add c");
    s.sh("git agent add d --base flag");
    assert_eq!(
        ["a", "b", "c", "d"].map(|id| s.job(id)["base"].clone()),
        ["file", "config", "dash", "flag"]
    );
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    let s = Sandbox::new();
    for (content, output) in [
        (
            r"jobs = 2\nrouns = 1",
            str![[r#"
--- stderr
fatal: .ithyno.toml, line 2: unknown key 'rouns'
hint: the nearest valid key is 'rounds'
"#]],
        ),
        (
            r#"jobs = "many""#,
            str![[r#"
--- stderr
fatal: .ithyno.toml, line 1: invalid type: string "many", expected a nonzero u32
    jobs = "many"
"#]],
        ),
        (
            r#"[[check]]\nrun = "x"\ntimeout = "soon""#,
            str![[r#"
--- stderr
fatal: .ithyno.toml, line 3: expected a length of time such as "90s", "20m", "4h" or "30d"
    timeout = "soon"
"#]],
        ),
        (
            r#"[roles]\nsetup = ["x"]"#,
            str![[r#"
--- stderr
fatal: .ithyno.toml, line 2: unknown key 'setup' in this table
hint: move it above the first line that starts with '['
"#]],
        ),
        (
            "jobs =\u{a0}2",
            str![[r#"
--- stderr
fatal: .ithyno.toml, line 1: string values must be quoted, expected literal string
    jobs = 2
hint: it has U+00A0 in place of a plain space or quote
"#]],
        ),
        (
            "jobs = 0",
            str![[r#"
--- stderr
fatal: .ithyno.toml, line 1: invalid value: integer `0`, expected a nonzero u32
    jobs = 0
"#]],
        ),
        (
            "jobs = [",
            str![[r#"
--- stderr
fatal: .ithyno.toml, line 1: unclosed array, expected `]`
    jobs = [
"#]],
        ),
    ] {
        s.sh(&format!("printf '{content}' > .ithyno.toml"));
        s.prints(128, "git agent add one", output);
    }
    s.sh("rm .ithyno.toml");
    s.prints(
        128,
        "git -c agent.rounds=x agent add one",
        str![[r#"
--- stderr
fatal: bad value for 'agent.rounds' in git config: invalid type: string "x", expected a nonzero u32
hint: 'git config --show-origin --get-all agent.rounds' says where it is set
"#]],
    );
    s.assert_no_jobs();
}

#[test]
fn a_file_saved_on_windows_needs_no_new_trust() {
    let s = Sandbox::new();
    s.sh(r#"printf 'setup = ["echo café > made.db"]\n' > .ithyno.toml"#);
    s.sh("git agent trust");
    s.sh(r#"printf '\357\273\277setup = ["echo café > made.db"]\r\n' > .ithyno.toml"#);
    s.sh("git agent add one");
    assert_eq!(s.read(".worktrees/one/made.db"), "café\n");
}

#[test]
fn nothing_in_the_file_runs_before_it_is_trusted() {
    let s = Sandbox::new();
    s.simple_agent();
    s.worked("one", "echo 1 > one");
    s.worked("two", "echo 2 > two");
    s.sh(r#"printf 'setup = ["touch $T/ran"]\nteardown = ["touch $T/ran"]\n[[check]]\nrun = "touch $T/ran"\n' > .ithyno.toml"#);
    for command in ["add new", "run one -m task", "merge one"] {
        s.prints(
            128,
            &format!("git agent {command}"),
            str![[r#"
--- stderr
fatal: .ithyno.toml on 'main' has settings that you have not trusted:
    setup = ["touch $T/ran"]
    teardown = ["touch $T/ran"]
    check = "touch $T/ran"
hint: if they are safe to run: git agent trust --base main
"#]],
        );
    }
    s.sh("git agent list");
    s.sh("git agent show one");
    s.sh("git agent diff one");
    s.sh("git agent next");
    s.prints(0, "git agent drop two", str![[r#"
Dropped two. Saved its worktree, with 1 commit: 'git agent restore two' brings it back.
--- stderr
warning: two: going on without teardown: .ithyno.toml on 'main' has settings that you have not trusted:
    setup = ["touch $T/ran"]
    teardown = ["touch $T/ran"]
    check = "touch $T/ran"
hint: if they are safe to run: git agent trust --base main
"#]]);
    assert!(!s.exists("../ran"));

    s.prints(
        0,
        "git agent trust",
        str![[r#"
Trusted these settings of .ithyno.toml on 'main':
    setup = ["touch $T/ran"]
    teardown = ["touch $T/ran"]
    check = "touch $T/ran"
"#]],
    );
    s.sh("git agent merge one");
    s.sh("rm $T/ran");
    s.sh("echo 'name = \"renamed\"' >> .ithyno.toml");
    s.sh("git agent add three");
    s.sh("rm $T/ran");
    s.sh("sed -i 's/ran/other/' .ithyno.toml");
    s.prints(
        128,
        "git agent add four",
        str![[r#"
--- stderr
fatal: .ithyno.toml on 'main' has settings that you have not trusted:
    setup = ["touch $T/other"]
    teardown = ["touch $T/other"]
    check = "touch $T/other"
hint: if they are safe to run: git agent trust --base main
"#]],
    );
}

#[test]
fn loosening_the_guard_and_leaving_the_checkout_need_trust() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git config --global --unset agent.guard");
    for line in [
        "worktree_dir = \"../out\"",
        "worktree_dir = \"~/out\"",
        "worktree_dir = \".git/hooks\"",
        "guard = \"off\"",
        "wrap = [\"env\"]",
    ] {
        s.sh(&format!("echo '{line}' > .ithyno.toml"));
        s.prints(
            128,
            "git agent run one -m task",
            str![[r#"
--- stderr
fatal: .ithyno.toml on 'main' has settings that you have not trusted:
    [..]
hint: if they are safe to run: git agent trust --base main
"#]],
        );
    }
    s.sh("echo 'worktree_dir = \"inside\"' > .ithyno.toml");
    s.sh("git agent add one");
    s.sh("test -d inside/one");
}

#[test]
fn a_job_cannot_change_its_own_checks() {
    let s = Sandbox::new();
    s.agent("code", "echo > .ithyno.toml");
    s.sh(r#"printf '[[check]]\nrun = "false"\n' > .ithyno.toml"#);
    s.sh("git add -A");
    s.sh("git commit -qm checks");
    s.sh("git agent trust");
    s.sh("git agent add one -m task");
    s.sh("git switch -qc elsewhere");
    s.sh("git rm -q .ithyno.toml");
    s.sh("git commit -qm none");
    s.expect(
        1,
        "cd .worktrees/one
         git agent run one",
    );
    assert_eq!(s.state("one"), "blocked: checks");
}
