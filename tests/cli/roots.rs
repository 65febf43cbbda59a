use crate::harness::Sandbox;

fn roots(s: &Sandbox, dir: &str) -> String {
    // With no git on PATH at all.
    let both = s.sh(&format!(
        "cd {dir}
         PATH=
         $T/bin/git-agent root
         $T/bin/git-agent root --main"
    ));
    both.replace(s.top.to_str().unwrap(), "").replace('\n', " ")
}

#[test]
fn the_two_roots_differ_in_a_job() {
    let s = Sandbox::new();
    s.sh("git agent add one");
    assert_eq!(roots(&s, "sub"), "/repo /repo");
    assert_eq!(
        roots(&s, ".worktrees/one/sub"),
        "/repo/.worktrees/one /repo"
    );
}

#[test]
fn pointers_may_be_relative_or_end_in_crlf() {
    let s = Sandbox::new();
    s.sh("git agent add one");
    s.sh(r"printf 'gitdir: ../../.git/worktrees/one\r\n' > .worktrees/one/.git");
    assert_eq!(roots(&s, ".worktrees/one"), "/repo/.worktrees/one /repo");
}

#[test]
fn a_folder_with_an_empty_or_dangling_pointer_is_no_worktree() {
    let s = Sandbox::new();
    for pointer in ["", "gitdir:", "gitdir: /nowhere", "nonsense"] {
        s.sh(&format!("printf '{pointer}' > sub/.git"));
        assert_eq!(roots(&s, "sub"), "/repo /repo");
    }
}

#[test]
fn the_main_root_is_never_another_repositorys() {
    let s = Sandbox::new();
    s.sh("git clone -q --bare . inner.git");
    s.sh("git -C inner.git worktree add -q $T/linked main");
    s.sh("git clone -q . $T/library");
    s.sh("git submodule -q add $T/library lib");
    s.sh("git -C lib worktree add -q --detach $T/of-lib");
    assert_eq!(roots(&s, "$T/linked"), "/linked /linked");
    assert_eq!(roots(&s, "$T/of-lib"), "/of-lib /repo/lib");
}
