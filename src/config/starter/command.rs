//! What `init` can tell from the words of a shell command: which programs it runs, and whether it is
//! fit to be a check.

/// One program with its arguments, from a script or a recipe.
#[derive(Clone, PartialEq)]
pub(super) struct SimpleCommand(pub Vec<String>);

/// Why a command can't be a check.
#[derive(Clone, Copy, PartialEq)]
pub enum Unfit {
    /// It watches for changes or serves, and so never ends.
    NeverEnds,
    /// It fixes what it finds, and so passes on code that it should refuse.
    RewritesFiles,
}

/// Words that come before the program, and only start it.
const LAUNCHERS: [&str; 8] = [
    "bunx",
    "c8",
    "cross-env",
    "env",
    "exec",
    "npx",
    "nyc",
    "time",
];

/// Each entry is a program or an option, or a program and one of its arguments.
#[rustfmt::skip]
const NEVER_ENDS: &[&str] = &[
    "--watch", "--watch=true", "--watchAll", "--watchAll=true", "--watch-all", "--looponfail", "--ui",
    "entr", "nodemon", "ptw", "pytest-watch", "watchexec", "cargo-watch", "bacon",
    "http-server", "live-server", "webpack-dev-server", "runserver", "uvicorn",
    "cargo watch", "vitest watch", "vitest dev", "cypress open", "ng test", "ng serve", "next dev", "next start",
    "vite dev", "vite serve", "vite preview", "webpack serve", "mkdocs serve",
    "ava -w", "mocha -w", "rollup -w", "tsc -w", "vitest -w", "webpack -w",
];
const ENDS_AFTER_ALL: [&str; 2] = ["--watch=false", "--no-watch"];

#[rustfmt::skip]
const REWRITES: &[&str] = &[
    "--fix", "--write", "--apply", "--autocorrect", "prettier -w", "gofmt -w", "goimports -w", "go fmt", "go mod tidy",
    "rubocop -a",
];
/// The formatters that rewrite files unless they are given one of `CHECK_OPTIONS`.
const FORMATTERS: [&str; 5] = ["black", "cargo fmt", "deno fmt", "oxfmt", "ruff format"];
const CHECK_OPTIONS: [&str; 3] = ["--check", "--diff", "--list-different"];

impl SimpleCommand {
    /// Splits a script into its commands. A line that a shell couldn't split is left out.
    pub fn all_in(script: &str) -> Vec<Self> {
        let mut commands = Vec::new();
        for line in script.lines() {
            // `make` and `just` give `@` and `-` a meaning at the start of a line.
            let line = line.trim().trim_start_matches(['@', '-']);
            let words = shlex::split(&line.replace(';', " ; ")).unwrap_or_default();
            for words in words.split(|word| ["&&", "||", "|", ";"].contains(&word.as_str())) {
                let is_preamble =
                    |word: &&String| word.contains('=') || LAUNCHERS.contains(&word.as_str());
                let words: Vec<_> = words.iter().skip_while(is_preamble).cloned().collect();
                commands.extend((!words.is_empty()).then_some(Self(words)));
            }
        }
        commands
    }

    pub fn program(&self) -> &str {
        self.0.first().map_or("", |word| file_name(word))
    }

    /// Returns whether the command has each of these words, in this order.
    pub fn has(&self, wanted: &str) -> bool {
        let mut words = self.0.iter().map(|word| file_name(word));
        wanted
            .split(' ')
            .all(|wanted| words.any(|word| word == wanted))
    }

    pub fn has_any(&self, choices: &[&str]) -> bool {
        choices.iter().any(|wanted| self.has(wanted))
    }

    pub fn unfit(&self) -> Option<Unfit> {
        if self.has_any(NEVER_ENDS) && !self.has_any(&ENDS_AFTER_ALL) {
            Some(Unfit::NeverEnds)
        } else if self.has_any(REWRITES) && !self.has("-diff")
            || self.has_any(&FORMATTERS) && !self.has_any(&CHECK_OPTIONS)
        {
            Some(Unfit::RewritesFiles)
        } else {
            None
        }
    }
}

/// Returns the last part of a word such as `bin/black` or `${PREFIX}black`.
fn file_name(word: &str) -> &str {
    word.rsplit(['/', '}']).next().unwrap_or(word)
}
