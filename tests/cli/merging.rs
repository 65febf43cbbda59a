use snapbox::str;

use crate::harness::{Sandbox, has};

#[test]
fn a_merge_checks_the_merged_result_and_cleans_up() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    s.check("test -f one && test -f later && test -f leftover && test ! -f $GIT_AGENT_ROOT/one");
    s.sh("touch later .worktrees/one/leftover");
    s.sh("git add later");
    s.sh("git commit -qm later");
    s.sh("git agent merge one");
    assert_eq!(
        s.sh("git log -1 --format=%s
              git log -1 --format=%p | wc -w
              git status --short"),
        "Merge branch 'agent/one'\n2"
    );
    assert_eq!((s.state("one"), s.checks_run()), ("merged".into(), 1));
    s.assert_no_jobs();
}

#[test]
fn a_squash_is_one_commit_and_archive_files_the_job() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    s.sh("git agent merge one --squash --no-cleanup");
    assert_eq!(
        (s.sh("git log --format=%s"), s.state("one")),
        ("work on one\nfirst".into(), "merged".into())
    );
    s.sh("git agent archive one");
    s.worked("two", "echo 2 > two");
    s.sh("git agent merge two");
    s.sh("git agent archive two");
    assert_eq!([s.state("one"), s.state("two")], ["archived"; 2]);
    s.assert_no_jobs();
}

#[test]
fn a_tree_that_has_passed_is_not_checked_again() {
    let s = Sandbox::new();
    s.simple_agent();
    s.check(":");
    s.sh("git agent run one -m task");
    s.sh("git agent merge --all");
    assert_eq!((s.checks_run(), s.state("one")), (1, "merged".into()));
}

#[test]
fn a_dirty_checkout_stays_exactly_as_it_was() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    s.sh("echo stashed >> b.txt");
    s.sh("git stash -q");
    s.sh("echo staged >> a.txt");
    s.sh("git add a.txt");
    s.sh("echo unstaged >> a.txt");
    s.sh("touch untracked x.db");
    s.sh("git config merge.autoStash true");
    s.sh("git config branch.main.mergeOptions --no-ff");
    s.sh("git config merge.ff only");
    let view =
        "git status --short --ignored; git diff; git diff --cached; git stash list --format=%H";
    let before = s.sh(view);
    s.sh("git agent merge one --no-cleanup");
    assert_eq!((s.sh(view), s.read("one")), (before, "1\n".into()));
}

