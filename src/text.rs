//! String utilities: reading and sanitising the text that people type and agents print, and
//! truncating, quoting and formatting text for display.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::{Result, WrapErr, refuse};
use crate::text;

pub const KIB: usize = 1024;
pub const MIB: usize = KIB * KIB;

/// Reads UTF-8 text, strips a byte order mark, and converts line endings to `\n`. Fails if the text
/// is longer than `limit` bytes, isn't UTF-8 or contains NUL. Errors refer to the source as `name`.
pub fn read(source: impl Read, name: impl Display, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    source
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .wrap_err_with(|| format!("cannot read {name}"))?;
    if bytes.len() > limit {
        refuse!("{name} is larger than the limit of {} KiB", limit / KIB);
    }
    let Ok(text) = String::from_utf8(bytes) else {
        refuse!("{name} is not UTF-8 text"; "save it with the encoding UTF-8");
    };
    if text.contains('\0') {
        refuse!(
            "{name} holds NUL bytes, so it is not UTF-8 text";
            "save it with the encoding UTF-8"
        );
    }
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

/// Trims leading newlines and trailing whitespace from text that someone wrote. Fails if the text
/// is blank.
pub fn trimmed_non_empty(content: &str) -> Result<String> {
    if content.trim().is_empty() {
        refuse!("the text is empty");
    }
    Ok(content.trim_matches('\n').trim_end().to_owned())
}

/// Strips escape sequences and control characters, so that the text can't control a terminal.
pub fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    // Strip each line separately, so that an unterminated sequence swallows only its own line.
    for line in text.split_inclusive('\n') {
        for part in anstream::adapter::strip_str(line.trim_end_matches('\n')) {
            clean.extend(part.chars().filter(|&c| is_harmless(c)));
        }
        if line.ends_with('\n') {
            clean.push('\n');
        }
    }
    clean
}

/// Returns false for a character that controls a terminal or reorders text.
pub fn is_harmless(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c == '\t' || !(c.is_control() || reorders_text)
}

/// Decodes a program's output and applies [`printable`], so it is safe for a log or a terminal.
pub fn printable_bytes(bytes: &[u8]) -> String {
    printable(&String::from_utf8_lossy(bytes))
}

/// Returns at most the first `limit` bytes of `text`, followed by `…` if it was truncated.
pub fn head(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)])
}

/// Returns at most the last `limit` bytes of `text`, preceded by `…` if it was truncated.
pub fn tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("…{}", &text[text.ceil_char_boundary(text.len() - limit)..])
}

/// Returns the first non-blank line, without Markdown heading marks and truncated to `limit` bytes.
pub fn title(text: &str, limit: usize) -> String {
    for line in text.lines() {
        let line = printable(line);
        let words = line.trim().trim_start_matches('#').trim();
        if !words.is_empty() {
            return head(words, limit);
        }
    }
    String::new()
}

/// Joins items as `a, b, c`. Items after the twentieth are replaced by "and N more".
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(20)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Returns the candidate that `word` is most likely a typo or a prefix of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |candidate: &str| {
        strsim::damerau_levenshtein(&word.to_lowercase(), &candidate.to_lowercase())
    };
    let close = |candidate: &&str| {
        distance(candidate) <= word.len().div_ceil(3) || candidate.starts_with(word)
    };
    candidates
        .into_iter()
        .filter(close)
        .min_by_key(|candidate| distance(candidate))
}

/// Writes a length of time in at most two units, as in `45s`, `3m 20s` or `2h 5m`.
pub fn length_of_time(seconds: i64) -> String {
    let rounded = if seconds >= 3600 {
        seconds / 60 * 60
    } else {
        seconds.max(0)
    };
    format!("{:#}", jiff::SignedDuration::from_secs(rounded))
}

/// Quotes a word for a POSIX shell, if it needs that.
pub fn shell_quoted(word: &str) -> String {
    let quoted = shlex::Quoter::new().allow_nul(true).quote(word);
    quoted.expect("only a NUL is ever refused").into_owned()
}

