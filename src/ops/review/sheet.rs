//! Builds the text in which a person reviews a job, and parses their decision and comments from it.
//!
//! Comments are found by diffing the edited text against the original, not by their syntax. So no
//! line of the job's diff is mistaken for a comment, and a comment may start with `#` or `>`.

use std::io::Read;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::editor::Form;
use super::look::{Decision, Look};
use crate::error::{Result, refuse};
use crate::git::hunk_start;
use crate::git::{FileStat, FileTexts, Oid, Repo, git};
use crate::status::{ChangedFile, FileKind, Remark};
use crate::text::{self, KIB};

/// If a file's diff has more lines or bytes than this, only the file's name and size are shown.
const FILE_LINES: u64 = 1500;
const FILE_BYTES: usize = 256 * KIB;

/// Once the review has more lines than this, only the name and size of each further file are shown.
const ALL_LINES: usize = 10_000;
const LONGEST_LINE: usize = 500;

/// The lines around the job's message, which is the one part of the text that is edited in place.
/// They are short, so that no editor wraps them.
const MESSAGE_START: &str = "# <message>\n";
const MESSAGE_END: &str = "# </message>\n";

/// A line of a file in the job's last commit.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct CommentAnchor {
    #[serde(with = "crate::files::stored_path")]
    pub path: PathBuf,
    pub line: usize,
}

pub(super) struct Comment {
    /// The line that the comment is about, or `None` for a comment above the diff.
    pub anchor: Option<CommentAnchor>,
    pub text: String,
}

/// What a person wrote in a review.
pub(super) struct Answer {
    pub decision: Decision,
    pub comments: Vec<Comment>,
    /// The job's message, if they changed its words.
    pub message: Option<String>,
}

/// The diff that a review shows.
pub(super) struct SheetDiff {
    pub from: Oid,
    pub files: Vec<ChangedFile>,
    pub remarks: Vec<Remark>,
    /// Whether generated files are shown too.
    pub unfolds: bool,
}

/// The text of a review before the person edits it.
#[derive(Serialize, Deserialize)]
pub(super) struct ReviewSheet {
    #[serde(flatten)]
    pub look: Look,
    /// The job's message, shown below the first line.
    #[serde(default)]
    message: String,
    /// Each other line of the text, with the line of the job's files that a comment below it is about.
    lines: Vec<(String, Option<CommentAnchor>)>,
}

impl Form for ReviewSheet {
    const FILE: &str = "REVIEW";
    const VIM_SCRIPT: Option<&str> = Some(include_str!("colours.vim"));

    fn shows_same_work(&self, other: &Self) -> bool {
        self.look.tip == other.look.tip
    }

    fn text(&self) -> String {
        let mut lines: Vec<_> = self
            .lines
            .iter()
            .map(|(line, _)| format!("{line}\n"))
            .collect();
        lines.insert(1, format!("{MESSAGE_START}{}\n{MESSAGE_END}", self.message));
        lines.concat()
    }
}

impl ReviewSheet {
    /// Builds the text: the decision line, the message, the preamble, and the diff.
    pub fn new(
        repo: &Repo,
        look: Look,
        diff: &SheetDiff,
        message: &str,
        preamble: &str,
    ) -> Result<Self> {
        let mut sheet = Self {
            look,
            message: text::printable(message).trim().to_owned(),
            lines: vec![("skip".to_owned(), None)],
        };
        for line in text::prefixed("# ", &text::printable(preamble)).lines() {
            sheet.lines.push((line.to_owned(), None));
        }
        for file in &diff.files {
            sheet.add_file(repo, diff, file)?;
        }
        Ok(sheet)
    }

