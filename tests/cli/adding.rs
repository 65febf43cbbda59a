use snapbox::str;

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
    // The two commands that are left out run side by side, so either may come first.
    s.prints(
        0,
        "git agent drop -v one 2> $T/said\nsed '/git version/d; /git config/d' $T/said >&2",
        str![[r#"
Dropped one. Saved its worktree: 'git agent restore one' brings it back.
--- stderr
+ git rev-list --no-walk --ignore-missing --stdin
+ git commit-tree [HASH] -p [HASH] --no-gpg-sign
+ git commit-tree [HASH] -p [HASH] -p [HASH] --no-gpg-sign
+ git update-ref --stdin
+ git worktree remove --force .worktrees/one
+ git branch -D agent/one
"#]],
    );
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
    s.prints(
        128,
        "git agent add four --base agent/one",
        str![[r#"
--- stderr
fatal: 'agent/one' is a job's branch, and jobs don't nest
hint: to build on that job, use '--after one'
"#]],
    );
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
        s.prints(
            128,
            &format!("git agent add fine {id}"),
            str![[r#"
--- stderr
fatal: '[..]
hint: use a short name such as 'fix-login'
"#]],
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
    s.prints(
        128,
        "git agent add new one",
        str![[r#"
--- stderr
fatal: job 'one' already exists
hint: 'git agent show one' shows it, and 'git agent drop one' frees the id
"#]],
    );
    s.prints(
        128,
        "git agent add ONE",
        str![[r#"
--- stderr
fatal: job 'one' already exists, and ids that differ only in case collide
hint: choose another id
"#]],
    );
    s.prints(
        128,
        "git agent add new NEW",
        str![[r#"
--- stderr
fatal: 'new' and 'NEW' are the same job id: ids are case-insensitive
"#]],
    );
    s.prints(
        128,
        "git agent add old",
        str![[r#"
--- stderr
fatal: a branch named 'agent/old' already exists
hint: choose another id, or rename it: git branch -m agent/old <new name>
"#]],
    );
    s.prints(
        128,
        "git agent add full",
        str![[r#"
--- stderr
fatal: '$T/repo/.worktrees/full' is in the way of job 'full'
hint: move it, or choose another id
"#]],
    );
    assert_eq!(
        s.sh("ls .worktrees
              cat .worktrees/full/file"),
        "full\none\nmine"
    );
    s.sh("git agent drop one");
    s.sh("git branch -D agent/old");
    s.sh("git branch agent");
    s.prints(
        128,
        "git agent add two",
        str![[r#"
--- stderr
fatal: a branch named 'agent' is in the way of the jobs' branches, 'agent/<id>'
hint: git branch -m agent <new name>
"#]],
    );
}

#[test]
fn an_unfit_place_gets_a_clear_error() {
    let s = Sandbox::empty();
    s.prints(
        128,
        "git agent add one",
        str![[r#"
--- stderr
fatal: not a git repository (or any of the parent directories): $T/repo
hint: go into a repository, or make one with 'git init'
"#]],
    );
    s.sh("git init -q");
    s.prints(
        128,
        "git agent add one",
        str![[r#"
--- stderr
fatal: the branch 'main' has no commits yet
hint: a job starts from a commit: make the first one
"#]],
    );
    s.seed();
    s.prints(
        128,
        "git agent add one --base nowhere",
        str![[r#"
--- stderr
fatal: the base 'nowhere' is not a branch or a commit
hint: 'git branch --all' lists the branches
"#]],
    );
    s.prints(
        128,
        "git agent run one -m task",
        str![[r#"
--- stderr
fatal: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
"#]],
    );
    s.prints(
        128,
        "git agent run one -m task --agent codex",
        str![[r#"
--- stderr
fatal: agent 'codex' needs 'codex', which is not an executable on PATH
hint: install it, or choose another agent with --agent
"#]],
    );
    s.prints(
        128,
        "git agent add one --agent nobody",
        str![[r#"
--- stderr
fatal: there is no agent 'nobody'
hint: choose one of claude, codex, gemini, opencode, or define it: git config agent.nobody.command '<program>'
"#]],
    );
    s.simple_agent();
    s.sh("git config --global --remove-section user");
    s.prints(
        128,
        "git -c user.useConfigOnly=true agent run one -m task",
        str![[r#"
--- stderr
fatal: git has no identity to commit with
hint: git config --global user.name "Your Name"
hint: git config --global user.email you@example.com
"#]],
    );
    s.assert_no_jobs();
    s.script(
        "old/git",
        &format!(
            "test $1 = version && echo git version 2.34.1 || exec {}/bin/git \"$@\"",
            s.top.display()
        ),
    );
    s.prints(
        128,
        "PATH=$T/old:$PATH git-agent add one",
        str![[r#"
--- stderr
fatal: git version 2.34.1 is too old: git-agent needs 2.39 or later
hint: install a newer git
"#]],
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
    s.prints(
        128,
        "git agent add one",
        str![[r#"
--- stderr
fatal: cannot create job 'one': git reset failed: filter: 1: no-such-filter: not found
error: external filter '[..] __filter no-such-filter %f' failed 127
error: external filter '[..] __filter no-such-filter %f' failed
fatal: a.txt: smudge filter broken failed
"#]],
    );
    s.sh("git config --remove-section filter.broken");
    s.script(
        "repo/.git/hooks/post-checkout",
        "echo 'git-lfs was not found' >&2
         exit 2",
    );
    s.prints(
        128,
        "git agent add one",
        str![[r#"
--- stderr
fatal: cannot create job 'one': the post-checkout hook failed: git-lfs was not found
"#]],
    );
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
    s.prints(
        128,
        r"printf 'caf\351' | git agent add three -F -",
        str![[r#"
--- stderr
fatal: standard input is not UTF-8 text
hint: save it with the encoding UTF-8
"#]],
    );
    s.prints(
        128,
        "yes | git agent add three -F -",
        str![[r#"
--- stderr
fatal: standard input is larger than the limit of 256 KiB
"#]],
    );
    s.prints(
        128,
        "git agent add three -m ' '",
        str![[r#"
--- stderr
fatal: the text is empty
"#]],
    );
    s.prints(
        128,
        "git agent add three -F missing",
        str![[r#"
--- stderr
fatal: cannot use 'missing': No such file or directory (os error 2)
"#]],
    );
}
