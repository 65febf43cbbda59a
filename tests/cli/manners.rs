use crate::harness::{Sandbox, has, lacks};

#[test]
fn colour_follows_git_and_no_color() {
    let s = Sandbox::new();
    s.sh("git agent add one");
    lacks(&s.sh("git agent list"), "\x1b");
    has(&s.sh("git -c color.ui=always agent list"), "\x1b[");
    lacks(
        &s.sh("NO_COLOR=1 git -c color.ui=always agent list"),
        "\x1b",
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
    lacks(
        &s.expect(128, "GIT_ADVICE=0 git agent show nothing").err,
        "hint",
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
    ["show", "drop", "merge", "run"].iter().for_each(|it| {
        s.says(
            128,
            &format!("git agent {it} fix-logn"),
            "did you mean 'fix-login'?",
        )
    });
    s.says(129, "git agent mrege", "merge");
    s.says(129, "git agent run x -j 0", "--jobs");
    assert_eq!(s.sh("git agent"), s.sh("git agent list"));
}
