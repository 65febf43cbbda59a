//! A stage's private git directory: what works there, and what comes back.

use snapbox::str;

use super::{Guarded, WAIT, each_backend};
use crate::harness::has;

/// Every ref but those of the job `one`, and the config.
fn shared_state(s: &Guarded) -> String {
    s.sh(
        "git for-each-ref | grep -v -e refs/heads/agent/one -e refs/git-agent/one/
          git stash list; cat .git/config; ls .git/hooks",
    )
}

/// The subjects of the commits that are saved aside for the job `one`, sorted.
fn saved_aside(s: &Guarded) -> String {
    s.sh("git log --format=%s --glob='refs/git-agent/one/1/aside/*' --not agent/one | sort")
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn all_of_git_works_and_only_the_jobs_branch_comes_back() {
    for s in each_backend() {
        s.worked("other", "touch other");
        s.sh("git branch spare; git tag v1; echo mine >> b.txt; git stash -q; git gc -q");
        s.sh("git agent add one; git branch -f spare agent/other
              git symbolic-ref refs/remotes/origin/HEAD refs/heads/main");
        let before = shared_state(&s);
        s.runs(
            "one",
            "exec 2> $T/out/errors
             touch one; git add one; git commit -qm One
             touch two; git add two; git commit -qm Typo; git commit -q --amend -m Two
             git rebase -q --force-rebase main
             test -z \"$(git stash list)\"; echo more >> a.txt; git stash -q; git stash pop -q
             git commit -qam Three; git describe --tags; git cat-file -e spare:other
             test $(git symbolic-ref refs/remotes/origin/HEAD) = refs/heads/main
             git tag -f v1; git tag -am Release v2; git branch -qD spare; git branch new
             git update-ref refs/heads/agent/other HEAD; git update-ref refs/heads/main HEAD
             git config core.hooksPath /nowhere; git config user.name Agent
             touch $(git rev-parse --git-path hooks)/x 2> /dev/null || true
             git reflog expire --expire=now --all; git gc -q --prune=now; git fsck
             git agent list > $T/out/list",
        );
        assert_eq!(s.read("../out/errors"), "");
        has(&s.read("../out/list"), "other");
        assert_eq!(shared_state(&s), before);
        assert_eq!(
            s.sh("git log --format=%s main..agent/one"),
            "Three\nTwo\nOne"
        );
        assert_eq!(
            s.sh("git fsck --no-dangling; git -C .worktrees/one status --short"),
            ""
        );
        s.sh("test -z \"$(ls .git/git-agent/stages)\"");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn stashes_and_commits_off_the_branch_are_saved_aside() {
    for s in each_backend() {
        let ran = s.runs(
            "one",
            "git switch -qc side; touch side; git add side; git commit -qm 'On a side branch'
             git switch -q agent/one; touch undone; git add undone; git commit -qm Undone; git reset -q --hard HEAD~
             echo stashed >> a.txt; git stash -q -m Forgotten; touch work",
        );
        s.assert_printed(
            &ran,
            str![[r#"
JOB  STATE  ROUNDS  NOTES
one  ready  1       unchecked
--- stderr
one: code, round 1: worker
warning: one: a stage left a stash, which is saved as refs/git-agent/one/1/aside/[DATE]-stash-0
hint: git stash show -p refs/git-agent/one/1/aside/[DATE]-stash-0
one: ready
hint: read it with 'git agent diff one', and land it with 'git agent merge one'
"#]],
        );
        s.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        for subject in ["On a side branch", "Undone", "Forgotten"] {
            has(&saved_aside(&s), subject);
        }
        assert_eq!(
            s.sh("git agent diff one --name-only; git stash list"),
            "work"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn show_and_diff_follow_a_running_job() {
    for s in each_backend() {
        s.code_agent(&format!(
            "echo committed >> a.txt; git commit -qam Work; echo uncommitted >> b.txt\n{WAIT}"
        ));
        s.sh("git agent run one -m task --detach");
        s.until("test -f $T/out/started");
        assert_eq!(s.job("one")["ahead"], 1);
        s.prints(
            0,
            "git agent diff one",
            str![[r#"
diff --git a/a.txt b/a.txt
index [HASH] 100644
--- a/a.txt
+++ b/a.txt
@@ -18,3 +18,4 @@
 18
 19
 20
+committed
diff --git a/b.txt b/b.txt
index [HASH] 100644
--- a/b.txt
+++ b/b.txt
@@ -18,3 +18,4 @@
 18
 19
 20
+uncommitted
"#]],
        );
        s.sh("touch $T/out/go; git agent wait one");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn after_a_kill_the_next_command_brings_the_work_back() {
    for s in each_backend() {
        s.sh("git agent add one");
        let before = shared_state(&s);
        s.code_agent(&format!(
            "{WAIT}
             echo first > a.txt; git commit -qam First; echo second > a.txt; git commit -qam Second
             echo stashed >> b.txt; git stash -q -m Forgotten; git tag mine
             not git revert --no-edit HEAD~; touch staged; git add staged
             touch $T/out/done; sleep 600"
        ));
        let mut runner = s.spawn("git-agent run one -m task");
        s.until("test -f $T/out/started");
        // The runner is frozen first, so it has copied nothing back, as after a power cut.
        s.sh(&format!("kill -STOP {}; touch $T/out/go", runner.id()));
        s.until("test -f $T/out/done");
        runner.kill().unwrap();
        runner.wait().unwrap();
        assert_eq!(s.sh("git log --format=%s main..agent/one"), "");

        s.until("git agent list | grep interrupted");
        s.sh("git agent drop one; git agent restore one");
        assert_eq!(shared_state(&s), before);
        assert_eq!(s.sh("git log --format=%s main..agent/one"), "Second\nFirst");
        assert_eq!(
            s.sh("git -C .worktrees/one status --short"),
            "UU a.txt\nA  staged"
        );
        has(
            &s.sh("git log --format=%s --glob='refs/git-agent/one/*/aside/*'"),
            "Forgotten",
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn an_unfinished_rebase_can_be_finished_by_hand() {
    for s in each_backend() {
        s.sh("git agent add one");
        s.code_agent(
            "echo first > a.txt; git commit -qam First; echo second > a.txt; git commit -qam Second
             not git rebase --onto main HEAD~; touch $T/out/started; sleep 600",
        );
        s.sh("git agent run one -m task --detach");
        s.until("test -f $T/out/started");
        s.sh("git agent stop one");
        s.sh("cd .worktrees/one; echo both > a.txt; git add a.txt; GIT_EDITOR=true git rebase --continue");
        assert_eq!(s.sh("git log --format=%s main..agent/one"), "Second");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_stage_that_wrecks_its_git_loses_no_file_and_harms_no_history() {
    for s in each_backend() {
        s.sh("git gc -q");
        for (id, damage) in [
            (
                "packs",
                "find $G $GIT_AGENT_ROOT/.git/objects -name '*.pack' -delete",
            ),
            ("objects", "rm -rf $G/objects/??"),
            (
                "corrupt",
                "for f in $G/objects/??/*; do rm -f $f; echo junk > $f; done",
            ),
            ("index", "echo junk > $G/index"),
            ("all", "rm -rf $G"),
            ("link", "rm -rf .git"),
            ("init", "rm -rf .git; git init -q"),
        ] {
            s.runs(
                id,
                &format!(
                    "touch work; git add work; git commit -qm Work; touch more
                     G=$(git rev-parse --git-common-dir); {{ {damage}; }} || true"
                ),
            );
            assert_eq!(
                s.sh(&format!("git agent diff {id} --name-only")),
                "more\nwork"
            );
            assert_eq!(s.sh("git fsck --full --no-dangling"), "");
        }
    }
}

#[test]
#[ignore = "needs bubblewrap, Landlock and Git LFS"]
fn the_first_large_file_is_kept_landed_and_uploaded() {
    for s in each_backend() {
        s.allow("git-lfs");
        s.sh("git lfs install; rm -r .git/lfs || true
              git clone -q --bare . $T/remote; git remote add origin file://$T/remote; git fetch -q");
        s.runs(
            "one",
            "git lfs track '*.bin'; echo committed > one.bin; git add -A; git commit -qm 'Add a model'
             echo left > two.bin",
        );
        s.sh("git agent push one");
        assert_eq!(
            s.sh("cat $T/remote/lfs/objects/*/*/* | sort"),
            "committed\nleft"
        );
        s.sh("git agent merge one");
        assert_eq!(s.sh("cat one.bin two.bin"), "committed\nleft");
        s.runs("two", "grep committed one.bin; rm one.bin; git checkout one.bin; grep committed one.bin; touch work");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_commit_in_a_submodule_lands_and_the_checkouts_objects_are_out_of_reach() {
    for s in each_backend() {
        s.sh("git clone -q . $T/library");
        s.commit("git submodule -q add $T/library library");
        s.runs(
            "one",
            "cd library; echo more >> a.txt; git commit -qam 'In the library'
             test -z \"$(find $(git rev-parse --git-path objects) -type f -links +1)\"
             cd ..; git submodule update --init --no-fetch --merge; git commit -qam 'Move the library'",
        );
        s.sh("git agent merge one; git submodule -q update");
        assert_eq!(s.sh("git -C library log -1 --format=%s"), "In the library");
    }
}

#[test]
#[ignore = "needs bubblewrap, Landlock and git 2.45"]
fn a_reftable_repositorys_other_refs_stay_too() {
    for s in each_backend() {
        s.sh("rm -rf .git; git init -q --ref-format=reftable; git add -A; git commit -qm first; git branch spare");
        s.sh("git agent add one");
        let before = shared_state(&s);
        s.runs(
            "one",
            "touch work; git add work; git commit -qm Work; git branch -qD spare; git tag mine",
        );
        assert_eq!(shared_state(&s), before);
        assert_eq!(s.sh("git log --format=%s main..agent/one"), "Work");
    }
}

#[test]
#[ignore = "needs bubblewrap, Landlock and ssh-keygen"]
fn a_stage_cannot_sign_and_its_commits_come_back_signed() {
    for s in each_backend() {
        s.allow("ssh-keygen");
        s.sh("mkdir ~/keys; ssh-keygen -q -t ed25519 -N '' -f ~/keys/signing
              echo \"tester@example.com $(cat ~/keys/signing.pub)\" > ~/signers
              git config --global gpg.format ssh; git config --global user.signingKey ~/keys/signing
              git config --global gpg.ssh.allowedSignersFile ~/signers; git config --global commit.gpgSign true");
        s.hook("pre-commit", "true");
        s.sh("git config agent.check 'test -e one'");
        s.runs(
            "one",
            "not git commit -S --allow-empty -m Signed
             touch one; git add one; git commit -qm One; touch two; git add two; git commit -qm Two; touch left",
        );
        s.commit("touch mine");
        s.sh("git agent merge one");
        assert_eq!(s.sh("git log --format=%G? | sort | xargs"), "G G G G G N");
    }
}
