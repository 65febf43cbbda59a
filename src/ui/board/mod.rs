//! The live dashboard. Each action is this same program run as a command, so the board can do
//! nothing that the command line can't, and nothing ends when it quits.

mod feed;
mod view;

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, Sender};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::widgets::TableState;

use self::feed::{Pane, Request, Update};
use crate::cancel::TICK;
use crate::error::{Result, refuse};
use crate::job::{JobId, Project};
use crate::status::Status;

enum Mode {
    Browsing,
    /// A command that changes the checkout or removes a job waits for a yes.
    Confirming(&'static str, JobId),
    Answering(JobId, String),
}

struct Board {
    jobs: Vec<Status>,
    table: TableState,
    pane: Pane,
    content: String,
    /// Lines from the pane's natural place: the end of a log, the top of anything else.
    scroll: usize,
    mode: Mode,
    message: String,
    requests: Sender<Request>,
    updates: Sender<Update>,
}

pub fn open(project: Project) -> Result<()> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        refuse!("the board needs a terminal"; "'git agent list' prints the same facts");
    }
    let ((requests, asked), (updates, news)) = (mpsc::channel(), mpsc::channel());
    let feeder = updates.clone();
    std::thread::spawn(move || feed::serve(&project, &asked, &feeder));
    let (jobs, content, message) = Default::default();
    let table = TableState::new().with_selected(0);
    let mut board = Board {
        jobs,
        table,
        pane: Pane::Log,
        content,
        scroll: 0,
        mode: Mode::Browsing,
        message,
        requests,
        updates,
    };

    let ended = board.serve(ratatui::try_init()?, &news);
    ratatui::restore();
    ended
}

impl Board {
    fn serve(&mut self, mut terminal: DefaultTerminal, news: &Receiver<Update>) -> Result<()> {
        loop {
            news.try_iter().for_each(|update| self.take(update));
            terminal.draw(|frame| view::draw(frame, self))?;
            if let Some(Event::Key(key)) = event::poll(TICK)?.then(event::read).transpose()?
                && key.kind == KeyEventKind::Press
                && !self.press(key)
            {
                return Ok(());
            }
        }
    }

    fn selected(&self) -> Option<&Status> {
        self.jobs.get(self.table.selected()?)
    }

    fn take(&mut self, update: Update) {
        match update {
            Update::Jobs(jobs) => {
                let before = self.selected().map(|status| status.id.clone());
                let at = jobs
                    .iter()
                    .position(|status| Some(&status.id) == before.as_ref());
                self.jobs = jobs;
                self.table.select(at.or(Some(0)));
                if at.is_none() && !self.jobs.is_empty() {
                    self.look();
                }
            }
            Update::Pane(id, pane, content)
                if self.selected().is_some_and(|it| it.id == id) && pane == self.pane =>
            {
                self.content = content
            }
            Update::Pane(..) => {}
            Update::Said(message) => {
                self.message = message;
                let _ = self.requests.send(Request::Refresh);
            }
        }
    }

    /// Has the pane follow the selection.
    fn look(&mut self) {
        (self.content, self.scroll) = (String::new(), 0);
        if let Some(status) = self.selected() {
            let _ = self
                .requests
                .send(Request::Watch(status.id.clone(), self.pane));
        }
    }

    /// False if the board is to close.
    fn press(&mut self, key: KeyEvent) -> bool {
        if key.modifiers.contains(KeyModifiers::CONTROL) && key.code == KeyCode::Char('c') {
            return false;
        }
        match (std::mem::replace(&mut self.mode, Mode::Browsing), key.code) {
            (Mode::Browsing, KeyCode::Char('q') | KeyCode::Esc) => return false,
            (Mode::Browsing, code) => self.browse(code),
            (Mode::Confirming(command, id), KeyCode::Char('y')) => {
                self.act(&[command, id.as_str()])
            }
            (Mode::Answering(id, words), KeyCode::Enter) => self.act(&[
                "run",
                "--detach",
                id.as_str(),
                &format!("--message={words}"),
            ]),
            (Mode::Confirming(..), _) | (Mode::Answering(..), KeyCode::Esc) => {}
            (Mode::Answering(id, mut words), code) => {
                match code {
                    KeyCode::Backspace => drop(words.pop()),
                    _ => words.extend(code.as_char()),
                }
                self.mode = Mode::Answering(id, words);
            }
        }
        true
    }

    fn browse(&mut self, code: KeyCode) {
        let Some((at, id)) = self
            .table
            .selected()
            .zip(self.selected().map(|status| status.id.clone()))
        else {
            return;
        };
        let away = if self.pane == Pane::Log {
            KeyCode::PageUp
        } else {
            KeyCode::PageDown
        };
        match code {
            KeyCode::Down | KeyCode::Char('j') => self.select((at + 1).min(self.jobs.len() - 1)),
            KeyCode::Up | KeyCode::Char('k') => self.select(at.saturating_sub(1)),
            KeyCode::Tab => {
                self.pane = self.pane.next();
                self.look();
            }
            KeyCode::PageUp | KeyCode::PageDown => {
                self.scroll = self
                    .scroll
                    .saturating_add_signed(if code == away { 10 } else { -10 })
            }
            KeyCode::Char('r') => self.act(&["run", "--detach", id.as_str()]),
            KeyCode::Char('s') => self.act(&["stop", id.as_str()]),
            KeyCode::Char('u') => self.act(&["restore", id.as_str()]),
            KeyCode::Char('a') => self.mode = Mode::Answering(id, String::new()),
            KeyCode::Char('m') => self.mode = Mode::Confirming("merge", id),
            KeyCode::Char('A') => self.mode = Mode::Confirming("archive", id),
            KeyCode::Char('d') => self.mode = Mode::Confirming("drop", id),
            _ => {}
        }
    }

    fn select(&mut self, at: usize) {
        self.table.select(Some(at));
        self.look();
    }

    fn act(&mut self, args: &[&str]) {
        self.message = format!("git agent {} …", args.join(" "));
        let (args, updates): (Vec<_>, _) = (
            args.iter().map(|arg| (*arg).to_owned()).collect(),
            self.updates.clone(),
        );
        std::thread::spawn(move || {
            let said = feed::command(&args).unwrap_or_else(|error| format!("{error:#}"));
            let lines = || said.lines().filter(|line| !line.starts_with("hint:"));
            let telling = lines()
                .find(|line| line.starts_with("fatal:") || line.starts_with("error:"))
                .or(lines().next_back());
            let _ = updates.send(Update::Said(telling.unwrap_or_default().to_owned()));
        });
    }
}
