//! People use plain git, `rm`, `mv` and `cp` on jobs.

use snapbox::str;

use crate::harness::Sandbox;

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
    for (damage, diagnosis, repair) in [
        (
            "rm -r .worktrees/one",
            str![[r#"
one: its worktree is missing
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
hint: 'git agent doctor --fix' mends these, and keeps every commit and file
"#]],
            str![[r#"
one: its worktree is missing: checked it out again
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]],
        ),
        (
            "git clean -qffdx",
            str![[r#"
one: its worktree is missing
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
hint: 'git agent doctor --fix' mends these, and keeps every commit and file
"#]],
            str![[r#"
one: its worktree is missing: checked it out again
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]],
        ),
        (
            "rm .worktrees/one/.git",
            str![[r#"
one: its worktree is not linked to this repository
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
hint: 'git agent doctor --fix' mends these, and keeps every commit and file
"#]],
            str![[r#"
one: its worktree is not linked to this repository: linked it again
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]],
        ),
        (
            "git update-ref -d refs/heads/agent/one",
            str![[r#"
one: its branch was deleted
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
hint: 'git agent doctor --fix' mends these, and keeps every commit and file
"#]],
            str![[r#"
one: its branch was deleted: made it again at its last commit
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]],
        ),
        (
            "git -C .worktrees/one switch -qc other",
            str![[r#"
one: its worktree is not on its branch
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
hint: 'git agent doctor --fix' mends these, and keeps every commit and file
"#]],
            str![[r#"
one: its worktree is not on its branch: switched back
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]],
        ),
        (
            "echo '{' > .git/git-agent/jobs/one/job.json",
            str![[r#"
one: its record is damaged
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
hint: 'git agent doctor --fix' mends these, and keeps every commit and file
"#]],
            str![[r#"
one: its record is damaged: wrote a new one, and kept the old as job.json.damaged. Its work is whole. Its task, runs, dependencies and own checks are lost. Its base is now 'main'; 'git agent run one --base <branch>' gives it another
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]],
        ),
    ] {
        let (s, before) = with_work();
        s.sh(damage);
        s.sh("git agent list");
        s.sh("git agent add other");
        s.prints(1, "git agent doctor", diagnosis);
        s.prints(0, "git agent doctor --fix", repair);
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
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
fatal: job 'one' has no worktree
hint: 'git agent restore one' brings it back
"#]],
    );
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
        s.prints(
            128,
            &format!("git agent {command}"),
            str![[r#"
--- stderr
fatal: the worktree of job 'one' has lost its link to the repository
hint: 'git agent doctor --fix' mends it
"#]],
        );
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
        s.prints(
            1,
            "git agent doctor",
            str![[r#"
one: its worktree is not linked to this repository
--- stderr
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
hint: 'git agent doctor --fix' mends these, and keeps every commit and file
"#]],
        );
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
    s.prints(
        128,
        "git agent drop one",
        str![[r#"
--- stderr
fatal: the worktree of job 'one' is locked: on a stick
hint: git worktree unlock $T/new
"#]],
    );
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
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
fatal: there is no branch 'dev' to land in
hint: name one with --into <branch>
"#]],
    );
    s.sh("git agent doctor --fix");
    s.sh("git agent merge one");
    s.sh("test -f one");
}

#[test]
fn a_newer_format_is_refused() {
    let (s, _) = with_work();
    s.sh("echo 99 > .git/git-agent/version");
    for command in ["list", "drop one", "path one"] {
        s.prints(
            128,
            &format!("git agent {command}"),
            str![[r#"
--- stderr
fatal: a newer git-agent wrote this repository's jobs: they have format 99, and this one reads 3
hint: upgrade git-agent
"#]],
        );
    }
}
