//! The outbox: the folder in which an agent leaves files for git-agent, such as a question or a
//! verdict. It is inside the worktree, the one place that every client's sandbox can write.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::StageContext;
use crate::error::{AtPath, Result, refusal, refuse};
use crate::files;
use crate::job::{Finding, FindingSource, PLAN_LIMIT, Stage};
use crate::memory::{NOTE_LIMIT, NoteKind};
use crate::store::{OptionalOperation, Project};
use crate::text::{self, KIB};

/// The outbox's path, relative to the top of the worktree.
pub const OUTBOX: &str = ".agent-outbox";

/// The folder for files such as screenshots, both in the outbox and in the job's records.
pub const EVIDENCE: &str = "evidence";
const EVIDENCE_FILES_LIMIT: usize = 20;
const EVIDENCE_SIZE_LIMIT: usize = 10 * text::MIB;

const FILE_LIMIT: usize = 64 * KIB;
/// How many notes, and how many findings, one stage may add to project memory.
const NOTES_LIMIT: usize = 50;

/// What a stage left in the outbox.
pub struct OutboxContents {
    /// A question for the user, which blocks the job.
    pub question: Option<String>,
    /// Notes for the prompt of the next code stage.
    pub handoff: Option<String>,
    /// The commit message.
    pub commit_message: Option<String>,
    /// The message for the job's whole change.
    pub job_message: Option<String>,
    /// The agent's own account of its work.
    pub summary: Option<String>,
    /// The agent's answers to follow-ups, by their numbers.
    pub replies: BTreeMap<usize, String>,
    /// What a custom agent says that its turn cost, in dollars.
    pub cost_usd: Option<f64>,
    /// The text of `unavailable.txt`, which a custom agent writes to say that its service is down.
    pub unavailable: Option<String>,
    /// The text of `plan.toml`, or an error that says why there is none.
    pub plan: Result<String>,
    /// The text of `verdict.json`, or an error that says why there is none.
    verdict: Result<String>,
}

/// What the judge of attempts writes in `verdict.json`.
#[derive(Deserialize)]
pub struct JudgeVerdict {
    /// The label of the attempt that the judge prefers.
    pub best: String,
    pub summary: Option<String>,
}

impl OutboxContents {
    /// Parses `verdict.json` as the verdict of a review or verify stage.
    pub fn review_verdict(self, stage: Stage) -> Result<ReviewVerdict> {
        Ok(review_verdict_from_raw(self.parse_verdict()?, stage))
    }

    /// Parses `verdict.json` as a judge's choice between attempts.
    pub fn judge_verdict(self) -> Result<JudgeVerdict> {
        self.parse_verdict()
    }

    fn parse_verdict<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_str(&self.verdict?)
            .map_err(|why| refusal!("verdict.json is malformed: {why}"))
    }
}

/// The verdict that a review or verify stage wrote in `verdict.json`.
pub struct ReviewVerdict {
    pub passed: bool,
    pub summary: Option<String>,
    pub findings: Vec<Finding>,
}

/// Creates an empty outbox in the worktree at `root`, replacing any that is there.
pub(super) fn reset(root: &Path) -> Result<()> {
    let outbox = root.join(OUTBOX);
    files::remove(&outbox)?;
    // `create_dir_all` would recreate the folder of a worktree that has been deleted meanwhile.
    fs::create_dir(&outbox).at(&outbox)?;
    for name in NoteKind::ALL
        .map(NoteKind::folder)
        .into_iter()
        .chain([EVIDENCE])
    {
        let folder = outbox.join(name);
        fs::create_dir(&folder).at(&folder)?;
    }
    Ok(())
}

/// Reads the outbox, adds its notes and findings to project memory, and deletes it.
pub(super) fn collect(context: &StageContext) -> Result<OutboxContents> {
    let outbox = context.root().join(OUTBOX);
    let operation = || OptionalOperation::Outbox(&context.id);
    for kind in NoteKind::ALL {
        let filed = add_notes_to_memory(context, kind, &outbox.join(kind.folder()));
        context.project.warn_on_error(operation(), filed);
    }
    let evidence = outbox.join(EVIDENCE);
    if evidence.is_dir() && !evidence.is_symlink() {
        for file in files::children(&evidence)?
            .iter()
            .take(EVIDENCE_FILES_LIMIT + 1)
        {
            context
                .project
                .warn_on_error(operation(), keep_evidence(context, file));
        }
    }
    let read_file = |name: &str| read(&outbox.join(name), FILE_LIMIT);
    let optional = |name: &str| {
        context
            .project
            .warn_on_error(operation(), read_file(name))
            .flatten()
    };
    let require = |name: &str, limit| {
        read(&outbox.join(name), limit)?.ok_or_else(|| refusal!("it wrote no {name}"))
    };
    let question = match read_file("question.md") {
        Ok(question) => question,
        // An unreadable question must still block the job, so the error takes its place.
        Err(error) => Some(error.to_string()),
    };
    let contents = OutboxContents {
        question,
        handoff: optional("handoff.md"),
        commit_message: optional("message.txt"),
        job_message: optional("job-message.txt"),
        summary: optional("summary.md"),
        replies: parse_replies(&optional("replies.md").unwrap_or_default()),
        cost_usd: optional("cost.txt").and_then(|cost| {
            context
                .project
                .warn_on_error(operation(), parse_cost(&cost))
        }),
        unavailable: match read_file("unavailable.txt") {
            Ok(None) if files::exists_no_follow(&outbox.join("unavailable.txt")) => {
                Some("it gave no reason".to_owned())
            }
            Ok(words) => words,
            Err(error) => Some(error.to_string()),
        },
        plan: require("plan.toml", PLAN_LIMIT),
        verdict: require("verdict.json", FILE_LIMIT),
    };
    files::remove(&outbox)?;
    Ok(contents)
}

