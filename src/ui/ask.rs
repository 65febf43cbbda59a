//! Asks the user yes-or-no questions on the terminal.

use std::io::IsTerminal;

use super::live;
use crate::text;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum YesNo {
    Yes,
    No,
}

/// Returns whether there is a terminal on which to ask the user a question.
pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks a yes-or-no question. Returns `default` if there is no terminal or the reply is empty.
pub(super) fn ask(question: &str, default: YesNo) -> YesNo {
    if !can_ask() {
        return default;
    }
    let choices = match default {
        YesNo::Yes => "Y/n",
        YesNo::No => "y/N",
    };
    let mut typed = String::new();
    let read = live::suspend(|| {
        eprint!("{} [{choices}] ", text::printable(question));
        std::io::stdin().read_line(&mut typed)
    });
    match (read, typed.trim().chars().next()) {
        (Ok(0) | Err(_), _) => YesNo::No,
        (Ok(_), None) => default,
        (Ok(_), Some('y' | 'Y')) => YesNo::Yes,
        (Ok(_), Some(_)) => YesNo::No,
    }
}
