//! The commits that jobs leave in the base, as a maintainer reads them.

use snapbox::str;

use crate::harness::{Sandbox, has};

const LOG: &str = "git log --graph --format='%s%n%w(0,2,2)%b' main | sed 's/ *$//'";

/// Has the agent do `edit` and describe it with `message`, in a run with these arguments.
fn run(s: &Sandbox, args: &str, edit: &str, message: &str) {
    s.write("../message", message);
    s.agent(
        "code",
        &format!("{edit}\ncp $T/message $GIT_AGENT_OUTBOX/message.txt"),
    );
    s.sh(&format!("git agent run {args}"));
}

/// Five jobs, of which `retry` has a conflict and `timeout` has a review comment.
fn with_five_jobs(merge_options: &str) -> Sandbox {
    let s = Sandbox::new();
    s.check("true");
    s.commit("echo 'get(url)' > client.py; echo '# Client' > README.md; echo 'pool = 1' > pool.py");
    s.sh("git commit -q --amend -m 'Add the client'");
    let merge = |id: &str| s.sh(&format!("git agent merge {id} {merge_options}"));

    let task = "timeout -m 'Requests hang for ever when the server accepts the connection and then never answers.'";
    run(
        &s,
        task,
        "echo 'get(url, timeout=5)' > client.py",
        "Time out requests\n\nA silent server hung the caller.",
    );
    run(
        &s,
        "retry -m 'We need retries'",
        "echo 'get(url, retries=3)' > client.py",
        "Retry failed requests three times",
    );
    run(
        &s,
        "docs -m 'Docs are thin'",
        "echo Usage >> README.md",
        "Describe usage in the README",
    );
    run(
        &s,
        "pool -m 'It is slow'",
        "echo 'pool = 8' > pool.py",
        "Keep eight connections open",
    );
    s.agent("code", "echo MIT > LICENSE");
    s.sh("git agent run licence -m 'Add the MIT licence'");

    s.sh("git agent tell timeout --at client.py:1 -m 'Five seconds is too short'");
    let edit = "echo 'get(url, timeout=30)' > client.py
        printf 'Time out requests after 30 seconds\\n\\nA silent server hung the caller.' > $GIT_AGENT_OUTBOX/job-message.txt";
    run(&s, "timeout", edit, "Allow slow servers 30 seconds");
    merge("timeout");

    let edit = "echo 'get(url, timeout=30, retries=3)' > client.py; echo 'Retries are automatic.' > RETRIES.md";
    run(
        &s,
        "retry -m 'Document it'",
        edit,
        "Document that requests are retried",
    );
    for id in ["retry", "docs", "pool", "licence"] {
        merge(id);
    }
    s
}

