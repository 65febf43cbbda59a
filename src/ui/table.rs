//! Columns that line up, and on a terminal fit its width.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{BOLD, PLAIN, Page, terminal_width};
use crate::text;

const GAP: usize = 2;
/// No column is squeezed below this.
const NARROWEST: usize = 8;

pub struct Table {
    rows: Vec<Vec<(Style, String)>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self {
            rows: vec![
                headings
                    .iter()
                    .map(|heading| (BOLD, (*heading).to_owned()))
                    .collect(),
            ],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.styled_row(cells.into_iter().map(|cell| (PLAIN, cell)));
    }

    pub fn styled_row(&mut self, cells: impl IntoIterator<Item = (Style, String)>) {
        let one_line = |cell: String| text::printable(&cell).replace(['\n', '\t'], " ");
        self.rows.push(
            cells
                .into_iter()
                .map(|(style, cell)| (style, one_line(cell)))
                .collect(),
        );
    }

    pub fn page(&self) -> Page {
        let mut page = Page::new();
        self.write(&mut page);
        page
    }

    pub fn write(&self, page: &mut Page) {
        for line in self.lines(terminal_width()) {
            for (style, words) in line {
                page.put(style, &words);
            }
            page.line("");
        }
    }

    /// The headings and then each row, in pieces that together fit `room`.
    pub fn lines(&self, room: Option<usize>) -> Vec<Vec<(Style, String)>> {
        let mut columns = self.columns();
        if let Some(room) = room {
            squeeze(&mut columns, room);
        }
        let mut lines = Vec::new();
        for row in &self.rows {
            let mut line = Vec::new();
            // Spaces are held back until something follows them, so that no line ends in any.
            let mut spaces = 0;
            for column in &columns {
                let (style, cell) = &row[column.position];
                let cell = fit(cell, column.width);
                let padding = column.width.saturating_sub(cell.width()) + GAP;
                if !cell.is_empty() {
                    line.extend([(PLAIN, " ".repeat(spaces)), (*style, cell)]);
                    spaces = 0;
                }
                spaces += padding;
            }
            lines.push(line);
        }
        lines
    }

    /// A column with nothing under its heading is left out.
    fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for position in 0..self.rows[0].len() {
            let widths: Vec<_> = self
                .rows
                .iter()
                .map(|row| row[position].1.width())
                .collect();
            if widths[1..].iter().any(|&width| width > 0) {
                let width = widths.into_iter().max().unwrap_or(0);
                columns.push(Column { position, width });
            }
        }
        columns
    }
}

struct Column {
    position: usize,
    width: usize,
}

/// Narrows the widest columns until they all fit.
fn squeeze(columns: &mut [Column], room: usize) {
    while columns
        .iter()
        .map(|column| column.width + GAP)
        .sum::<usize>()
        > room + GAP
    {
        // The first column is what a person types, and the second says how that stands, so those are
        // the last to be cut.
        let wide = columns.iter_mut().filter(|column| column.width > NARROWEST);
        let Some(widest) = wide.max_by_key(|column| (column.position.min(2), column.width)) else {
            return;
        };
        widest.width -= 1;
    }
}

fn fit(cell: &str, width: usize) -> String {
    if cell.width() <= width {
        return cell.to_owned();
    }
    let mut start = String::new();
    let mut used = 0;
    for c in cell.chars() {
        used += c.width().unwrap_or(0);
        if used >= width {
            break;
        }
        start.push(c);
    }
    start + "…"
}
