//! Follows Codex's "rollout" files, its own record of each conversation. Its events give tokens only
//! at the end of a turn that succeeds, and never a subagent's tokens or the subscription's windows.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::{Transcript, Usage, UsageWindow, codex};
use crate::files;
use crate::text::MIB;

/// A longer line is skipped in pieces. The lines that matter are short.
const LINE_LIMIT: u64 = MIB as u64;

/// What has been read of one conversation's file.
#[derive(Default)]
pub(super) struct Rollout {
    path: Option<PathBuf>,
    offset: u64,
    /// The conversation's totals.
    usage: Usage,
    windows: Vec<UsageWindow>,
}

/// Brings the transcript's usage and windows up to date. A file that can't be read, as with
/// `--ephemeral`, leaves them as the events have them.
pub(super) fn read(transcript: &mut Transcript) {
    let Some(session) = &transcript.session else {
        return;
    };
    let own = transcript.rollouts.entry(session.clone()).or_default();
    own.read_new_lines(session);
    if own.usage.input_tokens > transcript.usage.input_tokens {
        transcript.usage = own.usage;
    }
    transcript.windows = own.windows.clone();

    transcript.subagent_usage = Usage::default();
    for id in transcript.subagents.iter().filter(|id| *id != session) {
        let rollout = transcript.rollouts.entry(id.clone()).or_default();
        rollout.read_new_lines(id);
        transcript.subagent_usage += rollout.usage;
    }
}

impl Rollout {
    fn read_new_lines(&mut self, id: &str) -> Option<()> {
        if self.path.is_none() {
            self.path = find(id);
        }
        // The agent can write this folder, and opening a pipe there would block.
        let path = self.path.as_ref().filter(|path| path.is_file())?;
        let mut reader = BufReader::new(File::open(path).ok()?);
        reader.seek(SeekFrom::Start(self.offset)).ok()?;
        loop {
            let mut line = Vec::new();
            let length = reader
                .by_ref()
                .take(LINE_LIMIT)
                .read_until(b'\n', &mut line)
                .ok()? as u64;
            if !line.ends_with(b"\n") && length < LINE_LIMIT {
                return Some(());
            }
            self.offset += length;
            if let Ok(record) = serde_json::from_slice::<Value>(&line)
                && record["payload"]["type"] == "token_count"
            {
                self.read_count(&record["payload"]);
            }
        }
    }

    fn read_count(&mut self, count: &Value) {
        let totals = &count["info"]["total_token_usage"];
        if totals.is_object() {
            self.usage = codex::usage_of(totals);
        }
        let windows = ["primary", "secondary"].map(|name| window_of(&count["rate_limits"][name]));
        if windows.iter().any(Option::is_some) {
            self.windows = windows.into_iter().flatten().collect();
        }
    }
}

fn window_of(reported: &Value) -> Option<UsageWindow> {
    Some(UsageWindow {
        minutes: reported["window_minutes"].as_u64()?,
        used_percent: reported["used_percent"].as_f64()?,
        resets_at: Timestamp::from_second(reported["resets_at"].as_i64()?).ok()?,
    })
}

/// Finds a conversation's file, which is in a folder for the local day on which it began. Its id is
/// a UUID of version 7, whose first twelve digits are that moment in milliseconds.
fn find(id: &str) -> Option<PathBuf> {
    let milliseconds = i64::from_str_radix(id.replace('-', "").get(..12)?, 16).ok()?;
    let began = Timestamp::from_millisecond(milliseconds)
        .ok()?
        .to_zoned_datetime(TimeZone::system());
    let day = codex::folder().join(began.strftime("sessions/%Y/%m/%d").to_string());
    let ending = format!("{id}.jsonl");
    files::children(&day)
        .ok()?
        .into_iter()
        .find(|file| files::name(file).ends_with(&ending))
}
