//! Messages about a job's flags and their approval.

use super::{UserMessage, indented};
use crate::job::{Flag, JobId};
use crate::ops::Approved;
use crate::status::Status;
use crate::text;

/// Lists the names of the job's flags, with each approved flag in parentheses.
pub fn names(status: &Status) -> String {
    let name = |flag: &Flag| {
        if flag.approved {
            format!("({})", flag.name)
        } else {
            flag.name.to_string()
        }
    };
    text::listed(status.flags.iter().flatten().map(name))
}

/// Returns a flag's summary line and the first line of its evidence.
pub(super) fn summary(flag: &Flag) -> String {
    let whole = flag.to_string();
    let lines: Vec<_> = whole.lines().collect();
    match lines[..] {
        [claim, evidence, _, ..] => format!("{claim}\n{evidence} …"),
        _ => whole,
    }
}

/// Returns a warning for each unapproved flag, as one message, or `None` if there are none.
pub(super) fn raised(id: &JobId, flags: &[Flag]) -> Option<UserMessage> {
    let lines: Vec<_> = flags
        .iter()
        .filter(|flag| !flag.approved)
        .map(summary)
        .collect();
    if lines.is_empty() {
        return None;
    }
    Some(UserMessage::warning(lines.join(&format!("\nwarning: {id}: "))).about(id))
}

/// Returns the error for a job that cannot land until flags are approved. `holder` is the held
/// job: either job `id` itself, or another job whose commits `id` contains.
pub(super) fn held(id: &JobId, holder: &JobId, flags: &[Flag]) -> UserMessage {
    let whose = if holder == id {
        "it waits for your approval".to_owned()
    } else {
        format!("it has commits of '{holder}', which waits for your approval")
    };
    let flags: Vec<_> = flags.iter().map(Flag::to_string).collect();
    UserMessage::failure(format!("{whose}\n{}", indented(&flags.join("\n")))).with_hint(format!(
        "read it with 'git agent diff {holder}', and accept it with 'git agent approve {holder}'"
    ))
}

pub fn approved(approved: &Approved) -> UserMessage {
    let (id, flags) = match approved {
        Approved::Flags(id, flags) => (id, flags),
        Approved::Plan(id, added) => {
            let jobs = text::listed(added.iter().map(|added| &added.job.id));
            return UserMessage::result(format!("Approved the plan {id}, and added {jobs}."))
                .with_hint("'git agent run --all' starts them");
        }
    };
    if flags.is_empty() {
        return UserMessage::result(format!("{id} has no flags to approve."));
    }
    let lines: Vec<_> = flags.iter().map(summary).collect();
    UserMessage::result(format!(
        "Approved {} in {id}.\n{}",
        text::listed(flags.iter().map(|flag| flag.name)),
        indented(&lines.join("\n"))
    ))
}