/// Copies a file into the job's records, where it replaces any of the same name.
fn keep_evidence(context: &StageContext, file: &Path) -> Result<()> {
    let name = text::title(files::name(file), 100);
    let metadata = file.symlink_metadata().at(file)?;
    if name != files::name(file) || name.is_empty() || !metadata.is_file() {
        refuse!("{EVIDENCE}/{name} is not a plain file with a short name");
    }
    if metadata.len() > EVIDENCE_SIZE_LIMIT as u64 {
        refuse!("{EVIDENCE}/{name} is larger than the limit of 10 MiB");
    }
    let folder = context.records_dir.join(EVIDENCE);
    if !folder.join(&name).exists() && files::children(&folder)?.len() >= EVIDENCE_FILES_LIMIT {
        refuse!("a job keeps at most {EVIDENCE_FILES_LIMIT} files of {EVIDENCE}/");
    }
    files::write(&folder.join(name), fs::read(file).at(file)?)
}

fn parse_cost(content: &str) -> Result<f64> {
    match content.trim_start_matches('$').parse::<f64>() {
        Ok(usd) if usd.is_finite() && usd >= 0.0 => Ok(usd),
        _ => refuse!("cost.txt is not an amount of dollars, such as 0.25, so it is not counted"),
    }
}

/// Splits `replies.md` at headings such as `# Follow-up 2`, which may go on after the number.
fn parse_replies(content: &str) -> BTreeMap<usize, String> {
    let number_in = |line: &str| {
        let heading = line
            .strip_prefix('#')?
            .trim_start_matches(['#', ' '])
            .to_lowercase();
        let number = heading.strip_prefix("follow-up ")?;
        number
            .split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    };
    let mut sections: Vec<(usize, Vec<&str>)> = Vec::new();
    for line in content.lines() {
        if let Some(number) = number_in(line) {
            sections.push((number, Vec::new()));
        } else if let Some((_, lines)) = sections.last_mut() {
            lines.push(line);
        }
    }
    sections
        .into_iter()
        .map(|(number, lines)| (number, lines.join("\n").trim().to_owned()))
        .filter(|(_, reply)| !reply.is_empty())
        .collect()
}

fn add_notes_to_memory(context: &StageContext, kind: NoteKind, folder: &Path) -> Result<()> {
    let notes = files::children(folder)?;
    for note in notes.iter().take(NOTES_LIMIT) {
        let filed = add_note_to_memory(context.project, kind, note);
        context
            .project
            .warn_on_error(OptionalOperation::Outbox(&context.id), filed);
    }
    if notes.len() > NOTES_LIMIT {
        refuse!(
            "{}/ holds more than the limit of {NOTES_LIMIT} files",
            kind.folder()
        );
    }
    Ok(())
}

fn add_note_to_memory(project: &Project, kind: NoteKind, file: &Path) -> Result<()> {
    if let Some(content) = read(file, NOTE_LIMIT)? {
        project
            .memory()
            .add(kind, files::name(file).trim_end_matches(".md"), &content)?;
    }
    Ok(())
}

/// Reads one file of the outbox. Returns `None` if the file is missing or blank.
///
/// Anything but a regular file is an error: a pipe would block for ever, and a symlink could pass
/// off any file as the agent's words.
fn read(path: &Path, limit: usize) -> Result<Option<String>> {
    let Some(metadata) = files::optional(path.symlink_metadata()).at(path)? else {
        return Ok(None);
    };
    let name = path.file_name().unwrap_or_default().display();
    if !metadata.is_file() {
        refuse!("{name} is not a plain file");
    }
    let content = text::printable(&text::read(fs::File::open(path).at(path)?, name, limit)?);
    match content.trim() {
        "" => Ok(None),
        words => Ok(Some(words.to_owned())),
    }
}

#[derive(Deserialize)]
struct RawReviewVerdict {
    verdict: RawVerdict,
    summary: Option<String>,
    findings: Option<Vec<RawFinding>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum RawVerdict {
    Pass,
    NeedsRework,
}

#[derive(Deserialize)]
struct RawFinding {
    message: String,
    severity: Option<String>,
    file: Option<String>,
    #[serde(default)]
    line: Value,
}

/// Converts a parsed `verdict.json`. Control characters were dropped when the file was read, but
/// JSON escapes can bring them back, so each string is filtered again.
fn review_verdict_from_raw(written: RawReviewVerdict, stage: Stage) -> ReviewVerdict {
    let mut findings = Vec::new();
    for finding in written.findings.unwrap_or_default() {
        findings.push(Finding {
            source: FindingSource::Stage(stage),
            circumstance: None,
            message: text::printable(&finding.message),
            severity: finding.severity.as_deref().map(text::printable),
            file: finding.file.as_deref().map(text::printable),
            line: line_number(&finding.line),
            timed_out: false,
        });
    }
    let summary = written.summary.as_deref().map(text::printable);
    ReviewVerdict {
        passed: written.verdict == RawVerdict::Pass,
        summary: summary.filter(|summary| !summary.trim().is_empty()),
        findings,
    }
}

/// Reads a finding's line number. Models also write strings such as `"12"` and `"12-14"`, which
/// should not make the whole verdict invalid.
fn line_number(line: &Value) -> Option<u64> {
    match line {
        Value::String(range) => range.split('-').next()?.trim().parse().ok(),
        other => other.as_u64(),
    }
}
