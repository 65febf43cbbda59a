//! The live dashboard of `git agent board`. It calls the same `ops` functions as the commands, so
//! it can do nothing that they cannot. The runs that it starts are detached, and outlive it.

mod action;
mod feed;
mod state;
mod view;

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::widgets::TableState;

use self::action::BoardAction;
use self::feed::{BoardUpdate, Feed, FeedRequest, Pane};
use self::state::{Board, InputPurpose, Mode};
use crate::cancel::TICK;
use crate::error::{Result, refuse};
use crate::job::JobId;
use crate::status::Status;
use crate::store::{EventListener, Project};
use crate::ui;

/// How many lines Page Up and Page Down move the pane by.
const PAGE: usize = 10;

/// Shows the board until the user quits.
pub fn open(project: &Project) -> Result<()> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        refuse!("the board needs a terminal"; "'git agent list' prints the same facts");
    }
    let (requests, feed_requests) = mpsc::channel();
    let (updates, board_updates) = mpsc::channel();
    let project = project.with_listener(listener(updates.clone()));
    let feed = Feed::new(project.clone(), updates.clone());
    std::thread::spawn(move || feed.serve(&feed_requests));
    let mut board = Board {
        project,
        jobs: Vec::new(),
        table: TableState::new().with_selected(0),
        pane: Pane::Log,
        is_pane_chosen: false,
        content: String::new(),
        scroll: 0,
        mode: Mode::Browsing,
        message: String::new(),
        actions: Vec::new(),
        requests,
        updates,
    };
    let ended = board.event_loop(ratatui::try_init()?, &board_updates);
    // If the terminal has closed, there is nothing to restore and nowhere to report the error.
    let _ = ratatui::try_restore();
    for action in board.actions {
        let _ = action.join();
    }
    ended
}

/// Starts a thread that reads key presses, and returns their channel. A thread is needed because a
/// read never returns once the terminal has closed. The thread reads nothing while another thread
/// holds the `keyboard` lock.
fn spawn_key_reader(keyboard: Arc<Mutex<()>>) -> Receiver<KeyEvent> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || -> std::io::Result<()> {
        loop {
            // Sleep without the lock, so that a thread that is waiting for it can take it.
            std::thread::sleep(Duration::from_millis(1));
            let _turn = keyboard.lock();
            while event::poll(TICK)? {
                if let Event::Key(key) = event::read()?
                    && key.kind == KeyEventKind::Press
                    && sender.send(key).is_err()
                {
                    return Ok(());
                }
            }
        }
    });
    receiver
}

/// Returns a listener that shows events on the board's message line.
fn listener(updates: Sender<BoardUpdate>) -> EventListener {
    Arc::new(move |event| {
        if let Some(message) = ui::describe(&event) {
            let _ = updates.send(BoardUpdate::Message(message.first_line()));
        }
    })
}

