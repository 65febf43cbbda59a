//! `secret`: a credential or a `.env` file, in any commit that would land.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use regex_lite::Regex;

use super::{Blob, Change, Evidence};
use crate::config::FlagName;
use crate::error::Result;
use crate::files::Patterns;
use crate::job::Flag;
use crate::text;

/// Files that hold credentials as a rule, in gitignore syntax.
const FILES: &str = ".env .env.* *.env !*example* !*sample* !*template* !*.dist !*.defaults id_rsa id_dsa id_ecdsa id_ed25519
    .netrc .pypirc .pgpass .git-credentials *.p12 *.pfx *.jks";

/// One kind of credential. Its pattern's group is the value, and is tried only near one of its
/// `cues`.
struct Rule {
    what: &'static str,
    cues: &'static [&'static str],
    pattern: &'static str,
}

/// Issuers give their keys a fixed start, so that they can be found. The last few go by context.
#[rustfmt::skip]
const RULES: [Rule; 20] = [
    Rule { what: "a private key", cues: &["private key"], pattern: r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n|[A-Za-z-]+: .*)*((?:[A-Za-z0-9+/=]{16,}(?:\s|\\n)*)+)" },
    Rule { what: "an AWS access key", cues: &["akia", "asia"], pattern: r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b" },
    Rule { what: "a GitHub token", cues: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], pattern: r"\b(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,})" },
    Rule { what: "a GitLab token", cues: &["glpat-"], pattern: r"\b(glpat-[\w-]{20,})" },
    Rule { what: "a model provider's key", cues: &["sk-"], pattern: r"\b(sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{24,}|[A-Za-z0-9]{32,}))" },
    Rule { what: "a Google API key", cues: &["aiza"], pattern: r"\b(AIza[\w-]{35})" },
    Rule { what: "a Google client secret", cues: &["gocspx-"], pattern: r"\b(GOCSPX-[\w-]{24,})" },
    Rule { what: "a Slack token", cues: &["xox"], pattern: r"\b(xox[abeprs]-[0-9]+-[A-Za-z0-9-]{16,})" },
    Rule { what: "a Slack webhook", cues: &["hooks.slack.com"], pattern: r"hooks\.slack\.com/services/(T\w+/B\w+/\w{20,})" },
    Rule { what: "a Stripe key", cues: &["k_live_"], pattern: r"\b([sr]k_live_[A-Za-z0-9]{16,})" },
    Rule { what: "an npm token", cues: &["npm_"], pattern: r"\b(npm_[A-Za-z0-9]{36})\b" },
    Rule { what: "a PyPI token", cues: &["pypi-age"], pattern: r"\b(pypi-AgE[\w-]{50,})" },
    Rule { what: "a Hugging Face token", cues: &["hf_"], pattern: r"\b(hf_[A-Za-z0-9]{34,})\b" },
    Rule { what: "a SendGrid key", cues: &["sg."], pattern: r"\b(SG\.[\w-]{22}\.[\w-]{43})" },
    Rule { what: "a DigitalOcean token", cues: &["_v1_"], pattern: r"\b(do[opr]_v1_[a-f0-9]{64})" },
    Rule { what: "an Azure storage key", cues: &["accountkey="], pattern: r"AccountKey=([A-Za-z0-9+/]{86}==)" },
    Rule { what: "an age key", cues: &["age-secret-key-"], pattern: r"(AGE-SECRET-KEY-1[A-Z0-9]{58})" },
    Rule { what: BY_CONTEXT, cues: &["://"], pattern: r"://[\w.-]+:([^\s/:@$<{%]{10,})@" },
    Rule { what: BY_CONTEXT, cues: &["bearer "], pattern: r"Bearer ([\w.~+/-]{24,})" },
    Rule { what: BY_CONTEXT, cues: &["secret", "token", "passw", "_key", "apikey", "-key"], pattern: r#"(?i)(?:secret|token|passw(?:or)?d|(?:api|access|secret|private|auth)[_-]?key)["']? *(?:[:=]|:=|=>) *["']?([\w+/=.!@#%^&*-]{16,})(?:["'\s,;]|$)"# },
];

/// What a value is called that has no fixed start, and so must also look random.
const BY_CONTEXT: &str = "a password or a key";

/// How much text before and after a cue is looked at.
const BEFORE: usize = 24;
const AFTER: usize = 400;
const LONGEST_PRIVATE_KEY: usize = 16 * text::KIB;

struct Found {
    what: &'static str,
    value: Range<usize>,
}

fn find(content: &str) -> Vec<Found> {
    static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    let lower = content.to_ascii_lowercase();
    let mut found: Vec<Found> = Vec::new();
    let mut starts = HashSet::new();
    for (rule, compiled) in RULES.iter().zip(&COMPILED) {
        for (cue, _) in rule.cues.iter().flat_map(|cue| lower.match_indices(cue)) {
            let regex =
                compiled.get_or_init(|| Regex::new(rule.pattern).expect("the rules are valid"));
            let start = content.floor_char_boundary(cue.saturating_sub(BEFORE));
            let end = if rule.cues == ["private key"] {
                content.floor_char_boundary(cue + LONGEST_PRIVATE_KEY)
            } else {
                let most = content.floor_char_boundary(cue + AFTER);
                content[cue..most]
                    .find('\n')
                    .map_or(most, |length| cue + length)
            };
            let Some(value) = regex
                .captures(&content[start..end])
                .and_then(|groups| groups.get(1))
            else {
                continue;
            };
            let is_real = !is_placeholder(value.as_str())
                && (rule.what != BY_CONTEXT || looks_random(value.as_str()));
            if is_real && starts.insert(start + value.start()) {
                found.push(Found {
                    what: rule.what,
                    value: start + value.start()..start + value.end(),
                });
            }
        }
    }
    found.sort_by_key(|found| found.value.start);
    found
}

fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    value.len() < 200
        && [
            "example",
            "xxxxxx",
            "placeholder",
            "changeme",
            "your",
            "dummy",
            "redacted",
        ]
        .iter()
        .any(|word| lower.contains(word))
}

