use serde_json::json;

use snapbox::str;

use crate::harness::Sandbox;

#[test]
fn conflicts_come_from_real_merges() {
    let s = Sandbox::new();
    s.worked("top", "sed -i 1s/.*/top/ a.txt");
    s.worked("rival", "sed -i 1s/.*/rival/ a.txt");
    s.worked(
        "bottom",
        "sed -i 20s/.*/bottom/ a.txt
         echo job > b.txt",
    );
    s.worked("file", "echo f > thing");
    s.worked(
        "folder",
        "mkdir thing
         echo f > thing/f",
    );
    s.sh("echo base > b.txt");
    s.sh("git commit -qam base");
    s.worked("late", "sed -i 10s/.*/late/ a.txt");
    assert_eq!(s.job("top")["conflict_files"], json!({"rival": ["a.txt"]}));
    assert_eq!(s.job("file")["conflicts"], json!(["folder"]));
    let bottom = s.job("bottom");
    assert_eq!(
        (&bottom["conflicts"], &bottom["base_conflict_files"]),
        (&json!([]), &json!(["b.txt"]))
    );
    s.prints(
        0,
        "git agent list",
        str![[r#"
JOB     STATE  COMMITS  CONFLICTS
bottom  open   +1 -1    main (b.txt)
file    open   +1 -1    folder (thing~[HASH])
folder  open   +1 -1    file (thing~[HASH])
late    open   +1
rival   open   +1 -1    top (a.txt)
top     open   +1 -1    rival (a.txt)
"#]],
    );
    s.prints(
        0,
        "git agent show bottom",
        str![[r#"
job bottom
State:     open
Branch:    agent/bottom
Base:      main (1 ahead, 1 behind)
Worktree:  $T/repo/.worktrees/bottom
Ports:     [PORTS]
Records:   $T/repo/.git/git-agent/jobs/bottom

Conflicts
    conflicts with main in b.txt

Changes
    +1 -1       a.txt
    +1 -20      b.txt

Commits
    [HASH] work on bottom
"#]],
    );
}

#[test]
fn only_pairs_that_share_a_path_are_merged_and_only_once() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > a.txt");
    s.worked("two", "echo 2 > b.txt");
    s.prints(
        0,
        "git agent list -v 2> $T/said\nsed '/git version/d; /git config/d' $T/said >&2",
        str![[r#"
JOB  STATE  COMMITS
one  open   +1
two  open   +1
--- stderr
+ git diff-tree -r -z --name-only --no-renames '--ignore-submodules=none' [HASH] [HASH]
+ git diff-tree -r -z --name-only --no-renames '--ignore-submodules=none' [HASH] [HASH]
"#]],
    );
    s.worked("three", "echo 3 > a.txt");
    s.prints(
        0,
        "git agent list -v 2> $T/said\nsed '/git version/d; /git config/d' $T/said >&2",
        str![[r#"
JOB    STATE  COMMITS  CONFLICTS
one    open   +1       three (a.txt)
three  open   +1       one (a.txt)
two    open   +1
--- stderr
+ git diff-tree -r -z --name-only --no-renames '--ignore-submodules=none' [HASH] [HASH]
+ git merge-tree --stdin --name-only --no-messages -z
"#]],
    );
    s.prints(
        0,
        "git agent list -v 2> $T/said\nsed '/git version/d; /git config/d' $T/said >&2",
        str![[r#"
JOB    STATE  COMMITS  CONFLICTS
one    open   +1       three (a.txt)
three  open   +1       one (a.txt)
two    open   +1
"#]],
    );
}

#[test]
fn next_proposes_the_order_that_lands_the_most() {
    let s = Sandbox::new();
    s.worked(
        "greedy",
        "echo g > a.txt
         echo g > b.txt",
    );
    s.worked("one", "echo 1 > a.txt");
    s.worked("two", "echo 2 > b.txt");
    s.sh("git agent run greedy one two --from checks");
    assert_eq!(
        s.json("git agent next --json")["order"],
        json!(["one", "two"])
    );
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  one (no checks ran)
    1 file, +0 -19
    conflicts with greedy in a.txt
  two (no checks ran)
    1 file, +0 -19
    conflicts with greedy in b.txt
  git agent merge one two

Ready, but to be run again once the jobs above have landed
  greedy (no checks ran)
    2 files, +2 -40
    conflicts with one in a.txt
    conflicts with two in b.txt
    git agent run greedy --merge
"#]],
    );
    s.expect(1, "git agent merge --all");
    assert_eq!(
        ["greedy", "one", "two"].map(|id| s.state(id)),
        ["blocked: conflict", "merged", "merged"]
    );
}

#[test]
fn a_job_that_landed_by_other_means_shows_as_merged_and_gc_cleans_it_up() {
    for land in [
        "git merge -q --no-edit agent/one",
        "git -C .worktrees/one rebase -q main; git merge -q --ff-only agent/one",
        "git cherry-pick main..agent/one",
        "git merge -q --squash agent/one; git commit -qm squashed",
    ] {
        let s = Sandbox::new();
        s.worked(
            "one",
            "echo 1 > a.txt
             git commit -qam start
             echo 2 > a.txt
             touch new",
        );
        s.sh("git agent add idle");
        s.sh("echo x > b.txt");
        s.sh("git commit -qam before");
        s.sh(land);
        s.sh("echo 3 > a.txt");
        s.sh("git commit -qam after");
        s.sh("git -C .worktrees/idle merge -q main");
        assert_eq!(
            [s.state("one"), s.state("idle")],
            ["merged", "open"],
            "{land}"
        );
        s.sh("touch .worktrees/one/more");
        s.sh("git agent gc");
        s.sh("rm .worktrees/one/more");
        s.sh("git agent gc");
        assert_eq!(
            (s.sh("ls .worktrees"), s.state("one")),
            ("idle".into(), "merged".into())
        );
    }
}

#[test]
fn a_merge_that_was_undone_is_not_merged() {
    let s = Sandbox::new();
    s.worked("one", "touch one");
    s.sh("git agent merge one --no-cleanup");
    s.sh("git reset -q --hard HEAD~");
    s.sh("git agent gc");
    assert_eq!(s.state("one"), "open");
    s.sh("git agent merge one");
    s.sh("test -f one");
}
