//! What the terminal tells of a night: landings, goals, evidence, and a change in reading order.

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

#[test]
fn next_tells_once_of_what_a_run_has_landed() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "touch $GIT_AGENT_ID; echo 0.4 > $GIT_AGENT_OUTBOX/cost.txt",
    );
    s.sh("git agent run one -m 'Extend the parser' --merge");
    s.prints(
        0,
        "git agent list",
        str![[r#"
--- stderr
No jobs are left. 'git agent next' shows the 1 job that landed.
"#]],
    );
    has(&s.sh("git agent next --json"), "Extend the parser");
    s.prints(
        0,
        "git agent next | sed 's/([0-9]*s/(1s/'",
        str![[r#"
Landed since you last looked: 1 job, $0.40
  one (1s, $0.40): Extend the parser

Used in the last 24 hours
  coder: $0.40
"#]],
    );
    lacks(&s.sh("git agent next"), "Extend the parser");
    has(&s.sh("git agent show one"), "Spent on:  code (");
}

#[test]
fn a_goal_follows_the_states_of_its_jobs() {
    let s = Sandbox::new();
    s.agent(
        "code",
        r#"cd $GIT_AGENT_OUTBOX
           case $GIT_AGENT_ID in
           goal) printf '[[job]]\nid = "%s"\ntask = "Part"\n' one two > plan.toml; echo 'I left out the docs.' > summary.md ;;
           one) touch ../one ;;
           two) echo 'Which?' > question.md ;;
           esac"#,
    );
    s.sh("git agent plan goal -m 'Do both'\ngit agent approve goal");
    s.expect(1, "git agent run --all --merge");
    s.prints(
        0,
        "git agent show goal | grep -A3 ^Progress\ngit agent next | grep -A2 ^Goals",
        str![[r#"
Progress
    1 of 2 jobs landed
    one: merged
    two: blocked: question
Goals
  goal (1 of 2 jobs landed): Do both
    I left out the docs.
"#]],
    );
}

#[test]
fn a_dense_plan_is_drawn_within_a_limit_on_cpu() {
    let s = Sandbox::new();
    let job = |number| {
        let after: Vec<_> = (0..number).map(|earlier| format!("j{earlier}")).collect();
        format!("[[job]]\nid = \"j{number}\"\ntask = \"t\"\nafter = {after:?}\n")
    };
    s.write("../plan.toml", &(0..500).map(job).collect::<String>());
    s.agent("code", "cp $T/plan.toml $GIT_AGENT_OUTBOX");
    s.sh("git agent plan all -m 'One after the other'");
    has(
        &s.sh("ulimit -t 20\ngit agent show all"),
        "j499 (after j0, ",
    );
}

#[test]
fn a_review_is_in_reading_order_with_remarks_beside_their_lines() {
    let s = Sandbox::new();
    s.commit("echo 'api.js linguist-generated' > .gitattributes");
    s.agent(
        "review",
        r#"echo '{"verdict": "pass", "findings": [{"message": "A better name?", "file": "z.sh", "line": 1}]}' > $GIT_AGENT_OUTBOX/verdict.json"#,
    );
    s.sh("git config agent.hold false");
    s.coded(0, "one", r"printf 'first\nsecond\n' > z.sh; echo x | tee Cargo.lock api.js GUIDE.md a_test.sh; echo 'z.sh linguist-generated' >> .gitattributes");
    s.sh("git agent tell one --at z.sh:2 -m 'Why?'");
    s.agent(
        "code",
        r"printf 'first\nnew\nsecond\n' > z.sh; printf '# Follow-up 1\nIt is needed.' > $GIT_AGENT_OUTBOX/replies.md",
    );
    s.sh("git agent run one");
    s.prints(
        0,
        r#"GIT_EDITOR="grep -E '^(> diff|> \+[a-z]|# \|)'" git agent review one"#,
        str![[r#"
> diff --git a/.gitattributes b/.gitattributes
> +z.sh linguist-generated
> diff --git a/z.sh b/z.sh
> +first
# | review: A better name?
> +new
> +second
# | you: Why?
# | its agent: It is needed.
> diff --git a/a_test.sh b/a_test.sh
> +x
> diff --git a/GUIDE.md b/GUIDE.md
> +x
> diff Cargo.lock: +1 -0, generated, which --full shows
> diff api.js: +1 -0, generated, which --full shows
--- stderr
Skipped one.
"#]],
    );
}

#[test]
#[ignore = "needs vim"]
fn vim_shows_a_review_with_the_colours_of_a_diff() {
    let s = Sandbox::new();
    s.coded(0, "one", "echo pelican > a.txt");
    let vim = which::which("vim").unwrap();
    s.write("../keys", "/^> +pelican\n:call writefile([synIDattr(synID(line('.'), 4, 1), 'name')], $T . '/group')\n:q\n");
    s.sh(&format!(
        "GIT_EDITOR='{} --clean --not-a-term -s $T/keys' git agent review one",
        vim.display()
    ));
    assert_eq!(s.read("../group"), "gitAgentAdded\n");
}

#[test]
fn evidence_is_kept_and_a_finding_becomes_a_job() {
    let s = Sandbox::new();
    s.coded(
        0,
        "one",
        r"touch work; cd $GIT_AGENT_OUTBOX; echo picture > evidence/after.png; mkdir evidence/folder
          printf '# The cache is never cleared\n\nSee cache.py.' > findings/stale-cache.md",
    );
    s.prints(
        0,
        "git agent show one | grep -A1 ^Evidence\ngit agent next | tail -n 4",
        str![[r#"
Evidence, in the folder evidence/ of its records
    after.png
Open findings
  stale-cache: The cache is never cleared
    git agent memory show stale-cache
    or make it a job: git agent add --finding stale-cache
"#]],
    );
    s.sh("git agent add --finding stale-cache");
    has(
        s.job("stale-cache")["task"].as_str().unwrap(),
        "See cache.py.",
    );
    s.prints(
        128,
        "git agent add --finding stale-cache",
        str![[r#"
--- stderr
fatal: there is no finding 'stale-cache'
hint: 'git agent next' lists them
"#]],
    );
}

#[test]
fn a_running_job_tells_what_it_is_doing() {
    let s = Sandbox::new();
    s.agent("code", "echo 'Reading the parser'; sleep 600");
    s.sh("git agent run one -m task --detach");
    s.until("git agent show one --json | grep -q 'Reading the parser'");
    assert_eq!(s.job("one")["now"]["activity"], "code");
    s.sh("git agent stop one");
    assert!(s.job("one")["now"].is_null());
}
