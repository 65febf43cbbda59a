//! OpenSpec changes as tasks. Archiving by the real `openspec` is in `tests/real/openspec.sh`.

use serde_json::json;

use snapbox::str;

use crate::harness::{Sandbox, has};

fn with_proposal() -> Sandbox {
    let s = Sandbox::new();
    s.agent(
        "code",
        "touch work
         sed -i '1s/\\[ \\]/[x]/' openspec/changes/$GIT_AGENT_ID/tasks.md",
    );
    // The agent leaves a task unticked.
    s.sh("git config agent.hold false; mkdir -p openspec/changes/dark/specs/ui");
    s.sh(r"cd openspec/changes/dark
           echo why > proposal.md
           printf '\357\273\277- [ ] one\r\n  * [ ] two\r\n' > tasks.md
           printf '## MODIFIED Requirements\n### Requirement: Theme\n' > specs/ui/spec.md");
    s
}

#[test]
fn an_uncommitted_change_is_enough_to_dispatch_and_to_merge() {
    let s = with_proposal();
    s.sh("git agent run dark");
    has(&s.read("../prompt.dark.code.1"), "openspec/changes/dark/");
    assert_eq!(s.job("dark")["tasks"], json!({"done": 1, "total": 2}));
    s.prints(
        0,
        "git agent list",
        str![[r#"
JOB   STATE  COMMITS  TASKS  FLAGS       NOTES
dark  ready  +2       1/2    unfinished  unchecked
"#]],
    );
    assert_eq!(
        s.sh("git agent merge -q dark
              git status --short
              grep -c x openspec/changes/dark/tasks.md"),
        "1"
    );
}

#[test]
fn a_copy_that_was_edited_since_is_the_users_own() {
    let s = with_proposal();
    s.sh("git agent run dark");
    s.sh("echo rethought >> openspec/changes/dark/proposal.md");
    let before = s.fingerprint(".");
    s.prints(
        128,
        "git agent merge dark",
        str![[r#"
--- stderr
warning: dark: unfinished: it leaves 1 of 2 tasks unticked
    openspec/changes/dark/tasks.md:2: * [ ] two
error: dark: not merged: it would overwrite your local changes in openspec/changes/dark/proposal.md, openspec/changes/dark/specs/ui/spec.md, openspec/changes/dark/tasks.md
hint: commit those files, or move them away
"#]],
    );
    assert_eq!(s.fingerprint("."), before);
}

#[test]
fn the_proposal_alone_is_no_change() {
    let s = with_proposal();
    s.agent("code", ":");
    s.expect(1, "git agent run dark");
    assert_eq!(s.state("dark"), "blocked: no-change");
}

#[test]
fn archiving_without_openspec_is_refused_before_anything_changes() {
    let s = with_proposal();
    s.sh("git agent run dark");
    let before = s.fingerprint(".");
    s.prints(
        128,
        "git agent archive dark --allow-incomplete",
        str![[r#"
--- stderr
fatal: 'dark' is an OpenSpec change, and 'openspec' is not on PATH
hint: npm install -g @fission-ai/openspec
"#]],
    );
    assert_eq!(
        (s.fingerprint("."), s.state("dark")),
        (before, "ready".into())
    );
}

#[test]
fn two_changes_to_one_requirement_get_a_warning() {
    let s = with_proposal();
    s.sh("cp -r openspec/changes/dark openspec/changes/light");
    s.sh("git agent add dark");
    s.prints(
        0,
        "git agent add light",
        str![[r#"
$T/repo/.worktrees/light
--- stderr
warning: 'dark' and 'light' both modify the requirement 'ui: Theme'; once one is archived, the other must be rewritten
"#]],
    );
}

#[test]
fn edits_between_add_and_run_are_taken_in() {
    let s = with_proposal();
    s.sh("git agent add dark");
    s.sh("echo '- [ ] three' >> openspec/changes/dark/tasks.md");
    s.sh("git agent run dark");
    assert_eq!(s.job("dark")["tasks"]["total"], 3);
    s.sh("git agent merge dark");
}

#[test]
fn a_change_in_a_package_is_found_from_there_with_its_schemas_task_lists() {
    let s = Sandbox::new();
    let change = "pkg/openspec/changes/dark";
    s.write(
        "pkg/openspec/config.yaml",
        "\u{feff}schema: \"mine\" # ours\r\n",
    );
    s.write(
        "pkg/openspec/schemas/mine/schema.yaml",
        "apply:\n  tracks: todo/*.md\n",
    );
    s.write("pkg/src/main", "");
    s.commit("true");
    s.write(&format!("{change}/todo/a.md"), "- [ ] one\n");
    s.write(&format!("{change}/todo/b.md"), "- [ ] two\n");
    s.write(&format!("{change}/tasks.md"), "- [ ] not counted\n");
    s.agent(
        "code",
        &format!("touch work; sed -i 's/\\[ /[x/' {change}/todo/a.md"),
    );
    s.sh("git config agent.hold false; git config alias.go '!git agent run'");
    s.sh("cd pkg/src; git go dark --attempts 2");
    has(
        &s.read("../prompt.dark.1.code.1"),
        "pkg/openspec/changes/dark/",
    );
    assert_eq!(s.job("dark")["tasks"], json!({"done": 1, "total": 2}));
    assert_eq!(
        s.job("dark")["flags"][0]["files"],
        json!([format!("{change}/todo/b.md")])
    );
    s.sh("git agent merge dark");
    assert_eq!(s.sh("git status --short"), "");
}

#[test]
fn an_ignored_change_stays_out_of_commits_and_gets_its_ticks_back() {
    for how in ["", "--attempts 2"] {
        let s = with_proposal();
        // Not committed, so a job's worktree doesn't have this rule.
        s.sh("echo openspec/ >> .gitignore");
        s.agent(
            "code",
            "touch work; sed -i '1s/\\[ /[x/' openspec/changes/dark/tasks.md",
        );
        s.sh(&format!("git agent run dark {how}"));
        assert_eq!(s.job("dark")["tasks"], json!({"done": 1, "total": 2}));
        assert_eq!(s.flags("dark"), "unfinished");
        s.sh("git agent merge dark");
        assert_eq!(s.files_in("main"), ".gitignore a.txt b.txt sub/s.txt work");
        has(&s.read("openspec/changes/dark/tasks.md"), "- [x] one\r\n");
    }
}

#[test]
fn an_ignored_change_is_copied_again_only_over_a_copy_that_nobody_has_edited() {
    let s = with_proposal();
    s.commit("echo openspec/ >> .gitignore");
    s.sh("git agent add dark");
    s.sh("echo newer > openspec/changes/dark/proposal.md");
    s.sh("git agent run dark -m Go -- true");
    assert_eq!(
        s.read(".worktrees/dark/openspec/changes/dark/proposal.md"),
        "newer\n"
    );
    s.sh("echo mine > .worktrees/dark/openspec/changes/dark/design.md");
    s.sh("git agent run dark");
    assert_eq!(
        s.read(".worktrees/dark/openspec/changes/dark/design.md"),
        "mine\n"
    );
    s.sh("sed -i '2s/\\[ /[x/' openspec/changes/dark/tasks.md");
    s.sh("git agent merge dark");
    assert_eq!(
        s.read("openspec/changes/dark/tasks.md"),
        "\u{feff}- [x] one\r\n  * [x] two\r\n"
    );
}
