//! Drawing the board: the jobs, a pane for the selected one, and two lines for keys and messages.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Cell, Paragraph, Row, Table};
use unicode_width::UnicodeWidthStr;

use super::{Board, Mode, Pane};
use crate::job::Reason;
use crate::status::Status;
use crate::text;
use crate::ui::{self, jobs};

const KEYS: &str =
    "r run  s stop  a answer  m merge  A archive  d drop  u restore  Tab pane  q quit";
const HEADINGS: [&str; 7] = [
    "JOB",
    "STATE",
    "STAGE",
    "TASKS",
    "CONFLICTS",
    "COST",
    "TASK",
];

pub(super) fn draw(frame: &mut Frame, board: &mut Board) {
    let rows = (board.jobs.len().max(1) as u16 + 1).min(frame.area().height / 2);
    let parts = [
        Constraint::Length(rows),
        Constraint::Fill(1),
        Constraint::Length(1),
        Constraint::Length(1),
    ];
    let [table, pane, message, keys] = Layout::vertical(parts).areas(frame.area());
    draw_jobs(frame, board, table);
    draw_pane(frame, board, pane);
    let (said, help) = match &board.mode {
        Mode::Browsing => (board.message.clone(), KEYS),
        Mode::Confirming(command, id) => (format!("{command} {id}?"), "y yes  any other key no"),
        Mode::Answering(id, words) => {
            let typed = text::tail(
                words,
                usize::from(message.width).saturating_sub(id.as_str().len() + 10),
            );
            (
                format!("Tell {id}: {typed}_"),
                "Enter send and run  Esc cancel",
            )
        }
    };
    frame.render_widget(Line::from(said).bold(), message);
    frame.render_widget(Line::from(help).reversed(), keys);
}

/// The colour that the same thing has in a listing.
fn tinted(style: anstyle::Style) -> Style {
    match style
        .get_fg_color()
        .filter(|_| ui::in_color(&std::io::stdout()))
    {
        Some(anstyle::Color::Ansi(color)) => Style::new().fg(Color::Indexed(color as u8)),
        _ => Style::new(),
    }
}

fn draw_jobs(frame: &mut Frame, board: &mut Board, area: Rect) {
    if board.jobs.is_empty() {
        return frame.render_widget(
            "No jobs yet. Start one with: git agent run <id> -m '<task>' --detach",
            area,
        );
    }
    let cells = |it: &Status| {
        let title = it.title.clone().unwrap_or_default();
        [
            it.id.to_string(),
            jobs::state(it).1,
            jobs::stage(it),
            jobs::tasks(it),
            jobs::conflicts(it),
            jobs::cost(it.cost_usd),
            title,
        ]
    };
    let cells: Vec<_> = board.jobs.iter().map(cells).collect();
    let width = |at: usize| {
        cells
            .iter()
            .map(|row| row[at].width())
            .chain([HEADINGS[at].len()])
            .max()
            .unwrap_or(0)
    };
    let widths = (0..HEADINGS.len() - 1)
        .map(|at| Constraint::Length(width(at).min(20) as u16))
        .chain([Constraint::Fill(1)]);
    let rows = board.jobs.iter().zip(&cells).map(|(status, row)| {
        let style = |at| {
            tinted(
                [(1, jobs::state(status).0), (4, ui::RED)]
                    .iter()
                    .find(|it| it.0 == at)
                    .map_or(ui::PLAIN, |it| it.1),
            )
        };
        Row::new(
            row.iter()
                .enumerate()
                .map(|(at, cell)| Cell::from(cell.as_str()).style(style(at))),
        )
    });
    let table = Table::new(rows, widths)
        .header(Row::new(HEADINGS).bold())
        .highlight_symbol("> ");
    frame.render_stateful_widget(
        table.row_highlight_style(Style::new().bold()),
        area,
        &mut board.table,
    );
}

fn draw_pane(frame: &mut Frame, board: &mut Board, area: Rect) {
    let Some(status) = board.selected() else {
        return;
    };
    let name = match board.pane {
        Pane::Log => "log",
        Pane::Diff => "diff",
        Pane::Details => "details",
    };
    let block = Block::new()
        .borders(Borders::TOP)
        .title(format!("─ {}: {name} ", status.id));
    let label = if status.reason == Some(Reason::Question) {
        "Question"
    } else {
        "Blocked"
    };
    let detail = status
        .detail
        .as_ref()
        .filter(|_| board.pane == Pane::Log)
        .map(|detail| format!("\n{label}: {detail}"));
    let content = format!("{}{}", board.content, detail.unwrap_or_default());
    let lines: Vec<_> = content.lines().collect();
    let hidden = lines.len().saturating_sub(block.inner(area).height.into());
    board.scroll = board.scroll.min(hidden);
    let first = if board.pane == Pane::Log {
        hidden - board.scroll
    } else {
        board.scroll
    };
    let styled = |line: &&str| {
        let style = match (board.pane, line.as_bytes()) {
            (Pane::Diff, [b'+', ..]) => ui::GREEN,
            (Pane::Diff, [b'-', ..]) => ui::RED,
            (Pane::Diff, [b'@', b'@', ..]) | (Pane::Log, [b'=', b'=', ..]) => ui::CYAN,
            _ => ui::PLAIN,
        };
        Line::styled((*line).to_owned(), tinted(style))
    };
    frame.render_widget(
        Paragraph::new(
            lines[first..]
                .iter()
                .take(area.height.into())
                .map(styled)
                .collect::<Vec<_>>(),
        )
        .block(block),
        area,
    );
}
