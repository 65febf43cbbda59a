//! Setting a project up: `init`, and `doctor --checks`.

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
    for (files, said) in [
        (":", "found no check for this project"),
        (
            r#"echo '{"scripts": {"test": "jest --watch"}}' > package.json"#,
            "found no check for this project",
        ),
        ("echo all: > Makefile", "found no check that runs tests"),
    ] {
        let s = Sandbox::new();
        s.sh(files);
        let warned = s.expect(0, "git agent init --quiet").err;
        has(&warned, said);
        has(&warned, "doctor --checks");
    }
}

#[test]
fn init_never_overwrites_or_trusts_what_was_there() {
    let s = Sandbox::new();
    s.sh("echo 'setup = [\"x\"]' > .ithyno.toml");
    s.says(0, "git agent init --slash-commands", "Kept .ithyno.toml");
    assert_eq!(s.read(".ithyno.toml"), "setup = [\"x\"]\n");
    s.says(128, "git agent add one", "not trusted");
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
    for (check, code, said) in [
        ("true", 0, "passes"),
        (
            "echo >> installed.db",
            0,
            "the checks change installed.db, which setup has made",
        ),
        ("test -f local.db", 1, "fails"),
        ("mkdir $T/once", 1, "is flaky"),
        ("echo >> a.txt", 1, "edits a.txt"),
    ] {
        let s = Sandbox::new();
        s.sh("touch local.db; git config agent.setup 'touch installed.db'");
        s.check(check);
        s.says(code, "git agent doctor --checks", said);
        assert_eq!(s.checks_run(), 2);
        assert_eq!(s.sh("git status --short"), "");
        s.assert_no_jobs();
    }
}

#[test]
fn a_project_with_no_check_or_a_failing_setup_is_not_ready() {
    let s = Sandbox::new();
    s.says(1, "git agent doctor --checks", "there are no checks to try");
    s.check("true");
    s.says(
        1,
        "git -c agent.setup=false agent doctor --checks",
        "`false` exited with 1",
    );
}

#[test]
fn the_help_starts_with_the_common_path_and_leaves_no_command_out() {
    let s = Sandbox::empty();
    let help = s.sh("git agent -h");
    has(&help, "Start here:\n  init ");
    for command in s
        .sh("git-agent __complete -- git agent '' | cut -f1 | grep -vx help")
        .lines()
    {
        has(&help, &format!("\n  {command} "));
    }
}
