//! Finds and redacts credentials. The same scan is used for everything that leaves the machine:
//! commits, notes, pull requests and prompts.

use std::ops::Range;
use std::sync::LazyLock;

use serde::Deserialize;

use super::syntax::{self, Pattern};
use crate::config::Settings;
use crate::error::Result;
use crate::files;
use crate::git::{Base, Oid, Repo, git};
use crate::job::Job;
use crate::provision::Includes;
use crate::store::Project;

/// A rule from `rules/credentials.toml` that recognises one kind of credential.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CredentialRule {
    what: String,
    pattern: Pattern,
    /// Whether the pattern matches by surrounding text, so that the value must also look random.
    #[serde(default)]
    by_context: bool,
    /// The parts of a value that the pattern must match. Used only by the tests.
    #[cfg_attr(not(test), expect(dead_code))]
    example: Vec<String>,
}

static CREDENTIALS: LazyLock<Vec<CredentialRule>> =
    LazyLock::new(|| syntax::read_rules(include_str!("rules/credentials.toml")));

/// A `.env` value shorter than this is taken to be a port, a name or a switch, and not a secret.
const SHORTEST_VALUE: usize = 16;

/// A credential found in a text.
pub(super) struct CredentialMatch {
    /// A description of the credential, such as "a GitHub token".
    pub what: String,
    /// The byte range of the credential in the text.
    pub value: Range<usize>,
}

/// Finds the usual kinds of credential, and the values from the `.env` files that are copied into
/// jobs' worktrees.
pub struct CredentialScanner {
    repo: Repo,
    base: Option<Oid>,
    /// Each value from those `.env` files, paired with its description for the evidence.
    env_values: Vec<(String, String)>,
}

impl CredentialScanner {
    pub fn new(project: &Project, settings: &Settings, base: &Base) -> Result<Self> {
        let mut env_values = Vec::new();
        if let Some(includes) = Includes::of(project, settings)? {
            for (file, content) in includes.env_files()? {
                let name = files::name(&file);
                for (key, value) in dotenvy::from_read_iter(content.as_bytes()).flatten() {
                    if value.len() >= SHORTEST_VALUE {
                        env_values.push((value, format!("the value of {key} in {name}")));
                    }
                }
            }
        }
        Ok(Self {
            repo: project.repo.clone(),
            base: base.tip(&project.repo)?,
            env_values,
        })
    }

    pub fn of_job(project: &Project, job: &Job) -> Result<Self> {
        Self::new(project, &*project.settings(&job.base)?, &job.base)
    }

    /// Returns the credentials in `content`, in order of position.
    pub(super) fn find(&self, content: &str) -> Vec<CredentialMatch> {
        let mut found = find_by_rules(content);
        for (value, what) in &self.env_values {
            if content.contains(value) && !self.is_in_base(value) {
                found.extend(
                    content
                        .match_indices(value)
                        .map(|(start, _)| CredentialMatch {
                            what: what.clone(),
                            value: start..start + value.len(),
                        }),
                );
            }
        }
        sort_and_dedup(found)
    }

    /// Whether any file in the base contains `value`. If so, the value is not a secret: it may be
    /// an address that is also in `.env.example`, for example.
    fn is_in_base(&self, value: &str) -> bool {
        let Some(base) = &self.base else { return false };
        let longest_line = value.lines().max_by_key(|line| line.len()).unwrap_or(value);
        let search = git!(
            self.repo,
            "grep",
            "--quiet",
            "--fixed-strings",
            "-f",
            "-",
            base,
            "--"
        );
        search
            .input(longest_line)
            .output()
            .is_ok_and(|output| output.succeeded())
    }

    /// Returns `content` with each credential replaced by `[redacted]`.
    pub fn redact(&self, content: &str) -> String {
        redact_matches(content, self.find(content))
    }
}

/// Redacts only the credentials that the built-in rules match. Unlike [`CredentialScanner::redact`], this
/// needs no project.
pub(super) fn redact_usual_kinds(content: &str) -> String {
    redact_matches(content, sort_and_dedup(find_by_rules(content)))
}

fn find_by_rules(content: &str) -> Vec<CredentialMatch> {
    let mut found = Vec::new();
    for credential in CREDENTIALS.iter() {
        for groups in credential.pattern.regex().captures_iter(content.as_bytes()) {
            let Some(range) = groups.get(1).map(|group| group.range()) else {
                continue;
            };
            if let Some(value) = content.get(range.clone())
                && !is_placeholder(value)
                && (!credential.by_context || looks_random(value))
            {
                found.push(CredentialMatch {
                    what: credential.what.clone(),
                    value: range,
                });
            }
        }
    }
    found
}

/// Sorts the matches by position, and drops any match that lies within an earlier one. If two rules
/// match the same value, the match of the earlier rule is kept.
fn sort_and_dedup(mut found: Vec<CredentialMatch>) -> Vec<CredentialMatch> {
    found.sort_by_key(|found| found.value.start);
    found.dedup_by(|later, earlier| later.value.end <= earlier.value.end);
    found
}

fn redact_matches(content: &str, found: Vec<CredentialMatch>) -> String {
    let mut redacted = String::new();
    let mut done = 0;
    for CredentialMatch { value, .. } in found {
        if value.start >= done {
            redacted += &content[done..value.start];
            redacted += "[redacted]";
        }
        done = done.max(value.end);
    }
    redacted + &content[done..]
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

/// Whether `value` has a digit, and often switches between digits, lower case and upper case. Words
/// and names switch far less often than random strings do.
fn looks_random(value: &str) -> bool {
    let class = |c: &u8| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let characters: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let changes = characters
        .array_windows()
        .filter(|[one, other]| class(one) != class(other))
        .count();
    characters.iter().any(u8::is_ascii_digit) && changes * 3 >= characters.len()
}

#[test]
fn each_rule_finds_its_example_also_twice_on_a_line() {
    for credential in CREDENTIALS.iter() {
        let example = credential.example.concat();
        let found = sort_and_dedup(find_by_rules(&format!("['{example}', '{example}']")));
        let kinds: Vec<_> = found.iter().map(|found| &found.what).collect();
        assert_eq!(kinds, [&credential.what; 2]);
    }
}
