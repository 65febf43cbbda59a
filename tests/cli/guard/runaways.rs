//! A stage that takes too much is stopped, and the jobs beside it go on.

use snapbox::{IntoData, str};

use super::each_backend;
use crate::harness::has;

#[test]
#[ignore = "needs bubblewrap, Landlock and util-linux"]
fn a_stage_that_starts_too_many_processes_is_stopped() {
    for s in each_backend() {
        s.allow("prlimit");
        s.code_agent(
            "touch work
             test $GIT_AGENT_ID = runaway || { until test -f $T/out/started; do sleep 0.05; done; exit; }
             set +e; for n in $(seq 50); do sleep 600 & done; touch $T/out/started
             for n in $(seq 60); do sleep 600 & done; wait",
        );
        // A stage's share is 100, and there is room for the tests that run beside this one.
        s.prints(1, "prlimit --nproc=3000 git -c agent.jobs=29 agent run good runaway -m task", str![[r#"
JOB      STATE               ROUNDS  NOTES
good     ready               1       unchecked
runaway  blocked: resources  1       the code agent 'worker' was stopped: it started more than its share of 100 processes and threads
--- stderr
good: code, round 1: worker
runaway: code, round 1: worker
runaway: blocked: resources
good: ready
hint: 'git agent next' says what to do with each
"#]].unordered());
        assert_eq!(
            [s.state("good"), s.state("runaway")],
            ["ready", "blocked: resources"]
        );
        assert!(s.exists(".worktrees/runaway/work"));
    }
}

#[test]
#[ignore = "needs bubblewrap, Landlock and util-linux"]
fn a_stage_that_fills_the_disk_is_stopped_while_the_user_can_still_commit() {
    for s in each_backend() {
        s.allow("unshare");
        s.allow("mount");
        for fill in [
            "yes > log.db",
            "yes > $TMPDIR/log",
            "for n in $(seq 200); do head -c 1M /dev/zero > $n.db; sleep 0.05; done",
        ] {
            s.code_agent(&format!("touch work; test $GIT_AGENT_ID = good || {fill}"));
            s.script(
                "bin/on-a-small-disk",
                "set -e; mount -t tmpfs -o size=64m disk $T/disk; export TMPDIR=$T/disk
                 git clone -q . $T/disk/repo; cd $T/disk/repo
                 not git agent run runaway -m task; git agent run good -m task
                 echo mine >> a.txt; git commit -qam Mine; test -e .worktrees/runaway/work",
            );
            let said = s.sh("mkdir -p $T/disk; unshare --map-root-user --mount on-a-small-disk");
            has(&said, "blocked: resources");
            has(&said, "it was filling the disk");
        }
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_stage_is_the_first_to_go_when_memory_runs_out() {
    for s in each_backend() {
        s.runs("one", "cat /proc/self/oom_score_adj > work");
        assert_eq!(s.read(".worktrees/one/work"), "1000\n");
    }
}
