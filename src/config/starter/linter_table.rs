//! The table of linters and type checkers that `init` looks for.

use super::python;
use super::toolchains::Language::{self, Go, JavaScript, Php, Python, Ruby, Rust};
use super::toolchains::When;
use crate::config::folder::ProjectFolder;
use crate::config::folder::Sign::{self, Contains, File};
use crate::error::Result;

pub(super) struct Linter {
    pub language: Language,
    /// The package that provides it or, for Rust and Go, the program.
    pub package: &'static str,
    /// The commands that run it, each without its options. Messages use the first.
    pub commands: &'static [&'static str],
    /// It is set up if any of these is found, or if the project's CI runs it.
    pub signs: &'static [Sign],
    /// Candidates for its check, if the project has no command of its own. The first that applies is
    /// used.
    pub check: &'static [When],
}

impl Linter {
    /// Returns the word by which a line of CI would name the linter.
    pub fn program(&self) -> &'static str {
        self.commands[0]
            .trim_start_matches("cargo ")
            .split([' ', '-'])
            .next()
            .unwrap_or_default()
    }

    /// Returns whether the linter will be there once the package in `folder` is set up.
    pub fn is_available(&self, folder: &ProjectFolder) -> Result<bool> {
        let package = self.package;
        Ok(match self.language {
            JavaScript => folder
                .read("package.json")?
                .contains(&format!("\"{package}\":")),
            Python => python::provides(folder, package)?,
            Ruby => folder.read("Gemfile")?.contains(package),
            Php => folder.read("composer.json")?.contains(package),
            _ => which::which(package).is_ok(),
        })
    }
}

#[rustfmt::skip]
pub(super) const LINTERS: &[Linter] = &[
    Linter { language: Rust, package: "cargo-fmt", commands: &["cargo fmt"],
        signs: &[File("rustfmt.toml"), File(".rustfmt.toml")],
        check: &[When(&[], "cargo fmt --all --check")] },
    Linter { language: Rust, package: "cargo-clippy", commands: &["cargo clippy"],
        signs: &[File("clippy.toml"), File(".clippy.toml"), Contains("Cargo.toml", "lints.clippy")],
        check: &[When(&[], "cargo clippy --workspace --all-targets")] },
    Linter { language: JavaScript, package: "eslint", commands: &["eslint", "next lint", "ng lint", "xo"],
        signs: &[File("eslint.config.*"), File(".eslintrc*")],
        check: &[When(&[], "eslint .")] },
    Linter { language: JavaScript, package: "@biomejs/biome", commands: &["biome"],
        signs: &[File("biome.json*")],
        check: &[When(&[], "biome lint .")] },
    Linter { language: JavaScript, package: "oxlint", commands: &["oxlint"],
        signs: &[File(".oxlintrc.json")],
        check: &[When(&[], "oxlint")] },
    Linter { language: JavaScript, package: "typescript",
        commands: &["tsc", "tsgo", "vue-tsc", "svelte-check", "astro check", "nuxt typecheck", "nuxi typecheck"],
        signs: &[File("tsconfig.json")],
        check: &[When(&[], "tsc --noEmit")] },
    // Many projects format only some of their files, so these formatters have no check but the project's own.
    Linter { language: JavaScript, package: "prettier", commands: &["prettier"], signs: &[], check: &[] },
    Linter { language: JavaScript, package: "oxfmt", commands: &["oxfmt"], signs: &[], check: &[] },
    Linter { language: Python, package: "ruff", commands: &["ruff format"], signs: &[],
        check: &[When(&[], "ruff format --check")] },
    Linter { language: Python, package: "black", commands: &["black"], signs: &[],
        check: &[When(&[], "black --check .")] },
    Linter { language: Python, package: "pylint", commands: &["pylint"], signs: &[File(".pylintrc"), File("pylintrc")], check: &[] },
    Linter { language: Python, package: "pyrefly", commands: &["pyrefly check"], signs: &[File("pyrefly.toml")],
        check: &[When(&[], "pyrefly check")] },
    Linter { language: Python, package: "ruff", commands: &["ruff check"],
        signs: &[File("ruff.toml"), File(".ruff.toml"), Contains("pyproject.toml", "[tool.ruff")],
        check: &[When(&[], "ruff check --no-fix")] },
    Linter { language: Python, package: "flake8", commands: &["flake8"],
        signs: &[File(".flake8"), Contains("setup.cfg", "[flake8]"), Contains("tox.ini", "[flake8]")],
        check: &[When(&[], "flake8 --extend-exclude .venv")] },
    Linter { language: Python, package: "mypy", commands: &["mypy"],
        signs: &[File("mypy.ini"), File(".mypy.ini"), Contains("pyproject.toml", "[tool.mypy"), Contains("setup.cfg", "[mypy]")],
        check: &[
            When(&[Contains("pyproject.toml", "\nfiles = "), Contains("mypy.ini", "\nfiles")], "mypy"),
            When(&[File("src")], "mypy src"),
            When(&[], "mypy ."),
        ] },
    Linter { language: Python, package: "pyright", commands: &["pyright"],
        signs: &[File("pyrightconfig.json"), Contains("pyproject.toml", "[tool.pyright")],
        check: &[When(&[], "pyright")] },
    Linter { language: Python, package: "ty", commands: &["ty check"],
        signs: &[File("ty.toml"), Contains("pyproject.toml", "[tool.ty.")],
        check: &[When(&[], "ty check")] },
    Linter { language: Go, package: "golangci-lint", commands: &["golangci-lint"],
        signs: &[File(".golangci.*")],
        check: &[When(&[], "golangci-lint run")] },
    Linter { language: Go, package: "staticcheck", commands: &["staticcheck"],
        signs: &[File("staticcheck.conf")],
        check: &[When(&[], "staticcheck ./...")] },
    Linter { language: Go, package: "golint", commands: &["golint"], signs: &[], check: &[] },
    Linter { language: Go, package: "revive", commands: &["revive"], signs: &[File("revive.toml")], check: &[] },
    Linter { language: Ruby, package: "rubocop", commands: &["rubocop"],
        signs: &[File(".rubocop.yml")],
        check: &[When(&[], "rubocop")] },
    Linter { language: Php, package: "phpstan", commands: &["phpstan"],
        signs: &[File("phpstan*.neon*")],
        check: &[When(&[], "vendor/bin/phpstan analyse")] },
];
