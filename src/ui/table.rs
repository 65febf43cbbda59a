//! Tables with aligned columns, narrowed to fit the width of the terminal.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::style::{BOLD, terminal_width};
use super::{PLAIN, Page};
use crate::text;

const GAP: usize = 2;
/// The width below which no column is narrowed.
const MIN_COLUMN_WIDTH: usize = 8;

/// Rows of styled cells. The first row holds the headings.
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

    /// Lays out the headings and then each row as a line of styled pieces. If `room` is given, the
    /// columns are narrowed to fit that width.
    pub fn lines(&self, room: Option<usize>) -> Vec<Vec<(Style, String)>> {
        let mut columns = self.columns();
        if let Some(room) = room {
            narrow_to_fit(&mut columns, room);
        }
        let mut lines = Vec::new();
        for row in &self.rows {
            let mut line = Vec::new();
            // Padding is written only when a cell follows it, so that no line ends in spaces.
            let mut spaces = 0;
            for column in &columns {
                let (style, cell) = &row[column.position];
                let cell = truncate(cell, column.width);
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

    /// Returns the columns at their full widths, without those that are empty in every row.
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

/// Narrows the widest columns until the table fits in `room`, or no column can be narrowed further.
fn narrow_to_fit(columns: &mut [Column], room: usize) {
    while columns
        .iter()
        .map(|column| column.width + GAP)
        .sum::<usize>()
        > room + GAP
    {
        // The first column holds the name that users type, and the second holds its state, so those
        // two are narrowed last.
        let wide = columns
            .iter_mut()
            .filter(|column| column.width > MIN_COLUMN_WIDTH);
        let Some(widest) = wide.max_by_key(|column| (column.position.min(2), column.width)) else {
            return;
        };
        widest.width -= 1;
    }
}

/// Truncates a cell to `width` terminal columns, with an ellipsis if it was cut.
fn truncate(cell: &str, width: usize) -> String {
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
