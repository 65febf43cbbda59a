//! A first `.ithyno.toml`, from what a project's own files say about building and testing it.

use std::path::Path;

use crate::error::Result;
use crate::files;
use crate::text::MIB;

/// The commands that a project's toolchains call for.
#[derive(Default)]
struct Recipe {
    setup: Vec<String>,
    /// Each is a name and a command.
    checks: Vec<(String, String)>,
}

impl Recipe {
    fn check(&mut self, name: &str, command: &str) {
        self.checks.push((name.to_owned(), command.to_owned()));
    }
}

pub fn starter(root: &Path, agent: Option<&str>) -> Result<String> {
    let has = |name: &str| root.join(name).exists();
    let mut recipe = Recipe::default();
    if has("Cargo.toml") {
        recipe.check("cargo test", "cargo test --workspace");
    }
    if has("package.json") {
        add_node(root, &mut recipe)?;
    }
    let pyproject = read(root, "pyproject.toml")?;
    if has("uv.lock") || pyproject.contains("[tool.uv") {
        recipe.setup.push("uv sync".to_owned());
        if has("tests") || pyproject.contains("pytest") {
            recipe.check("uv run pytest", "uv run pytest");
        }
    }
    if has("go.mod") {
        recipe.setup.push("go mod download".to_owned());
        recipe.check("go vet", "go vet ./...");
        recipe.check("go test", "go test ./...");
    }
    if recipe.checks.is_empty() && has("Makefile") {
        let command = make_command(&read(root, "Makefile")?);
        recipe.check(&command, &command);
    }
    Ok(render(&recipe, agent.unwrap_or("claude")))
}

/// Only a few plain words are looked for, so the encoding doesn't matter.
fn read(root: &Path, name: &str) -> Result<String> {
    let bytes = files::read(&root.join(name))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn make_command(makefile: &str) -> String {
    for target in ["test", "check"] {
        if makefile
            .lines()
            .any(|line| line.starts_with(&format!("{target}:")))
        {
            return format!("make {target}");
        }
    }
    "make".to_owned()
}

fn add_node(root: &Path, recipe: &mut Recipe) -> Result<()> {
    let content = files::read_text(&root.join("package.json"), "package.json", MIB)?;
    // With a broken file there are no scripts to find, and the setup command will say why.
    let package: serde_json::Value =
        serde_json::from_str(&content.unwrap_or_default()).unwrap_or_default();
    let manager = package["packageManager"].as_str().unwrap_or_default();
    let has = |name: &str| root.join(name).exists();
    let (tool, setup) = if has("pnpm-lock.yaml") || manager.starts_with("pnpm") {
        ("pnpm", "pnpm install --frozen-lockfile")
    } else if has("yarn.lock") || manager.starts_with("yarn") {
        ("yarn", "yarn install --frozen-lockfile")
    } else if has("package-lock.json") {
        ("npm", "npm ci")
    } else {
        ("npm", "npm install --no-package-lock")
    };
    recipe.setup.push(setup.to_owned());
    for name in ["lint", "typecheck", "build", "test"] {
        let Some(script) = package["scripts"][name].as_str() else {
            continue;
        };
        // `npm init` writes a test script that only fails.
        if script.contains("no test specified") {
            continue;
        }
        let verb = if name == "test" { "" } else { "run " };
        recipe.check(name, &format!("{tool} {verb}{name}"));
    }
    Ok(())
}

fn render(recipe: &Recipe, agent: &str) -> String {
    let setup = if recipe.setup.is_empty() {
        r#"# setup = ["./install-dependencies"]"#.to_owned()
    } else {
        format!("setup = {:?}", recipe.setup)
    };
    let mut checks = String::new();
    for (name, run) in &recipe.checks {
        checks += &format!("[[check]]\nname = {name:?}\nrun = {run:?}\n\n");
    }
    if checks.is_empty() {
        checks += "# [[check]]\n# name = \"test\"\n# run = \"./run-tests\"\n\n";
    }
    format!(
        "# Settings for git-agent. 'git agent --help' lists them all.\n\n\
         # Shell commands for each new worktree.\n{setup}\n\n\
         # A job with any flag, such as weakened tests or a committed key, waits for 'git agent approve'.\n\
         hold = true\n\n\
         # A job is ready, and a merge lands, only if every check passes.\n{checks}\
         # By default the first client on PATH codes and reviews, so each person can use their own.\n\
         # [roles]\n# code = {agent:?}\n# review = {agent:?}\n"
    )
}