impl Board {
    /// Runs the event loop: applies updates, redraws and handles keys, until the board closes.
    fn event_loop(
        &mut self,
        mut terminal: DefaultTerminal,
        updates: &Receiver<BoardUpdate>,
    ) -> Result<()> {
        let keyboard = Arc::new(Mutex::new(()));
        let keys = spawn_key_reader(keyboard.clone());
        loop {
            for update in updates.try_iter() {
                self.apply_update(update);
            }
            self.actions.retain(|action| !action.is_finished());
            if self.project.cancel().is_requested() {
                self.mode = Mode::Closing;
            }
            if matches!(self.mode, Mode::Closing) && self.actions.is_empty() {
                return Ok(());
            }
            terminal.draw(|frame| view::draw(frame, self))?;
            match keys.recv_timeout(TICK) {
                Ok(key)
                    if key.code == KeyCode::Char('v') && matches!(self.mode, Mode::Browsing) =>
                {
                    let _turn = keyboard.lock();
                    self.review(&mut terminal)?;
                }
                Ok(key) => self.handle_key(key),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    /// Reviews the selected job. The board is suspended meanwhile, so the editor has the terminal.
    fn review(&mut self, terminal: &mut DefaultTerminal) -> Result<()> {
        let Some(id) = self.selected().map(|status| status.id.clone()) else {
            return Ok(());
        };
        ratatui::try_restore()?;
        let said = BoardAction::Review.perform(&self.project, &id);
        *terminal = ratatui::try_init()?;
        self.apply_update(BoardUpdate::ActionFinished(said));
        Ok(())
    }

    fn selected(&self) -> Option<&Status> {
        self.jobs.get(self.table.selected()?)
    }

    fn apply_update(&mut self, update: BoardUpdate) {
        match update {
            BoardUpdate::Jobs(jobs) => self.replace_jobs(jobs),
            BoardUpdate::Pane(id, pane, content) => {
                if pane == self.pane && self.selected().is_some_and(|status| status.id == id) {
                    self.content = content;
                }
            }
            BoardUpdate::Message(message) => self.message = message,
            BoardUpdate::ActionFinished(message) => {
                self.message = message;
                self.request(FeedRequest::Refresh);
            }
        }
    }

    /// Replaces the job list, and keeps the same job selected even if its row has changed.
    fn replace_jobs(&mut self, jobs: Vec<Status>) {
        let chosen = self.selected().map(|status| status.id.clone());
        self.jobs = jobs;
        match self
            .jobs
            .iter()
            .position(|status| Some(&status.id) == chosen.as_ref())
        {
            Some(row) => self.table.select(Some(row)),
            None => self.select(0),
        }
    }

    fn request(&self, request: FeedRequest) {
        // The feed thread lives as long as the board, so the result can be ignored.
        let _ = self.requests.send(request);
    }

    /// Selects a row, and asks the feed for that job's pane.
    /// Selects a job. One that is at work opens on its log, and any other on its brief, until the
    /// user has chosen a pane.
    fn select(&mut self, row: usize) {
        if let Some(status) = self.jobs.get(row)
            && !self.is_pane_chosen
        {
            self.pane = if status.state.is_active() {
                Pane::Log
            } else {
                Pane::Details
            };
        }
        self.table.select(Some(row));
        self.content.clear();
        self.scroll = 0;
        if let Some(status) = self.selected() {
            self.request(FeedRequest::Watch(status.id.clone(), self.pane));
        }
    }

    fn handle_key(&mut self, key: KeyEvent) {
        if key.modifiers.contains(KeyModifiers::CONTROL) && key.code == KeyCode::Char('c') {
            self.project.cancel().request();
            return;
        }
        match (std::mem::replace(&mut self.mode, Mode::Browsing), key.code) {
            (Mode::Closing, _) | (Mode::Browsing, KeyCode::Char('q') | KeyCode::Esc) => {
                self.mode = Mode::Closing
            }
            (Mode::Browsing, code) => self.handle_browsing_key(code),
            (Mode::Confirming(action, id), KeyCode::Char('y')) => self.start(action, id),
            (Mode::Confirming(..), _) | (Mode::Typing(..), KeyCode::Esc) => {}
            (Mode::Typing(prompt, id, words), KeyCode::Enter) => match prompt {
                InputPurpose::Limits => self.start(BoardAction::RunAll(words), id),
                _ if words.trim().is_empty() => {}
                InputPurpose::Answer => self.start(BoardAction::Answer(words), id),
                InputPurpose::Tell => self.start(BoardAction::Tell(words), id),
            },
            (Mode::Typing(prompt, id, mut words), code) => {
                if code == KeyCode::Backspace {
                    words.pop();
                }
                words.extend(code.as_char());
                self.mode = Mode::Typing(prompt, id, words);
            }
        }
    }

    /// Handles a key press when no confirmation or input line is open.
    fn handle_browsing_key(&mut self, code: KeyCode) {
        let (Some(row), Some(status)) = (self.table.selected(), self.selected()) else {
            return;
        };
        let id = status.id.clone();
        match code {
            KeyCode::Down | KeyCode::Char('j') => self.select((row + 1).min(self.jobs.len() - 1)),
            KeyCode::Up | KeyCode::Char('k') => self.select(row.saturating_sub(1)),
            KeyCode::Tab => {
                self.pane = self.pane.next();
                self.is_pane_chosen = true;
                self.select(row);
            }
            KeyCode::PageUp if self.pane == Pane::Log => self.scroll += PAGE,
            KeyCode::PageDown if self.pane != Pane::Log => self.scroll += PAGE,
            KeyCode::PageUp | KeyCode::PageDown => self.scroll = self.scroll.saturating_sub(PAGE),
            KeyCode::Char('r') => self.start(BoardAction::Run, id),
            KeyCode::Char('s') => self.start(BoardAction::Stop, id),
            KeyCode::Char('u') => self.start(BoardAction::Restore, id),
            KeyCode::Char('a') => self.mode = Mode::Typing(InputPurpose::Answer, id, String::new()),
            KeyCode::Char('t') => self.mode = Mode::Typing(InputPurpose::Tell, id, String::new()),
            KeyCode::Char('R') => self.mode = Mode::Typing(InputPurpose::Limits, id, String::new()),
            KeyCode::Char('?') => self.message = view::MORE_KEYS.to_owned(),
            KeyCode::Char('p') => self.mode = Mode::Confirming(BoardAction::Pick, id),
            KeyCode::Char('o') => self.mode = Mode::Confirming(BoardAction::Approve, id),
            KeyCode::Char('m') => self.mode = Mode::Confirming(BoardAction::Merge, id),
            KeyCode::Char('A') => self.mode = Mode::Confirming(BoardAction::Archive, id),
            KeyCode::Char('d') => self.mode = Mode::Confirming(BoardAction::Drop, id),
            _ => {}
        }
    }

    /// Performs an action on a new thread, which reports its result as an update.
    fn start(&mut self, action: BoardAction, id: JobId) {
        self.message = format!("{action} {id} …");
        let project = self.project.clone();
        let updates = self.updates.clone();
        self.actions.push(std::thread::spawn(move || {
            let _ = updates.send(BoardUpdate::ActionFinished(action.perform(&project, &id)));
        }));
    }
}
