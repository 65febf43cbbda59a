//! A worktree's log. It takes any amount of any bytes, and holds a bounded amount of plain text.

use std::fs::File;
use std::io::Write;
use std::time::Instant;

use super::StageContext;
use crate::cancel::TICK;
use crate::error::{AtPath, Result};
use crate::files;
use crate::job::Event;
use crate::process::{Stream, Watcher};
use crate::text::{self, KIB, MIB};

/// The log keeps this much of the start of one stage's output.
const HEAD_LIMIT: usize = 4 * MIB;
/// The log keeps this much of the end.
const TAIL_LIMIT: usize = 64 * KIB;
/// A failure's finding quotes this much of the end.
const QUOTE_LIMIT: usize = 6 * KIB;

pub struct Log<'a> {
    context: &'a StageContext<'a>,
    file: File,
    written: usize,
    /// How much has come since the start was full.
    overflow: usize,
    recent: Vec<u8>,
    reported: Option<Instant>,
}

impl<'a> Log<'a> {
    pub fn open(context: &'a StageContext) -> Result<Self> {
        let path = context.records.join("log");
        files::make_parent(&path)?;
        let file = File::options()
            .append(true)
            .create(true)
            .open(&path)
            .at(&path)?;
        Ok(Self {
            context,
            file,
            written: 0,
            overflow: 0,
            recent: Vec::new(),
            reported: None,
        })
    }

    pub fn heading(&mut self, words: &str) {
        self.flush_tail();
        let time = jiff::ZonedDateTime::now().strftime("%F %T").to_string();
        self.write(format!("== {time} {words}").as_bytes());
    }

    pub fn output(&mut self, bytes: &[u8]) {
        if self.written < HEAD_LIMIT {
            self.written += bytes.len();
            self.write(bytes);
        } else {
            self.overflow += bytes.len();
        }
        self.recent.extend_from_slice(last(bytes, TAIL_LIMIT));
        if self.recent.len() > 2 * TAIL_LIMIT {
            self.recent.drain(..self.recent.len() - TAIL_LIMIT);
        }
        if self.reported.is_none_or(|at| at.elapsed() > TICK) {
            self.reported = Some(Instant::now());
            let line = text::printable_bytes(last(bytes, KIB));
            let line = line
                .trim_end()
                .lines()
                .next_back()
                .unwrap_or_default()
                .trim();
            self.context.project.emit(Event::Activity {
                worktree: &self.context.subject,
                line,
            });
        }
    }

    pub fn last_words(&self) -> String {
        text::tail(text::printable_bytes(&self.recent).trim(), QUOTE_LIMIT)
    }

    fn flush_tail(&mut self) {
        let overflow = std::mem::take(&mut self.overflow);
        if overflow > TAIL_LIMIT {
            self.write(
                format!(
                    "[{} bytes of output are left out here]",
                    overflow - TAIL_LIMIT
                )
                .as_bytes(),
            );
        }
        let tail = last(&self.recent, overflow.min(TAIL_LIMIT)).to_vec();
        self.write(&tail);
    }

    /// A log that can't be written is no reason to end an agent's work.
    fn write(&mut self, bytes: &[u8]) {
        let mut text = text::printable_bytes(bytes);
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let _ = self.file.write_all(text.as_bytes());
    }
}

impl Watcher for Log<'_> {
    fn lines(&mut self, _: Stream, lines: &[u8]) {
        self.output(lines);
    }
}

impl Drop for Log<'_> {
    fn drop(&mut self) {
        self.flush_tail();
    }
}

fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}
