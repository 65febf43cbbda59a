//! All wording and colour. Results go to standard output and everything else to standard error,
//! with git's prefixes (`warning:`, `error:`, `fatal:`, `hint:`). Escape sequences and control
//! characters are removed from text before it is printed, so that it cannot drive the terminal.

pub mod agenda;
mod ask;
pub mod details;
pub mod doctor;
pub mod doctor_checks;
mod events;
pub mod flags;
pub mod init;
pub mod jobs;
pub mod json;
pub mod landing;
mod live;
pub mod manual;
pub mod memory;
mod message;
pub mod next;
pub mod outcomes;
mod output;
mod overnight;
mod page;
pub mod review;
mod style;
mod table;

pub use self::ask::can_ask;
pub use self::events::{describe, listener};
pub use self::live::set_quiet;
pub use self::message::UserMessage;
pub use self::output::{print_path, print_raw, trace};
use self::page::Page;
pub use self::page::pager;
pub use self::style::{CYAN, GREEN, PLAIN, RED, YELLOW, configure_color, uses_color};
pub use self::table::Table;
use crate::error::Report;
use crate::text::{count, indented, local_time};

pub fn fatal(report: &Report) {
    UserMessage::fatal(report).print();
}
