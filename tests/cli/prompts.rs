//! A full example of each prompt, kept in `prompts/`, so that a change to one can be read.
//! `GIT_AGENT_UPDATE=1 cargo test prompts` writes them afresh.

use std::path::Path;

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

/// The first review asks for rework, and the second passes.
const REVIEW: &str = r#"if mkdir $T/reviewed; then
    echo '{"verdict": "needs-rework", "findings": [{"message": "Zero is not handled.", "file": "limit.sh", "line": 1}]}'
    else echo '{"verdict": "pass"}'; fi > $GIT_AGENT_OUTBOX/verdict.json"#;

const CODE: &str = "case $GIT_AGENT_ID$GIT_AGENT_ROUND in
    other1) touch other; until test -f $T/go; do sleep 0.05; done ;;
    limit1) echo 'echo 3' > limit.sh; echo 'Be kind' > AGENTS.md
        printf 'Add the limiter\\n\\nA sliding window would need Redis.\\n' > $GIT_AGENT_OUTBOX/message.txt
        echo 'Sign-in is limited for each account.' > $GIT_AGENT_OUTBOX/summary.md
        echo 'The limit is in limit.sh.' > $GIT_AGENT_OUTBOX/handoff.md ;;
    limit2) echo 'exit 1' >> limit.sh ;;
    limit3) echo 'echo 5' > limit.sh ;;
    esac";

