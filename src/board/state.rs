//! What the board is showing, and what the user is in the middle of.

use std::sync::mpsc::Sender;
use std::thread::JoinHandle;

use ratatui::widgets::TableState;

use super::action::BoardAction;
use super::feed::{BoardUpdate, FeedRequest, Pane};
use crate::job::JobId;
use crate::status::Status;
use crate::store::Project;

/// Decides how the board handles a key press.
pub(super) enum Mode {
    Browsing,
    /// Waiting for the user to confirm an action, such as a merge or a drop.
    Confirming(BoardAction, JobId),
    /// The user is typing a line of input. The string is the text so far.
    Typing(InputPurpose, JobId, String),
    /// The user has quit. The board stays open until its running actions finish, so that none is
    /// cut off.
    Closing,
}

/// The purpose of the line that the user is typing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InputPurpose {
    Answer,
    Tell,
    Limits,
}

pub(super) struct Board {
    pub(super) project: Project,
    pub(super) jobs: Vec<Status>,
    pub(super) table: TableState,
    pub(super) pane: Pane,
    pub(super) is_pane_chosen: bool,
    pub(super) content: String,
    /// How many lines the pane is scrolled from its starting position: up from the end of a log, or
    /// down from the top of anything else.
    pub(super) scroll: usize,
    pub(super) mode: Mode,
    pub(super) message: String,
    pub(super) actions: Vec<JoinHandle<()>>,
    pub(super) requests: Sender<FeedRequest>,
    pub(super) updates: Sender<BoardUpdate>,
}
