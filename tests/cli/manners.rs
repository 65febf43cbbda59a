use snapbox::str;

use crate::harness::{Sandbox, has};

#[test]
fn colour_follows_git_and_no_color() {
    let s = Sandbox::new();
    s.sh("git agent add one");
    s.prints(
        0,
        "git agent list",
        str![[r#"
JOB  STATE
one  open
"#]],
    );
    has(&s.sh("git -c color.ui=always agent list"), "\x1b[");
    s.prints(
        0,
        "NO_COLOR=1 git -c color.ui=always agent list",
        str![[r#"
JOB  STATE
one  open
"#]],
    );
}

#[test]
fn quiet_leaves_only_results_and_errors() {
    let s = Sandbox::new();
    s.worked("one", "touch one");
    s.check(":");
    let ran = s.expect(
        0,
        "git agent add -q two > /dev/null
         git agent merge -q one
         git agent -q drop two",
    );
    assert_eq!((ran.out, ran.err), Default::default());
    s.prints(
        128,
        "GIT_ADVICE=0 git agent show nothing",
        str![[r#"
--- stderr
fatal: there is no job 'nothing'
"#]],
    );
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "touch work
         seq 200000",
    );
    s.sh("git agent run one -m task");
    for command in [
        "list",
        "list --json",
        "logs one",
        "show one",
        "next",
        "path one",
        "-h",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = s
            .command(&format!("git-agent {command}"))
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!(
            (
                output.status.code(),
                String::from_utf8(output.stderr).unwrap()
            ),
            (Some(141), String::new()),
            "{command}"
        );
    }
}

#[test]
fn slips_get_suggestions_and_usage_errors_exit_with_129() {
    let s = Sandbox::new();
    s.sh("git agent add fix-login");
    s.prints(
        128,
        "git agent show fix-logn",
        str![[r#"
--- stderr
fatal: there is no job 'fix-logn'
hint: did you mean 'fix-login'?
"#]],
    );
    s.prints(
        128,
        "git agent drop fix-logn",
        str![[r#"
--- stderr
fatal: there is no job 'fix-logn'
hint: did you mean 'fix-login'?
"#]],
    );
    s.prints(
        128,
        "git agent merge fix-logn",
        str![[r#"
--- stderr
fatal: there is no job 'fix-logn'
hint: did you mean 'fix-login'?
"#]],
    );
    s.prints(
        128,
        "git agent run fix-logn",
        str![[r#"
--- stderr
fatal: there is no job 'fix-logn'
hint: did you mean 'fix-login'?
hint: to create it, give it a task: git agent run fix-logn -m '<task>'
"#]],
    );

    s.prints(
        129,
        "git agent mrege",
        str![[r#"
--- stderr
error: unrecognized subcommand 'mrege'

  tip: some similar subcommands exist: 'review', 'revert', 'merge'

Usage: git agent [OPTIONS] [COMMAND]

For more information, try '--help'.
"#]],
    );
    s.prints(
        129,
        "git agent run x -j 0",
        str![[r#"
--- stderr
error: invalid value '0' for '--jobs <n>': 0 is not in 1..=4294967295

For more information, try '--help'.
"#]],
    );
    assert_eq!(s.sh("git agent"), s.sh("git agent list"));
}
