//! What `init` makes of workspaces, linters and scripts that can't be checks, and where it puts the
//! worktrees.

use snapbox::{IntoData, str};

use crate::harness::{Sandbox, has, lacks};

/// Makes a project with `script`, and compares all that `init` says of it.
#[track_caller]
fn init_prints(script: &str, expected: impl IntoData) -> Sandbox {
    let s = Sandbox::new();
    s.simple_agent();
    s.sh(script);
    s.prints(
        0,
        "git agent init 2>&1 | grep -v -e ^Wrote -e guesses -e 'start a job'",
        expected,
    );
    s
}

#[test]
fn packages_in_subfolders_are_checked_and_the_rest_are_named() {
    init_prints(
        r#"mkdir -p frontend 'go api' admin docs packages/ui node_modules/x ignored
           echo ignored > .gitignore
           echo '{"scripts": {"test": "node --test"}}' | tee {frontend,docs,node_modules/x,ignored}/package.json > packages/ui/package.json
           echo '{}' > admin/package.json
           touch frontend/package-lock.json 'go api/go.mod'"#,
        str![[r#"
    setup: cd ./frontend && npm ci
    setup: cd './go api' && go mod download
    setup: cd ./packages/ui && npm install --no-package-lock
    check: cd './go api' && go vet ./...
    check: cd ./frontend && npm test
    check: cd './go api' && go test ./...
    check: cd ./packages/ui && npm test
warning: found no tests for admin/
warning: left out the packages in docs/, which don't look like part of the product
"#]],
    );
}

#[test]
fn members_that_the_workspaces_test_script_does_not_reach_get_their_own_checks() {
    init_prints(
        r#"mkdir -p apps/{web,api,empty} examples/one
           printf 'packages:\r\n  - "apps/*"\r\n  - examples/*\r\n' > pnpm-workspace.yaml
           touch pnpm-lock.yaml
           echo '{"scripts": {"test": "pnpm --filter @café/web test", "lint": "turbo run lint"}}' > package.json
           echo '{"name": "@café/web", "scripts": {"test": "mocha", "lint": "eslint ."}}' > apps/web/package.json
           echo '{"scripts": {"test": "tap", "build": "tsc"}}' | tee examples/one/package.json > apps/api/package.json
           echo {} > apps/empty/package.json"#,
        str![[r#"
    setup: pnpm install --frozen-lockfile
    check: cd ./apps/api && pnpm run build
    check: pnpm run lint
    check: pnpm test
    check: cd ./apps/api && pnpm test
warning: found no tests for apps/empty/
warning: left out the packages in examples/, which don't look like part of the product
"#]],
    );
}

#[test]
fn a_test_runner_at_the_top_covers_the_members_that_use_it() {
    init_prints(
        r#"mkdir -p packages/{same,none,other}
           echo '{"workspaces": ["packages/*"], "scripts": {"test": "mocha packages"}}' > package.json
           echo '{"scripts": {"test": "mocha"}}' > packages/same/package.json
           echo {} > packages/none/package.json
           echo '{"scripts": {"test": "ava"}}' > packages/other/package.json"#,
        str![[r#"
    setup: npm install --no-package-lock
    check: npm test
    check: cd ./packages/other && npm test
"#]],
    );
}

#[test]
fn a_uv_workspace_is_installed_once_with_the_groups_that_its_checks_need() {
    init_prints(
        r#"mkdir -p backend/tests backend/src libs/bare
           printf '[tool.uv.workspace]\nmembers = ["backend", "libs/*"]\n' > pyproject.toml
           printf '[dependency-groups]\ntyping = ["mypy>=1"]\nlint = ["ruff-lsp"]\n[tool.mypy]\n[tool.ruff]\n' > backend/pyproject.toml
           touch libs/bare/pyproject.toml"#,
        str![[r#"
    setup: uv sync --all-packages --group typing
    check: cd ./backend && uv run mypy src
    check: cd ./backend && uv run pytest
warning: left out ruff, which the project uses but a new worktree would not have
warning: found no tests for libs/bare/
"#]],
    );
}

#[test]
fn each_go_module_and_each_crate_outside_the_workspace_is_checked_by_itself() {
    init_prints(
        r#"mkdir -p crates/member plugin server/internal/store .github/workflows
           printf '[workspace]\nmembers = ["crates/*"]\nexclude = ["plugin"]\n' > Cargo.toml
           touch crates/member/Cargo.toml plugin/Cargo.toml go.work server/go.mod server/internal/store/go.mod"#,
        str![[r#"
    setup: cd ./server && go mod download
    setup: cd ./server/internal/store && go mod download
    check: cd ./server && go vet ./...
    check: cd ./server/internal/store && go vet ./...
    check: cargo test --workspace
    check: cd ./plugin && cargo test --workspace
    check: cd ./server && go test ./...
    check: cd ./server/internal/store && go test ./...
"#]],
    );
}

#[test]
fn linters_are_run_as_the_project_runs_them() {
    init_prints(
        r#"mkdir -p .github/workflows api/tests
           echo '{"scripts": {"test": "node --test && npm run check:style", "check:style": "prettier -c .",
                              "release": "tsc && npm publish", "types": "tsc -b", "test:slow": "mocha slow"},
                  "devDependencies": {"typescript": "5", "oxlint": "1", "prettier": "3"}}' > package.json
           touch tsconfig.json .oxlintrc.json biome.json
           printf 'mypy==1.0\nblack\n' > api/requirements-lint.txt
           touch api/requirements.txt
           printf '%s\n' '- run: mypy --strict app # all of it' '- run: black $FILES' '- uses: oxc/oxlint-action' '- run: npm run test:slow' 'image: postgres:16' > .github/workflows/ci.yml"#,
        str![[r#"
    setup: npm install --no-package-lock
    setup: cd ./api && python3 -m venv .venv
    setup: cd ./api && .venv/bin/pip install -r requirements.txt -r requirements-lint.txt pytest
    check: npx --no -- oxlint
    check: npm run types
    check: cd ./api && . .venv/bin/activate && black --check .
    check: cd ./api && . .venv/bin/activate && mypy --strict app
    check: npm test
    check: cd ./api && . .venv/bin/activate && pytest
warning: left out @biomejs/biome, which the project uses but a new worktree would not have
warning: the tests seem to need postgres, which 'setup' doesn't provide
warning: left out 'npm run test:slow', which CI runs too
"#]],
    );
}

#[test]
fn what_ci_does_beside_the_usual_is_done_too_or_named() {
    for (script, expected) in [
        (
            "touch Cargo.toml; echo 'cargo test --all-features' > $CI",
            "check: cargo test --workspace --all-features\n",
        ),
        (
            "touch Cargo.toml; echo 'cargo test -p one --all-features' > $CI",
            "left out the optional features",
        ),
        (
            r#"mkdir tests; touch uv.lock; echo 'uv sync --extra crypto' > $CI
               printf '[project.optional-dependencies]\ncrypto = []\nother = []' > pyproject.toml"#,
            "setup: uv sync --extra crypto\n",
        ),
        (
            "touch setup.py conftest.py; printf 'test:\n\t. venv/bin/activate; pytest' > Makefile",
            "activate && pytest\n",
        ),
        (
            "touch go.mod; echo 'uses: golangci/golangci-lint-action@v8' > $CI",
            "left out golangci-lint",
        ),
        (
            "touch Cargo.toml; mkdir capi; touch capi/test; chmod +x capi/test; echo 'run: ./capi/test' > $CI",
            "left out './capi/test', which CI runs too",
        ),
        (
            r#"touch conftest.py; echo mypy > requirements.txt; printf 'FILES="app tests"\nmypy $FILES' > $CI"#,
            "&& mypy app tests\n",
        ),
        (
            r#"touch yarn.lock .yarnrc.yml; echo '{"scripts": {"pretest": "yarn lint", "test": "ava", "lint": "xo"}}' > package.json"#,
            "check: yarn lint\n",
        ),
        (
            "mkdir tests; touch uv.lock pyproject.toml; echo 'uv sync -p ${{ matrix.python }} --all-extras' > $CI",
            "setup: uv sync --all-extras\n",
        ),
        (
            "touch go.mod; printf 'uses: us/meta/.github/workflows/%s.yml@main\n' lint release > $CI",
            "left out lint.yml, which CI takes from another repository",
        ),
        (
            "mkdir api tests; touch api/go.mod tests/test_all.py",
            "left out tests/, for which no command was found",
        ),
    ] {
        let s = Sandbox::new();
        s.sh(&format!(
            "mkdir -p .github/workflows; CI=.github/workflows/ci.yml; {script}"
        ));
        has(&s.sh("git agent init 2>&1"), expected);
    }
}

#[test]
fn a_script_that_never_ends_or_rewrites_files_is_named_and_left_out() {
    for (script, why) in [
        ("jest --watchAll", "never ends"),
        ("cross-env CI= vitest watch", "never ends"),
        ("npm run dev", "never ends"),
        ("concurrently 'npm:de*' mocha", "never ends"),
        ("ng test", "never ends"),
        ("tsc -w", "never ends"),
        ("npm run dev:lint -- --fix", "rewrites files"),
        ("node_modules/.bin/eslint --fix .", "rewrites files"),
        ("mocha; prettier --write .", "rewrites files"),
    ] {
        let s = Sandbox::new();
        let scripts = serde_json::json!({"scripts": {"test": script, "dev": "vite serve", "dev:lint": "eslint .", "test:ci": "mocha"}});
        std::fs::write(s.repo.join("package.json"), scripts.to_string()).unwrap();
        let ran = s.expect(0, "git agent init");
        has(&ran.err, "left out 'npm test'");
        has(&ran.err, why);
        has(&ran.out, "check: npm run test:ci");
    }
    for script in [
        "jest --watchAll=false --watchman",
        "ng test --watch=false",
        "mocha test/watch",
        "npm test",
    ] {
        let s = Sandbox::new();
        s.sh(&format!(
            r#"echo '{{"scripts": {{"test": "{script}"}}}}' > package.json"#
        ));
        has(&s.sh("git agent init"), "check: npm test");
    }
}

#[test]
fn every_check_has_a_time_limit_and_docker_is_only_proposed() {
    let s = init_prints(
        "echo 'require github.com/testcontainers/testcontainers-go v1' > go.mod",
        str![[r#"
    setup: go mod download
    check: go vet ./...
    check: go test ./...
warning: the tests seem to start containers, and the guard keeps Docker's socket from them
hint: to allow it, which lets agents do whatever Docker can: git config --add agent.writable /var/run/docker.sock
"#]],
    );
    s.prints(
        0,
        "cat .ithyno.toml",
        str![[r##"
# Settings for git-agent. 'git agent --help' lists them all.

# Shell commands for each new worktree.
setup = ["go mod download"]

# A job is ready, and a merge lands, only if every check passes.
[[check]]
run = "go vet ./..."
timeout = "15m"

[[check]]
run = "go test ./..."
timeout = "30m"

# By default the first client on PATH codes and reviews, so each person can use their own.
# [roles]
# code = "claude"
# review = "claude"
"##]],
    );
}

#[test]
fn init_puts_the_worktrees_beside_the_checkout_where_a_tool_would_trip_over_them() {
    for (script, is_beside) in [
        (
            r#"echo '{"devDependencies": {"jest": "29"}}' > package.json"#,
            true,
        ),
        ("touch vitest.config.mts", true),
        ("touch eslint.config.js", true),
        (
            r#"mkdir api; echo '{"dependencies": {"express": "5"}}' > api/package.json"#,
            true,
        ),
        (r#"echo 'ignore: [".worktrees"]' > jest.config.js"#, false),
        (r#"echo '{"name": "majestic"}' > package.json"#, false),
    ] {
        let s = Sandbox::new();
        s.commit(script);
        s.sh("git agent init; git config agent.setup true");
        let name = s.repo.file_name().unwrap().to_str().unwrap();
        let expected = if is_beside {
            s.top.join(format!("{name}.worktrees/one"))
        } else {
            s.repo.join(".worktrees/one")
        };
        assert_eq!(
            s.sh("git agent add one"),
            expected.to_str().unwrap(),
            "{script}"
        );
        lacks(&s.sh("git agent doctor 2>&1"), "would");
    }
}

#[test]
fn without_any_setting_no_worktree_is_where_a_python_package_would_take_it() {
    let hatchling = "echo 'build-backend = \"hatchling.build\"' > pyproject.toml";
    for (script, is_beside) in [
        (hatchling.to_owned(), true),
        (
            format!("{hatchling}; printf '.worktrees/\\r\\n' > .gitignore"),
            false,
        ),
        ("echo 'global-include *.pyx' > MANIFEST.in".to_owned(), true),
        (
            "echo 'recursive-include src *.pyx' > MANIFEST.in".to_owned(),
            false,
        ),
    ] {
        let s = Sandbox::new();
        s.commit(&script);
        let path = s.sh("git agent add one");
        assert_eq!(
            !path.starts_with(&format!("{}/", s.repo.display())),
            is_beside,
            "{script}"
        );
    }
}
