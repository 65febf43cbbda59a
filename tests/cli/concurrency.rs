use crate::harness::Sandbox;

/// Runs the commands at once. Each must succeed.
fn together(s: &Sandbox, commands: impl Iterator<Item = String>) {
    std::thread::scope(|scope| {
        commands.for_each(|command| drop(scope.spawn(move || s.sh(&command))))
    });
}

#[test]
fn thirty_two_adds_all_succeed() {
    let s = Sandbox::cloned();
    together(
        &s,
        (0..32).map(|at| format!("git agent add j{at} --base origin/main")),
    );
    let jobs = s.json("git agent list --json");
    let clean = jobs["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|job| job["dirty"] == false);
    assert_eq!(
        clean
            .map(|job| job["port"].as_u64())
            .collect::<std::collections::HashSet<_>>()
            .len(),
        32
    );
}

#[test]
fn of_many_adds_of_one_id_exactly_one_succeeds() {
    let s = Sandbox::new();
    together(
        &s,
        (0..8).map(|_| "git agent add same >> $T/made || test $? = 128".to_owned()),
    );
    assert_eq!(
        (s.read("../made").lines().count(), s.state("same")),
        (1, "open".into())
    );
}

#[test]
fn any_mix_of_commands_succeeds() {
    let s = Sandbox::new();
    s.check(":");
    (0..6).for_each(|at| {
        ["m", "d"]
            .iter()
            .for_each(|kind| s.worked(&format!("{kind}{at}"), &format!("touch {kind}{at}")))
    });
    let commands = |at| {
        [
            format!("add a{at}"),
            format!("merge m{at}"),
            format!("drop d{at}"),
            "list".into(),
            "list --all".into(),
        ]
    };
    together(
        &s,
        (0..6)
            .flat_map(commands)
            .map(|command| format!("git agent {command}")),
    );
    assert_eq!(
        s.sh("git status --short
              ls m? | wc -l
              ls .worktrees | grep -v ^_ | tr -d '\\n'"),
        "6\na0a1a2a3a4a5"
    );
    s.sh("git agent doctor");
    s.sh("git fsck");
}

#[test]
fn reading_takes_no_lock_and_writes_no_index() {
    let s = Sandbox::new();
    s.worked("one", "touch one");
    s.sh("touch .worktrees/one/a.txt .git/worktrees/one/index.lock");
    s.sh("cp .git/worktrees/one/index $T/index");
    s.sh("git agent list");
    s.sh("git agent show one");
    s.sh("git agent diff one");
    s.sh("git agent next");
    s.sh("cmp .git/worktrees/one/index $T/index");
    assert_eq!(s.job("one")["dirty"], false);
}
