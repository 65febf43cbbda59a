//! Text from outside: what people type and what agents print.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::{Result, WrapErr, refuse};

pub const KIB: usize = 1024;
pub const MIB: usize = KIB * KIB;

/// Reads at most `limit` bytes of UTF-8, without a byte order mark and with plain line ends.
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

/// What someone has written, without the blank lines around it.
pub fn words(content: &str) -> Result<String> {
    if content.trim().is_empty() {
        refuse!("the text is empty");
    }
    Ok(content.trim_matches('\n').trim_end().to_owned())
}

/// Drops escape sequences and control characters, so that the text can't drive a terminal.
pub fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    // A line at a time, so that a sequence that never ends swallows no more than its line.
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

fn is_harmless(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c == '\t' || !(c.is_control() || reorders_text)
}

/// A program's output, fit for a log or a terminal.
pub fn printable_bytes(bytes: &[u8]) -> String {
    printable(&String::from_utf8_lossy(bytes))
}

/// The start of `text`, in at most `limit` bytes and a mark where it was cut.
pub fn head(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)])
}

/// The end of `text`, in at most `limit` bytes and a mark where it was cut.
pub fn tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("…{}", &text[text.ceil_char_boundary(text.len() - limit)..])
}

/// The first line that says something, without a Markdown heading's marks.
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

/// `a, b, c`, with a count in place of whatever follows the twentieth.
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

/// The candidate that `word` is most likely a slip for, if any is close.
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

/// One word of a shell command, quoted only if it must be.
pub fn quoted(word: &str) -> String {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "-_=./:,@%+".contains(c))
    {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

pub fn quoted_path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// `1 job`, `2 jobs`.
pub fn count(number: usize, noun: &str) -> String {
    if number == 1 {
        format!("1 {noun}")
    } else {
        format!("{number} {noun}s")
    }
}

/// In local time, to the minute.
pub fn clock(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%F %H:%M")
        .to_string()
}

pub fn indented(words: &str) -> String {
    prefixed("    ", words)
}

/// With `prefix` before each line, and no space at the end of an empty one.
pub fn prefixed(prefix: &str, words: &str) -> String {
    let lines: Vec<_> = words
        .trim_end()
        .lines()
        .map(|line| format!("{prefix}{line}").trim_end().to_owned())
        .collect();
    lines.join("\n")
}

/// Takes the password out of a URL. In a web address the user name goes too, since a token may
/// stand in its place.
pub fn without_url_credentials(text: &str) -> String {
    let Some((before, rest)) = text.split_once("://") else {
        return text.to_owned();
    };
    let authority = rest.split(['/', ' ']).next().unwrap_or_default();
    let Some((login, _)) = authority.rsplit_once('@') else {
        return text.to_owned();
    };
    let from_host = &rest[login.len() + 1..];
    if before.ends_with("http") || before.ends_with("https") {
        return format!("{before}://{from_host}");
    }
    let user = login.split(':').next().unwrap_or_default();
    format!("{before}://{user}@{from_host}")
}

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