#[test]
fn the_log_after_five_merges() {
    let s = with_five_jobs("");
    s.prints(
        0,
        LOG,
        str![[r#"
*   Merge branch 'agent/licence'
|\    Add the MIT licence
| |
| * Add the MIT licence
| |
* |   Merge branch 'agent/pool'
|\ \    Keep eight connections open
| | |
| * | Keep eight connections open
| |/
| |
* |   Merge branch 'agent/docs'
|\ \    Describe usage in the README
| | |
| * | Describe usage in the README
| |/
| |
* |   Merge branch 'agent/retry'
|\ \    Retry failed requests three times
| | |
| * | Document that requests are retried
| | |
| * |   Merge main into agent/retry
| |\ \
| |/ /
|/| |
| | |
* | |   Merge branch 'agent/timeout'
|\ \ \    Time out requests after 30 seconds
| |_|/
|/| |
| | |
| * | Allow slow servers 30 seconds
| | |
| * | Time out requests
|/ /    A silent server hung the caller.
| |
| * Retry failed requests three times
|/
|
* Add the client
|
* first
"#]],
    );
    // The file that came with the conflict's resolution is not hidden in the merge commit.
    assert_eq!(
        s.sh("git log --no-merges --format=%s -- RETRIES.md"),
        "Document that requests are retried"
    );
}

#[test]
fn the_log_after_five_squashes() {
    with_five_jobs("--squash").prints(
        0,
        LOG,
        str![[r#"
* Add the MIT licence
|
* Keep eight connections open
|
* Describe usage in the README
|
* Retry failed requests three times
|   * Document that requests are retried
|
* Time out requests after 30 seconds
|   A silent server hung the caller.
|
* Add the client
|
* first
"#]],
    );
}

#[test]
fn no_subject_is_a_sentence_cut_short() {
    let s = Sandbox::new();
    s.simple_agent();
    let long =
        "The list function says that it takes an iterable but crashes on generators of any size.";
    for (number, (task, subject)) in [
        (format!("{long} Fix it."), "Work on j0"),
        (
            format!("Accept generators, e.g. in list. {long}"),
            "Accept generators, e.g. in list",
        ),
        (long.replace(" but", "\nbut"), "Work on j2"),
        (
            "Accept any\r\niterable\r\n\r\nDetails".to_owned(),
            "Accept any iterable",
        ),
        (format!("# Accept sets\n{long}"), "Accept sets"),
        ("é".repeat(80), "Work on j5"),
    ]
    .into_iter()
    .enumerate()
    {
        s.write("../task", &task);
        s.sh(&format!("git agent run j{number} -F $T/task"));
        assert_eq!(
            s.sh(&format!("git log -1 --format=%s agent/j{number}")),
            subject
        );
    }
}

#[test]
fn a_jobs_message_leaves_out_routine_commits_and_follows_later_rounds() {
    let s = Sandbox::new();
    s.check("test -e fixed");
    s.agent(
        "code",
        "test $GIT_AGENT_ROUND = 1 || exec touch fixed
         touch x; echo 'Add x' > $GIT_AGENT_OUTBOX/message.txt",
    );
    s.sh("git agent run x -m task");
    assert_eq!(s.sh("git rev-list --count main..agent/x"), "2");
    assert_eq!(s.job("x")["message"], "Add x");
    run(
        &s,
        "x -m more",
        "touch y; echo 'Add x and y' > $GIT_AGENT_OUTBOX/job-message.txt",
        "Add y",
    );
    run(&s, "x -m more", "touch z", "Add z");
    assert_eq!(s.job("x")["message"], "Add x and y\n\n* Add z");
}

#[test]
fn review_edits_the_message_that_a_squash_uses() {
    let s = Sandbox::new();
    s.check("true");
    run(&s, "x -m task", "touch x", "Add x");
    s.script(
        "bin/reword",
        "sed -i 's/^Add x$/Add the file x\\n\\n# It is needed./' \"$1\"",
    );
    s.prints(
        0,
        "GIT_EDITOR=reword git agent review x",
        str!["Saved the message of x."],
    );
    s.script("bin/damage", "sed -i '/^# <.message>/d' \"$1\"");
    has(
        &s.expect(128, "GIT_EDITOR=damage git agent review x").err,
        "around the job's message",
    );
    s.sh("git agent merge x --squash");
    assert_eq!(
        s.sh("git log -1 --format=%B"),
        "Add the file x\n\n# It is needed."
    );
    assert_eq!(s.job("x")["follow_ups"], serde_json::json!([]));
}

#[test]
fn a_resolution_that_a_hook_rejects_alone_is_committed_with_the_other_work() {
    let s = Sandbox::new();
    s.coded(0, "x", "echo mine > b.txt");
    s.commit("echo theirs > b.txt");
    s.hook("pre-commit", "git cat-file -e :needed");
    run(&s, "x", "echo both > b.txt; touch needed", "Keep both");
    assert_eq!(s.sh("git log -1 --merges --format=%s agent/x"), "Keep both");
    has(&s.files_in("agent/x"), "needed");
}

#[test]
fn any_file_name_survives_a_conflict_and_no_control_character_reaches_a_note() {
    for name in ["caf\\351.txt", "\\033[2J.txt", "two\\nlines", "\\302\\233m"] {
        let s = Sandbox::new();
        let file = format!(".github/workflows/\"$(printf '{name}')\"");
        s.sh("git config agent.hold false; mkdir -p .github/workflows");
        s.commit(&format!("echo old > {file}"));
        s.coded(0, "x", &format!("echo job > {file}"));
        s.commit(&format!("echo user > {file}"));
        s.agent("code", &format!("echo both > {file}"));
        s.sh("git agent run x --merge");
        assert_eq!(s.sh(&format!("cat {file}")), "both");
        let note = s.sh("git notes --ref=agent show main");
        assert!(
            !note.replace('\n', "").contains(char::is_control),
            "{note:?}"
        );
    }
}

#[test]
fn a_follow_up_to_a_landed_job_gets_a_message_of_its_own() {
    let s = Sandbox::new();
    s.check("true");
    run(
        &s,
        "x -m task",
        "touch x; echo 'Add x' > $GIT_AGENT_OUTBOX/job-message.txt",
        "Start on x",
    );
    s.sh("git agent merge x --squash --no-cleanup");
    run(&s, "x -m more", "touch y", "Add y");
    s.sh("git agent merge x --squash");
    assert_eq!(s.sh("git log -2 --format=%B"), "Add y\n\nAdd x");
}
