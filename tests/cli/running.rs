use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

#[test]
fn a_run_codes_commits_and_checks() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "env > $T/env
         pwd -P > $T/pwd
         echo new > new.txt
         echo 'Add new' > $GIT_AGENT_OUTBOX/message.txt
         echo said",
    );
    s.check("test -f new.txt");
    s.sh("GIT_DIR=$PWD/.git git agent run one -m 'Write {id} $(date)'");
    let (job, path) = (s.job("one"), s.sh("git agent path one"));
    assert_eq!(
        (&job["state"], &job["verified"], &job["ahead"]),
        (&"ready".into(), &true.into(), &1.into())
    );
    assert_eq!(
        s.sh("git log -1 --format=%s --name-only agent/one"),
        "Add new\n\nnew.txt"
    );
    assert_eq!(s.read("../pwd").trim(), path);
    let env = s.read("../env");
    for line in [
        "ID=one",
        "BRANCH=agent/one",
        "BASE=main",
        "STAGE=code",
        "ROUND=1",
        &format!("WORKTREE={path}"),
        &format!("PORT={}", job["port"]),
    ] {
        has(&env, &format!("GIT_AGENT_{line}\n"));
    }
    lacks(&env, "GIT_DIR=");
    has(&s.read("../prompt.one.code.1"), "Write {id} $(date)");
    assert_eq!(
        s.read("../prompt.one.code.1"),
        s.read(".git/git-agent/jobs/one/runs/1/01-code.md")
    );
    s.prints(
        0,
        "git agent logs one",
        str![[r#"
== [DATE] code, round 1: coder
said
== [DATE] check: check
"#]],
    );
    assert!(!s.exists("new.txt"));
}

#[test]
fn ready_follows_from_the_tree() {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh("git agent run one -m task");
    assert_eq!(
        (s.state("one"), s.job("one")["verified"].as_bool()),
        ("ready".into(), Some(false))
    );
    for (edit, state) in [
        ("touch x", "open"),
        ("rm x; touch x.db", "ready"),
        ("echo 1 >> a.txt; git commit -qam more", "open"),
        ("git reset -q --hard HEAD~", "ready"),
    ] {
        s.sh(&format!(
            "cd .worktrees/one
             {edit}"
        ));
        assert_eq!(s.state("one"), state, "after {edit}");
    }
}

#[test]
fn an_edit_of_the_same_size_in_the_same_second_is_seen() {
    let s = Sandbox::new();
    s.sh("git agent add one");
    s.sh("echo S > .worktrees/one/sub/s.txt");
    assert_eq!(s.job("one")["dirty"], true);
}

#[test]
fn failures_go_back_to_the_agent_until_the_rounds_run_out() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "echo $GIT_AGENT_ROUND > round
         echo \"note $GIT_AGENT_ROUND\" > $GIT_AGENT_OUTBOX/handoff.md",
    );
    s.sh("git config agent.check 'echo wrong $(cat round); grep -q 3 round'");
    s.sh("git config --add agent.check 'echo also; grep -q 3 round'");
    s.expect(1, "git agent run one -m task --rounds 2");
    assert_eq!(s.state("one"), "blocked: checks");
    ["wrong 1", "also", "note 1"]
        .iter()
        .for_each(|words| has(&s.read("../prompt.one.code.2"), words));
    s.sh("git agent run one");
    has(&s.read("../prompt.one.code.1"), "wrong 2");
    assert_eq!(
        s.job("one")["runs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|run| &run["outcome"])
            .collect::<Vec<_>>(),
        ["checks", "ready"]
    );
}