/// Words and names change between letters and digits, or small and capital letters, far less often.
fn looks_random(value: &str) -> bool {
    let class = |c: &u8| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let characters: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let changes = characters
        .array_windows()
        .filter(|[one, other]| class(one) != class(other))
        .count();
    characters.iter().any(u8::is_ascii_digit) && changes * 3 >= characters.len()
}

/// The text without the values of its credentials.
pub fn redact(content: &str) -> String {
    let mut redacted = String::new();
    let mut done = 0;
    for Found { value, .. } in find(content) {
        if value.start >= done {
            redacted += &content[done..value.start];
            redacted += "[redacted]";
        }
        done = done.max(value.end);
    }
    redacted + &content[done..]
}

pub(super) fn flag(change: &Change, blobs: &[Blob]) -> Result<Option<Flag>> {
    let repo = change.repo;
    let risky_files = Patterns::extending(FILES, "secret", &[])?;
    let mut known: Option<HashSet<String>> = None;
    let mut evidence = Evidence::default();
    for blob in blobs {
        let remark = if blob.is_superseded {
            ", in an earlier commit"
        } else {
            ""
        };
        if risky_files.has_file(Path::new(blob.path.file_name().unwrap_or_default()))
            && !repo.has_path(&change.own.ground, &blob.path)?
        {
            evidence.in_file(
                &blob.path,
                &format!("such a file holds credentials as a rule{remark}"),
            );
            evidence.marks.push(blob.oid.to_string());
            continue;
        }
        let content = repo.blob_text(&blob.oid)?;
        for Found { what, value } in find(&content) {
            let known = match &mut known {
                Some(known) => known,
                None => known.insert(already_there(change, blobs)?),
            };
            let mark = mark_of(&content[value.clone()]);
            if known.insert(mark.clone()) {
                let line = content[..value.start].matches('\n').count() + 1;
                evidence.at_line(&blob.path, line, &format!("{what}{remark}"));
                evidence.marks.push(mark);
            }
        }
    }
    Ok(evidence.into_flag(FlagName::Secret, "it commits what looks like a credential"))
}

/// The credentials that the files which the job touches had before it, and which it may only have
/// moved.
fn already_there(change: &Change, blobs: &[Blob]) -> Result<HashSet<String>> {
    let mut paths: HashSet<_> = change.edits.iter().map(|edit| &edit.path).collect();
    paths.extend(blobs.iter().map(|blob| &blob.path));
    let mut marks = HashSet::new();
    for path in paths {
        let content = change.repo.text_at(&change.own.ground, path)?;
        marks.extend(
            find(&content)
                .into_iter()
                .map(|found| mark_of(&content[found.value])),
        );
    }
    Ok(marks)
}

fn mark_of(value: &str) -> String {
    text::digest(value.trim())[..16].to_owned()
}
