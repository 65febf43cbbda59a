//! What the guard adds to a stage, in a repository with 100 jobs and 10,000 refs.

use crate::lab::{Lab, Way};

const STAGES: usize = 20;

pub fn overhead(lab: &Lab) {
    lab.repository("repo", 25);
    lab.jobs("repo", 100);
    lab.sh(
        "repo",
        r#"seq -f "create refs/tags/v%g HEAD" 10000 | git update-ref --stdin; git pack-refs --all
        mkdir $T/no-bwrap; printf '#!/bin/sh\nexit 1\n' > $T/no-bwrap/bwrap; chmod +x $T/no-bwrap/bwrap"#,
    );
    let variants = [
        ("bubblewrap", "git -c agent.guard=on"),
        ("Landlock", "PATH=$T/no-bwrap:$PATH git"),
        ("guard off", "git -c agent.guard=off"),
    ];

    // Each command of `setup` is a stage, so the difference between the two tables is theirs.
    for stages in [0, STAGES] {
        let setup = " -c agent.setup=true".repeat(stages);
        let commands = variants.map(|(name, git)| (name, format!("{git}{setup} agent add new;")));
        let title = format!("add with {stages} stages of setup");
        compare(lab, &title, &commands, "git agent drop new");
    }
    for command in ["list", "show j1"] {
        let commands = variants.map(|(name, git)| (name, format!("{git} agent {command};")));
        compare(lab, command, &commands, "");
    }
}

fn compare(lab: &Lab, title: &str, commands: &[(&str, String); 3], after: &str) {
    let ways = commands.each_ref().map(|(name, timed)| Way {
        name,
        repo: "repo",
        before: "",
        timed,
        after,
    });
    lab.compare(title, 11, &ways);
}
