//! The templates in `prompts/`, which hold all the prose that agents are given.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::error::Result;

macro_rules! templates {
    ($($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!("prompts/", $name)))),+]
    };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).keep_trailing_newline(true);
    environment.set_syntax(syntax.build().expect("the delimiters are the defaults"));
    // A misspelt name is an error, and not a part that is silently left out.
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, source) in templates![
        "code.md",
        "conflict.md",
        "flag.md",
        "judge.md",
        "plan.md",
        "resume.md",
        "review.md",
        "sections/attempts.md",
        "sections/change.md",
        "sections/claims.md",
        "sections/commits.md",
        "sections/dependencies.md",
        "sections/diff.md",
        "sections/earlier.md",
        "sections/evidence.md",
        "sections/findings.md",
        "sections/flags.md",
        "sections/handoff.md",
        "sections/instructions.md",
        "sections/memory.md",
        "sections/neighbours.md",
        "sections/plan.md",
        "sections/summary.md",
        "sections/task.md",
        "sections/verdict.md",
        "sections/worktree.md",
        "verify.md",
    ] {
        environment
            .add_template(name, source)
            .expect("the tests render every template");
    }
    environment
});

pub(super) fn render(name: &str, values: impl Serialize) -> Result<String> {
    Ok(TEMPLATES.get_template(name)?.render(Serde(values))?)
}