pub fn shell_quoted_path(path: &Path) -> String {
    shell_quoted(&path.to_string_lossy())
}

/// Returns the SHA-256 of `bytes` in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Formats a number with a singular or plural noun: `1 job`, `2 jobs`.
pub fn count(number: usize, noun: &str) -> String {
    if number == 1 {
        format!("1 {noun}")
    } else {
        format!("{number} {noun}s")
    }
}

/// Formats a timestamp as a local date and time, to the minute.
pub fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%F %H:%M")
        .to_string()
}

pub fn indented(words: &str) -> String {
    prefixed("    ", words)
}

/// Puts `prefix` before each line, and trims trailing whitespace from each resulting line.
pub fn prefixed(prefix: &str, words: &str) -> String {
    let lines: Vec<_> = words
        .trim_end()
        .lines()
        .map(|line| format!("{prefix}{line}").trim_end().to_owned())
        .collect();
    lines.join("\n")
}

/// Removes the password from the first URL in `text`. In an HTTP or HTTPS URL the user name is
/// removed too, since it may be a token.
pub fn without_url_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let mut cleaned = parts.next().unwrap_or_default().to_owned();
    for rest in parts {
        // Over HTTP, a token is often given as the user name.
        let is_http = cleaned.ends_with("http") || cleaned.ends_with("https");
        cleaned += "://";
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        let Some((login, _)) = authority.rsplit_once('@') else {
            cleaned += rest;
            continue;
        };
        if !is_http {
            cleaned += login.split(':').next().unwrap_or_default();
            cleaned.push('@');
        }
        cleaned += &rest[login.len() + 1..];
    }
    cleaned
}

const NAME_LIMIT: usize = 200;

/// Returns an error if `name` isn't safe as a file name and in a ref. `kind` says in the message
/// what is being named, such as "job id".
pub fn check_name(name: &str, kind: &str) -> Result<()> {
    let fault = if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        "it must start with a letter or a digit"
    } else if !name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    {
        "it may hold only the letters a to z, digits, '.', '_' and '-'"
    } else if name.len() > NAME_LIMIT {
        "it is longer than 200 characters"
    } else if name.contains("..") || name.ends_with('.') || name.ends_with(".lock") {
        "git allows no '..' in a ref, and no '.' or '.lock' at its end"
    } else {
        return Ok(());
    };
    refuse!(
        "'{}' is not a valid {kind}: {fault}", text::head(name, 60).escape_debug();
        "use a short name such as 'fix-login'"
    )
}

/// Implements `Display` for enums, printing each variant under its serialised name.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}

pub(crate) use display_as_serialized;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_controls_are_dropped() {
        assert_eq!(
            printable("a\x1b[31mb\x1b]0;title\x07c\r\u{9b}\td\n"),
            "abc\td\n"
        );
        assert_eq!(printable("\x1b]0;never ends\nnext é"), "\nnext é");
    }

    #[test]
    fn a_title_is_the_first_line_without_its_marks() {
        assert_eq!(title("\n\x1b[1m# Fix it\x1b[0m\nmore", 60), "Fix it");
    }

    #[test]
    fn every_url_loses_its_credentials() {
        let text = "https://a/b https://token@host/c ssh://me:secret@host/d";
        assert_eq!(
            without_url_credentials(text),
            "https://a/b https://host/c ssh://me@host/d"
        );
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head("éé", 3), "é…");
        assert_eq!(tail("éé", 3), "…é");
    }

    #[test]
    fn windows_text_reads_like_any_other() {
        assert_eq!(
            read("\u{feff}café\r\nb\r\n".as_bytes(), "x", KIB).unwrap(),
            "café\nb\n"
        );
        assert!(
            read(&b"\xff\xfea\0"[..], "x", KIB)
                .unwrap_err()
                .to_string()
                .contains("not UTF-8")
        );
    }
}
