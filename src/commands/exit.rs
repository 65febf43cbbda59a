//! The exit codes.

/// How a command ended, which decides the exit code.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done,
    /// Some of the work did not succeed: for example, a job is blocked or did not land.
    Partial,
    /// The command was refused, or failed altogether.
    Refused,
    /// The command line is invalid.
    Usage,
    /// The exit code of a child program, which is passed on unchanged.
    ChildCode(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Partial => 1,
            Self::Refused => 128,
            Self::Usage => 129,
            Self::ChildCode(code) => code,
        }
    }

    pub(super) fn done_if(all_well: bool) -> Self {
        if all_well { Self::Done } else { Self::Partial }
    }
}
