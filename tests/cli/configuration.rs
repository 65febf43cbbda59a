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
    for (content, words) in [
        (
            r"jobs = 2\nrouns = 1",
            ".ithyno.toml, line 2: unknown key 'rouns'\nhint: the nearest valid key is 'rounds'",
        ),
        (r#"jobs = "many""#, ".ithyno.toml, line 1"),
        (
            r#"[[check]]\nrun = "x"\ntimeout = "soon""#,
            "line 3: expected a length of time",
        ),
        (r#"[roles]\nsetup = ["x"]"#, "move it above"),
        ("jobs =\u{a0}2", "U+00A0 in place of a plain space"),
        ("jobs = 0", "line 1"),
        ("jobs = [", "line 1"),
    ] {
        s.sh(&format!("printf '{content}' > .ithyno.toml"));
        s.says(128, "git agent add one", words);
    }
    s.sh("rm .ithyno.toml");
    s.says(
        128,
        "git -c agent.rounds=x agent add one",
        "bad value for 'agent.rounds'",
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
        s.says(128, &format!("git agent {command}"), "git agent trust");
    }
    s.sh("git agent list");
    s.sh("git agent show one");
    s.sh("git agent diff one");
    s.sh("git agent next");
    s.says(0, "git agent drop two", "without teardown");
    assert!(!s.exists("../ran"));

    s.says(0, "git agent trust", "setup = [\"touch $T/ran\"]");
    s.sh("git agent merge one");
    s.sh("rm $T/ran");
    s.sh("echo 'name = \"renamed\"' >> .ithyno.toml");
    s.sh("git agent add three");
    s.sh("rm $T/ran");
    s.sh("sed -i 's/ran/other/' .ithyno.toml");
    s.says(128, "git agent add four", "not trusted");
}

#[test]
fn loosening_the_guard_and_leaving_the_checkout_need_trust() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git config --global --unset agent.guard");
    for line in [
        "worktree_dir = \"../out\"",
        "worktree_dir = \".git/hooks\"",
        "guard = \"off\"",
        "wrap = [\"env\"]",
    ] {
        s.sh(&format!("echo '{line}' > .ithyno.toml"));
        s.says(128, "git agent run one -m task", "not trusted");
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