#[test]
fn exit_0_proves_nothing_and_another_code_is_a_failure() {
    let s = Sandbox::new();
    s.agent("code", ":");
    s.expect(1, "git agent run one -m task");
    assert_eq!(s.state("one"), "blocked: no-change");
    s.agent(
        "code",
        "touch half
         echo out of order >&2
         exit 3",
    );
    s.expect(1, "git agent run one");
    assert_eq!(s.state("one"), "blocked: agent");
    s.prints(
        0,
        "git agent show one",
        str![[r#"
job one
State:     blocked: agent (dirty)
Branch:    agent/one
Base:      main (0 ahead, 0 behind)
Worktree:  $T/repo/.worktrees/one
Ports:     [PORTS]
Records:   $T/repo/.git/git-agent/jobs/one

Blocked
    the code agent 'coder' failed: it exited with 3
    out of order

Task
    task

RUN  STARTED           TOOK  AGENT  ROUNDS  OUTCOME
1    [DATE]  [TIME]  coder  1       no-change
2    [DATE]  [TIME]  coder  1       agent
"#]],
    );
    assert!(s.exists(".worktrees/one/half"));
}

#[test]
fn a_question_blocks_until_it_is_answered() {
    let s = Sandbox::new();
    s.agent("code", "grep -q 'Use blue' $PROMPT && touch blue || echo 'Red or blue?' > $GIT_AGENT_OUTBOX/question.md");
    s.expect(1, "git agent run one -m 'Paint it'");
    assert_eq!(s.state("one"), "blocked: question");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Blocked
  one (blocked: question): Paint it
    Red or blue?
    git agent run one -m '<answer>'
"#]],
    );
    s.sh("git agent run one -m 'Use blue'");
    ["Paint it", "Red or blue?"]
        .iter()
        .for_each(|words| has(&s.read("../prompt.one.code.1"), words));
}

#[test]
fn a_hooks_refusal_is_a_finding_and_a_broken_signer_is_named() {
    let s = Sandbox::new();
    s.agent("code", "echo $GIT_AGENT_ROUND > round");
    s.script(
        "repo/.git/hooks/pre-commit",
        "grep -q 2 round || { echo 'lint says no'; exit 1; }",
    );
    s.sh("git agent run one -m task");
    has(&s.read("../prompt.one.code.2"), "lint says no");
    s.sh("rm .git/hooks/pre-commit");
    s.sh("git config commit.gpgSign true");
    s.sh("git config gpg.program no-such-signer");
    s.prints(1, "git agent run two -m task", str![[r#"
JOB  STATE              ROUNDS  NOTES
two  blocked: internal  1       git commit failed: cannot run no-such-signer: No such file or directory
--- stderr
warning: the guard is off: agents can do whatever you can
two: code, round 1: coder
two: blocked: internal
hint: 'git agent show two' says more; to go on: git agent run two
"#]]);
    s.sh("git agent drop two");
    s.sh("git agent restore two");
    s.sh("test -f .worktrees/two/round");
}

#[test]
fn what_a_check_changes_is_saved_aside_and_undone() {
    let s = Sandbox::new();
    s.simple_agent();
    s.check(
        "echo changed > a.txt
         echo stray > stray
         touch cache.db
         git init -q nested
         touch nested/file",
    );
    s.prints(1, "git agent run one -m task", str![[r#"
JOB  STATE              ROUNDS  FLAGS
one  blocked: approval  1       check-edits
--- stderr
warning: the guard is off: agents can do whatever you can
one: code, round 1: coder
one: check, round 1: check
warning: one: the check stage changed files; the edits are undone, and saved as refs/git-agent/one/1/aside/[DATE]-check
warning: one: check-edits: a check rewrites tracked files, and the commit lacks those edits
    a.txt: rewritten by 'check'
one: blocked: approval
hint: 'git agent show one' says more; to go on: git agent approve one
"#]]);
    assert_eq!(
        s.sh("cd .worktrees/one
              git status --short --ignored"),
        ""
    );
    assert_eq!(
        s.sh("git show $(git for-each-ref --format='%(refname)' refs/git-agent/one):stray"),
        "stray"
    );
    assert_eq!(s.state("one"), "blocked: approval");
}

#[test]
fn work_done_by_hand_can_be_vouched_for() {
    let s = Sandbox::new();
    s.check("test -f good");
    s.sh("git agent add one");
    s.prints(
        128,
        "git agent run one",
        str![[r#"
--- stderr
fatal: job 'one' has no task
hint: give it one: git agent run one -m '<task>'
hint: or check work done by hand: git agent run one --from checks
"#]],
    );
    s.sh("touch .worktrees/one/bad");
    s.expect(1, "git agent run one --from checks");
    s.sh("touch .worktrees/one/good");
    s.sh("git agent run one --from checks");
    assert_eq!(
        (s.state("one"), s.job("one")["verified"].as_bool()),
        ("ready".into(), Some(true))
    );
}

#[test]
fn a_ready_job_catches_up_and_calls_its_agent_only_for_a_conflict() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "echo called >> $T/calls
         if grep -q conflicts $PROMPT; then echo both > a.txt; else echo job > a.txt; fi",
    );
    s.check(":");
    s.sh("git agent run one -m task");
    s.sh("git agent run one");
    assert_eq!(s.checks_run(), 1);
    s.sh("echo more >> b.txt");
    s.sh("git commit -qam more");
    s.sh("git agent run one");
    assert_eq!(
        (
            s.checks_run(),
            s.read("../calls"),
            s.job("one")["behind"].as_u64()
        ),
        (2, "called\n".into(), Some(0))
    );
    s.sh("echo base > a.txt");
    s.sh("git commit -qam clash");
    s.sh("git agent run one");
    s.sh("git agent merge one");
    assert_eq!(s.read("a.txt"), "both\n");
}

#[test]
fn conflict_markers_are_never_committed() {
    let s = Sandbox::new();
    s.agent("code", "git add -A");
    s.worked("one", "echo job > a.txt");
    s.sh("echo base > a.txt");
    s.sh("git commit -qam clash");
    s.expect(1, "git agent run one -m task");
    assert_eq!(s.state("one"), "blocked: conflict");
    s.prints(
        1,
        "git agent merge one --force",
        str![[r#"
--- stderr
error: one: not merged: the changes left in its worktree cannot be committed: conflict markers remain in a.txt
"#]],
    );
    lacks(&s.sh("git log -p --all -m"), "<<<<<<<");
}

#[test]
fn a_nested_repository_lands_as_files_and_never_as_a_link() {
    for agent_commits in ["", "git add lib 2> /dev/null; git commit -qm link"] {
        let s = Sandbox::new();
        s.agent(
            "code",
            &format!(
                "git init -q lib
                 cd lib
                 echo x > x
                 git add x
                 git commit -qm x
                 cd ..
                 {agent_commits}
                 git init -q empty
                 git init -q lib/deep
                 touch lib/deep/y"
            ),
        );
        s.sh("git agent run one -m task");
        s.sh("git agent merge one");
        assert_eq!(
            s.sh("git ls-files -s lib empty | cut -c1-6,50-"),
            "100644\tlib/deep/y\n100644\tlib/x"
        );
    }
}

#[test]
fn a_command_runs_in_the_worktree_and_changes_no_state() {
    let s = Sandbox::new();
    let ran = s.expect(
        7,
        "echo typed | git agent run one -- sh -c 'cat; echo $GIT_AGENT_STAGE ${PWD##*/} \"$1\"; exit 7' - '$x y'",
    );
    assert_eq!(
        (ran.out.as_str(), s.state("one").as_str()),
        ("typed\ncommand one $x y", "open")
    );
    s.expect(127, "git agent run one -- no-such-program");
}

#[test]
fn an_interactive_agent_gets_the_task() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "cat $GIT_AGENT_TASK_FILE
         touch edited",
    );
    s.prints(
        0,
        "git agent run -i one -m 'Do the thing'",
        str![[r#"
# The task

Do the thing
"#]],
    );
    assert_eq!(
        (s.state("one"), s.job("one")["dirty"].as_bool()),
        ("open".into(), Some(true))
    );
}

#[test]
fn diff_shows_the_whole_change_and_only_that() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > committed");
    s.sh("echo 1 > on-main");
    s.sh("git add -A");
    s.sh("git commit -qm main");
    s.sh("cd .worktrees/one
          echo 1 > untracked
          echo 1 >> a.txt");
    for command in [
        "git agent diff one --name-only",
        "cd .worktrees/one; git agent diff --name-only",
        "git agent drop -q one; git agent diff one --name-only",
    ] {
        assert_eq!(s.sh(command), "a.txt\ncommitted\nuntracked");
    }
    assert_eq!(
        s.sh("git agent diff one --name-only -- committed"),
        "committed"
    );
    s.sh("git agent restore one");
    s.sh("git agent merge one");
    assert_eq!(
        s.sh("git agent diff one --name-only"),
        "a.txt\ncommitted\nuntracked"
    );
}

#[test]
fn a_conflict_that_the_agent_leaves_is_never_taken_for_resolved() {
    for (job, base, agent) in [
        (r"printf '\0job' > a.txt", r"printf '\0base' > a.txt", ":"),
        ("echo job > a.txt", "rm a.txt", ":"),
        (
            "echo job > a.txt",
            "echo base > a.txt; echo '* conflict-marker-size=32' > .git/info/attributes",
            "touch a.txt",
        ),
        (
            "echo job > a.txt",
            "echo base > a.txt",
            "git commit -qam anyway; :",
        ),
    ] {
        let s = Sandbox::new();
        s.agent("code", agent);
        s.worked("one", job);
        s.sh("git agent run one --from checks -m task");
        s.sh(base);
        s.sh("git commit -qam clash");
        s.expect(1, "git agent run one");
        assert_eq!(s.state("one"), "blocked: conflict", "{job}; {base}");
        s.agent("code", "echo chosen > a.txt");
        s.sh("git agent run one --merge");
        s.sh("grep -q chosen a.txt");
    }
}

#[test]
fn a_file_that_is_about_conflicts_can_still_be_resolved() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "git checkout -q --theirs a.txt
         echo job >> a.txt",
    );
    s.sh("echo '<<<<<<< HEAD' > a.txt");
    s.sh("git commit -qam guide");
    s.worked("one", "echo job >> a.txt");
    s.sh("echo base >> a.txt");
    s.sh("git commit -qam clash");
    s.sh("git agent run one -m task");
}
