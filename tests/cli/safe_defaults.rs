//! With no settings at all, nothing flagged or untested lands, and no credential leaves the machine.

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

/// In two halves, so that this file holds no credential.
const TOKEN: [&str; 2] = ["ghp", "_R2d2C3poK9x7Lm4Qw8Zt1Vb6Ny0Hj5Fs3Ae9"];
const ENV_VALUE: &str = "plain words and no known prefix";

#[test]
fn a_flagged_job_is_neither_landed_nor_pushed() {
    let s = Sandbox::cloned();
    s.commit("printf 'def test_sum():\\n    assert add(2, 3) == 5\\n' > test_calc.py");
    s.coded(1, "one", ": > test_calc.py");
    assert_eq!(s.state("one"), "blocked: approval");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
error: one: not merged: it waits for your approval
    tests-weakened: it deletes tests, and removes more assertions than it adds (1 against 0)
        test_calc.py:1: deleted: test_sum
        test_calc.py:2: - assert add(2, 3) == 5
hint: read it with 'git agent diff one', and accept it with 'git agent approve one'
"#]],
    );
    s.prints(
        1,
        "git agent push one",
        str![[r#"
--- stderr
error: one: not pushed: it waits for your approval
    tests-weakened: it deletes tests, and removes more assertions than it adds (1 against 0)
        test_calc.py:1: deleted: test_sum
        test_calc.py:2: - assert add(2, 3) == 5
hint: read it with 'git agent diff one', and accept it with 'git agent approve one'
"#]],
    );
    s.sh("git agent approve one; git agent merge one");
}

#[test]
fn a_run_that_would_land_untested_work_is_refused_where_init_would_find_checks() {
    let s = Sandbox::cloned();
    s.simple_agent();
    s.script("bin/gh", "true");
    s.commit("printf 'test:\\n\\ttrue\\n' > Makefile");
    for option in ["--merge", "--pr"] {
        assert_eq!(
            s.expect(128, &format!("git agent run one -m task {option}")).err,
            "fatal: no checks are set up, so nothing would test the work, though the project has 'make test'
hint: 'git agent init' sets up those checks
hint: to do without checks: git config agent.check true"
        );
    }
    s.assert_no_jobs();
    s.sh("git agent run one -m task
          git agent run two -m task --check true --merge
          git -c agent.check=true agent run three -m task --merge");
}

#[test]
fn a_credential_in_a_commit_message_or_from_an_included_file_holds_the_job() {
    let s = Sandbox::new();
    s.commit("echo .env > .worktreeinclude; echo API=https://api.example.com/v1 > .env.example");
    s.write(
        ".env",
        &format!("\u{feff}# mine\r\nexport KEY=\"{ENV_VALUE}\"\r\nAPI=https://api.example.com/v1\r\nPORT=3000\r\n"),
    );
    for (id, edit, evidence) in [
        (
            "message",
            format!(
                "touch x; git add x; git commit -qm 'Tried {}'",
                TOKEN.concat()
            ),
            "the message of commit",
        ),
        (
            "value",
            format!("echo 'open(\"{ENV_VALUE}\")' > app.py"),
            "app.py:1: the value of KEY in .env",
        ),
        (
            "public",
            "echo https://api.example.com/v1 3000 > app".to_owned(),
            "",
        ),
    ] {
        s.coded(if evidence.is_empty() { 0 } else { 1 }, id, &edit);
        assert_eq!(s.flags(id), if evidence.is_empty() { "" } else { "secret" });
        has(&s.job(id)["flags"].to_string(), evidence);
    }
}

#[test]
fn prompts_pull_requests_notes_and_merge_messages_carry_no_credential() {
    let s = Sandbox::cloned();
    s.commit("echo .env > .worktreeinclude");
    s.sh("git push -q origin main");
    s.write(".env", &format!("KEY='{ENV_VALUE}'\n"));
    let words = format!("With {0} {0} and {ENV_VALUE}", TOKEN.concat());
    s.write("../words", &words);
    s.script(
        "bin/gh",
        "test $2 = create || exit 0\n{ echo \"$@\"; cat; } > $T/posted; echo pull/1",
    );
    s.check("test ! -e first || { cat $T/words; exit 1; }");
    s.agent(
        "code",
        "rm -f first; touch work; test $GIT_AGENT_ROUND != 1 || touch first
         cd $GIT_AGENT_OUTBOX; tee summary.md < $T/words > handoff.md; echo Work > message.txt; cp summary.md job-message.txt",
    );
    s.agent(
        "review",
        "echo \"{\\\"verdict\\\": \\\"pass\\\", \\\"summary\\\": \\\"$(cat $T/words)\\\"}\" > $GIT_AGENT_OUTBOX/verdict.json",
    );
    s.sh("git agent run one -m task --pr");
    let second_prompt = s.read("../prompt.one.code.2");
    s.sh(
        "git agent add two -F $T/words; touch .worktrees/two/two; git -C .worktrees/two add two
          git -C .worktrees/two commit -qm Two; git agent merge one two",
    );
    for text in [
        second_prompt,
        s.read("../posted"),
        s.sh("git log --notes=agent"),
    ] {
        has(&text, "With [redacted] [redacted] and [redacted]");
        lacks(&text, TOKEN[1]);
        lacks(&text, ENV_VALUE);
    }
}

#[test]
fn unreadable_settings_of_another_base_stop_no_merge() {
    let s = Sandbox::new();
    s.sh("git branch next; git agent add old --base next");
    s.coded(1, "old", "mkdir .husky; touch .husky/pre-commit");
    s.sh("git agent drop old; git switch -q next");
    s.commit("echo 'newer_key = 1' > .ithyno.toml");
    s.sh("git switch -q main");
    s.worked("new", "touch new");
    s.sh("git agent merge new");
}
