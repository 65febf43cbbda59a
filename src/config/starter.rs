//! A first `.ithyno.toml`, from what a project's own files say about building and testing it.

use std::path::Path;

use crate::text;

/// One toolchain's commands.
struct Recipe {
    setup: Option<String>,
    checks: Vec<(String, String)>,
}

pub fn starter(root: &Path, agent: Option<&str>) -> String {
    let has = |name: &str| root.join(name).exists();
    let recipe = |setup: Option<&str>, checks: &[&str]| Recipe {
        setup: setup.map(String::from),
        checks: checks
            .iter()
            .map(|run| {
                (
                    run.trim_end_matches(" ./...").replace(" --workspace", ""),
                    (*run).to_owned(),
                )
            })
            .collect(),
    };
    let pytest = has("tests") || read(root, "pyproject.toml").contains("pytest");
    let mut recipes: Vec<_> = [
        has("Cargo.toml").then(|| recipe(None, &["cargo test --workspace"])),
        has("package.json").then(|| node(root)),
        (has("uv.lock") || read(root, "pyproject.toml").contains("[tool.uv")).then(|| {
            recipe(
                Some("uv sync"),
                if pytest { &["uv run pytest"] } else { &[] },
            )
        }),
        has("go.mod").then(|| recipe(Some("go mod download"), &["go vet ./...", "go test ./..."])),
    ]
    .into_iter()
    .flatten()
    .collect();
    let makefile = read(root, "Makefile");
    if recipes.iter().all(|recipe| recipe.checks.is_empty()) && !makefile.is_empty() {
        let target = ["test", "check"].into_iter().find(|name| {
            makefile
                .lines()
                .any(|it| it.starts_with(&format!("{name}:")))
        });
        recipes.push(recipe(
            None,
            &[&target.map_or("make".to_owned(), |target| format!("make {target}"))],
        ));
    }
    render(&recipes, agent)
}

fn read(root: &Path, name: &str) -> String {
    let file = std::fs::File::open(root.join(name)).ok();
    file.and_then(|file| text::read(file, name, text::MIB).ok())
        .unwrap_or_default()
}

fn node(root: &Path) -> Recipe {
    let package: serde_json::Value =
        serde_json::from_str(&read(root, "package.json")).unwrap_or_default();
    let uses = |tool: &str, lock: &str| {
        root.join(lock).exists()
            || package["packageManager"]
                .as_str()
                .is_some_and(|it| it.starts_with(tool))
    };
    let (tool, setup) = match () {
        () if uses("pnpm", "pnpm-lock.yaml") => ("pnpm", "pnpm install --frozen-lockfile"),
        () if uses("yarn", "yarn.lock") => ("yarn", "yarn install --frozen-lockfile"),
        () if root.join("package-lock.json").exists() => ("npm", "npm ci"),
        () => ("npm", "npm install --no-package-lock"),
    };
    // `npm init` writes a test script that only fails.
    let defined = |name: &&str| {
        package["scripts"][*name]
            .as_str()
            .is_some_and(|it| !it.contains("no test specified"))
    };
    let command = |name: &str| {
        if name == "test" {
            format!("{tool} test")
        } else {
            format!("{tool} run {name}")
        }
    };
    let checks = ["lint", "typecheck", "build", "test"]
        .into_iter()
        .filter(defined)
        .map(|name| (name.to_owned(), command(name)));
    Recipe {
        setup: Some(setup.to_owned()),
        checks: checks.collect(),
    }
}

fn render(recipes: &[Recipe], agent: Option<&str>) -> String {
    let setup: Vec<_> = recipes
        .iter()
        .filter_map(|recipe| recipe.setup.as_ref())
        .collect();
    let setup = if setup.is_empty() {
        "# setup = [\"./install-dependencies\"]".to_owned()
    } else {
        format!("setup = {setup:?}")
    };
    let check =
        |(name, run): &(String, String)| format!("[[check]]\nname = {name:?}\nrun = {run:?}\n");
    let checks: Vec<_> = recipes
        .iter()
        .flat_map(|recipe| &recipe.checks)
        .map(check)
        .collect();
    let checks = if checks.is_empty() {
        "# [[check]]\n# name = \"test\"\n# run = \"./run-tests\"\n".to_owned()
    } else {
        checks.join("\n")
    };
    let agent = agent.unwrap_or("claude");
    format!(
        "# Settings for git-agent. 'git agent --help' lists them all.\n\n\
         # Shell commands for each new worktree.\n{setup}\n\n\
         # A job is ready, and a merge lands, only if every check passes.\n{checks}\n\
         # By default the first client on PATH codes and reviews, so each person can use their own.\n\
         # [roles]\n# code = {agent:?}\n# review = {agent:?}\n"
    )
}
