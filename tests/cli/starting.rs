//! Setting a project up: `init`, and `doctor --checks`.

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

const NODE: &str = r#"printf '\357\273\277{"scripts": {"test": "x", "lint": "y"}}' > package.json"#;

/// What makes a project, and all the commands that `init` is to write for it.
#[rustfmt::skip]
const PROJECTS: &[(&str, &str)] = &[
    ("touch Cargo.toml",                          "cargo test --workspace"),
    ("NODE",                                      "npm install --no-package-lock; npm run lint; npm test"),
    ("NODE; touch package-lock.json",             "npm ci; npm run lint; npm test"),
    ("NODE; touch pnpm-lock.yaml",                "pnpm install --frozen-lockfile; pnpm run lint; pnpm test"),
    ("NODE; touch yarn.lock .yarnrc.yml",         "yarn install --immutable; yarn lint; yarn test"),
    ("NODE; touch bun.lock",                      "bun install --frozen-lockfile; bun run lint; bun run test"),
    (r#"echo '{"tasks": {"test": "x"}}' > deno.json"#, "deno install; deno task test"),
    ("touch deno.jsonc",                          "deno install; deno test --allow-all"),
    ("touch uv.lock; mkdir tests",                "uv sync; uv run pytest"),
    ("printf '[dependency-groups]\ntests = [\"pytest\"]' > pyproject.toml; touch uv.lock", "uv sync --group tests; uv run pytest"),
    ("touch poetry.lock; echo test: > Makefile",  "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install; poetry run make test"),
    ("touch setup.py requirements-dev.txt; mkdir tests",
        "python3 -m venv .venv; .venv/bin/pip install -e . -r requirements-dev.txt pytest; . .venv/bin/activate && pytest"),
    ("printf '[project]\ndependencies = [\"a>=1\"]' > pyproject.toml; mkdir tests",
        "python3 -m venv .venv; .venv/bin/pip install 'a>=1' pytest; . .venv/bin/activate && pytest"),
    ("touch go.mod",                              "go mod download; go vet ./...; go test ./..."),
    ("touch pom.xml mvnw",                        "./mvnw --batch-mode test"),
    ("touch build.gradle.kts",                    "gradle check"),
    ("touch Gemfile .rspec; echo {} > package.json", "bundle install; bundle exec rspec"),
    ("touch composer.json phpunit.xml.dist",      "composer install --no-interaction; vendor/bin/phpunit"),
    ("touch Café.sln",                            "dotnet restore; dotnet test"),
    ("touch Cargo.toml; printf 'test *args:\r\n  x\r\n' > justfile", "just test"),
    ("touch Cargo.toml; printf 'test:\n  cargo watch' > justfile",   "cargo test --workspace"),
    ("touch Cargo.toml; echo 'test name:' > justfile",               "cargo test --workspace"),
    ("printf 'test:=1\ncheck:' > Makefile",       "make check"),
];

#[test]
fn init_writes_trusted_settings_for_each_kind_of_project() {
    for (files, expected) in PROJECTS {
        let s = Sandbox::new();
        s.sh(&files.replace("NODE", NODE));
        let ran = s.expect(0, "git agent init");
        let commands: Vec<_> = ran
            .out
            .lines()
            .filter_map(|line| Some(line.split_once(": ")?.1))
            .collect();
        assert_eq!(commands.join("; "), *expected, "{files}");
        has(&ran.err, "doctor --checks");
        lacks(&s.expect(0, "git agent doctor").err, "trust");
    }
}

#[test]
fn init_names_build_output_as_warm() {
    for (files, warm) in [
        ("touch pom.xml", r#"["target/"]"#),
        ("touch CMakeLists.txt", r#"["/_build/"]"#),
        (
            "touch package.json; printf '.next\ndist' > .gitignore",
            r#"[".next/"]"#,
        ),
    ] {
        let s = Sandbox::new();
        s.sh(files);
        s.sh("git agent init");
        has(&s.read(".ithyno.toml"), &format!("warm = {warm}"));
    }
}

#[test]
fn init_says_so_when_nothing_would_run_tests() {
    for (files, output) in [
        (
            ":",
            str![[r#"
--- stderr
warning: found no check for this project, so nothing will test the agents' work
hint: add a [[check]] to .ithyno.toml, and try it with 'git agent doctor --checks'
warning: none of claude, codex, gemini and opencode is on PATH; install one, or define your own under [agents]
"#]],
        ),
        (
            r#"echo '{"scripts": {"test": "jest --watch"}}' > package.json"#,
            str![[r#"
--- stderr
warning: left out 'npm test', which watches or serves, and so never ends
warning: found no check for this project, so nothing will test the agents' work
hint: add a [[check]] to .ithyno.toml, and try it with 'git agent doctor --checks'
warning: none of claude, codex, gemini and opencode is on PATH; install one, or define your own under [agents]
"#]],
        ),
        (
            "echo all: > Makefile",
            str![[r#"
--- stderr
warning: found no check that runs tests
hint: add a [[check]] to .ithyno.toml, and try it with 'git agent doctor --checks'
warning: none of claude, codex, gemini and opencode is on PATH; install one, or define your own under [agents]
"#]],
        ),
    ] {
        let s = Sandbox::new();
        s.sh(files);
        s.prints(0, "git agent init --quiet", output);
    }
}

#[test]
fn init_never_overwrites_or_trusts_what_was_there() {
    let s = Sandbox::new();
    s.sh("echo 'setup = [\"x\"]' > .ithyno.toml");
    s.prints(0, "git agent init --slash-commands", str![[r#"
Kept .ithyno.toml, which already exists
Wrote .claude/commands/ithy-opsx/dispatch.md
Wrote .claude/commands/ithy-opsx/merge.md
Wrote .claude/commands/ithy-opsx/archive.md
--- stderr
warning: none of claude, codex, gemini and opencode is on PATH; install one, or define your own under [agents]
hint: start a job: git agent run <id> -m '<task>'
"#]]);
    assert_eq!(s.read(".ithyno.toml"), "setup = [\"x\"]\n");
    s.prints(
        128,
        "git agent add one",
        str![[r#"
--- stderr
fatal: .ithyno.toml on 'main' has settings that you have not trusted:
    setup = ["x"]
hint: if they are safe to run: git agent trust --base main
"#]],
    );
    assert_eq!(
        s.sh("ls .claude/commands/ithy-opsx"),
        "archive.md\ndispatch.md\nmerge.md"
    );
    has(
        &s.read(".claude/commands/ithy-opsx/dispatch.md"),
        "git agent run --detach $ARGUMENTS",
    );
    has(
        &s.read(".claude/commands/ithy-opsx/archive.md"),
        "archive $ARGUMENTS --no-cleanup",
    );
    has(
        &s.read(".claude/commands/ithy-opsx/merge.md"),
        "ask the user whether to remove",
    );
}

#[test]
fn doctor_tries_the_checks_twice_on_the_commit_alone() {
    for (check, code, output) in [
        (
            "true",
            0,
            str![[r#"
CHECK  FIRST  SECOND  RESULT
check  [TIME]   [TIME]    passes
No problems found.
--- stderr
(the base): setup: touch installed.db
(the base): check: check
(the base): check: check
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
"#]],
        ),
        (
            "echo >> installed.db",
            0,
            str![[r#"
CHECK  FIRST  SECOND  RESULT
check  [TIME]   [TIME]    passes
No problems found.
--- stderr
(the base): setup: touch installed.db
(the base): check: check
(the base): setup: touch installed.db
(the base): check: check
warning: the checks change installed.db, which setup has made, so setup has to run before each of them
hint: name in 'warm' what is only a cache or build output
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
"#]],
        ),
        (
            "test -f local.db",
            1,
            str![[r#"
CHECK  FIRST  SECOND  RESULT
check  [TIME]   [TIME]    fails
--- stderr
(the base): setup: touch installed.db
(the base): check: check
(the base): check: check
error: check 'check': it exited with 1
hint: if it passes in your checkout, it may need 'setup', or ignored files that .worktreeinclude names
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
"#]],
        ),
        (
            "mkdir $T/once",
            1,
            str![[r#"
CHECK  FIRST  SECOND  RESULT
check  [TIME]   [TIME]    is flaky
--- stderr
(the base): setup: touch installed.db
(the base): check: check
(the base): check: check
error: check 'check': it exited with 1
    mkdir: cannot create directory ‘$T/once’: File exists
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
"#]],
        ),
        (
            "echo >> a.txt",
            1,
            str![[r#"
CHECK  FIRST  SECOND  RESULT
check  [TIME]   [TIME]    edits a.txt
--- stderr
(the base): setup: touch installed.db
(the base): check: check
warning: (the base): the check stage changed files; the edits are undone, and saved as refs/git-agent/_landing/aside/[DATE]-check
(the base): check: check
warning: (the base): the check stage changed files; the edits are undone, and saved as refs/git-agent/_landing/aside/[DATE]-check
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
"#]],
        ),
    ] {
        let s = Sandbox::new();
        s.sh("touch local.db; git config agent.setup 'touch installed.db'");
        s.check(check);
        s.prints(code, "git agent doctor --checks", output);
        assert_eq!(s.checks_run(), 2);
        assert_eq!(s.sh("git status --short"), "");
        s.assert_no_jobs();
    }
}

#[test]
fn a_project_with_no_check_or_a_failing_setup_is_not_ready() {
    let s = Sandbox::new();
    s.prints(
        1,
        "git agent doctor --checks",
        str![[r#"
--- stderr
error: there are no checks to try
hint: add a [[check]] to .ithyno.toml
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
"#]],
    );
    s.check("true");
    s.prints(
        1,
        "git -c agent.setup=false agent doctor --checks",
        str![[r#"
--- stderr
(the base): setup: false
error: no check could run
    setup: `false` exited with 1
warning: no coding agent is set, and none of claude, codex, gemini, opencode is on PATH
hint: install one of them, or name a program that reads its prompt on standard input:
hint: git config agent.mine.command '<program> <arguments>'
hint: git config agent.code mine
warning: the guard is off: agents can do whatever you can
"#]],
    );
}

#[test]
fn the_help_starts_with_the_common_path_and_leaves_no_command_out() {
    let s = Sandbox::empty();
    let help = s.sh("git agent -h");
    s.prints(
        0,
        "git agent -h",
        str![[r#"
Run coding agents in worktrees of their own, and land what passes

Usage: git agent [OPTIONS] [COMMAND]

Start here:
  init     Write a .ithyno.toml for this project
  run      Have agents work on jobs until they pass
  review   Review jobs in git's editor: comment, approve, merge or drop

Queue work:
  add      Create jobs, each with a worktree and a branch
  plan     Have an agent divide a goal into jobs

Steer a run:
  tell     Give a job a follow-up, or the answer to its question
  wait     Wait until jobs are neither queued nor running
  stop     End runs, and keep their work

Look:
  next     Say what is ready, what needs you, and what to type for each
  list     List jobs, with their states and conflicts
  show     Show one job: its task, runs, checks, flags and review
  diff     Show a job's whole change, uncommitted work included
  logs     Print the output of a job's agents, checks and setup
  board    Watch and steer all jobs in a live dashboard
  path     Print the path of a job's worktree
  root     Print the top folder of this worktree, or of the main checkout

Decide:
  try      Try out jobs together in a temporary worktree, before they land
  approve  Accept the flags of a job, or create the jobs of a plan
  pick     Choose which of a job's attempts to keep
  merge    Land jobs in their base, if the merged result passes the checks
  archive  Land jobs if they have not landed, and keep their records permanently
  push     Check jobs and push their branches, for a base that takes only pull requests
  drop     Discard jobs, after saving their work

Undo:
  restore  Bring back a finished job as it was
  revert   Undo jobs that have landed

Set up and tidy:
  trust    Allow the commands in .ithyno.toml to run
  doctor   Find what is wrong with jobs and with the set-up
  gc       Clean up landed jobs, and delete old saved work
  memory   Keep notes that every job's agents are shown
  mcp      Let an agent create and run jobs, through the Model Context Protocol
  install  Install the man pages and the shell completions

Options:
  -q, --quiet    Print no progress
  -v, --verbose  Print each git command as it runs
  -h, --help     Print help (see more with '--help')
  -V, --version  Print version

Examples:
  git agent init
  git agent run -m 'Fix the redirect after login'
  git agent review
"#]],
    );
    for command in s
        .sh("git-agent __complete -- git agent '' | cut -f1 | grep -vx help")
        .lines()
    {
        has(&help, &format!("\n  {command} "));
    }
}
