//! One file's diff as rows of a table, unified or split, highlighted, and with its remarks.

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::templates;
use crate::error::{Result, refuse};
use crate::flags::{self, TokenKind};
use crate::git::{FileTexts, Oid, TEXT_LIMIT};
use crate::job::JobId;
use crate::status::{self, Remark};
use crate::store::Project;
use crate::text;

/// How many unchanged lines are shown on each side of a change or a remark.
const CONTEXT: usize = 3;
/// How many rows are sent at a time.
const ROWS_LIMIT: usize = 600;
const LINE_LIMIT: usize = 2000;

#[derive(Deserialize)]
pub(super) struct DiffQuery {
    id: JobId,
    name: String,
    old: Option<Oid>,
    new: Option<Oid>,
    #[serde(default)]
    split: bool,
    /// The first row to send.
    #[serde(default)]
    from: usize,
    /// The end of a run of unchanged rows, all of which are wanted.
    to: Option<usize>,
}

/// The numbers of a row's lines in the old and the new file, counted from 1.
#[derive(Clone, Copy)]
struct Row {
    old: Option<usize>,
    new: Option<usize>,
    is_changed: bool,
}

#[derive(Serialize)]
struct Cell {
    number: usize,
    pieces: Vec<(Option<TokenKind>, String)>,
}

pub(super) fn render(project: &Project, query: DiffQuery) -> Result<String> {
    let path = Path::new(&query.name);
    let read = |blob: &Option<Oid>| match blob {
        Some(blob) if project.repo.size_of(blob)? > TEXT_LIMIT => {
            refuse!("it is too large to show here"; "git agent diff {}", query.id)
        }
        Some(blob) => project.repo.blob_text(blob),
        None => Ok(String::new()),
    };
    let texts = FileTexts {
        old: read(&query.old)?,
        new: read(&query.new)?,
    };
    let status =
        status::read_all_quickly(project, vec![project.store.require_any(&query.id)?]).remove(0);
    let remarks: Vec<_> = status::remarks(&status)
        .into_iter()
        .filter(|remark| remark.is_about(path))
        .collect();
    let place = |remark: &Remark| remark.line_in(&texts.new).filter(|_| !texts.new.is_empty());
    let places: Vec<_> = remarks.iter().map(place).collect();
    let remarks_at = |line: Option<usize>| {
        remarks
            .iter()
            .zip(&places)
            .filter(|(_, at)| **at == line)
            .map(|(remark, _)| remark)
            .collect::<Vec<_>>()
    };

    let rows = rows_of(&texts, query.split);
    let matters = |row: &Row| row.is_changed || (row.new.is_some() && places.contains(&row.new));
    let is_shown = |index: usize| {
        query.to.is_some()
            || rows[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)]
                .iter()
                .any(matters)
    };
    let (old, new) = (Lines::of(path, &texts.old), Lines::of(path, &texts.new));
    let end = query.to.unwrap_or(rows.len()).min(rows.len());
    let mut items = Vec::new();
    let mut index = query.from;
    while index < end {
        if items.len() == ROWS_LIMIT {
            items.push(json!({ "more": { "from": index, "to": query.to } }));
            break;
        }
        let next_shown = (index..end).find(|&index| is_shown(index)).unwrap_or(end);
        if next_shown > index {
            items.push(json!({ "gap": { "from": index, "to": next_shown } }));
            index = next_shown;
            continue;
        }
        let row = rows[index];
        items.push(json!({
            "old": row.old.map(|number| old.cell(number)),
            "new": row.new.map(|number| new.cell(number)),
            "is_changed": row.is_changed,
            "remarks": row.new.map(|line| remarks_at(Some(line))),
        }));
        index += 1;
    }
    let is_start = query.from == 0 && query.to.is_none();
    templates::render(
        "diff.html",
        json!({ "items": items, "split": query.split, "remarks": is_start.then(|| remarks_at(None)) }),
    )
}

/// Lines up the two files. A split diff has a hunk's old and new lines side by side.
fn rows_of(texts: &FileTexts, is_split: bool) -> Vec<Row> {
    let unchanged = |(old, new)| Row {
        old: Some(old),
        new: Some(new),
        is_changed: false,
    };
    let changed = |old, new| Row {
        old,
        new,
        is_changed: true,
    };
    let mut rows = Vec::new();
    let (mut old, mut new) = (1, 1);
    for hunk in texts.hunks() {
        rows.extend((old..hunk.old_line).zip(new..).map(unchanged));
        (old, new) = (
            hunk.old_line + hunk.removed.len(),
            hunk.line + hunk.added.len(),
        );
        let (mut removed, mut added) = (hunk.old_line..old, hunk.line..new);
        if is_split {
            rows.extend(
                (0..removed.len().max(added.len())).map(|_| changed(removed.next(), added.next())),
            );
        } else {
            rows.extend(removed.map(|line| changed(Some(line), None)));
            rows.extend(added.map(|line| changed(None, Some(line))));
        }
    }
    rows.extend((old..=texts.old.lines().count()).zip(new..).map(unchanged));
    rows
}

/// A file's lines, with the tokens to highlight in them.
struct Lines<'a> {
    content: &'a str,
    ranges: Vec<Range<usize>>,
    tokens: Vec<(Range<usize>, TokenKind)>,
}

impl<'a> Lines<'a> {
    fn of(path: &Path, content: &'a str) -> Self {
        let mut ranges = Vec::new();
        let mut start = 0;
        for line in content.split_inclusive('\n') {
            ranges.push(start..start + line.trim_end_matches('\n').trim_end_matches('\r').len());
            start += line.len();
        }
        Self {
            content,
            ranges,
            tokens: flags::tokens(path, content),
        }
    }

    fn cell(&self, number: usize) -> Cell {
        let line = self.ranges.get(number - 1).cloned().unwrap_or_default();
        let end = self
            .content
            .floor_char_boundary(line.end.min(line.start + LINE_LIMIT));
        let mut pieces = Vec::new();
        let mut add = |kind, range: Range<usize>| {
            if let Some(words) = self.content.get(range).filter(|words| !words.is_empty()) {
                pieces.push((kind, visible(words)));
            }
        };
        let mut done = line.start;
        let first = self
            .tokens
            .partition_point(|(range, _)| range.end <= line.start);
        for (range, kind) in self.tokens[first..]
            .iter()
            .take_while(|(range, _)| range.start < end)
        {
            add(None, done..range.start.max(done));
            add(Some(*kind), range.start.max(done)..range.end.min(end));
            done = range.end.min(end);
        }
        add(None, done..end);
        if end < line.end {
            pieces.push((
                Some(TokenKind::Comment),
                format!(" … and {} more", text::count(line.end - end, "byte")),
            ));
        }
        Cell { number, pieces }
    }
}

/// Spells out the characters that would hide or reorder code, which a reviewer has to see.
pub(super) fn visible(words: &str) -> String {
    let spell = |c: char| {
        if text::is_harmless(c) {
            c.to_string()
        } else {
            format!("‹U+{:04X}›", u32::from(c))
        }
    };
    words.chars().map(spell).collect()
}
