//! A reboot kills the runner together with everything that it started, so no process is left to
//! record how a stage ended. Here the run has a PID namespace, which the kernel empties at once.

use std::collections::HashSet;

use crate::harness::Sandbox;

/// At its `$KILL_AT`th call, git tells the namespace's first process to exit.
const REBOOTING_GIT: &str = r#"echo >> $T/calls
    test $(wc -l < $T/calls) -lt $KILL_AT || { touch $T/rebooted; echo > $T/power; exec sleep 60; }
    exec $T/bin/git "$@""#;

impl Sandbox {
    pub fn allow_reboots(&self) {
        self.allow("unshare");
        self.script("rebooting/git", REBOOTING_GIT);
        self.script(
            "bin/boot",
            r#"exec 3<> $T/power
               (PATH=$T/rebooting:$PATH "$@" 3<&-; echo > $T/power) &
               read -r _ <&3"#,
        );
        self.sh("mkfifo $T/power");
    }

    /// Runs `command`, and reboots before its git call number `call`. Returns whether it got that far.
    pub fn reboot_during(&self, command: &str, call: usize) -> bool {
        self.sh(&format!(
            ": > $T/calls; rm -f $T/rebooted
             KILL_AT={call} unshare --map-root-user --pid --fork --mount-proc boot {command}"
        ));
        self.exists("../rebooted")
    }
}

fn with_a_job_to_run() -> Sandbox {
    let s = Sandbox::new();
    s.allow_reboots();
    s.check("test -f x");
    s.agent("code", "echo x > x; git status --short; git status --short");
    s.sh("git agent add x -m 'Add x'");
    s.commit("echo u > u");
    s
}

#[test]
#[ignore = "needs util-linux"]
fn a_run_goes_on_after_a_reboot_at_any_git_call() {
    let s = with_a_job_to_run();
    s.sweep();
    s.sh("cp -a $T/repo $T/start");
    let mut seen = HashSet::new();
    for call in 1.. {
        s.until("cd $T; rm -rf repo; cp -a start repo");
        if !s.reboot_during("git-agent run --all --merge", call) {
            assert!(call > 20, "the run made only {call} calls");
            return;
        }
        // A call that only reads leaves the same files as the call before it.
        let listing = "find . -path ./.git/objects -prune -o -type f -printf '%p\\n' | sort
                       cat .git/refs/heads/main; grep -rh -v '[0-9]Z' .git/git-agent/jobs/x/job.json";
        if !seen.insert(s.run(listing).out) {
            continue;
        }
        println!("rebooted at {call}");
        s.sh("git agent run --all --merge");
        assert_eq!(s.state("x"), "merged");
        assert_eq!(s.sh("git status --short; cat x u"), "x\nu");
    }
}

#[test]
#[ignore = "needs util-linux"]
fn a_worktree_that_a_person_takes_over_after_a_reboot_is_left_to_them() {
    let s = with_a_job_to_run();
    s.agent("code", "echo x > x; KILL_AT=0 $T/rebooting/git");
    assert!(s.reboot_during("git-agent run --all", 1000));
    s.agent("code", "true");
    s.sh("git agent run x -- true; echo mine > .worktrees/x/mine");
    s.sh("git agent run --all");
    assert_eq!(s.sh("git -C .worktrees/x status --short mine"), "?? mine");
}