#[test]
fn a_merge_that_would_touch_the_users_files_is_refused() {
    for (job, user, output) in [
        (
            "echo job >> a.txt",
            "sed -i 1d a.txt",
            str![[r#"
--- stderr
error: one: not merged: it would overwrite your local changes in a.txt
hint: commit those files, or move them away
"#]],
        ),
        (
            "echo job >> a.txt",
            "sed -i 1d a.txt; git add a.txt",
            str![[r#"
--- stderr
error: one: not merged: it would overwrite your local changes in a.txt
hint: commit those files, or move them away
"#]],
        ),
        (
            "echo same > new",
            "echo same > new",
            str![[r#"
--- stderr
error: one: not merged: it would overwrite your local changes in new
hint: commit those files, or move them away
"#]],
        ),
        (
            "echo job > x.db; git add -f x.db",
            "echo precious > x.db",
            str![[r#"
--- stderr
error: one: not merged: it would overwrite your local changes in x.db
hint: commit those files, or move them away
"#]],
        ),
        (
            "mkdir x.db; touch x.db/f; git add -f x.db",
            "echo precious > x.db",
            str![[r#"
--- stderr
error: one: not merged: it would overwrite your local changes in x.db/f
hint: commit those files, or move them away
"#]],
        ),
        (
            "git rm -rq sub; echo file > sub",
            "echo precious > sub/x.db",
            str![[r#"
--- stderr
error: one: not merged: it would overwrite your local changes in sub
hint: commit those files, or move them away
"#]],
        ),
    ] {
        let s = Sandbox::new();
        s.worked("one", job);
        s.sh(user);
        let before = s.fingerprint(".");
        s.prints(128, "git agent merge one", output);
        assert_eq!(
            (s.fingerprint("."), s.state("one")),
            (before, "open".into()),
            "{job}"
        );
    }
}

#[test]
fn a_conflict_changes_nothing_and_names_its_paths() {
    let s = Sandbox::new();
    s.worked(
        "one",
        "echo job > a.txt
         echo job > 'with space'",
    );
    s.sh("echo base > a.txt");
    s.sh("echo base > 'with space'");
    s.sh("git add -A");
    s.sh("git commit -qm clash");
    let before = [s.fingerprint("."), s.fingerprint(".worktrees/one")];
    s.prints(
        1,
        "git agent merge one",
        str![[r#"
--- stderr
error: one: not merged: it conflicts in a.txt, with space
hint: 'git agent run one --from checks' merges the base into its worktree, where you can fix it
"#]],
    );
    assert_eq!(
        [s.fingerprint("."), s.fingerprint(".worktrees/one")],
        before
    );
    assert_eq!(s.state("one"), "blocked: conflict");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
fatal: job 'one' is blocked (conflict): landing: it conflicts with main in a.txt, with space
hint: hand it back with 'git agent run one', or land it as it is with --force
"#]],
    );
}

#[test]
fn the_base_may_be_checked_out_elsewhere_or_nowhere() {
    let s = Sandbox::new();
    s.sh("git branch shelf");
    s.sh("git worktree add -q -b dev $T/dev");
    s.worked("one --base dev", "echo 1 > one");
    s.worked("two --base shelf", "echo 2 > two");
    s.sh("git agent merge one two");
    assert_eq!(
        s.sh("cd $T/dev
              git status --short
              cat one
              git show shelf:two"),
        "1\n2"
    );
    assert_eq!(s.sh("git log --format=%s main"), "first");
}

#[test]
fn a_job_with_no_branch_to_land_in_needs_into() {
    let s = Sandbox::new();
    s.sh("git tag v1");
    s.worked("one --base v1", "echo 1 > one");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
fatal: job 'one' started from 'v1', which is not a branch
hint: name a branch to land in: --into <branch>
"#]],
    );
    s.sh("git agent merge one --into main");
    s.sh("test -f one");
}

#[test]
fn unfit_jobs_and_bases_are_refused() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    s.sh("git agent add idle");
    s.prints(
        128,
        "git agent merge idle",
        str![[r#"
--- stderr
error: idle: not merged: it has no changes to land
hint: 'git agent drop idle' discards it
"#]],
    );
    s.sh("git -C .worktrees/one switch -q --detach");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
fatal: the worktree of job 'one' is not on its branch
hint: finish what is under way there, then: git -C $T/repo/.worktrees/one switch agent/one
"#]],
    );
    s.sh("git -C .worktrees/one switch -q agent/one");
    s.sh("git commit -q --allow-empty -m second");
    s.sh("GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -q -i --root");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
error: one: not merged: 'main' is being rebased or bisected in '$T/repo'
hint: finish that first
"#]],
    );
}

#[test]
fn hooks_apply_as_in_git_merge() {
    for squash in ["", "--squash"] {
        let s = Sandbox::new();
        s.worked("one", "echo 1 > one");
        s.worked("two", "echo 2 > two");
        s.script("repo/.git/hooks/commit-msg", "echo 'Ticket: 7' >> $1");
        s.sh(&format!("git agent merge one {squash}"));
        has(&s.sh("git log -1"), "Ticket: 7");
        s.script(
            "repo/.git/hooks/commit-msg",
            "echo bad message
             exit 1",
        );
        s.prints(
            1,
            &format!("git agent merge two {squash}"),
            str![[r#"
--- stderr
error: two: not merged: git would not make its commit: bad message
"#]],
        );
        s.prints(1,
            &format!("git -c commit.gpgSign=true -c gpg.program=no-signer agent merge two --no-verify {squash}"),
            str![[r#"
--- stderr
error: two: not merged: git would not make its commit: error: cannot run no-signer: No such file or directory
error: gpg failed to sign the data[..]
...
fatal: failed to write commit object
"#]],
        );
        s.sh("test ! -f two");
        s.sh(&format!("git agent merge two --no-verify {squash}"));
        s.sh("test -f two");
    }
}

#[test]
fn a_job_can_be_merged_from_inside_its_own_worktree() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    s.prints(
        0,
        "cd .worktrees/one/sub
         git agent merge one",
        str![[r#"
Merged one into main as [HASH], unchecked.
--- stderr
hint: the folder that you are in is gone: cd $T/repo
"#]],
    );
    assert_eq!(s.read("one"), "1\n");
    s.assert_no_jobs();
}

#[test]
fn what_the_user_does_during_the_checks_is_safe_too() {
    let s = Sandbox::new();
    s.worked(
        "one",
        "echo job >> a.txt
         echo new > new",
    );
    s.check(
        "cd $GIT_AGENT_ROOT
         echo staged >> a.txt
         git add a.txt
         rm a.txt
         echo new > new",
    );
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
Checking main with one
(merged result): check: check
error: one: not merged: it would overwrite your local changes in a.txt, new
hint: commit those files, or move them away
"#]],
    );
    assert_eq!(
        s.sh("git status --short
              git show :a.txt | tail -n 1"),
        "MD a.txt\n?? new\nstaged"
    );
}

#[test]
fn what_a_remote_base_brings_along_cannot_touch_the_users_files() {
    let s = Sandbox::cloned();
    s.sh("git clone -q $T/remote $T/peer");
    s.sh("cd $T/peer
          git rm -q b.txt
          git commit -qm untrack
          git push -q
          cd $T/repo
          git fetch -q");
    s.worked("one --base origin/main", "touch one");
    s.sh("git rm -q --cached b.txt");
    s.sh("echo b.txt >> .git/info/exclude");
    s.sh("echo mine > b.txt");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
error: one: not merged: it would overwrite your local changes in b.txt
hint: commit those files, or move them away
"#]],
    );
    assert_eq!(s.read("b.txt"), "mine\n");
    s.sh("git commit -qm local");
    s.prints(
        128,
        "git agent merge one --squash",
        str![[r#"
--- stderr
error: one: not merged: a squash would take in commits of 'origin/main' that 'main' lacks
hint: bring 'main' up to date first
"#]],
    );
}

#[test]
fn the_checks_see_the_commit_and_not_what_a_hook_left_beside_it() {
    for hook in ["pre-commit", "post-checkout"] {
        let s = Sandbox::new();
        s.worked("one", "echo bad > f");
        s.check("! grep -s bad f");
        s.script(
            format!("repo/.git/hooks/{hook}"),
            "test ! -f f || echo good > f",
        );
        s.prints(
            1,
            "git agent merge one --squash",
            str![[r#"
--- stderr
Checking main with one
(merged result): check: check
(merged result): check: check
Checking main by itself
(merged result): check: check
error: one: not merged: the merged result fails
    check 'check': it exited with 1
    bad
hint: 'git agent run one --from checks' merges the base into its worktree, where you can fix it
"#]],
        );
    }
}

#[test]
fn cleanup_leaves_a_job_that_has_newer_work() {
    for edit in ["touch late", "git commit -q --allow-empty -m late"] {
        let s = Sandbox::new();
        s.worked("one", "touch one");
        s.check(&format!(
            "cd $GIT_AGENT_ROOT/.worktrees/one
             {edit}"
        ));
        s.prints(
            0,
            "git agent merge one",
            str![[r#"
Merged one into main as [HASH].
--- stderr
Checking main with one
(merged result): check: check
warning: one: it has landed, and its worktree stays: it has changes that were made after it landed
"#]],
        );
        assert!(s.exists(".worktrees/one"));
    }
}

#[test]
fn work_that_takes_back_what_landed_is_a_change() {
    for squash in ["", "--squash"] {
        let s = Sandbox::new();
        s.agent(
            "code",
            "if test -f extra; then rm extra; else touch extra; fi",
        );
        s.sh("git agent run one -m task");
        s.sh(&format!("git agent merge one --no-cleanup {squash}"));
        s.sh("git agent run one -m undo");
        s.sh("test -f extra");
        s.sh(&format!("git agent merge one {squash}"));
        s.sh("test ! -f extra");
    }
}
