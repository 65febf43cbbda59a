//! A job owns only its own commits, whatever becomes of what it was built on.

use snapbox::str;

use crate::harness::{Sandbox, has};

/// Main's last commit has the file `secret`, and the job `one` has two commits on top of that.
fn built_on_a_secret() -> Sandbox {
    let s = Sandbox::cloned();
    s.commit("touch secret kept");
    s.sh("git agent add one -m task");
    s.sh("git -C .worktrees/one commit -q --allow-empty -m empty");
    s.sh("cd .worktrees/one\necho 1 > one\ngit add one\ngit commit -qm First --author 'Ann <ann@example.com>'");
    s.sh("cd .worktrees/one\necho 2 >> one\ngit commit -qam Second");
    s
}

#[track_caller]
fn assert_never_had(s: &Sandbox, commit: &str, file: &str) {
    assert_eq!(
        s.sh(&format!(
            "git log --full-history --oneline {commit} -- {file}"
        )),
        ""
    );
}

#[test]
fn what_the_base_has_lost_does_not_come_back_by_any_verb() {
    for rewrite in [
        "git reset -q --hard HEAD~",
        "git rm -q secret\ngit commit -q --amend --no-edit",
        "git commit -q --allow-empty -m later\ngit rebase -q --onto HEAD~2 HEAD~",
    ] {
        for (verb, holder, output) in [
            (
                "merge one",
                "main",
                str![[r#"
Merged one into main as [HASH], unchecked.
--- stderr
warning: one: it was built on commits that its base and dependencies no longer have, so its own work is replayed without them; the old branch is saved as refs/git-agent/one/1/replaced/[HASH]
"#]],
            ),
            (
                "merge one --squash",
                "main",
                str![[r#"
Merged one into main as [HASH], unchecked.
--- stderr
warning: one: it was built on commits that its base and dependencies no longer have, so its own work is replayed without them; the old branch is saved as refs/git-agent/one/1/replaced/[HASH]
"#]],
            ),
            (
                "run one --from checks",
                "agent/one",
                str![[r#"
JOB  STATE  ROUNDS  NOTES
one  ready  0       unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
warning: one: it was built on commits that its base and dependencies no longer have, so its own work is replayed without them; the old branch is saved as refs/git-agent/one/1/replaced/[HASH]
one: ready
hint: read it with 'git agent diff one', and land it with 'git agent merge one'
"#]],
            ),
            (
                "push one",
                "origin/agent/one",
                str![[r#"
Pushed agent/one to origin.
--- stderr
warning: one: it was built on commits that its base and dependencies no longer have, so its own work is replayed without them; the old branch is saved as refs/git-agent/one/1/replaced/[HASH]
"#]],
            ),
        ] {
            let s = built_on_a_secret();
            let old = s.sh("git rev-parse agent/one");
            s.sh(rewrite);
            s.sh("git push -q --force origin main");
            assert_eq!(s.sh("git agent diff one --name-only"), "one");
            s.prints(0, &format!("git agent {verb}"), output);
            assert_never_had(&s, holder, "secret");
            assert_eq!(s.sh(&format!("git show {holder}:one")), "1\n2");
            has(
                &s.sh("git for-each-ref refs/git-agent/one/1/replaced"),
                &old,
            );
        }
    }
}

#[test]
fn replayed_commits_keep_their_messages_and_authors() {
    let s = built_on_a_secret();
    s.sh("git reset -q --hard HEAD~");
    s.sh("git agent run one --from checks");
    assert_eq!(
        s.sh("git log --format='%s %an' main..agent/one"),
        "Second Tester\nFirst Ann"
    );
}

#[test]
fn what_was_taken_by_hand_counts_as_taken() {
    let work = "touch one; git add one; git commit -qm one";
    let ways = [
        (format!("{work}; git merge -q --no-edit main"), "--all"),
        (format!("{work}; git merge -q -m sync main"), "main"),
        (format!("{work}; git rebase -q main"), "main"),
        (format!("git merge -q main; {work}"), "main"),
        (format!("git reset -q --hard main; {work}"), "main"),
    ];
    for (take, expirable) in ways {
        for purge in [":", &format!("git reflog expire --expire=now {expirable}")] {
            let s = Sandbox::new();
            s.sh("git agent add one");
            s.commit("touch secret");
            s.sh(&format!("cd .worktrees/one; {take}"));
            s.sh(&format!("git reset -q --hard HEAD~; {purge}"));
            s.sh("git agent merge one");
            assert_never_had(&s, "main", "secret");
            assert!(s.exists("one"), "{take}");
        }
    }
}

#[test]
fn another_branch_that_was_merged_by_hand_is_the_jobs_own() {
    let s = Sandbox::new();
    s.worked("one", "touch one");
    s.sh("git switch -qc mainly");
    s.commit("touch borrowed");
    s.sh("git switch -q main");
    s.sh("git -C .worktrees/one merge -q --no-edit mainly");
    s.sh("git branch -qD mainly");
    s.sh("git agent merge one");
    assert!(s.exists("one") && s.exists("borrowed"));
}

#[test]
fn a_job_of_format_1_owns_its_commits_too() {
    let s = built_on_a_secret();
    s.sh("sed -i '/\"taken\": \\[$/,/]/d' .git/git-agent/jobs/one/job.json");
    s.sh("git reset -q --hard HEAD~");
    s.sh("git agent merge one");
    assert_never_had(&s, "main", "secret");
}

#[test]
fn a_conflict_with_a_rewritten_base_goes_to_the_agent_and_leaves_no_trace() {
    let s = Sandbox::new();
    s.commit("echo old > shared\ntouch secret");
    s.coded(0, "one", "echo job > shared");
    s.sh("git rm -q secret\necho new > shared\ngit commit -qa --amend --no-edit");
    assert_eq!(s.job("one")["base_conflict_files"][0], "shared");
    s.prints(
        1,
        "git agent merge one",
        str![[r#"
--- stderr
error: one: not merged: it conflicts in shared
hint: 'git agent run one' hands it back to its agent
"#]],
    );
    s.agent(
        "code",
        "grep -q new shared && grep -q job shared && echo both > shared",
    );
    s.sh("git agent run one --merge");
    assert_eq!(s.read("shared"), "both\n");
    assert_never_had(&s, "main", "secret");
    assert_eq!(s.sh("git log --format=%an main | sort -u"), "Tester");
}

#[test]
fn a_pushed_branch_is_never_forced() {
    let s = built_on_a_secret();
    s.prints(
        1,
        "git agent push one",
        str![[r#"
--- stderr
error: one: it is built on 1 commit that origin lacks, which a push would publish too:
    [HASH] the user's change
hint: push those first, or publish them with it: git agent push --with-base one
"#]],
    );
    assert_eq!(s.sh("git -C $T/remote branch --list 'agent/*'"), "");
    s.prints(
        0,
        "git agent push one --with-base",
        str!["Pushed agent/one to origin."],
    );
    let pushed = s.sh("git rev-parse agent/one");
    s.sh("git reset -q --hard HEAD~");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
error: one: not merged: it is built on commits that have since been rewritten or dropped, and leaving them out would take a forced push to 'origin/agent/one'
hint: delete that branch, and run the job again: git push origin --delete agent/one
"#]],
    );
    s.expect(1, "git agent run one --from checks");
    assert_eq!(s.sh("git -C $T/remote rev-parse agent/one"), pushed);
    s.sh("git push -q origin --delete agent/one");
    s.sh("git agent run one --from checks");
    s.prints(
        0,
        "git agent push one",
        str![[r#"
Pushed agent/one to origin.
"#]],
    );
    assert_never_had(&s, "origin/agent/one", "secret");
}

#[test]
fn a_dependency_that_changes_its_history_does_not_land_through_its_dependant() {
    for change in [
        "cd .worktrees/one\ngit mv rejected accepted\ngit commit -q --amend --no-edit",
        "cd .worktrees/one\ngit reset -q --hard main\ntouch accepted",
        "git agent drop one\ncd \"$(git agent add one)\"\ntouch accepted\ngit agent run two --after one -m again -- true",
    ] {
        let s = Sandbox::new();
        s.coded(0, "one", "echo work > rejected");
        s.sh("git agent add two --after one");
        s.coded(0, "two", "touch two");
        assert_eq!(s.sh("git agent diff two --own --name-only"), "two");
        s.sh(change);
        s.sh("git agent merge one two");
        assert_never_had(&s, "main", "rejected");
        assert!(s.exists("accepted") && s.exists("two"));
    }
}

#[test]
fn a_job_can_be_tied_to_another_in_place_of_one_that_was_dropped() {
    let s = Sandbox::new();
    s.coded(0, "one", "touch rejected");
    s.sh("git agent add two --after one");
    s.coded(0, "two", "touch two");
    s.sh("git agent drop one");
    s.prints(
        1,
        "git agent merge two",
        str![[r#"
--- stderr
error: two: not merged: it comes after 'one', which has not landed
hint: land that job first; 'git agent show one' gives its state
"#]],
    );
    s.coded(0, "other", "touch accepted");
    s.sh("git agent run two --after other");
    assert_eq!(
        s.files_in("agent/two"),
        ".gitignore a.txt accepted b.txt sub/s.txt two"
    );
}

#[test]
fn an_agent_may_squash_or_reset_across_a_catch_up() {
    for edit in [
        "git reset -q --soft HEAD~2\ngit commit -qm squashed",
        "git reset -q --hard HEAD~",
    ] {
        let s = Sandbox::new();
        s.worked("one", "touch one");
        s.commit("echo wrong > mistake\necho fix >> a.txt");
        assert_eq!(s.coded(0, "one", edit).code, 0);
        assert_eq!(s.sh("git agent diff one --name-only"), "one");
        s.commit("rm mistake");
        s.sh("git agent merge one");
        assert!(s.exists("one") && !s.exists("mistake"));
        has(&s.read("a.txt"), "fix");
    }
}

#[test]
fn amending_landed_work_lands_the_difference() {
    for how in ["", "--squash"] {
        let s = Sandbox::new();
        s.worked("one", "echo 1 > one\necho 2 > debug");
        s.sh(&format!("git agent merge one --no-cleanup {how}"));
        s.sh("cd .worktrees/one\ngit mv debug more\ngit commit -q --amend --no-edit");
        s.sh("git agent merge one");
        assert!(s.exists("one") && s.exists("more") && !s.exists("debug"));
    }
}

#[test]
fn work_whose_landing_is_reset_away_is_the_jobs_again() {
    let s = Sandbox::new();
    s.coded(0, "one", "echo 1 > one");
    s.sh("git agent merge one --no-cleanup");
    s.coded(0, "one", "echo 2 > more");
    s.sh("git reset -q --hard ORIG_HEAD");
    s.sh("git agent merge one");
    assert!(s.exists("one") && s.exists("more"));
}

#[test]
fn a_job_moves_to_another_base_with_its_own_work_alone() {
    let s = Sandbox::new();
    s.sh("git branch release");
    s.commit("touch main-only");
    s.coded(0, "one", "touch one");
    s.sh("git agent run one --base release --merge");
    assert_eq!(
        s.files_in("release"),
        ".gitignore a.txt b.txt one sub/s.txt"
    );
    assert!(!s.exists("one"));
}

#[test]
fn a_conflict_with_into_is_reworked_against_that_branch() {
    for (into, holder, content) in [("--into release", "release", "both"), ("", "main", "")] {
        let s = Sandbox::new();
        s.sh("git switch -qc release");
        s.commit("echo release > b.txt\ntouch release-only");
        s.sh("git switch -q main");
        s.coded(0, "one", "echo job > b.txt");
        s.expect(1, "git agent merge one --into release");
        s.agent("code", "grep -q release b.txt && echo both > b.txt");
        s.prints(
            0,
            "git agent run one",
            str![[r#"
JOB  STATE  ROUNDS  NOTES
one  ready  1       unchecked
--- stderr
warning: the guard is off: agents can do whatever you can
one: back to its agent with 1 finding: merge: 'release' conflicts in b.txt
one: code, round 1: coder
one: ready
hint: read it with 'git agent diff one', and land it with 'git agent merge --into release one'
"#]],
        );
        has(
            &s.sh("git agent next"),
            "git agent merge --into release one",
        );
        s.expect(
            if into.is_empty() { 1 } else { 0 },
            &format!("git agent merge one {into}"),
        );
        has(&s.sh(&format!("git show {holder}:b.txt")), content);
        assert_never_had(&s, "main", "release-only");
    }
}

#[test]
fn a_follow_up_catches_up_with_the_squash_of_its_own_pull_request() {
    let s = Sandbox::cloned();
    s.sh("git config agent.base origin/main");
    s.coded(0, "one", "echo 1 > one");
    s.sh("git agent push one");
    s.coded(0, "one", "echo 2 > one");
    s.commit("git merge -q --squash origin/agent/one");
    s.sh("git push -q origin main");
    s.agent("code", "exit 3");
    s.sh("git agent run one");
    assert_eq!(
        s.sh("git agent diff one --shortstat"),
        " 1 file changed, 1 insertion(+), 1 deletion(-)"
    );
}

#[test]
fn merged_means_that_the_work_is_in_the_base() {
    for (users, then, state) in [
        (
            "echo user > b.txt",
            "git rebase -q main || git rebase --skip",
            "open",
        ),
        ("echo user > b.txt", "git reset -q --hard main", "open"),
        ("echo job > b.txt", "git rebase -q main", "merged"),
    ] {
        let s = Sandbox::new();
        s.coded(0, "one", "echo job > b.txt");
        s.commit(&format!("{users}\ntouch other"));
        s.sh(&format!("cd .worktrees/one\n{then}"));
        assert_eq!(s.state("one"), state, "{then}");
    }
}

#[test]
fn a_start_that_was_purged_is_no_obstacle() {
    let s = built_on_a_secret();
    s.sh("git rm -q secret\ngit commit -q --amend --no-edit");
    s.sh("git -C .worktrees/one rebase -q --onto main HEAD~3");
    s.sh("git reflog expire --expire=now --all\ngit gc -q --prune=now");
    s.sh("git agent run one --from checks");
    s.sh("git agent merge one --squash");
    assert!(s.exists("one"));
}
