use snapbox::str;

use crate::harness::Sandbox;

fn protected() -> Sandbox {
    let s = Sandbox::cloned();
    s.simple_agent();
    s.check("test ! -f bad");
    s.sh("git config agent.base origin/main");
    s.sh("git clone -q $T/remote $T/peer");
    s.sh("git agent run one -m task");
    s
}

#[test]
fn a_job_lands_through_the_remote_and_no_local_branch_moves() {
    let s = protected();
    s.sh("git branch other");
    s.sh("git tag -a v1 -m v1");
    s.sh("git config push.followTags true");
    s.sh("git config push.default matching");
    s.sh("git agent push one");
    assert_eq!(
        s.sh("git -C $T/remote for-each-ref --format='%(refname)'"),
        "refs/heads/agent/one\nrefs/heads/main"
    );
    assert_eq!(
        (s.job("one")["pushed"].as_bool(), s.checks_run()),
        (Some(true), 1)
    );
    s.sh("cd $T/peer
          git fetch -q
          git merge -q --squash origin/agent/one
          git commit -qm 'squashed'
          git push -q
          cd $T/repo
          git fetch -q");
    assert_eq!(s.state("one"), "merged");
    s.sh("git agent gc");
    s.assert_no_jobs();
    assert_eq!(s.sh("git log --format=%s main"), "first");
}

#[test]
fn a_push_never_goes_over_someone_elses_commits() {
    let s = protected();
    s.sh("git agent push one");
    s.sh("cd $T/peer
          git fetch -q
          git switch -q agent/one
          touch theirs
          git add theirs
          git commit -qm theirs
          git push -q");
    s.sh("touch .worktrees/one/mine");
    s.sh("git fetch -q");
    s.prints(
        1,
        "git agent push one",
        str![[r#"
--- stderr
one: check, round 1: check
error: one: 'origin/agent/one' has commits that the job lacks
hint: 'git agent run one' merges them in
"#]],
    );
    s.sh("git agent run one");
    s.sh("git agent push one");
    s.sh("git -C $T/remote cat-file -e agent/one:theirs");
    s.sh("git -C $T/remote cat-file -e agent/one:mine");
}

#[test]
fn a_job_that_fails_its_checks_is_not_pushed() {
    let s = protected();
    s.prints(
        128,
        "git agent push one --pr",
        str![[r#"
--- stderr
fatal: this needs GitHub's 'gh', which is not on PATH
hint: install it, and log in with 'gh auth login'
"#]],
    );
    s.sh("touch .worktrees/one/bad");
    s.prints(
        1,
        "git agent push one",
        str![[r#"
--- stderr
one: check, round 1: check
one: check, round 1: check
error: one: not pushed: it fails its checks
    check 'check': it exited with 1
hint: 'git agent run one' hands it back to its agent
"#]],
    );
    assert_eq!(
        (
            s.sh("git -C $T/remote branch --list 'agent/*'"),
            s.state("one")
        ),
        (String::new(), "blocked: checks".into())
    );
}

#[test]
fn an_earlier_jobs_remote_branch_is_not_taken_for_this_ones() {
    let s = protected();
    s.sh("git agent push one");
    s.sh("git agent drop one");
    s.sh("git agent run one -m again");
    s.prints(
        1,
        "git agent push one",
        str![[r#"
--- stderr
error: one: 'origin/agent/one' has commits that the job lacks
hint: if that branch is an earlier job's and no longer wanted: git push origin --delete agent/one
"#]],
    );
    assert_eq!(
        s.sh("git agent run -q one
              git rev-list --count main..agent/one"),
        "1"
    );
}

#[test]
fn a_run_that_fetches_the_jobs_own_merge_finds_it_merged() {
    let s = protected();
    s.sh("git remote set-url origin ../remote");
    s.sh("git agent push one");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Pushed, and waiting to be merged
  one: task
    1 file, +1 -0; checks pass
    git fetch && git agent gc
"#]],
    );
    s.sh("cd $T/peer
          git fetch -q
          git merge -q --squash origin/agent/one
          git commit -qm squashed
          git push -q
          cd $T/repo
          git agent run one");
    assert_eq!(s.state("one"), "merged");
}

#[test]
fn a_commit_that_is_made_while_the_checks_run_is_neither_pushed_nor_ready() {
    let s = protected();
    let checked = s.sh("git rev-parse agent/one");
    s.sh("git config --add agent.check 'cd $T/repo/.worktrees/one && touch bad && git add bad && git commit -qm Late'");
    s.sh("git agent push one");
    assert_eq!(s.sh("git -C $T/remote rev-parse agent/one"), checked);
    assert_ne!(s.sh("git rev-parse agent/one"), checked);
    assert_eq!(s.state("one"), "open");
}