    fn add_file(&mut self, repo: &Repo, diff: &SheetDiff, changed: &ChangedFile) -> Result<()> {
        let file = &changed.stat;
        let mut spot = CommentAnchor {
            path: file.new_path().to_owned(),
            line: 1,
        };
        let mut remarks = Vec::new();
        for remark in diff
            .remarks
            .iter()
            .filter(|remark| remark.is_about(&spot.path))
        {
            remarks.push((
                remark.line_in(&repo.text_at(&self.look.tip, &spot.path)?),
                remark,
            ));
        }

        let is_folded = changed.kind == FileKind::Generated && !diff.unfolds;
        let patch = if is_folded {
            None
        } else {
            self.patch_of(repo, &diff.from, file)?
        };
        let Some(patch) = patch else {
            let size = match (file.added, file.removed) {
                (Some(added), Some(removed)) if is_folded => {
                    format!("+{added} -{removed}, generated, which --full shows")
                }
                (Some(added), Some(removed)) => format!("+{added} -{removed}, too long to show"),
                _ => "binary".to_owned(),
            };
            self.add_line(&format!("diff {}: {size}", file.path), &spot);
            self.add_remarks(remarks, &spot);
            return Ok(());
        };
        let mut next = None;
        for line in patch.lines() {
            if let Some(start) = hunk_start(line) {
                next = Some(start);
                spot.line = start.max(1);
            } else if let Some(number) = &mut next
                && line.starts_with([' ', '+', '-'])
            {
                spot.line = (*number).max(1);
                *number += usize::from(!line.starts_with('-'));
            }
            self.add_line(line, &spot);
            if next.is_some() && line.starts_with([' ', '+']) {
                let here = remarks
                    .extract_if(.., |(at, _)| *at == Some(spot.line))
                    .collect();
                self.add_remarks(here, &spot);
            }
        }
        // What is left is about the whole file, or about lines that the diff doesn't show.
        self.add_remarks(remarks, &spot);
        Ok(())
    }

    fn add_remarks(&mut self, remarks: Vec<(Option<usize>, &Remark)>, spot: &CommentAnchor) {
        for (line, remark) in remarks {
            let place = line
                .filter(|line| *line != spot.line)
                .map(|line| format!(", on line {line}"));
            let mut words = format!(
                "{}{}: {}",
                remark.source,
                place.unwrap_or_default(),
                remark.text
            );
            if let Some(reply) = &remark.reply {
                words += &format!("\nits agent: {reply}");
            }
            for line in text::printable(&words).lines() {
                self.lines.push((
                    format!("# | {line}").trim_end().to_owned(),
                    Some(spot.clone()),
                ));
            }
        }
    }

    /// Returns the patch for one file, or `None` if the file is binary or over a size limit.
    fn patch_of(&self, repo: &Repo, from: &Oid, file: &FileStat) -> Result<Option<String>> {
        let Some((added, removed)) = file.added.zip(file.removed) else {
            return Ok(None);
        };
        if added + removed > FILE_LINES || self.lines.len() > ALL_LINES {
            return Ok(None);
        }
        let mut stream = git!(
            repo,
            "diff-tree",
            "--patch",
            "--find-renames",
            from,
            &self.look.tip,
            "--"
        )
        .args(&file.names)
        .env("GIT_LITERAL_PATHSPECS", "1")
        .stream()?;
        let mut patch = Vec::new();
        stream
            .by_ref()
            .take(FILE_BYTES as u64)
            .read_to_end(&mut patch)?;
        let is_whole = std::io::copy(&mut stream, &mut std::io::sink())? == 0;
        Ok(is_whole.then(|| text::printable_bytes(&patch)))
    }

    fn add_line(&mut self, line: &str, spot: &CommentAnchor) {
        let line = text::head(&text::printable(line).replace('\n', " "), LONGEST_LINE);
        self.lines.push((
            format!("> {line}").trim_end().to_owned(),
            Some(spot.clone()),
        ));
    }

    /// Parses the edited text. An empty file means `skip`, much
    /// as it aborts `git rebase -i`.
    pub fn read(&self, edited: &str) -> Result<Answer> {
        let (first, rest) = edited.split_once('\n').unwrap_or((edited, ""));
        let decision = match Decision::parse(first) {
            Some(decision) => decision,
            _ if edited.trim().is_empty() => Decision::Skip,
            _ => refuse!(
                "line 1 must be skip, approve, merge or drop, and it is '{}'",
                text::head(first.trim(), 60)
            ),
        };
        let (message, rest) = cut_out_message(rest)?;
        Ok(Answer {
            decision,
            comments: self.comments(&rest),
            message: message
                .filter(|message| {
                    !message
                        .split_whitespace()
                        .eq(self.message.split_whitespace())
                })
                .map(str::to_owned),
        })
    }

