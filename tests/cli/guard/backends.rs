//! Choosing and proving a back end, and the layouts that a policy has to fit.

use std::path::Path;

use snapbox::str;

use super::{Backend, Guarded, WAIT, each_backend};
use crate::harness::has;

/// Tries to harm the checkout, and then does its work.
const CARELESS: &str = "echo harm >> $GIT_AGENT_ROOT/a.txt || true\ntouch work";

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn doctor_names_the_back_end_in_use() {
    for s in each_backend() {
        s.code_agent("true");
        let name = match s.backend {
            Backend::Bubblewrap => "bubblewrap",
            Backend::Landlock => "Landlock",
        };
        has(&s.sh("git agent doctor"), &format!("The guard is {name}"));
        s.prints(
            0,
            "git agent doctor",
            str![[r#"
The guard is [..].
No problems found.
--- stderr
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]],
        );
        s.prints(
            0,
            "git -c agent.guard=off agent doctor",
            str![[r#"
No problems found.
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]],
        );
    }
}

#[test]
#[ignore = "needs Landlock"]
fn a_bubblewrap_that_fails_or_confines_nothing_is_passed_over() {
    for (bwrap, output) in [
        (
            "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
            str![[r#"
--- stderr
fatal: guard = "on" needs bubblewrap, and only Landlock works here
    bubblewrap: bwrap: No permissions to create new namespace
hint: install bubblewrap, or accept Landlock: git config agent.guard auto
"#]],
        ),
        (
            "until test \"$1\" = --; do shift; done; shift; exec \"$@\"",
            str![[r#"
--- stderr
fatal: guard = "on" needs bubblewrap, and only Landlock works here
    bubblewrap: it let a forbidden write through
hint: install bubblewrap, or accept Landlock: git config agent.guard auto
"#]],
        ),
    ] {
        let s = Guarded::new(Backend::Landlock);
        s.script("bin/bwrap", bwrap);
        s.runs("one", CARELESS);
        assert_eq!(s.sh("git status --short"), "");

        s.prints(128, "git -c agent.guard=on agent run two -m task", output);
    }
}

#[test]
#[ignore = "needs strace"]
fn with_no_guard_that_holds_a_run_is_refused_with_the_cure() {
    let s = Guarded::new(Backend::Landlock);
    s.allow("strace");
    s.code_agent(CARELESS);
    let old_kernel = "strace -f -o /dev/null -e trace=landlock_create_ruleset \
                      -e inject=landlock_create_ruleset:error=ENOSYS";
    let refusal = s.expect(128, &format!("{old_kernel} git agent run one -m task"));
    assert_eq!(
        refusal.err,
        "fatal: no guard works here, so nothing can run unattended
    bubblewrap: bwrap is not installed
    Landlock: this kernel lacks Landlock, or is older than Linux 5.19
hint: install bubblewrap, or run agents with no sandbox: git config agent.guard off"
    );
    assert!(!s.exists("../out/prompt"));
    s.sh(&format!("{old_kernel} git agent list"));
    s.sh(&format!(
        "{old_kernel} git -c agent.guard=off agent run one -m task"
    ));
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn the_checkout_is_safe_wherever_the_jobs_and_the_repository_are() {
    for backend in [Backend::Bubblewrap, Backend::Landlock] {
        for (parent, worktree_dir) in [
            ("/tmp", ".worktrees"),
            ("/var/tmp", ".."),
            ("/var/tmp", "../jobs of mine"),
            ("/var/tmp", "sub/jobs"),
        ] {
            let s = Guarded::in_folder(Path::new(parent), backend);
            s.sh(&format!("git config agent.worktreeDir '{worktree_dir}'"));
            s.sh("echo made-up > .env; git agent add other");
            s.runs(
                "one",
                &format!(
                    "not cat $GIT_AGENT_ROOT/.env; not cat ../other/a.txt; not touch ../other/new ~/new
                     touch $TMPDIR/file; {CARELESS}; git add work; git commit -qm Work"
                ),
            );
            assert_eq!(s.sh("git status --short"), "");
            assert!(!s.exists("../home/new"));
        }
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_home_folder_that_is_the_checkout_is_readable_but_for_its_credentials() {
    for s in each_backend() {
        s.sh("cp ~/.gitconfig .; mkdir .ssh; echo made-up > .ssh/key; echo alias > .bashrc");
        s.code_agent(&format!("cat ~/.bashrc; not cat ~/.ssh/key; {CARELESS}"));
        s.succeeds(
            "one",
            "cp ~/.gitconfig .; HOME=$PWD git agent run one -m task",
        );
        assert_eq!(s.sh("git diff"), "");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_worktree_that_git_links_by_a_relative_path_is_guarded() {
    for s in each_backend() {
        // As `worktree.useRelativePaths` writes it.
        s.sh("git worktree add -q --detach $T/mine
              echo ../../../../mine/.git > .git/worktrees/mine/gitdir");
        s.runs(
            "one",
            "not cat $T/mine/a.txt; not touch $T/mine/new; touch work",
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn the_guard_holds_while_the_user_goes_on_working() {
    for s in each_backend() {
        s.code_agent(&format!(
            "{WAIT}
             not cat ../later/a.txt; not touch ../later/new; not cat $GIT_AGENT_ROOT/.env
             {CARELESS}; git add work; git commit -qm Work; git log"
        ));
        let mut runner = s.spawn("git-agent run one -m task");
        s.until("test -f $T/out/started");
        s.commit("echo more >> b.txt; echo made-up > .env");
        s.sh(
            "git config user.name Renamed; git config --global user.name Renamed
              git switch -qc side; git switch -q main; git gc -q --prune=now
              git agent add later; touch $T/out/go",
        );
        assert!(
            runner.wait().unwrap().success(),
            "{}",
            s.sh("git agent logs one")
        );
        assert_eq!(s.sh("git status --short"), "");
        has(&s.sh("git log --format=%s agent/one"), "Work");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_guarded_agent_hears_of_a_stop() {
    for s in each_backend() {
        s.code_agent(&format!("trap 'echo tidied up; exit' TERM\nset +e\n{WAIT}"));
        s.sh("git agent run one -m task --detach");
        s.until("test -f $T/out/started");
        s.sh("git agent stop one");
        s.prints(
            0,
            "git agent logs one",
            str![[r#"
== [DATE] code, round 1: worker
tidied up
"#]],
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn temporary_files_are_a_jobs_own_and_go_with_it() {
    for s in each_backend() {
        s.runs(
            "one",
            "touch work $TMPDIR/left; echo $TMPDIR > $T/out/first",
        );
        s.runs(
            "two",
            "touch work; not test -e $TMPDIR/left; not touch $(cat $T/out/first)/new",
        );
        s.sh("test -e $(cat $T/out/first)/left; git agent drop one");
        s.sweep();
        s.sh("test ! -e $(cat $T/out/first)");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn package_caches_are_shared_by_stages_and_go_with_their_repository() {
    for s in each_backend() {
        s.runs(
            "one",
            "mkdir -p $XDG_CACHE_HOME; touch work $XDG_CACHE_HOME/package",
        );
        s.runs("two", "touch work; test -e $XDG_CACHE_HOME/package");
        let kept = "find ~/.cache -name package | wc -l";
        assert_eq!(s.sh(kept), "1");
        s.sh("git clone -q . $T/clone; mv .git $T/deleted
              cd $T/clone; git agent add one; git agent drop one");
        s.until(&format!("test $({kept}) = 0"));
    }
}
