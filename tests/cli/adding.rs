use crate::harness::{Sandbox, has};

#[test]
fn a_job_gets_a_worktree_and_a_branch_and_the_checkout_is_untouched() {
    let s = Sandbox::new();
    let before = s.fingerprint(".");
    let ran = s.expect(0, "git agent --verbose add one -m 'Do it'");
    assert_eq!(ran.out, s.repo.join(".worktrees/one").to_str().unwrap());
    has(&ran.err, "git worktree add .worktrees/one -b agent/one");
    assert_eq!(
        s.sh("git -C .worktrees/one status --short --branch"),
        "## agent/one"
    );
    assert_eq!(
        s.sh("git add -A
              git status --short"),
        ""
    );
    assert_eq!(s.fingerprint("."), before);

    let job = &s.json("git agent list --json")["jobs"][0];
    let expected = serde_json::json!({
        "id": "one", "state": "open", "reason": null, "branch": "agent/one", "base": "main", "path": ran.out,
        "ahead": 0, "behind": 0, "dirty": false, "verified": false, "conflicts": [], "conflicts_with_base": false,
        "after": [], "pushed": false, "tasks": null, "cost_usd": null,
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(job.get(key), Some(value), "{key}"));
    let removal = s.expect(0, "git agent drop -v one").err;
    has(&removal, "git worktree remove --force .worktrees/one");
    has(&removal, "git branch -D agent/one");
}

#[test]
fn jobs_are_flat_siblings_wherever_they_are_added_from() {
    let s = Sandbox::new();
    s.sh("git branch dev");
    s.sh("git agent add one --base dev");
    s.sh("cd sub
          git agent add two
          cd ../.worktrees/one/sub
          git agent add three");
    assert_eq!(s.sh("ls .worktrees"), "one\nthree\ntwo");
    assert_eq!(
        (
            s.job("two")["base"].as_str(),
            s.job("three")["base"].as_str()
        ),
        (Some("main"), Some("dev"))
    );
    assert_eq!(
        s.sh("cd .worktrees/one/sub
              git agent path"),
        s.sh("git agent path one")
    );
    s.says(128, "git agent add four --base agent/one", "--after one");
}

#[test]
fn a_bad_id_is_refused_before_any_job_is_made() {
    let s = Sandbox::new();
    for id in [
        ".",
        "..",
        "a/b",
        "'a b'",
        "a..b",
        "x.lock",
        "x.",
        "é",
        "''",
        "_x",
        &"x".repeat(201),
    ] {
        s.says(
            128,
            &format!("git agent add fine {id}"),
            "not a valid job id",
        );
    }
    s.assert_no_jobs();
    s.sh(&format!(
        "git agent add {0} HEAD
         git agent drop {0} HEAD",
        "x".repeat(200)
    ));
}

#[test]
fn what_is_in_the_way_is_named_and_left_alone() {
    let s = Sandbox::new();
    s.sh("git agent add one");
    s.sh("git branch agent/old");
    s.sh("mkdir .worktrees/full");
    s.sh("echo mine > .worktrees/full/file");
    s.says(128, "git agent add new one", "already exists");
    s.says(128, "git agent add ONE", "differ only in case");
    s.says(128, "git agent add new NEW", "case doesn't count");
    s.says(128, "git agent add old", "'agent/old' already exists");
    s.says(128, "git agent add full", "is in the way");
    assert_eq!(
        s.sh("ls .worktrees
              cat .worktrees/full/file"),
        "full\none\nmine"
    );
    s.sh("git agent drop one");
    s.sh("git branch -D agent/old");
    s.sh("git branch agent");
    s.says(128, "git agent add two", "a branch named 'agent'");
}

#[test]
fn an_unfit_place_gets_a_clear_error() {
    let s = Sandbox::empty();
    s.says(128, "git agent add one", "not a git repository");
    s.sh("git init -q");
    s.says(128, "git agent add one", "no commits yet");
    s.seed();
    s.says(
        128,
        "git agent add one --base nowhere",
        "not a branch or a commit",
    );
    s.says(
        128,
        "git agent run one -m task",
        "none of claude, codex, gemini, opencode is on PATH",
    );
    s.says(
        128,
        "git agent run one -m task --agent codex",
        "not an executable on PATH",
    );
    s.says(
        128,
        "git agent add one --agent nobody",
        "there is no agent 'nobody'",
    );
    s.simple_agent();
    s.sh("git config --global --remove-section user");
    s.says(
        128,
        "git -c user.useConfigOnly=true agent run one -m task",
        "no identity",
    );
    s.assert_no_jobs();
    s.script(
        "old/git",
        &format!(
            "test $1 = version && echo git version 2.34.1 || exec {}/bin/git \"$@\"",
            s.top.display()
        ),
    );
    s.says(
        128,
        "PATH=$T/old:$PATH git-agent add one",
        "2.34.1 is too old",
    );
}

#[test]
fn a_failed_checkout_leaves_nothing_behind() {
    let s = Sandbox::new();
    s.sh("echo 'a.txt filter=broken' > .gitattributes");
    s.sh("git add -A");
    s.sh("git commit -qm filter");
    s.sh("git config filter.broken.smudge no-such-filter");
    s.sh("git config filter.broken.required true");
    s.says(128, "git agent add one", "smudge filter broken failed");
    s.sh("git config --remove-section filter.broken");
    s.script(
        "repo/.git/hooks/post-checkout",
        "echo 'git-lfs was not found' >&2
         exit 2",
    );
    s.says(128, "git agent add one", "git-lfs was not found");
    s.assert_no_jobs();
    assert!(!s.exists(".worktrees/one"));
}

#[test]
fn dangerous_names_remove_nothing() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > one");
    let before = s.fingerprint(".");
    for name in [".", "..", "main", "repo", "one ..", "../repo", ".landing"] {
        for command in ["drop", "merge", "archive"] {
            s.expect(128, &format!("git agent {command} {name}"));
        }
    }
    assert_eq!(
        (s.fingerprint("."), s.state("one")),
        (before, "open".into())
    );
}

#[test]
fn an_agents_push_cannot_reach_the_base_and_the_config_never_changes() {
    let s = Sandbox::cloned();
    s.agent(
        "code",
        "echo x > x
         git add x
         git commit -qm x
         git push || :",
    );
    s.sh("git config push.default upstream");
    s.sh("git config branch.autoSetupMerge always");
    s.sh("git config core.hooksPath $T/hooks");
    let (config, base) = (
        s.read(".git/config"),
        s.sh("git -C $T/remote rev-parse main"),
    );
    s.sh("git agent run one --base origin/main -m task");
    s.sh("git agent add two");
    s.sh("git agent merge one");
    s.sh("git agent drop two");
    s.sh("git agent restore two");
    assert_eq!(
        (
            s.read(".git/config"),
            s.sh("git -C $T/remote rev-parse main")
        ),
        (config, base)
    );
}

#[test]
fn a_tag_cannot_shadow_a_jobs_branch() {
    let s = Sandbox::new();
    s.sh("git tag agent/one");
    s.worked("one", "echo 1 > one");
    s.sh("git agent merge one");
    assert_eq!(s.read("one"), "1\n");
}

#[test]
fn task_files_read_the_same_however_they_were_saved() {
    let s = Sandbox::new();
    s.sh(r"printf '\357\273\277caf\303\251\r\n$(touch x) {id}\r\n' > $T/task");
    s.sh("git agent add one -F $T/task");
    s.sh("git agent add two -F - < $T/task");
    assert_eq!(
        [&s.job("one")["task"], &s.job("two")["task"]],
        ["café\n$(touch x) {id}"; 2]
    );
    s.says(
        128,
        r"printf 'caf\351' | git agent add three -F -",
        "not UTF-8",
    );
    s.says(
        128,
        "yes | git agent add three -F -",
        "larger than the limit of 256 KiB",
    );
    s.says(128, "git agent add three -m ' '", "empty");
    s.says(128, "git agent add three -F missing", "'missing'");
}
