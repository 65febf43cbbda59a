use snapbox::str;

use crate::harness::Sandbox;

/// Drops the job, lets everything that can be pruned be pruned, and restores it.
fn round_trip(s: &Sandbox) {
    let before = s.fingerprint(".worktrees/one");
    s.prints(0, "git agent drop one", str![[r#"
Dropped one. Saved its worktree, with [..]uncommitted changes: 'git agent restore one' brings it back.
"#]]);
    s.assert_no_jobs();
    s.sweep();
    s.sh("git reflog expire --expire=now --all");
    s.sh("git gc -q --prune=now");
    s.sh("git clean -qffdx");
    s.sh("git agent restore one");
    assert_eq!(s.fingerprint(".worktrees/one"), before);
    s.sh("git fsck --no-dangling");
}

#[test]
fn all_eight_kinds_of_work_come_back() {
    let s = Sandbox::new();
    s.sh("git clone -q . $T/library");
    s.sh("git submodule -q add $T/library lib");
    s.sh("git commit -qm lib");
    s.worked("one", "echo committed > c");
    s.sh("cd .worktrees/one
          git switch -q --detach
          echo lost > d
          git add d
          git commit -qm left-behind
          git rev-parse HEAD > $T/left
          git switch -q agent/one
          git switch -q --detach
          git commit -q --allow-empty -m detached
          echo staged > s
          git add s
          echo unstaged > s
          echo untracked > u
          echo ignored > data.db
          git init -q nested
          git -C nested commit -q --allow-empty -m nested
          git -C lib commit -q --allow-empty -m unpushed
          git update-index --assume-unchanged a.txt
          echo hidden >> a.txt
          git update-index --skip-worktree b.txt
          echo skipped >> b.txt");
    round_trip(&s);
    let subjects = s.sh("cd .worktrees/one
                         git log -1 --format=%s $(cat $T/left)
                         git -C nested log --format=%s
                         git -C lib log -1 --format=%s
                         git show :s");
    assert_eq!(subjects, "left-behind\nnested\nunpushed\nstaged");
}

#[test]
fn modes_symlinks_and_odd_names_come_back() {
    let s = Sandbox::new();
    s.sh("mkdir $T/outside");
    s.sh("echo safe > $T/outside/s.txt");
    s.sh("git config core.autocrlf true");
    s.sh("git config status.showUntrackedFiles no");
    s.sh(r#"cd "$(git agent add one)"
            ln -s $T/outside link
            ln -s nowhere dangling
            rm -r sub
            ln -s $T/outside sub
            printf 'lf\nmixed\r\n' > ends
            echo x > "$(printf 'new\nline')"
            echo x > "$(printf 'latin\351')"
            echo x > ./-dash
            echo x > '*'
            chmod 600 a.txt
            chmod 755 b.txt
            mkdir empty locked
            echo x > locked/f
            chmod 555 locked
            echo x > later
            git add -N later"#);
    round_trip(&s);
    assert_eq!(
        s.sh("ls $T/outside
              cat $T/outside/s.txt"),
        "s.txt\nsafe"
    );
}

#[test]
fn a_paused_rebase_or_merge_can_go_on_afterwards() {
    for (start, finish) in [
        ("rebase", "GIT_EDITOR=true git rebase --continue"),
        ("merge", "git commit -q --no-edit"),
    ] {
        let s = Sandbox::new();
        s.worked(
            "one",
            "echo job > a.txt
             git commit -qam clash
             touch second",
        );
        s.sh("echo base > a.txt");
        s.sh("git commit -qam base");
        s.sh(&format!("not git -C .worktrees/one {start} main"));
        round_trip(&s);
        s.sh(&format!(
            "cd .worktrees/one
             git checkout -q --theirs a.txt
             git add a.txt
             {finish}
             test -f second"
        ));
        assert_eq!(s.job("one")["behind"], 0);
    }
}

#[test]
fn cleanup_after_a_merge_saves_too() {
    let s = Sandbox::new();
    s.worked(
        "one",
        "touch one
         echo data > data.db",
    );
    let before = s.fingerprint(".worktrees/one");
    s.sh("git agent merge one");
    s.sh("git agent restore one");
    assert_eq!(s.fingerprint(".worktrees/one"), before);
}

#[test]
fn an_earlier_runs_commits_are_saved_and_plain_git_can_read_them() {
    let s = Sandbox::new();
    s.agent("code", "echo once > once");
    s.sh("git agent run one -m task");
    s.sh("git agent run one -m again");
    s.sh("echo loose > .worktrees/one/loose");
    s.prints(
        0,
        "git agent drop one",
        str![[r#"
Dropped one. Saved its worktree, with 1 commit and uncommitted changes: 'git agent restore one' brings it back.
"#]],
    );
    assert_eq!(
        s.sh("git switch -qc rescue refs/git-agent/one/1/branch
              git stash apply -q refs/git-agent/one/1/work
              cat once loose"),
        "once\nloose"
    );
}

#[test]
fn without_the_trash_the_saved_commit_is_enough_for_all_but_ignored_files() {
    let s = Sandbox::new();
    s.worked("one", "touch one");
    s.sh("cd .worktrees/one
          echo staged > s
          git add s
          echo more >> s
          touch untracked
          rm b.txt");
    let before = s.fingerprint(".worktrees/one");
    s.sh("git agent drop one");
    s.sweep();
    s.sh("rm -r .git/git-agent/trash");
    s.sh("git agent restore one");
    assert_eq!(s.fingerprint(".worktrees/one"), before);
}

#[test]
fn only_ignored_caches_are_let_go() {
    let s = Sandbox::new();
    s.sh("git config agent.disposable dist/");
    s.sh("printf 'dist/\\nbuild/\\ntarget/\\n' >> .git/info/exclude");
    s.sh("cd \"$(git agent add one)\"
          mkdir -p node_modules dist build/__pycache__ target __pycache__ sub/node_modules/patched
          touch node_modules/x dist/x build/kept build/__pycache__/x target/CACHEDIR.TAG __pycache__/not-ignored
          git init -q sub/node_modules/patched");
    s.sh("git agent drop one");
    s.sweep();
    assert_eq!(
        s.sh("find .git/git-agent/trash -name a.txt -o -name x"),
        "",
        "tracked files and caches take no room"
    );
    let left = s.sh("cd \"$(git agent restore one)\"
                     ls . build __pycache__ sub/node_modules | tr '\\n' ' '");
    assert_eq!(
        left,
        ".: __pycache__ a.txt b.txt build sub  __pycache__: not-ignored  build: kept  sub/node_modules: patched"
    );
}

#[test]
fn if_saving_fails_nothing_is_removed() {
    for obstacle in [
        "mkdir -p .git/refs/git-agent; git update-ref refs/git-agent/one HEAD",
        "touch .git/git-agent/trash",
    ] {
        let s = Sandbox::new();
        s.worked("one", "touch one data.db");
        let before = s.fingerprint(".worktrees/one");
        s.prints(
            128,
            &format!(
                "{obstacle}
                     git agent drop one"
            ),
            str![[r#"
--- stderr
fatal: cannot save the work of job 'one', so nothing was removed: [..]
"#]],
        );
        assert_eq!(
            (s.fingerprint(".worktrees/one"), s.state("one")),
            (before, "open".into())
        );
    }
}

#[test]
fn an_id_can_be_used_again_and_restore_takes_the_latest() {
    let s = Sandbox::new();
    s.worked("one", "echo old > f");
    s.sh("git agent drop one");
    s.worked("one", "echo new > f");
    s.prints(
        128,
        "git agent restore one",
        str![[r#"
--- stderr
fatal: job 'one' already has a worktree
hint: 'git agent path one' prints it
"#]],
    );
    s.sh("git agent drop one");
    assert_eq!(
        s.json("git agent list --all --json")["jobs"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    s.sh("git branch agent/one");
    s.prints(
        128,
        "git agent restore one",
        str![[r#"
--- stderr
fatal: another branch is named 'agent/one' now
hint: rename it: git branch -m agent/one <new name>
"#]],
    );
    assert_eq!(
        s.sh("git branch -qD agent/one
              cat \"$(git agent restore one)/f\"
              git show refs/git-agent/one/1/work:f"),
        "new\nold"
    );
}
