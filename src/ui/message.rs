//! A message for the user, with a severity and an optional hint. The command line prints it, the
//! board shows its first line, and the MCP server returns it as plain text.

use std::fmt::Display;

use super::live::is_quiet;
use super::output::{self, print_to_stderr};
use super::{PLAIN, RED, YELLOW};
use crate::config::SensitiveSettings;
use crate::error::{self, Report};
use crate::text;

#[derive(Clone, Copy, PartialEq)]
enum MessageKind {
    /// What a command has done. Only this kind goes to standard output; the others go to standard
    /// error.
    Result,
    Progress,
    Warning,
    Error,
    Fatal,
}

#[must_use]
pub struct UserMessage {
    kind: MessageKind,
    text: String,
    hint: Option<String>,
}

impl UserMessage {
    fn new(kind: MessageKind, text: impl Display) -> Self {
        Self {
            kind,
            text: text.to_string(),
            hint: None,
        }
    }

    fn of_report(kind: MessageKind, report: &Report) -> Self {
        Self {
            kind,
            text: format!("{report:#}"),
            hint: hint_for(report),
        }
    }

    pub fn result(text: impl Display) -> Self {
        Self::new(MessageKind::Result, text)
    }

    pub fn progress(text: impl Display) -> Self {
        Self::new(MessageKind::Progress, text)
    }

    pub(super) fn warning(text: impl Display) -> Self {
        Self::new(MessageKind::Warning, text)
    }

    pub(super) fn failure(text: impl Display) -> Self {
        Self::new(MessageKind::Error, text)
    }

    /// Makes a warning from an error that does not stop the command.
    pub(super) fn warning_from(report: &Report) -> Self {
        Self::of_report(MessageKind::Warning, report)
    }

    pub fn error(report: &Report) -> Self {
        Self::of_report(MessageKind::Error, report)
    }

    pub(super) fn fatal(report: &Report) -> Self {
        Self::of_report(MessageKind::Fatal, report)
    }

    /// Prefixes the text with `subject` and a colon.
    pub(super) fn about(mut self, subject: impl Display) -> Self {
        self.text = format!("{subject}: {}", self.text);
        self
    }

    pub(super) fn with_hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    fn label(&self) -> &'static str {
        match self.kind {
            MessageKind::Result | MessageKind::Progress => "",
            MessageKind::Warning => "warning: ",
            MessageKind::Error => "error: ",
            MessageKind::Fatal => "fatal: ",
        }
    }

    /// Returns whether this is a warning or an error.
    pub fn is_warning_or_error(&self) -> bool {
        !matches!(self.kind, MessageKind::Result | MessageKind::Progress)
    }

    /// Returns the whole message, including its label and hint, without colour.
    pub fn plain(&self) -> String {
        format!("{}{}", self.label(), self.without_label())
    }

    pub fn without_label(&self) -> String {
        let hint = self
            .hint
            .as_ref()
            .map(|hint| format!("\n{}", text::prefixed("hint: ", hint)));
        text::printable(&format!("{}{}", self.text, hint.unwrap_or_default()))
    }

    pub fn first_line(&self) -> String {
        format!("{}{}", self.label(), text::title(&self.text, 500))
    }

    /// Prints the message and its hint. With `--quiet`, only warnings and errors are printed.
    pub fn print(&self) {
        match self.kind {
            MessageKind::Result | MessageKind::Progress if is_quiet() => return,
            MessageKind::Result => {
                // Ignore a closed pipe, so that the command still finishes its work.
                let _ = super::output::print(&self.text);
            }
            MessageKind::Progress => print_to_stderr(PLAIN, "", &self.text),
            MessageKind::Warning => print_to_stderr(YELLOW, self.label(), &self.text),
            MessageKind::Error | MessageKind::Fatal => {
                print_to_stderr(RED, self.label(), &self.text)
            }
        }
        if let Some(hint) = &self.hint {
            output::hint(hint);
        }
    }
}

fn hint_for(report: &Report) -> Option<String> {
    if let Some(untrusted) = report.downcast_ref::<SensitiveSettings>() {
        let base = text::shell_quoted(&untrusted.base.to_string());
        return Some(format!(
            "if they are safe to run: git agent trust --base {base}"
        ));
    }
    error::hint_of(report).map(String::from)
}
