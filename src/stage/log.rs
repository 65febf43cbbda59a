//! A worktree's log. A stage may print any amount of arbitrary bytes, so the log keeps only the
//! start and the end of the output, as printable text.

use std::fs::File;
use std::io::Write;
use std::time::Instant;

use super::StageContext;
use crate::cancel::TICK;
use crate::error::{AtPath, Result};
use crate::files;
use crate::process::{OutputWatcher, Stream};
use crate::store::Event;
use crate::text::{self, KIB, MIB};

/// The log keeps this much of the start of one stage's output.
const HEAD_LIMIT: usize = 4 * MIB;
/// The log keeps this much of the end of one stage's output.
const TAIL_LIMIT: usize = 64 * KIB;
/// A failure's finding quotes this much of the end of the output.
const QUOTE_LIMIT: usize = 6 * KIB;

/// Starts each line that git-agent itself writes in a log.
const HEADING_MARK: &str = "== ";

/// One heading of a log, with the lines under it.
pub struct LogPart<'a> {
    /// `None` for the lines before the first heading, as in the end of a log.
    pub heading: Option<&'a str>,
    pub lines: Vec<&'a str>,
}

impl<'a> LogPart<'a> {
    pub fn all_in(log: &'a str) -> Vec<Self> {
        let mut parts: Vec<Self> = Vec::new();
        for line in log.lines() {
            let heading = line.strip_prefix(HEADING_MARK);
            match (heading, parts.last_mut()) {
                (Some(_), _) => parts.push(Self {
                    heading,
                    lines: Vec::new(),
                }),
                (None, Some(part)) => part.lines.push(line),
                (None, None) => parts.push(Self {
                    heading,
                    lines: vec![line],
                }),
            }
        }
        parts
    }
}

/// Appends one stage's output to the worktree's log file.
pub struct Log<'a> {
    context: &'a StageContext<'a>,
    file: File,
    written: usize,
    /// How many bytes have arrived since `HEAD_LIMIT` was reached.
    overflow: usize,
    /// The latest output, from which the tail and a failure's quotation are taken.
    recent: Vec<u8>,
    /// When the last activity event was emitted.
    last_activity_event: Option<Instant>,
}

impl<'a> Log<'a> {
    pub fn open(context: &'a StageContext) -> Result<Self> {
        let path = context.records_dir.join("log");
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
            last_activity_event: None,
        })
    }

    /// Writes a timestamped line from git-agent itself, after any output that is still buffered.
    pub fn heading(&mut self, words: &str) {
        self.flush_tail();
        let time = jiff::ZonedDateTime::now().strftime("%F %T").to_string();
        self.write(format!("{HEADING_MARK}{time} {words}").as_bytes());
    }

    /// Records output of the stage, and now and then emits its last line as progress.
    pub fn output(&mut self, bytes: &[u8]) {
        if self.written < HEAD_LIMIT {
            self.written += bytes.len();
            self.write(bytes);
        } else {
            self.overflow += bytes.len();
        }
        self.recent.extend_from_slice(last_bytes(bytes, TAIL_LIMIT));
        if self.recent.len() > 2 * TAIL_LIMIT {
            self.recent.drain(..self.recent.len() - TAIL_LIMIT);
        }
        if self
            .last_activity_event
            .is_none_or(|at| at.elapsed() > TICK)
        {
            self.last_activity_event = Some(Instant::now());
            let line = text::printable_bytes(last_bytes(bytes, KIB));
            let line = line
                .trim_end()
                .lines()
                .next_back()
                .unwrap_or_default()
                .trim();
            self.context.project.emit(Event::Activity {
                worktree: &self.context.event_subject,
                line,
            });
        }
    }

    /// Returns the end of the output so far, for quoting in a failure.
    pub fn output_tail(&self) -> String {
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
        let tail = last_bytes(&self.recent, overflow.min(TAIL_LIMIT)).to_vec();
        self.write(&tail);
    }

    /// Appends `bytes` as printable text. Errors are ignored, since an unwritable log should not
    /// stop an agent's work.
    fn write(&mut self, bytes: &[u8]) {
        let mut text = text::printable_bytes(bytes);
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let _ = self.file.write_all(text.as_bytes());
    }
}

impl OutputWatcher for Log<'_> {
    fn lines(&mut self, _: Stream, lines: &[u8]) {
        self.output(lines);
    }
}

impl Drop for Log<'_> {
    fn drop(&mut self) {
        self.flush_tail();
    }
}

fn last_bytes(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}

impl StageContext<'_> {
    /// Writes a timestamped message from git-agent itself to the worktree's log.
    pub fn log_message(&self, line: &str) -> Result<()> {
        Log::open(self)?.heading(line);
        Ok(())
    }
}
