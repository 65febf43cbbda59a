//! Truncates tool results to a size that a model can read. A truncated result always says so.

use std::io::Read;

use serde_json::Value;

use crate::error::Result;
use crate::text::{self, KIB};

pub(super) const LIMIT: usize = 48 * KIB;

/// Truncates text to `LIMIT` bytes, and adds a note if anything was cut.
pub(super) fn truncate_text(words: &str) -> String {
    if words.len() <= LIMIT {
        return words.to_owned();
    }
    format!(
        "{}\n[The rest is cut, at 48 KiB.]",
        text::head(words, LIMIT)
    )
}

/// Like [`truncate_text`], but keeps the end.
pub(super) fn truncate_start(words: &str) -> String {
    if words.len() <= LIMIT {
        return words.to_owned();
    }
    format!("[The start is cut.]\n{}", text::tail(words, LIMIT))
}

/// Returns the start of a stream as printable text, truncated to `LIMIT` bytes. The rest of the
/// stream is read and discarded.
pub(super) fn truncate_stream(mut stream: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    stream
        .by_ref()
        .take(2 * LIMIT as u64)
        .read_to_end(&mut bytes)?;
    std::io::copy(&mut stream, &mut std::io::sink())?;
    Ok(truncate_text(&text::printable_bytes(&bytes)))
}

/// Shortens the strings and arrays in a JSON document until it fits in `LIMIT` bytes. The result is
/// still valid JSON, and has `"truncated": true` if it had to be shortened.
pub(super) fn truncate_json(json: &str) -> Result<String> {
    let mut value: Value = serde_json::from_str(json)?;
    let mut length = LIMIT;
    while value.to_string().len() > LIMIT && length > 0 {
        length = length * 3 / 4;
        shorten(&mut value, length);
        value["truncated"] = true.into();
    }
    Ok(value.to_string())
}

fn shorten(value: &mut Value, length: usize) {
    match value {
        // Keep at least 256 bytes of each string, so that no id is ever cut.
        Value::String(words) => *words = text::head(words, length.max(256)),
        Value::Array(items) => {
            items.truncate(length);
            items.iter_mut().for_each(|item| shorten(item, length));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, length)),
        _ => {}
    }
}
