//! Follows Codex's "rollout" files, its own record of each conversation. Its events give tokens only
//! at the end of a turn that succeeds, and never a subagent's tokens or the subscription's windows.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::usage::sum;
use super::{Usage, UsageWindow};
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
    pub usage: Usage,
    pub windows: Vec<UsageWindow>,
}

impl Rollout {
    pub fn read_new_lines(&mut self, codex_home: &Path, id: &str) -> Option<()> {
        if self.path.is_none() {
            self.path = find(codex_home, id);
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
            self.usage = usage_of(totals);
        }
        let windows = ["primary", "secondary"].map(|name| window_of(&count["rate_limits"][name]));
        if windows.iter().any(Option::is_some) {
            self.windows = windows.into_iter().flatten().collect();
        }
    }
}

pub(super) fn usage_of(counts: &Value) -> Usage {
    Usage {
        input_tokens: sum(counts, &["input_tokens"]),
        cached_tokens: sum(counts, &["cached_input_tokens"]),
        output_tokens: sum(counts, &["output_tokens"]),
        cost_usd: None,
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
fn find(codex_home: &Path, id: &str) -> Option<PathBuf> {
    let milliseconds = i64::from_str_radix(id.replace('-', "").get(..12)?, 16).ok()?;
    let began = Timestamp::from_millisecond(milliseconds)
        .ok()?
        .to_zoned_datetime(TimeZone::system());
    let day = codex_home.join(began.strftime("sessions/%Y/%m/%d").to_string());
    let ending = format!("{id}.jsonl");
    files::children(&day)
        .ok()?
        .into_iter()
        .find(|file| files::name(file).ends_with(&ending))
}
