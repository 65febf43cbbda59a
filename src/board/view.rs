//! Draws the board: the job list, a pane for the selected job, a message line and a line of keys.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Row, Table};

use super::feed::Pane;
use super::state::{Board, InputPurpose, Mode};
use crate::status::{self, Status};
use crate::text;
use crate::ui::{self, jobs};

const KEYS: &str = "r run  s stop  a answer  v review  m merge  d drop  Tab pane  ? more  q quit";
pub(super) const MORE_KEYS: &str =
    "R run all  t tell  o approve  p pick  A archive  u restore  PgUp PgDn scroll";

const HEADINGS: [&str; 8] = [
    "JOB",
    "STATE",
    "STAGE",
    "TASKS",
    "FLAGS",
    "CONFLICTS",
    "COST",
    "TASK",
];

const CURSOR: &str = "> ";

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
        Mode::Closing => (
            board.message.clone(),
            "closing when that is done  Ctrl-C interrupt it",
        ),
        Mode::Confirming(action, id) => (format!("{action} {id}?"), "y yes  any other key no"),
        Mode::Typing(prompt, id, words) => {
            let (label, help) = match prompt {
                InputPurpose::Answer => (format!("Tell {id}"), "Enter send and run  Esc cancel"),
                InputPurpose::Tell => (format!("Tell {id}"), "Enter send  Esc cancel"),
                InputPurpose::Limits => (
                    "Run all, within".to_owned(),
                    "a budget such as $20, a time such as 07:00, or neither  Enter run  Esc cancel",
                ),
            };
            let room = usize::from(message.width).saturating_sub(label.len() + 5);
            (format!("{label}: {}_", text::tail(words, room)), help)
        }
    };
    frame.render_widget(Line::from(said).bold(), message);
    frame.render_widget(Line::from(help).reversed(), keys);
}

/// Converts a `ui` style to a ratatui style, so that the board has the same colours as `list`.
fn to_ratatui_style(style: anstyle::Style) -> Style {
    if !ui::uses_color(&std::io::stdout()) {
        return Style::new();
    }
    match style.get_fg_color() {
        Some(anstyle::Color::Ansi(color)) => Style::new().fg(Color::Indexed(color as u8)),
        _ => Style::new(),
    }
}

/// Returns a job's cells, one for each of [`HEADINGS`].
fn cells(status: &Status) -> [(anstyle::Style, String); 8] {
    [
        (ui::PLAIN, status.id.to_string()),
        (jobs::style(status), jobs::state(status)),
        (ui::PLAIN, jobs::stage(status)),
        (ui::PLAIN, jobs::tasks(status)),
        (ui::YELLOW, ui::flags::names(status)),
        (ui::RED, jobs::conflicts(status)),
        (ui::PLAIN, jobs::cost(status.cost_usd)),
        (
            ui::PLAIN,
            jobs::now(status)
                .or(status.title.clone())
                .unwrap_or_default(),
        ),
    ]
}

fn draw_jobs(frame: &mut Frame, board: &mut Board, area: Rect) {
    if board.jobs.is_empty() {
        let advice = "No jobs yet. Start one with: git agent run <id> -m '<task>' --detach";
        frame.render_widget(advice, area);
        return;
    }
    let mut listing = ui::Table::new(&HEADINGS);
    for status in &board.jobs {
        listing.styled_row(cells(status));
    }
    let room = usize::from(area.width).saturating_sub(CURSOR.len());
    let mut rows = Vec::new();
    for line in listing.lines(Some(room)) {
        let spans = line
            .into_iter()
            .map(|(style, words)| Span::styled(words, to_ratatui_style(style)));
        rows.push(Row::new([Line::from_iter(spans)]));
    }
    let headings = rows.remove(0).bold();
    let table = Table::new(rows, [Constraint::Fill(1)])
        .header(headings)
        .highlight_symbol(CURSOR)
        .row_highlight_style(Style::new().bold());
    frame.render_stateful_widget(table, area, &mut board.table);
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
    let position = board.table.selected().unwrap_or(0) + 1;
    let block = Block::new()
        .borders(Borders::TOP)
        .title(format!("─ {}: {name} ", status.id))
        .title(Line::from(format!(" {position} of {} ─", board.jobs.len())).right_aligned());
    let mut content = board.content.clone();
    if let Some(detail) = &status.detail
        && board.pane == Pane::Log
    {
        content += &format!("\n{}: {detail}", status::detail_heading(status));
    }
    let lines: Vec<_> = content.lines().collect();
    let hidden = lines.len().saturating_sub(block.inner(area).height.into());
    board.scroll = board.scroll.min(hidden);
    let first = if board.pane == Pane::Log {
        hidden - board.scroll
    } else {
        board.scroll
    };
    let visible = lines[first..].iter().take(area.height.into());
    let styled: Vec<_> = visible.map(|line| styled_line(board.pane, line)).collect();
    frame.render_widget(Paragraph::new(styled).block(block), area);
}

fn styled_line(pane: Pane, line: &str) -> Line<'_> {
    let style = match (pane, line.as_bytes()) {
        (Pane::Diff, [b'+', ..]) => ui::GREEN,
        (Pane::Diff, [b'-', ..]) => ui::RED,
        (Pane::Diff, [b'@', b'@', ..]) | (Pane::Log, [b'=', b'=', ..]) => ui::CYAN,
        _ => ui::PLAIN,
    };
    Line::styled(line, to_ratatui_style(style))
}
