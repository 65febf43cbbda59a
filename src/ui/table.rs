//! Columns that line up, and on a terminal fit its width.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{BOLD, PLAIN, Page};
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

    pub(super) fn styled_row(&mut self, cells: impl IntoIterator<Item = (Style, String)>) {
        let one_line = |cell: String| text::printable(&cell).replace(['\n', '\t'], " ");
        self.rows.push(
            cells
                .into_iter()
                .map(|(style, cell)| (style, one_line(cell)))
                .collect(),
        );
    }

    /// A column with nothing in it is left out.
    pub fn write(&self, page: &mut Page) {
        let columns = (0..self.rows[0].len())
            .filter(|&at| self.rows[1..].iter().any(|row| !row[at].1.is_empty()));
        let widest = |at: usize| {
            self.rows
                .iter()
                .map(|row| row[at].1.width())
                .max()
                .unwrap_or(0)
        };
        let (columns, mut widths): (Vec<_>, Vec<_>) = columns.map(|at| (at, widest(at))).unzip();
        let room = terminal_width().unwrap_or(usize::MAX);
        while widths
            .iter()
            .map(|width| width + GAP)
            .sum::<usize>()
            .saturating_sub(GAP)
            > room
        {
            // The first column is what a person types, so it is the last to be cut.
            let squeezable = widths
                .iter_mut()
                .enumerate()
                .filter(|(_, width)| **width > NARROWEST);
            let Some((_, width)) = squeezable.max_by_key(|(at, width)| (*at > 0, **width)) else {
                break;
            };
            *width -= 1;
        }
        for row in &self.rows {
            let mut owed = 0;
            for (&at, &width) in columns.iter().zip(&widths) {
                let cell = fit(&row[at].1, width);
                if !cell.is_empty() {
                    page.put(PLAIN, &" ".repeat(std::mem::take(&mut owed)))
                        .put(row[at].0, &cell);
                }
                owed += width + GAP - cell.width().min(width);
            }
            page.line("");
        }
    }
}

fn terminal_width() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    let columns = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok());
    columns
        .or(Some(size.ws_col.into()))
        .filter(|&columns| columns > 0)
}

fn fit(cell: &str, width: usize) -> String {
    if cell.width() <= width {
        return cell.to_owned();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    cell.chars().take_while(fits).chain(['…']).collect()
}
