use snapbox::str;

use crate::harness::{Sandbox, has};

#[test]
fn what_one_job_learns_the_next_is_told() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "touch work
         echo '# Tests need redis' > $GIT_AGENT_OUTBOX/memory/redis.md
         echo 'Login is flaky' > $GIT_AGENT_OUTBOX/findings/flaky.md",
    );
    s.sh("git agent run one -m task");
    s.sh("git agent drop one");
    s.sh("git agent run two -m task");
    has(
        &s.read("../prompt.two.code.1"),
        "note `redis`: Tests need redis",
    );
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  two (no checks ran): task
    1 file, +0 -0
  git agent merge two

Open findings
  flaky: Login is flaky
    git agent memory show flaky
    or make it a job: git agent add --finding flaky
"#]],
    );
    assert_eq!(
        s.sh("cd .worktrees/two
              git agent memory show redis"),
        "# Tests need redis"
    );
    s.prints(
        0,
        "git agent memory remove -q flaky
               git agent next",
        str![[r#"
Ready to land, in this order
  two (no checks ran): task
    1 file, +0 -0
  git agent merge two
"#]],
    );
    s.prints(
        128,
        "git agent memory show redi",
        str![[r#"
--- stderr
fatal: there is no note 'redi'
hint: did you mean 'redis'?
"#]],
    );
    s.prints(
        128,
        "git agent memory add ../x -m text",
        str![[r#"
--- stderr
fatal: '../x' is not a valid name for a note: it must start with a letter or a digit
hint: use a short name such as 'fix-login'
"#]],
    );
}

#[test]
fn concurrent_writers_lose_nothing() {
    let s = Sandbox::new();
    s.sh(
        "for n in $(seq 20); do git agent memory add shared -m \"fact $n\" & done
         wait",
    );
    assert_eq!(s.sh("git agent memory show shared | grep -c fact"), "20");
}

#[test]
fn the_index_in_a_prompt_is_bounded() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent memory add first -m text");
    s.sh("for n in $(seq 2000); do echo \"note $n\" > .git/git-agent/memory/n$n.md; done");
    s.sh("git agent run one -m task");
    assert!(s.read("../prompt.one.code.1").len() < 20_000);
    has(
        &s.read("../prompt.one.code.1"),
        "more, which `git agent memory list` shows",
    );
}
