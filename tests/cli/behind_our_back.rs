//! People use plain git, `rm`, `mv` and `cp` on jobs.

use crate::harness::{Sandbox, has};

fn with_work() -> (Sandbox, String) {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    s.sh("cd .worktrees/one
          echo staged > staged
          git add staged");
    let before = s.fingerprint(".worktrees/one");
    (s, before)
}

#[test]
fn doctor_names_each_problem_and_mends_it() {
    for (damage, words) in [
        ("rm -r .worktrees/one", "worktree is missing"),
        ("git clean -qffdx", "worktree is missing"),
        ("rm .worktrees/one/.git", "not linked"),
        (
            "git update-ref -d refs/heads/agent/one",
            "branch was deleted",
        ),
        (
            "git -C .worktrees/one switch -qc other",
            "not on its branch",
        ),
        (
            "echo '{' > .git/git-agent/jobs/one/job.json",
            "record is damaged",
        ),
    ] {
        let (s, before) = with_work();
        s.sh(damage);
        s.sh("git agent list");
        s.sh("git agent add other");
        s.says(1, "git agent doctor", words);
        s.says(0, "git agent doctor --fix", words);
        assert_eq!(s.fingerprint(".worktrees/one"), before, "{damage}");
        s.sh("git agent doctor");
        s.sh("git agent merge one");
        s.sh("test -f staged");
    }
}

#[test]
fn a_removed_worktree_shows_with_a_null_path_and_can_be_restored_or_dropped() {
    let (s, _) = with_work();
    s.sh("git worktree remove --force .worktrees/one");
    assert!(s.json("git agent list --json")["jobs"][0]["path"].is_null());
    s.says(128, "git agent merge one", "git agent restore one");
    s.sh("git agent restore one");
    s.sh("test -f .worktrees/one/one");
    s.sh("rm -r .worktrees/one");
    s.sh("git agent drop one");
    s.sh("test -f \"$(git agent restore one)/one\"");
    s.sh("git worktree remove .worktrees/one");
    s.sh("git branch -qD agent/one");
    s.sh("git agent drop one");
    s.assert_no_jobs();
}

#[test]
fn without_its_git_file_nothing_runs_against_main() {
    let (s, _) = with_work();
    s.simple_agent();
    s.sh("rm .worktrees/one/.git");
    s.sh("echo precious >> a.txt");
    s.sh("touch .worktrees/one/loose");
    let before = s.fingerprint(".");
    for command in [
        "run one -m task",
        "run one -- git reset --hard",
        "merge one",
    ] {
        s.says(128, &format!("git agent {command}"), "doctor --fix");
    }
    s.sh("git agent drop one");
    s.sh("test -f \"$(git agent restore one)/loose\"");
    assert_eq!(s.fingerprint("."), before);
}

#[test]
fn a_worktree_made_by_hand_is_adopted_and_others_are_never_touched() {
    let s = Sandbox::new();
    s.sh("git worktree add -q .worktrees/hand -b agent/hand");
    s.sh("git worktree add -q .worktrees/own -b feature");
    s.sh("git worktree add -q $T/far -b agent/far");
    s.sh("touch .worktrees/hand/work");
    assert_eq!(
        s.json("git agent list --json")["jobs"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    s.expect(128, "git agent drop own");
    s.expect(128, "git agent drop far");
    s.sh("git agent merge hand");
    s.sh("git agent gc --now");
    s.sh("test -f work");
    s.sh("test -d .worktrees/own");
    s.sh("test -d $T/far");
}

#[test]
fn a_moved_repository_is_mended() {
    for prune in [":", "git worktree prune"] {
        let (mut s, _) = with_work();
        s.sh("touch .worktrees/one/loose");
        s.sh("mv $T/repo $T/moved");
        s.repo = s.top.join("moved");
        s.sh(prune);
        s.says(1, "git agent doctor", "not linked");
        s.sh("git agent doctor --fix");
        s.sh("git agent merge one");
        s.sh("test -f staged -a -f loose -a -f one");
    }
}

#[test]
fn a_copy_never_writes_to_the_original() {
    for dir in [".worktrees", "$T/outside"] {
        let s = Sandbox::new();
        s.sh(&format!("git config agent.worktreeDir {dir}"));
        s.worked("one", "echo 1 > one");
        let path = s.sh("git agent path one");
        let before = [s.fingerprint("."), s.fingerprint(&path)];
        s.sh("cp -a $T/repo $T/copy");
        s.sh("cd $T/copy
              not git agent merge one
              git agent doctor --fix
              git agent merge one
              test -f one");
        assert_eq!([s.fingerprint("."), s.fingerprint(&path)], before);
        s.sh("git agent doctor");
        s.sh("git agent merge one");
    }
}

#[test]
fn a_worktree_moved_with_git_is_followed_and_a_locked_one_stays() {
    let (s, before) = with_work();
    s.sh("git worktree move .worktrees/one $T/new");
    s.sh("git worktree lock --reason 'on a stick' $T/new");
    s.says(128, "git agent drop one", "on a stick");
    s.sh("git worktree unlock $T/new");
    s.sh("git agent drop one");
    s.sh("test ! -e $T/new");
    s.sh("git agent restore one");
    assert_eq!(s.fingerprint("../new"), before);
}

#[test]
fn a_deleted_base_is_named() {
    let s = Sandbox::new();
    s.sh("git branch dev");
    s.worked("one --base dev", "touch one");
    s.sh("git branch -qD dev");
    s.sh("git agent list");
    s.says(128, "git agent merge one", "--into");
    s.sh("git agent doctor --fix");
    s.sh("git agent merge one");
    s.sh("test -f one");
}

#[test]
fn a_newer_format_is_refused() {
    let (s, _) = with_work();
    s.sh("echo 99 > .git/git-agent/version");
    ["list", "drop one", "path one"].iter().for_each(|it| {
        has(
            &s.expect(128, &format!("git agent {it}")).err,
            "upgrade git-agent",
        )
    });
}
