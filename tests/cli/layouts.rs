use snapbox::str;

use crate::harness::Sandbox;

/// Runs the whole lifecycle in `dir`, and expects the jobs under `home`.
fn lifecycle(mut s: Sandbox, dir: &str, home: &str) -> Sandbox {
    s.repo = s.top.join(dir);
    s.agent(
        "code",
        "mkdir -p sub
         echo $GIT_AGENT_ID > sub/$GIT_AGENT_ID.bin",
    );
    s.check("ls sub/*.bin");
    s.sh("git agent run one two three -m task");
    let path = s.sh("git agent path three");
    assert_eq!(
        path,
        s.top.join(home).join(".worktrees/three").to_str().unwrap()
    );
    assert_eq!(
        s.sh(&format!(
            "cd {path}
             git agent add four
             git agent drop -q four"
        )),
        path.replace("three", "four")
    );
    assert_eq!(["one", "two"].map(|id| s.state(id)), ["ready"; 2]);
    s.sh(&format!(
        "cd {path}
         git agent merge one
         git agent archive two --squash
         echo staged > sub/new
         git add sub/new
         touch data.db loose"
    ));
    let before = s.fingerprint(&path);
    s.sh("git agent drop three");
    s.sweep();
    s.sh("git gc -q --prune=now");
    s.sh("git agent restore three");
    assert_eq!(s.fingerprint(&path), before);
    s.sh("git agent doctor");
    s.sh("git agent drop three");
    s.sh("git cat-file -e main:sub/one.bin");
    s.sh("git cat-file -e main:sub/two.bin");
    assert_eq!(s.run("git status --short").out, "");
    s.assert_no_jobs();
    s
}

fn after(prepare: &str) -> Sandbox {
    let s = Sandbox::new();
    s.sh(prepare);
    s
}

#[test]
fn submodule() {
    let s = after(
        "git init -q $T/super
         cd $T/super
         git submodule -q add $T/repo lib
         git commit -qm lib",
    );
    lifecycle(s, "super/lib", "super/lib");
}

#[test]
fn bare() {
    lifecycle(
        after("git clone -q --bare . $T/bare.git"),
        "bare.git",
        "bare.git",
    );
}

#[test]
fn a_damaged_note_of_an_earlier_formats_landing_worktree_removes_nothing() {
    for note in ["", ".", ".worktrees", "objects"] {
        let mut s = after("git clone -q --bare . $T/bare.git");
        s.repo = s.top.join("bare.git");
        s.worked("one", "touch one");
        s.worked("two", "touch two");
        s.sh("git agent merge one");
        s.sh(&format!(
            "mkdir -p git-agent/landing; printf '{note}' > git-agent/landing/folder"
        ));
        s.sh("git agent drop two");
        s.sweep();
        s.sh("git cat-file -e main:one");
        s.sh("git agent restore two");
    }
}

#[test]
fn dot_bare() {
    let s = after(
        "git clone -q --bare . $T/p/.bare
         cd $T/p
         echo 'gitdir: ./.bare' > .git
         git worktree add -q main",
    );
    assert!(lifecycle(s, "p/main", "p").exists("sub/one.bin"));
}

#[test]
fn separate_git_dir() {
    assert!(
        lifecycle(
            after("git init -q --separate-git-dir $T/store"),
            "repo",
            "repo"
        )
        .exists("sub/one.bin")
    );
}

#[test]
fn shallow() {
    lifecycle(
        after(
            "git commit -q --allow-empty -m second
             git clone -q --depth 1 file://$PWD $T/thin",
        ),
        "thin",
        "thin",
    );
}

#[test]
fn sparse_index() {
    let s = after(
        "mkdir far
         touch far/f
         git add far
         git commit -qm far
         git sparse-checkout set --sparse-index sub",
    );
    let s = lifecycle(s, "repo", "repo");
    s.sh("test ! -e far");
    s.sh("git cat-file -e main:far/f");
    s.sh("test ! -e \"$(git agent add thin)/far\"");
}

#[test]
fn spaces_and_accents_in_the_path() {
    let s = after("git clone -q . \"$T/é [x] y\"");
    s.simple_agent();
    s.sh("cd \"$T/é [x] y\"
          git config agent.worktreeDir 'my [jobs]'
          git agent run one two -m task
          test -z \"$(git status --short)\"
          git agent merge one
          git agent drop two
          test -f \"$(git agent restore two)/two.txt\"");
}

fn initialised(options: &str) -> Sandbox {
    let s = Sandbox::empty();
    s.sh(&format!("git init -q {options}"));
    s.seed();
    s
}

#[test]
fn sha256() {
    lifecycle(initialised("--object-format=sha256"), "repo", "repo");
}

#[test]
#[ignore = "needs git 2.45 or later"]
fn reftable() {
    lifecycle(initialised("--ref-format=reftable"), "repo", "repo");
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs() {
    let s = Sandbox::new();
    s.allow("git-lfs");
    s.sh("git lfs install");
    s.sh("git lfs track '*.bin'");
    s.sh("echo large > old.bin");
    s.sh("git add -A");
    s.sh("git commit -qm lfs");
    let s = lifecycle(s, "repo", "repo");
    assert_eq!(
        s.sh("cat sub/one.bin \"$(git agent add new)/old.bin\"
              git show main:sub/one.bin | head -c 7"),
        "one\nlarge\nversion"
    );
    s.sh("rm $T/bin/git-lfs");
    s.prints(
        128,
        "git agent add broken",
        str![[r#"
--- stderr
fatal: cannot create job 'broken': git reset failed: git-lfs filter-process: 1: git-lfs: not found
...
"#]],
    );
    assert_eq!(
        s.sh("ls .worktrees
              git branch --list agent/broken"),
        "new"
    );
}
