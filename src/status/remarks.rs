//! What has been said about the lines of a job's files: findings, flags, comments and replies.

use std::path::Path;

use serde::Serialize;

use super::Status;
use crate::job::{FollowUp, FollowUpState};

#[derive(Clone, Serialize)]
pub struct Remark {
    pub file: String,
    /// `None` for a remark on the whole file.
    line: Option<usize>,
    /// That line's text when the remark was made.
    line_text: Option<String>,
    /// Who or what made the remark.
    pub source: String,
    pub text: String,
    pub reply: Option<String>,
}

impl Remark {
    /// Returns its line in the file as that is now: the nearest with the same text, if any has it.
    pub fn line_in(&self, content: &str) -> Option<usize> {
        let line = self.line?;
        let same = (1_usize..)
            .zip(content.lines())
            .filter(|(_, words)| Some(*words) == self.line_text.as_deref());
        let nearest = same
            .map(|(number, _)| number)
            .min_by_key(|number| number.abs_diff(line));
        Some(
            nearest
                .unwrap_or(line)
                .clamp(1, content.lines().count().max(1)),
        )
    }

    pub fn is_about(&self, path: &Path) -> bool {
        Path::new(self.file.trim_start_matches("./")) == path
    }
}

pub fn remarks(status: &Status) -> Vec<Remark> {
    let job = &status.job;
    let mut remarks = Vec::new();
    for flag in status.flags.iter().flatten() {
        remarks.extend(flag.files.iter().map(|file| Remark {
            file: file.clone(),
            line: None,
            line_text: None,
            source: format!("flag '{}'", flag.name),
            text: flag.summary().to_owned(),
            reply: None,
        }));
    }
    for finding in job
        .progress
        .findings()
        .iter()
        .chain(&job.brief.review_findings)
    {
        remarks.extend(finding.file.clone().map(|file| Remark {
            file,
            line: finding.line.map(|line| line as usize),
            line_text: None,
            source: match &finding.severity {
                Some(severity) => format!("{} ({severity})", finding.label()),
                None => finding.label(),
            },
            text: finding.message.clone(),
            reply: None,
        }));
    }
    remarks.extend(job.brief.follow_ups.iter().filter_map(of_comment));
    remarks
}

fn of_comment(follow_up: &FollowUp) -> Option<Remark> {
    let author = follow_up
        .origin
        .as_ref()
        .map_or("you", |origin| &origin.author);
    Some(Remark {
        file: follow_up.file.clone()?,
        line: follow_up.line,
        line_text: follow_up.line_text.clone(),
        source: match follow_up.state {
            FollowUpState::Open => format!("{author}, still open"),
            FollowUpState::Done => author.to_owned(),
        },
        text: follow_up.comment.clone()?,
        reply: follow_up.reply.clone(),
    })
}
