//! The table of toolchains that `init` detects, with the setup and checks for each.

use crate::config::folder::ProjectFolder;
use crate::config::folder::Sign::{self, Contains, File};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    C,
    DotNet,
    Go,
    Java,
    JavaScript,
    Php,
    Python,
    Ruby,
    Rust,
}

impl Language {
    /// Whether the test command of a workspace covers every member, whatever its folder is called.
    pub fn tests_all_members(self) -> bool {
        !matches!(self, Self::JavaScript | Self::Python)
    }
}

/// A command or pattern that applies if any of the signs is found. With no signs, it always
/// applies.
pub(super) struct When(pub &'static [Sign], pub &'static str);

impl ProjectFolder {
    /// Returns the value of each choice whose condition the project meets, in order.
    pub(super) fn applicable(&self, choices: &[When]) -> Result<Vec<&'static str>> {
        let mut found = Vec::new();
        for When(signs, words) in choices {
            if signs.is_empty() || self.has_any_sign(signs)? {
                found.push(*words);
            }
        }
        Ok(found)
    }

    pub(super) fn first_applicable(&self, choices: &[When]) -> Result<Option<&'static str>> {
        Ok(self.applicable(choices)?.into_iter().next())
    }
}

/// Where a project defines its scripts: the JSON file, the key in that file, and the command that
/// runs a script.
pub(super) struct Scripts(pub &'static str, pub &'static str, pub &'static str);

pub(super) enum PythonInstaller {
    Pip,
    Uv,
}

/// How to detect one toolchain, and the settings to suggest for it.
pub(super) struct Toolchain {
    /// Only one toolchain is used for each language: the first in `TOOLCHAINS` that is detected.
    pub language: Language,
    /// The toolchain is detected if any of these is found.
    pub signs: &'static [Sign],
    /// Candidates for the `setup` command. The first that applies is used.
    pub setup: &'static [When],
    /// A prefix for every check, so that it finds what `setup` has installed.
    pub prefix: &'static str,
    /// A prefix for a linter that is run directly, and not by one of the project's scripts.
    pub launcher: &'static str,

    pub scripts: Option<Scripts>,
    pub lint: Option<&'static str>,
    /// Candidates for the test command, if the project has no test script. The first that applies
    /// is used.
    pub test: &'static [When],
    /// Patterns for the `warm` setting. All that apply are used.
    pub warm: &'static [When],
    /// Whether a `test` target of `just` or `make` is preferred to the candidates in `test`.
    pub prefers_task_runner: bool,
    /// The installer whose options depend on the project's lists of dependencies.
    pub installer: Option<PythonInstaller>,
}

const DEFAULTS: Toolchain = Toolchain {
    language: Language::C,
    signs: &[],
    setup: &[],
    prefix: "",
    launcher: "",

    scripts: None,
    lint: None,
    test: &[],
    warm: &[],
    prefers_task_runner: true,
    installer: None,
};

/// The defaults for JavaScript toolchains. `warm` leaves out build output such as `dist/`, because
/// a stale copy of it could be used in place of the source.
const JAVASCRIPT: Toolchain = Toolchain {
    language: Language::JavaScript,
    launcher: "npx --no -- ",

    warm: &[
        When(&[Contains(".gitignore", ".next")], ".next/"),
        When(&[Contains(".gitignore", ".turbo")], ".turbo/"),
        When(&[Contains(".gitignore", "tsbuildinfo")], "*.tsbuildinfo"),
        When(&[Contains(".gitignore", "coverage")], "/coverage/"),
        When(&[Contains(".gitignore", ".nyc_output")], ".nyc_output/"),
    ],
    ..DEFAULTS
};

const PYTHON: Toolchain = Toolchain {
    language: Language::Python,

    test: &[
        When(
            &[
                File("pytest.ini"),
                File("conftest.py"),
                Contains("pyproject.toml", "pytest"),
                Contains("requirements.txt", "pytest"),
            ],
            "pytest",
        ),
        When(&[File("manage.py")], "python manage.py test"),
        When(
            &[
                File("tests"),
                File("test"),
                Contains("setup.cfg", "pytest"),
                Contains("tox.ini", "pytest"),
            ],
            "pytest",
        ),
    ],
    warm: &[
        When(&[Contains(".gitignore", ".coverage")], ".coverage"),
        When(&[Contains(".gitignore", ".hypothesis")], ".hypothesis/"),
    ],
    ..DEFAULTS
};

pub(super) const TOOLCHAINS: &[Toolchain] = &[
    Toolchain {
        language: Language::Rust,
        signs: &[File("Cargo.toml")],
        // Fetch git dependencies in `setup`, the only stage with credentials for private ones.
        setup: &[When(
            &[Contains("Cargo.lock", "git+")],
            "cargo fetch --locked",
        )],
        test: &[When(&[], "cargo test --workspace")],
        ..DEFAULTS
    },
    Toolchain {
        signs: &[
            File("bun.lock"),
            File("bun.lockb"),
            Contains("package.json", "\"bun@"),
        ],
        setup: &[When(&[], "bun install --frozen-lockfile")],
        scripts: Some(Scripts("package.json", "scripts", "bun run")),
        launcher: "bun run ",
        test: &[When(
            &[File("test"), File("tests"), File("*.test.ts")],
            "bun test",
        )],
        ..JAVASCRIPT
    },
    Toolchain {
        signs: &[File("pnpm-lock.yaml"), Contains("package.json", "\"pnpm@")],
        setup: &[
            When(&[File("pnpm-lock.yaml")], "pnpm install --frozen-lockfile"),
            When(&[], "pnpm install --no-lockfile"),
        ],
        scripts: Some(Scripts("package.json", "scripts", "pnpm run")),
        launcher: "pnpm exec ",
        ..JAVASCRIPT
    },
    Toolchain {
        signs: &[File("yarn.lock"), Contains("package.json", "\"yarn@")],
        setup: &[
            When(&[File(".yarnrc.yml")], "yarn install --immutable"),
            When(&[], "yarn install --frozen-lockfile"),
        ],
        scripts: Some(Scripts("package.json", "scripts", "yarn")),
        launcher: "yarn ",
        ..JAVASCRIPT
    },
    Toolchain {
        signs: &[File("package-lock.json"), File("npm-shrinkwrap.json")],
        setup: &[When(&[], "npm ci")],
        scripts: Some(Scripts("package.json", "scripts", "npm run")),
        ..JAVASCRIPT
    },
    Toolchain {
        signs: &[File("deno.json"), File("deno.jsonc"), File("deno.lock")],
        setup: &[When(&[], "deno install")],
        scripts: Some(Scripts("deno.json", "tasks", "deno task")),
        test: &[
            When(&[Contains("deno.jsonc", "\"test\": \"")], "deno task test"),
            When(&[], "deno test --allow-all"),
        ],
        ..JAVASCRIPT
    },
    Toolchain {
        signs: &[File("package.json")],
        setup: &[When(&[], "npm install --no-package-lock")],
        scripts: Some(Scripts("package.json", "scripts", "npm run")),
        ..JAVASCRIPT
    },
    Toolchain {
        signs: &[File("uv.lock"), Contains("pyproject.toml", "[tool.uv")],
        setup: &[When(&[], "uv sync")],
        prefix: "uv run ",
        installer: Some(PythonInstaller::Uv),
        ..PYTHON
    },
    Toolchain {
        signs: &[
            File("poetry.lock"),
            Contains("pyproject.toml", "[tool.poetry"),
        ],
        // Keep the virtualenv in the worktree. Anywhere else, it would outlive the worktree.
        setup: &[When(
            &[],
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install",
        )],
        prefix: "poetry run ",
        ..PYTHON
    },
    Toolchain {
        signs: &[
            File("pyproject.toml"),
            File("setup.py"),
            File("requirements.txt"),
        ],
        setup: &[When(&[], "python3 -m venv .venv")],
        prefix: ". .venv/bin/activate && ",
        installer: Some(PythonInstaller::Pip),
        ..PYTHON
    },
    Toolchain {
        language: Language::Go,
        signs: &[File("go.mod")],
        setup: &[When(&[], "go mod download")],
        lint: Some("go vet ./..."),
        test: &[When(&[], "go test ./...")],
        ..DEFAULTS
    },
    Toolchain {
        language: Language::Java,
        signs: &[File("pom.xml")],
        test: &[
            When(&[File("mvnw")], "./mvnw --batch-mode test"),
            When(&[], "mvn --batch-mode test"),
        ],
        warm: &[When(&[], "target/")],
        ..DEFAULTS
    },
    Toolchain {
        language: Language::Java,
        signs: &[
            File("build.gradle"),
            File("build.gradle.kts"),
            File("settings.gradle"),
            File("settings.gradle.kts"),
        ],
        test: &[
            When(&[File("gradlew")], "./gradlew check"),
            When(&[], "gradle check"),
        ],
        warm: &[
            When(&[], "build/"),
            When(&[], ".gradle/"),
            When(&[Contains(".gitignore", ".kotlin")], ".kotlin/"),
        ],
        ..DEFAULTS
    },
    Toolchain {
        language: Language::C,
        signs: &[File("CMakeLists.txt")],
        setup: &[When(&[], "cmake -B _build && echo '*' > _build/.gitignore")],
        test: &[When(
            &[],
            "cmake --build _build && ctest --test-dir _build --output-on-failure --no-tests=error",
        )],
        warm: &[When(&[], "/_build/")],
        // A Makefile in a CMake project is either another way to build, or CMake's own output.
        prefers_task_runner: false,
        ..DEFAULTS
    },
    Toolchain {
        language: Language::Ruby,

        signs: &[File("Gemfile")],
        setup: &[When(&[], "bundle install")],
        prefix: "bundle exec ",
        test: &[
            When(&[File(".rspec"), File("spec")], "rspec"),
            When(&[File("bin/rails")], "rails test"),
            When(
                &[
                    Contains("Rakefile", "TestTask"),
                    Contains("Rakefile", ":test"),
                    File("test/test_helper.rb"),
                ],
                "rake test",
            ),
        ],
        ..DEFAULTS
    },
    Toolchain {
        language: Language::Php,

        signs: &[File("composer.json")],
        setup: &[When(&[], "composer install --no-interaction")],
        scripts: Some(Scripts("composer.json", "scripts", "composer run-script")),
        test: &[When(
            &[
                File("phpunit.xml"),
                File("phpunit.xml.dist"),
                File("phpunit.dist.xml"),
            ],
            "vendor/bin/phpunit",
        )],
        warm: &[When(&[], ".phpunit*.cache")],
        ..DEFAULTS
    },
    Toolchain {
        language: Language::DotNet,
        signs: &[
            File("*.sln"),
            File("*.slnx"),
            File("*.csproj"),
            File("*.fsproj"),
        ],
        setup: &[When(&[], "dotnet restore")],
        test: &[When(&[], "dotnet test")],
        warm: &[When(&[], "bin/"), When(&[], "obj/")],
        ..DEFAULTS
    },
];