#[test]
fn each_prompt_is_as_its_example() {
    let s = Sandbox::new();
    s.agent("code", CODE);
    s.sh("git config agent.check 'test ! -f limit.sh || sh limit.sh'");
    s.sh("git agent memory add tests -m 'The tests need Redis'");
    s.sh("git agent run other -m 'Translate the help' --detach");
    s.until("test -f .worktrees/other/other");
    s.agent("review", REVIEW);
    s.agent(
        "verify",
        r#"echo '{"verdict": "pass"}' > $GIT_AGENT_OUTBOX/verdict.json"#,
    );
    s.sh("git agent add limit -m 'Slow down sign-in attempts'");
    s.sh("git agent tell limit -m 'Five a minute'");
    s.prints(
        1,
        "git agent run limit",
        str![[r#"
JOB    STATE              ROUNDS  FLAGS
limit  blocked: approval  3       protected
--- stderr
warning: the guard is off: agents can do whatever you can
limit: code, round 1: coder
limit: check, round 1: test ! -f limit.sh || sh limit.sh
warning: limit: protected: it changes how work is checked, or a protected file
    AGENTS.md: added …
limit: review, round 1: reviewr
limit: back to its agent with 1 finding: review, limit.sh:1: Zero is not handled.
limit: code, round 2: coder
limit: check, round 2: test ! -f limit.sh || sh limit.sh
limit: check, round 2: test ! -f limit.sh || sh limit.sh
limit: trying the base by itself
limit: check, round 2: test ! -f limit.sh || sh limit.sh
limit: back to its agent with 1 finding: check 'test ! -f limit.sh || sh limit.sh': it exited with 1
limit: code, round 3: coder
limit: check, round 3: test ! -f limit.sh || sh limit.sh
warning: limit: protected: it changes how work is checked, or a protected file
    AGENTS.md: added …
limit: review, round 3: reviewr
limit: verify, round 3: verifyr
limit: blocked: approval
hint: 'git agent show limit' says more; to go on: git agent approve limit
"#]],
    );
    s.sh("touch $T/go");

    for (name, file) in [
        ("code", "code.3"),
        ("review", "review.3"),
        ("verify", "verify.3"),
    ] {
        assert_as_example(&s, name, file);
    }
}

#[test]
fn so_are_those_of_a_planner_and_a_judge() {
    let s = Sandbox::new();
    s.sh("git config agent.check 'test -f a.txt'");
    s.agent(
        "code",
        "echo '[[jobs]]' > $GIT_AGENT_OUTBOX/plan.toml; echo ${GIT_AGENT_ID#*.} > limit.txt",
    );
    s.agent(
        "review",
        r#"echo '{"verdict": "pass", "best": "A"}' > $GIT_AGENT_OUTBOX/verdict.json"#,
    );
    s.expect(1, "git agent plan limit -m 'Slow down sign-in attempts'");
    assert_as_example(&s, "plan", "plan.2");
    s.sh("git agent drop limit");
    s.sh("git agent run limit -m 'Slow down sign-in attempts' --attempts 2");
    assert_as_example(&s, "judge", "judge.1");
}

fn assert_as_example(s: &Sandbox, name: &str, file: &str) {
    let port = s.job("limit")["port"].to_string();
    let prompt = s.sh(&format!("sed -E -e \"s|$T/repo|/project|g\" -e 's/from {port} up/from 10000 up/' -e 's/\\b[0-9a-f]{{8}}([0-9a-f]{{32}})?\\b/<id>/g' -e 's/ +$//' $T/prompt.limit.{file}")) + "\n";

    let example =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/prompts/{name}.md"));
    if std::env::var_os("GIT_AGENT_UPDATE").is_some() {
        std::fs::write(&example, &prompt).unwrap();
    }
    assert_eq!(prompt, std::fs::read_to_string(example).unwrap(), "{name}");
}

#[test]
fn a_conflict_comes_with_what_the_other_side_meant() {
    let s = Sandbox::new();
    s.coded(0, "one", "echo job > b.txt");
    s.sh("echo base > b.txt\ngit commit -qam 'Shorten b' -m 'Nobody read it.'");
    s.coded(0, "one", "echo both > b.txt");
    s.sh("grep -q 'Nobody read it' $T/prompt.one.code.1");
}

#[test]
fn the_agent_hears_of_dependencies_ready_jobs_setup_and_instructions() {
    let s = Sandbox::new();
    s.sh(
        r#"printf '[instructions]\ncode = "Add no dependency."\n' > .ithyno.toml
            git add -A
            git commit -qm 'Add instructions'
            git config agent.setup 'echo installed'
            git config agent.instructions.review 'Refuse SQL that is built from strings.'"#,
    );
    s.agent(
        "code",
        r#"echo x > $GIT_AGENT_ID.txt
           test $GIT_AGENT_ID != wide || touch $(seq -f part%02g 12)
           echo "The function is in $GIT_AGENT_ID.txt." > $GIT_AGENT_OUTBOX/summary.md"#,
    );
    s.sh("git agent run landed -m 'Fix a typo'
          git merge -q --squash agent/landed
          git commit -qm 'Fix a typo'
          git agent run parser -m 'Parse durations'
          git agent run wide -m 'Split the help'");
    s.agent(
        "review",
        r#"echo '{"verdict": "pass"}' > $GIT_AGENT_OUTBOX/verdict.json"#,
    );
    s.sh("git agent run limit --after parser -m 'Add a timeout'");
    assert_as_example(&s, "code-among-jobs", "code.1");
    let review = s.sh("cat $T/prompt.limit.review.1");
    has(&review, "Refuse SQL that is built from strings.");
    has(&review, "The function is in limit.txt.");
    lacks(&review, "Add no dependency.");
}

#[test]
fn instructions_past_the_limit_are_refused() {
    let s = Sandbox::new();
    s.sh("git config agent.instructions.code \"$(seq 5000)\"");
    s.prints(128, "git agent add one -m task", str![[r#"
--- stderr
fatal: bad value for 'agent.instructions.code' in git config: expected at most 16 KiB of instructions
hint: 'git config --show-origin --get-all agent.instructions.code' says where it is set
"#]]);
}

#[test]
fn done_follow_ups_are_set_apart_and_replies_are_kept_with_theirs() {
    let s = Sandbox::new();
    s.coded(0, "one", "echo 1 > b.txt");
    s.sh("git agent tell one -m 'Rename it'");
    s.agent("code", "echo 2 > b.txt");
    s.sh("git agent run one");
    s.sh("git agent tell one -m 'Sort it'\ngit agent tell one -m 'Drop the cache'");
    s.agent("code", r"echo 3 > b.txt
          printf '# Follow-up 1\nToo late.\n## Follow-up 3: the cache\r\nKept.\r\n# Why\r\nIt is used.\r\n# follow-up 2\n\nSorted.\n# Follow-up 9\nNone.' > $GIT_AGENT_OUTBOX/replies.md",
    );
    s.sh("git agent run one");
    s.prints(0, "grep -i 'follow-up' $T/prompt.one.code.1", str![[r#"
# Follow-up 1, which an earlier round has done
# Follow-up 2, to do now
# Follow-up 3, to do now
- `replies.md`: your answer to each follow-up that is to do now, under a heading such as `# Follow-up 3`.
"#]]);
    s.prints(
        0,
        "git agent show one | sed -n '/^RUN/q; /^Follow-up/,$p'",
        str![[r#"
Follow-up
    Rename it

Follow-up
    Sort it

Its agent's reply
    Sorted.

Follow-up
    Drop the cache

Its agent's reply
    Kept.
    # Why
    It is used.
"#]],
    );
}

#[test]
fn a_later_round_is_told_which_failure_an_earlier_one_fixed() {
    let s = Sandbox::new();
    s.check("test ! -f bad || { echo 'The name is taken'; exit 1; }");
    s.agent("code", "touch work; rm bad || touch bad");
    s.sh("git agent run one -m task");
    s.coded(0, "one", "touch more");
    s.prints(
        0,
        "grep -A3 '^# What earlier' $T/prompt.one.code.1",
        str![[r#"
# What earlier rounds were asked to fix

- check 'check': it exited with 1
  The name is taken
"#]],
    );
}
