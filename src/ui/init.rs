//! Prints what `git agent init` has written, and what its checks leave out.

use super::UserMessage;
use super::ask::{YesNo, ask};
use super::output::suggest;
use crate::config::{FILE, Gap, StarterSettings, Unfit};
use crate::ops::{Initialised, Written};
use crate::text;

pub fn initialised(outcome: &Initialised) {
    for (name, written) in &outcome.files {
        match written {
            Written::New => UserMessage::result(format!("Wrote {name}")).print(),
            Written::Kept => {
                UserMessage::result(format!("Kept {name}, which already exists")).print()
            }
        }
        if name == FILE
            && let Some(starter) = &outcome.starter
        {
            describe_starter(starter);
        }
    }
    if !outcome.has_agent {
        let warning = "none of claude, codex, gemini and opencode is on PATH; install one, or \
                       define your own under [agents]";
        UserMessage::warning(warning).print();
    }
    if let Some(socket) = &outcome.docker_socket {
        UserMessage::warning(
            "the tests seem to start containers, and the guard keeps Docker's socket from them",
        )
        .with_hint(format!(
            "to allow it, which lets agents do whatever Docker can: git config --add \
             agent.writable {}",
            text::shell_quoted_path(socket)
        ))
        .print();
    }
    if let Some(caution) = &outcome.caution {
        super::doctor::warning(caution).print();
    }
    super::doctor::name_acp_agents(&outcome.acp_agents);
    suggest("start a job: git agent run <id> -m '<task>'");
}

fn describe_starter(starter: &StarterSettings) {
    for command in &starter.setup {
        UserMessage::result(format!("    setup: {command}")).print();
    }
    for command in starter.checks() {
        UserMessage::result(format!("    check: {command}")).print();
    }
    if let Some(hazard) = starter.hazards.first() {
        let why = super::doctor::describe_hazard(*hazard);
        UserMessage::result(format!(
            "The worktrees go beside the checkout. Otherwise {why}."
        ))
        .print();
    }
    describe_gaps(&starter.gaps);
    let advice = format!("add a [[check]] to {FILE}, and try it with 'git agent doctor --checks'");
    if !starter.has_checks() {
        UserMessage::warning(
            "found no check for this project, so nothing will test the agents' work",
        )
        .with_hint(advice)
        .print();
    } else if !starter.has_tests() {
        UserMessage::warning("found no check that runs tests")
            .with_hint(advice)
            .print();
    } else {
        suggest(&format!(
            "those are guesses: try them with 'git agent doctor --checks', and commit {FILE}"
        ));
    }
}

fn describe_gaps(gaps: &[Gap]) {
    let mut untested = Vec::new();
    let mut only_in_ci = Vec::new();
    let mut outside_product = Vec::new();
    let mut workflows = Vec::new();
    for gap in gaps {
        let warning = match gap {
            Gap::Untested(folder) => {
                untested.push(format!("{folder}/"));
                continue;
            }
            Gap::OutsideProduct(folder) => {
                outside_product.push(format!("{folder}/"));
                continue;
            }
            Gap::Unfit(command, Unfit::NeverEnds) => {
                format!("left out '{command}', which watches or serves, and so never ends")
            }
            Gap::Unfit(command, Unfit::RewritesFiles) => {
                format!("left out '{command}', which rewrites files")
            }
            Gap::OnlyInCi(command) => {
                only_in_ci.push(format!("'{command}'"));
                continue;
            }
            Gap::ForeignWorkflow(name) => {
                workflows.push(name);
                continue;
            }
            Gap::TestFolder(name) => format!("left out {name}/, for which no command was found"),
            Gap::OptionalFeatures => "left out the optional features that CI builds; 'cargo test' \
                                      takes them with --features"
                .to_owned(),
            Gap::LinterNotRun(name) => {
                format!("left out {name}, which is set up, but for which no command was found")
            }
            Gap::Service(name) => {
                format!("the tests seem to need {name}, which 'setup' doesn't provide")
            }
            Gap::LinterNotInstalled(name) => {
                format!("left out {name}, which the project uses but a new worktree would not have")
            }
        };
        UserMessage::warning(warning).print();
    }
    if !only_in_ci.is_empty() {
        UserMessage::warning(format!(
            "left out {}, which CI runs too",
            text::listed(only_in_ci)
        ))
        .print();
    }
    if !workflows.is_empty() {
        let names = text::listed(workflows);
        UserMessage::warning(format!(
            "left out {names}, which CI takes from another repository"
        ))
        .print();
    }
    if !untested.is_empty() {
        UserMessage::warning(format!("found no tests for {}", text::listed(untested))).print();
    }
    if !outside_product.is_empty() {
        UserMessage::warning(format!(
            "left out the packages in {}, which don't look like part of the product",
            text::listed(outside_product)
        ))
        .print();
    }
}

/// Asks whether to write the detected setup and checks to the settings file.
pub fn ask_to_use_checks(starter: &StarterSettings) -> bool {
    let setup = starter
        .setup
        .iter()
        .map(|command| format!("\n    setup: {command}"));
    let checks = starter
        .checks()
        .map(|command| format!("\n    check: {command}"));
    let commands: String = setup.chain(checks).collect();
    let question = format!(
        "No checks are set up, and the project seems to have these:{commands}\nWrite them to \
         {FILE}, and use them?"
    );
    ask(&question, YesNo::Yes) == YesNo::Yes
}

pub fn wrote_settings() {
    UserMessage::result(format!("Wrote {FILE}")).print();
}
