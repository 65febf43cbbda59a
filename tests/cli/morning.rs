//! The brief, `review` in an editor, `revert`, and what a landing leaves on record.

use snapbox::str;

use crate::harness::{Ran, Sandbox, has, lacks};

/// The job `one` has changed line 10 of `a.txt`, and added lines that look like decisions.
fn with_a_job() -> Sandbox {
    let s = Sandbox::new();
    s.check("true");
    s.coded(
        0,
        "one",
        "sed -i 's/^10$/ten, in a line that is long enough to be wrapped by some editors /' a.txt
                printf 'merge\\n\\n# drop\\n> approve\\rmerge\\n' > words
                echo 'Spelt it out' > $GIT_AGENT_OUTBOX/summary.md",
    );
    s
}

/// Reviews with an editor that runs `script` on `$F`. What it was given is kept as `$T/sheet`.
#[track_caller]
fn review(s: &Sandbox, code: i32, args: &str, script: &str) -> Ran {
    s.script("bin/editor", &format!("F=$1\ncp $F $T/sheet\n{script}"));
    s.expect(code, &format!("GIT_EDITOR=editor git agent review {args}"))
}

fn follow_ups(s: &Sandbox) -> Vec<String> {
    let job = s.job("one");
    job["follow_ups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["text"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_brief_has_what_it_takes_to_decide() {
    let s = with_a_job();
    s.agent("review", r#"echo '{"verdict": "pass", "summary": "Sound", "findings": [{"message": "No bound"}]}' > $GIT_AGENT_OUTBOX/verdict.json"#);
    s.sh("git agent run one --from review");
    let job = s.job("one");
    assert_eq!(
        job["files"][0],
        serde_json::json!({"path": "a.txt", "kind": "source", "added": 1, "removed": 1})
    );
    assert_eq!(
        (&job["commits"][0]["subject"], &job["summary"]),
        (&"task".into(), &"Spelt it out".into())
    );
    assert_eq!(job["review_findings"][0]["message"], "No bound");
    assert_eq!(
        s.sh("git agent show one | grep -xE '[A-Z][a-z]*(, .*)?' | tr '\\n' /"),
        "Summary, in its agent's own words/Checks/Review/Changes/Commits/Task/"
    );
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  one: task
    2 files, +5 -1; checks pass; reviewed; 1 finding from the review
  git agent merge one
"#]],
    );
    s.sh("git agent merge one");
    assert_eq!(s.job("one")["files"], job["files"]);
}

#[test]
fn nothing_is_cut_without_a_way_to_the_rest() {
    let s = Sandbox::new();
    s.coded(
        0,
        "many",
        "for n in $(seq 12); do touch f$n; git add -A; git commit -qm c$n; done",
    );
    s.prints(
        0,
        "git agent show many",
        str![[r#"
job many
State:     ready (unchecked)
Branch:    agent/many
Base:      main (12 ahead, 0 behind)
Worktree:  $T/repo/.worktrees/many
Ports:     [PORTS]
Records:   $T/repo/.git/git-agent/jobs/many

Changes
    +0 -0       f1
    +0 -0       f10
    +0 -0       f11
    +0 -0       f12
    +0 -0       f2
    +0 -0       f3
    +0 -0       f4
    +0 -0       f5
    +0 -0       f6
    +0 -0       f7
    and more, 12 files, +0 -0 in all: git agent diff many --own --stat

Commits
    6 earlier commits: git log agent/many
    [HASH] c7
    [HASH] c8
    [HASH] c9
    [HASH] c10
    [HASH] c11
    [HASH] c12

Task
    task

RUN  STARTED           TOOK  AGENT  ROUNDS  OUTCOME
1    [DATE]  [TIME]  coder  1       ready
"#]],
    );
    s.prints(
        0,
        "git agent show many",
        str![[r#"
job many
State:     ready (unchecked)
Branch:    agent/many
Base:      main (12 ahead, 0 behind)
Worktree:  $T/repo/.worktrees/many
Ports:     [PORTS]
Records:   $T/repo/.git/git-agent/jobs/many

Changes
    +0 -0       f1
    +0 -0       f10
    +0 -0       f11
    +0 -0       f12
    +0 -0       f2
    +0 -0       f3
    +0 -0       f4
    +0 -0       f5
    +0 -0       f6
    +0 -0       f7
    and more, 12 files, +0 -0 in all: git agent diff many --own --stat

Commits
    6 earlier commits: git log agent/many
    [HASH] c7
    [HASH] c8
    [HASH] c9
    [HASH] c10
    [HASH] c11
    [HASH] c12

Task
    task

RUN  STARTED           TOOK  AGENT  ROUNDS  OUTCOME
1    [DATE]  [TIME]  coder  1       ready
"#]],
    );
    s.coded(
        1,
        "asks",
        "{ seq 12; echo 'Which one?'; } > $GIT_AGENT_OUTBOX/question.md",
    );
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  many (no checks ran): task
    12 files, +0 -0
  git agent merge many

Blocked
  asks (blocked: question): task
    1
    2
    … 8 more lines: git agent show asks
    11
    12
    Which one?
    git agent run asks -m '<answer>'
"#]],
    );
}

#[test]
fn a_job_that_changed_nothing_shows_what_its_agent_said() {
    let s = Sandbox::new();
    s.agent("code", "echo 'The cause is the cache'");
    s.expect(1, "git agent run one -m why");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Blocked
  one (blocked: no-change): why
    it has no difference from main
    Its agent said: The cause is the cache
    git agent run one -m '<what is missing>'
    or if no change is needed: git agent drop one
"#]],
    );
}

#[test]
fn line_one_decides() {
    for (word, state) in [
        ("skip", "ready"),
        ("approve", "ready"),
        ("merge", "merged"),
        ("drop", "dropped"),
    ] {
        let s = with_a_job();
        assert_eq!(
            review(&s, 0, "", &format!("sed -i 1s/skip/{word}/ $F")).code,
            0
        );
        assert_eq!(s.state("one"), state);
    }
}

#[test]
fn no_editor_loses_a_comment_or_decides_by_accident() {
    let comment =
        "sed -i -e '/^> +ten/a # Use a digit' -e '/^> +ten/a > as before' -e '2i In general' $F";
    for manner in [
        ":",
        "sed -i 's/ *$//' $F",
        "sed -i 's/$/\\r/' $F",
        "sed -i '1s/^/\\xef\\xbb\\xbf/' $F",
        "sed -i -E 's/^(.{30}[^ ]*) /\\1\\n/' $F",
        "sed -i -E 's/^([>#])(.{30}[^ ]*) /\\1\\2\\n\\1 /' $F",
        "sed -i '/^> +merge/d' $F",
    ] {
        let s = with_a_job();
        assert_eq!(review(&s, 0, "one", manner).code, 0);
        assert_eq!(s.state("one"), "ready", "{manner}");
        assert_eq!(
            review(&s, 0, "one", &format!("{comment}\n{manner}")).code,
            0
        );
        let told = follow_ups(&s);
        assert_eq!(
            (told.len(), told[0].as_str()),
            (2, "In general"),
            "{manner}: {told:?}"
        );
        assert!(
            told[1].starts_with("At a.txt:10:")
                && told[1].ends_with("\n\n# Use a digit\n> as before"),
            "{manner}: {told:?}"
        );
    }
}

#[test]
fn text_that_cannot_be_taken_is_kept_and_offered_again() {
    for (mistake, output) in [
        (
            "sed -i 1s/skip/merge/ $F",
            str![[r#"
--- stderr
fatal: comments go back to the agent, so line 1 must be 'skip' when you comment
hint: your text is kept in $T/repo/.git/git-agent/reviews/one.1/REVIEW, and 'git agent review one' opens it again
"#]],
        ),
        (
            "sed -i 1d $F",
            str![[r#"
--- stderr
fatal: line 1 must be skip, approve, merge or drop, and it is '# <message>'
hint: your text is kept in $T/repo/.git/git-agent/reviews/one.1/REVIEW, and 'git agent review one' opens it again
"#]],
        ),
        (
            "exit 1",
            str![[r#"
--- stderr
fatal: the editor exited with 1, so no decision was applied
hint: your text is kept in $T/repo/.git/git-agent/reviews/one.1/REVIEW, and 'git agent review one' opens it again
"#]],
        ),
    ] {
        let s = with_a_job();
        let ran = review(&s, 128, "one", &format!("echo 'Not so' >> $F\n{mistake}"));
        s.assert_printed(&ran, output);
        assert_eq!(s.state("one"), "ready");
        review(
            &s,
            0,
            "one",
            "sed -i -e '1{/^merge/d; /^skip/d}' $F\nsed -i '1i skip' $F",
        );
        has(&follow_ups(&s)[0], "Not so");
    }
}

#[test]
fn a_decision_holds_only_for_the_commit_that_was_shown() {
    for word in ["approve", "merge", "drop"] {
        for meanwhile in ["touch more", "git commit -q --allow-empty -m more"] {
            // A drop saves uncommitted files, so they don't stop it.
            if (word, meanwhile) == ("drop", "touch more") {
                continue;
            }
            let s = with_a_job();
            let ran = review(
                &s,
                128,
                "one",
                &format!("sed -i 1s/skip/{word}/ $F\ncd .worktrees/one\n{meanwhile}"),
            );
            s.assert_printed(
                &ran,
                str![[r#"
--- stderr
fatal: job 'one' differs from the commit that you were shown, so no decision was applied
hint: commit any changes in its worktree, and review it again: git agent review one
"#]],
            );
            assert!(s.exists(".worktrees/one") && !s.exists("words"));
        }
    }
}

#[test]
fn the_next_review_shows_only_what_the_job_has_changed_since() {
    let s = with_a_job();
    review(&s, 0, "one", "echo 'One more' >> $F");
    s.commit("echo from-the-base >> b.txt\nsed -i 1d a.txt");
    s.coded(0, "one", "echo since > new.txt");
    review(&s, 0, "", ":");
    assert_eq!(s.sh("grep '^> [-+][^-+]' $T/sheet"), "> +since");
    review(&s, 0, "--full", ":");
    has(&s.read("../sheet"), "> +ten");
    lacks(&s.read("../sheet"), "from-the-base");
}

#[test]
fn huge_and_binary_files_are_only_named() {
    let s = Sandbox::new();
    s.coded(0, "one", "seq 50000 > long\nhead -c 99 /dev/zero > blob\nhead -c 900000 /dev/zero | tr '\\0' x > wide");
    review(&s, 0, "one", "sed -i '/^> diff blob/a Why?' $F");
    assert_eq!(
        s.sh("grep '^>' $T/sheet"),
        "> diff blob: binary\n> diff long: +50000 -0, too long to show\n> diff wide: +1 -0, too long to show"
    );
    has(&follow_ups(&s)[0], "At blob:1");
}

#[test]
fn a_reverted_job_lands_whole_again() {
    for how in ["", "--squash", "--no-cleanup"] {
        let s = with_a_job();
        let before = s.files_in("main");
        s.sh(&format!("git agent merge one {how}"));
        s.commit("echo later >> a.txt");
        s.prints(
            0,
            "git agent revert one",
            str![[r#"
Merged revert-one into main as [HASH], which undoes one.
--- stderr
Checking main with revert-one
(merged result): check: check
"#]],
        );
        assert_eq!(
            (s.files_in("main"), s.sh("grep -cx -e 10 -e later a.txt")),
            (before, "2".into())
        );
        assert_eq!(
            (s.state("one"), s.job("one")["reverted"].clone()),
            ("merged".into(), true.into())
        );
        s.prints(
            128,
            "git agent revert one",
            str![[r#"
--- stderr
fatal: job 'one' is reverted already
hint: to land it again: git agent restore one && git agent merge one
"#]],
        );
        s.sh("test -d .worktrees/one || git agent restore one");
        s.sh("git agent merge one");
        assert!(s.exists("words") && s.read("a.txt").contains("ten"));
        assert_eq!(s.job("one")["reverted"], false);
        s.prints(
            0,
            "git agent revert one",
            str![[r#"
Merged revert-one-2 into main as [HASH], which undoes one.
"#]],
        );
    }
}

#[test]
fn a_revert_takes_all_of_a_jobs_landings_and_a_follow_up_brings_them_back() {
    let s = with_a_job();
    s.sh("git agent merge one --no-cleanup");
    s.coded(0, "one", "touch second");
    s.sh("git agent merge one --no-cleanup --squash");
    s.sh("git agent revert one");
    assert!(!s.exists("words") && !s.exists("second"));
    assert_eq!(s.coded(0, "one", "echo mended >> words").code, 0);
    s.sh("git agent merge one");
    assert!(s.exists("second") && s.read("words").ends_with("merge\nmended\n"));
}

#[test]
fn a_revert_names_the_dependants_that_are_still_in_the_base() {
    let s = with_a_job();
    s.agent("code", "touch $GIT_AGENT_ID");
    s.sh("git agent run stays undone unlanded --after one -m task");
    s.sh("git agent merge one stays undone");
    s.sh("git agent revert undone");
    s.prints(
        0,
        "git agent revert one",
        str![[r#"
Merged revert-one into main as [HASH], which undoes one.
--- stderr
warning: these jobs were built on 'one', and stay in the base: stays
hint: 'git agent revert <id>' undoes each of those
Checking main with revert-one
(merged result): check: check
"#]],
    );
    assert!(s.exists("stays") && !s.exists("words"));
}

#[test]
fn a_revert_is_checked_and_its_conflict_goes_to_an_agent() {
    let s = with_a_job();
    s.prints(
        128,
        "git agent revert one",
        str![[r#"
--- stderr
fatal: job 'one' has not landed, or its landing has been rewritten
hint: 'git agent drop one' discards a job that has yet to land
"#]],
    );
    s.sh("git agent merge one");
    s.commit("sed -i s/^ten/TEN/ a.txt");
    s.prints(
        1,
        "git agent revert one",
        str![[r#"
--- stderr
error: revert-one: not merged: it conflicts in a.txt
hint: 'git agent run revert-one' hands it back to its agent
"#]],
    );
    assert_eq!(s.job("one")["reverted"], false);
    s.agent("code", "sed -i -e '/^[<=>]/d' -e /TEN/d a.txt");
    s.sh("git config agent.rounds 2\ngit agent run revert-one --merge || git agent approve revert-one");
    assert_eq!(s.job("one")["reverted"], true);
}

#[test]
fn a_landing_has_a_note_and_a_message_worth_keeping() {
    let s = with_a_job();
    s.prints(
        128,
        "git agent merge one two -m both",
        str![[r#"
--- stderr
fatal: -m needs exactly one job, and a message that isn't empty
"#]],
    );
    s.sh("git agent merge one -m 'Spell ten' -m 'It reads better.'");
    assert_eq!(
        s.sh("git log -1 --format=%B"),
        "Spell ten\n\nIt reads better."
    );
    assert_eq!(
        s.sh("git notes --ref=agent show"),
        "Job: one\nAgent: coder, for code\nCheck: check\n\ntask"
    );

    let task =
        "Limit the rate of sign-in attempts for each account and tell the user when to try again";
    s.sh(&format!("git agent add two -m '{task}'"));
    s.sh("cd .worktrees/two\ntouch two\ngit add -A\ngit commit -qm First -m 'The reason.'\ntouch more");
    s.sh("git agent merge two --squash");
    assert_eq!(s.sh("git log -1 --format=%B"), "First\n\nThe reason.");
}

#[test]
fn a_hook_that_wants_conventional_commits_gets_them() {
    let s = Sandbox::new();
    s.commit("echo 1 > c.txt");
    let start = s.sh("git rev-parse HEAD");
    s.hook("commit-msg", "head -1 $1 | grep -Eq '^(feat|chore): '");
    s.coded(0, "one", "touch one");
    s.coded(
        0,
        "two",
        "touch two\ngit add -A\ngit commit -qm 'feat: add two'\ntouch more",
    );
    s.sh("git agent merge one");
    s.sh("git agent run two");
    s.sh("git agent merge two --squash");
    s.sh("git agent revert one");
    assert_eq!(
        s.sh(&format!(
            "git log --format=%s {start}.. | grep -Evc '^(feat|chore): ' || :"
        )),
        "0"
    );
    s.coded(0, "three", "touch three");
    s.prints(
        1,
        "git agent merge three -m 'Free text'",
        str![[r#"
--- stderr
error: three: not merged: git would not make its commit:
"#]],
    );
}

#[test]
fn a_follow_up_to_a_finished_job_is_told_that_it_makes_a_new_one() {
    let s = with_a_job();
    s.sh("git agent merge one");
    s.assert_printed(
        &s.coded(0, "one", "touch again"),
        str![[r#"
JOB  STATE  ROUNDS
one  ready  1
--- stderr
warning: the job 'one' has landed and is finished, so this is a new, unrelated job with the same id
hint: to follow up a finished job, 'git agent restore' it first
warning: the guard is off: agents can do whatever you can
one: code, round 1: coder
one: check, round 1: check
one: ready
hint: read it with 'git agent diff one', and land it with 'git agent merge one'
"#]],
    );
}

#[test]
fn next_never_sends_a_pushed_job_round_its_pull_request() {
    let s = Sandbox::cloned();
    s.coded(0, "one", "echo job > b.txt");
    s.sh("git agent push one");
    s.commit("echo base > b.txt");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready, but cannot land yet
  one (no checks ran): task
    1 file, +1 -20
    conflicts with main in b.txt
    git agent run one && git agent push one
"#]],
    );
    s.coded(0, "one", "echo both > b.txt");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  one (no checks ran): task
    1 file, +1 -1
  git agent push one
"#]],
    );
}

#[test]
fn next_counts_many_jobs_and_offers_more_than_one_way_out() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "case $GIT_AGENT_ID in held) touch AGENTS.md ;; j*) touch $GIT_AGENT_ID ;; esac",
    );
    s.sh("git config agent.hold true");
    s.expect(1, "git agent run j1 j2 j3 j4 j5 j6 held idle -m task");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order (6)
  j1 (no checks ran): task
    1 file, +0 -0
  j2 (no checks ran): task
    1 file, +0 -0
  j3 (no checks ran): task
    1 file, +0 -0
  j4 (no checks ran): task
    1 file, +0 -0
  j5 (no checks ran): task
    1 file, +0 -0
  j6 (no checks ran): task
    1 file, +0 -0
  git agent merge --all

Blocked
  held (blocked: approval): task
    1 file, +0 -0
    protected: it changes how work is checked, or a protected file
        AGENTS.md: added
    git agent approve held
    or read it first: git agent review held
  idle (blocked: no-change): task
    it has no difference from main
    git agent run idle -m '<what is missing>'
    or if no change is needed: git agent drop idle
"#]],
    );
    s.prints(
        128,
        "git agent merge idle",
        str![[r#"
--- stderr
fatal: job 'idle' is blocked (no-change): it has no difference from main
hint: hand it back with 'git agent run idle', or discard it with 'git agent drop idle'
"#]],
    );
}

#[test]
fn next_tells_of_a_job_that_landed_although_its_check_failed() {
    let s = Sandbox::new();
    s.check("test ! -e bad");
    s.sh("git config agent.rounds 1");
    s.coded(1, "x", "touch bad");
    s.sh("git merge -q agent/x");
    s.prints(
        0,
        "git agent next",
        str![[r#"
Landed, and still in a worktree
  x: task
    it was merged into main without passing: check 'check': it exited with 1
    git agent gc
    or undo it: git agent revert x
"#]],
    );
}
