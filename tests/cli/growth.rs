//! Work that must grow no faster than its input. It is counted, never timed.

use crate::harness::Sandbox;

/// How many git processes it takes to put a chain of jobs through `commands`.
fn gits_for_a_chain(length: usize, commands: &[&str]) -> usize {
    let s = Sandbox::new();
    s.simple_agent();
    s.script("counting/git", "echo >> $T/calls\nexec $T/bin/git \"$@\"");
    s.sh("git agent add j1 -m task");
    for number in 2..=length {
        s.sh(&format!(
            "git agent add j{number} --after j{} -m task",
            number - 1
        ));
    }
    for command in commands {
        s.sh(&format!("PATH=$T/counting:$PATH\n{command}"));
    }
    assert!(s.exists(&format!("j{length}.txt")));
    s.read("../calls").lines().count()
}

#[test]
fn a_chain_of_jobs_costs_the_same_for_each_link() {
    let move_base = "git commit -q --allow-empty -m later";
    for commands in [
        &["git-agent run --all --merge"][..],
        &[
            "git-agent run --all",
            move_base,
            "git-agent list",
            "git-agent merge --all",
        ],
        &[
            "git-agent run --all",
            move_base,
            "git-agent merge --all --squash",
        ],
    ] {
        let short = gits_for_a_chain(4, commands);
        let long = gits_for_a_chain(12, commands);
        assert!(
            long <= 4 * short,
            "{short} for 4 jobs and {long} for 12: {commands:?}"
        );
    }
}

#[test]
fn many_files_from_setup_stay_out_of_commits_and_a_folder_of_them_takes_one_pattern() {
    let s = Sandbox::new();
    s.agent("code", "touch sub/work");
    s.script(
        "bin/setup",
        "mkdir made\nseq -f made/%g 3000 | xargs touch\nseq -f sub/made%g 300 | xargs touch",
    );
    s.sh("git config agent.setup setup");
    s.sh("git agent run one -m task");
    assert_eq!(s.sh("git diff --name-only main agent/one"), "sub/work");
    assert_eq!(
        s.sh("grep -c made .git/worktrees/one/git-agent-exclude"),
        "301"
    );
}
