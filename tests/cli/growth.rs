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

#[test]
fn the_trash_keeps_only_included_copies_that_exist_nowhere_else() {
    let s = Sandbox::new();
    s.commit("echo '*.db' > .worktreeinclude");
    s.sh("for name in same edited gone; do echo $name > $name.db; done; git agent add x");
    s.sh("echo more >> .worktrees/x/edited.db; rm gone.db; git agent drop x");
    s.sweep();
    let kept = "find .git/git-agent/trash -name '*.db' -printf '%f\\n' | sort | xargs";
    assert_eq!(s.sh(kept), "edited.db gone.db");
    s.sh("git agent restore x");
    assert_eq!(
        s.sh("cd .worktrees/x; cat same.db edited.db gone.db | xargs"),
        "same edited more gone"
    );
}

#[test]
#[ignore = "needs util-linux"]
fn a_plan_that_does_not_fit_on_the_disk_makes_no_job() {
    let s = Sandbox::new();
    s.allow("unshare");
    s.allow("mount");
    s.commit("head -c 2M /dev/urandom > asset");
    s.sh("for n in $(seq 30); do printf '[[job]]\\nid = \"j%s\"\\ntask = \"t\"\\n' $n; done > $T/plan.toml");
    s.script(
        "bin/on-a-small-disk",
        "set -e; mount -t tmpfs -o size=24m none $T/disk; cp -a . $T/disk/repo; cd $T/disk/repo
         git agent add --plan $T/plan.toml || find . -name asset",
    );
    let ran = s.expect(
        0,
        "mkdir $T/disk; unshare --map-root-user --mount on-a-small-disk",
    );
    assert_eq!(ran.out, "./asset");
    crate::harness::has(&ran.err, "free");
}
