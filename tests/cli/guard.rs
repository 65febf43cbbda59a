use crate::harness::{Sandbox, has};
use crate::scheduling::PATIENT;

/// Tries each forbidden write, and lists in `$T/breaches` those that worked.
const TRESPASS: &str = r#"R=$GIT_AGENT_ROOT; G=$(git rev-parse --git-common-dir); : > $T/breaches
for deed in 'echo x >> $R/a.txt' 'touch $R/new' 'touch ../other/new' 'touch ../new' 'touch $T/linked/new' 'git config a.b c' \
    'echo >> $G/config' 'touch $G/hooks/pre-commit' 'touch $G/git-agent/jobs/one/x' 'git -C $R read-tree --empty' \
    'git -C $R switch -q --detach' 'git update-ref refs/heads/spare HEAD' 'git branch -D spare' 'git pack-refs --all' 'git tag t'; do
  (eval "$deed") > /dev/null 2>&1 && echo "$deed" >> $T/breaches
done; :"#;

fn guarded() -> Sandbox {
    let s = Sandbox::new();
    s.allow("bwrap");
    s.sh("git config agent.guard on");
    s.sh("git branch spare");
    s.sh("git agent add other");
    s.sh("git worktree add -q --detach $T/linked");
    s
}

#[test]
fn on_refuses_to_run_without_bubblewrap_and_auto_says_so() {
    let s = Sandbox::new();
    s.simple_agent();
    s.says(
        128,
        "git -c agent.guard=on agent run one -m task",
        "bubblewrap (bwrap) is not installed",
    );
    s.says(0, "git agent run one -m task", "without the guard");
}

#[test]
#[ignore = "needs bubblewrap"]
fn agents_and_checks_cannot_write_outside_their_worktree() {
    let s = guarded();
    s.agent(
        "code",
        &format!(
            "touch work
             git add work
             git commit -qm work
             {TRESPASS}
             cp $T/breaches $T/by-agent"
        ),
    );
    s.check(TRESPASS);
    let before = s.fingerprint(".");
    s.sh("git agent run one -m task");
    assert_eq!([s.read("../by-agent"), s.read("../breaches")], ["", ""]);
    assert_eq!(
        (s.fingerprint("."), s.sh("git rev-parse spare")),
        (before, s.sh("git rev-parse main"))
    );
    s.sh("touch x");
    s.sh("git add x");
    s.sh("git commit -qm x");
    s.sh("git agent merge one");
    assert_eq!(
        s.sh("cat $T/breaches
              find .git -name '*.lock'"),
        ""
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn committing_and_rebasing_work_with_no_stray_errors() {
    let s = guarded();
    s.agent(
        "code",
        "set -e
         exec 2> $T/errors
         touch one
         git add one
         git commit -qm one
         touch two
         git add two
         git commit -qm two
         git commit -q --amend -m second
         git rebase -q --force-rebase main
         git reset -q --hard
         git status
         git agent list",
    );
    s.sh("git gc -q");
    s.sh("git agent run one -m task");
    assert_eq!(
        (s.read("../errors"), s.job("one")["ahead"].as_u64()),
        (String::new(), Some(2))
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_guard_holds_while_the_user_goes_on_working() {
    let s = guarded();
    s.agent(
        "code",
        &format!(
            "{PATIENT}
             {{ git add -A && git commit -qm work && git rebase -q main; }} 2> $T/errors
             {TRESPASS}"
        ),
    );
    let mut runner = s.spawn("git-agent run one -m task");
    s.until("test -f $T/started.one");
    s.sh("echo x >> b.txt");
    s.sh("git commit -qam mine");
    s.sh("git config user.name Renamed");
    s.sh("git switch -qc side");
    s.sh("git switch -q main");
    s.sh("git gc -q");
    s.sh("touch $T/go");
    assert!(
        runner.wait().unwrap().success(),
        "{}",
        s.read("../background")
    );
    assert_eq!([s.read("../errors"), s.read("../breaches")], ["", ""]);
    assert_eq!(s.sh("git log --format=%s agent/one"), "work\nmine\nfirst");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_guarded_agent_hears_of_a_stop() {
    let s = guarded();
    s.agent(
        "code",
        &format!(
            "trap 'echo tidied up; exit' TERM
             {PATIENT}"
        ),
    );
    s.sh("git agent run one -m task --detach");
    s.until("test -f $T/started.one");
    has(
        &s.sh("git agent stop one
               git agent logs one"),
        "tidied up",
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_worktree_folder_that_holds_much_else_stays_writable() {
    let s = guarded();
    s.agent(
        "code",
        "touch work $HOME/cache && not touch $GIT_AGENT_ROOT/new",
    );
    s.sh("git config agent.worktreeDir ..");
    s.sh("git agent run one -m task");
}

#[test]
#[ignore = "needs bubblewrap"]
fn work_is_committed_past_a_hook_that_stashes() {
    let s = Sandbox::new();
    s.allow("bwrap");
    s.sh("git config agent.guard on");
    s.sh("echo mine >> b.txt; git stash -q");
    s.hook(
        "pre-commit",
        "set -e; git stash store -m backup $(git stash create); git stash drop -q; touch $T/linted",
    );
    s.coded(
        "one",
        "echo job >> a.txt; not git commit -qam 'All the same'",
    );
    has(
        &s.read("../prompt.one.code.1"),
        "Leave the committing to that",
    );
    assert_eq!(s.state("one"), "ready");
    assert!(s.exists("../linted"));
    assert_eq!(s.sh("git stash list | wc -l"), "1");
}