    fn comments(&self, edited: &str) -> Vec<Comment> {
        let given = &self.lines[1..];
        let texts = FileTexts {
            old: given.iter().map(|(line, _)| format!("{line}\n")).collect(),
            new: edited.to_owned(),
        };
        let as_typed: Vec<_> = edited.lines().collect();
        let mut comments: Vec<Comment> = Vec::new();
        for hunk in texts.hunks() {
            let mut replaced = RewrapMatcher::new(&hunk.removed);
            for line in &as_typed[hunk.line - 1..][..hunk.added.len()] {
                let Some(words) = replaced.typed_text_in(line) else {
                    continue;
                };
                let above = (hunk.old_line - 1 + replaced.lines_passed()).checked_sub(1);
                let anchor = above.and_then(|above| given.get(above)?.1.clone());
                match comments.last_mut() {
                    Some(last) if last.anchor == anchor => last.text += &format!("\n{words}"),
                    _ => comments.push(Comment {
                        anchor,
                        text: words.to_owned(),
                    }),
                }
            }
        }
        for comment in &mut comments {
            comment.text = comment.text.trim().to_owned();
        }
        comments.retain(|comment| !comment.text.is_empty());
        comments
    }
}

/// Splits the edited text into the job's message, unless that was deleted, and everything else.
fn cut_out_message(edited: &str) -> Result<(Option<&str>, String)> {
    let find = |marker: &str| {
        let mut matches = edited.match_indices(marker).map(|(at, _)| at);
        matches.find(|&at| at == 0 || edited[..at].ends_with('\n'))
    };
    match (find(MESSAGE_START), find(MESSAGE_END)) {
        (None, None) => Ok((None, edited.to_owned())),
        (Some(start), Some(end)) if start < end => {
            let message = edited[start + MESSAGE_START.len()..end].trim();
            let rest = [&edited[..start], &edited[end + MESSAGE_END.len()..]].concat();
            Ok(((!message.is_empty()).then_some(message), rest))
        }
        _ => {
            refuse!(
                "one of the two marker lines around the job's message was changed";
                "put it back, or delete both with the message"
            )
        }
    }
}

/// Matches edited lines against the original lines that they replaced, to tell rewrapped text from
/// comments. An editor that wraps lines keeps their characters in order, and may repeat the `>` or
/// `#` prefix on each new line.
struct RewrapMatcher {
    /// The original lines joined together, without their prefixes and whitespace.
    characters: String,
    /// The offset in `characters` at which each original line starts.
    starts: Vec<usize>,
    /// How many bytes of `characters` have been matched so far.
    matched: usize,
}

fn without_layout(line: &str) -> String {
    line.trim_start_matches(['>', '#', ' '])
        .split_whitespace()
        .collect()
}

impl RewrapMatcher {
    fn new(lines: &[&str]) -> Self {
        let mut replaced = Self {
            characters: String::new(),
            starts: Vec::new(),
            matched: 0,
        };
        for line in lines {
            replaced.starts.push(replaced.characters.len());
            replaced.characters += &without_layout(line);
        }
        replaced
    }

    /// Returns the text that the person typed on this line, or `None` if the line is only the next
    /// piece of the original text.
    fn typed_text_in<'l>(&mut self, line: &'l str) -> Option<&'l str> {
        let piece = without_layout(line);
        if piece.is_empty() {
            return line.trim().is_empty().then_some("");
        }
        let rest = &self.characters[self.matched..];
        // A wrapped line may begin with a `#` or `>` that is part of the original text.
        let gap = rest.len() - rest.trim_start_matches(['>', '#']).len();
        if rest[gap..].starts_with(&piece) {
            self.matched += gap + piece.len();
            return None;
        }
        // Text typed at the end of an original line is a comment on that line, so move past it.
        if line.starts_with('>')
            && let Some(next) = self
                .starts
                .iter()
                .chain([&self.characters.len()])
                .find(|&&start| start > self.matched)
        {
            self.matched = *next;
        }
        Some(line.trim_end())
    }

    /// Returns how many of the original lines have been matched, in whole or in part.
    fn lines_passed(&self) -> usize {
        self.starts
            .iter()
            .filter(|&&start| start < self.matched)
            .count()
    }
}
