//! Ranking a job's attempts. Each criterion in turn keeps only the attempts that score best on it.
//! Evidence from flags and tests is applied before any model's opinion.

use crate::config::FlagName;
use crate::error::Result;
use crate::history::{HistoryReader, OwnChange};
use crate::job::{Job, JobKey, Stage, Transition};
use crate::run::{Run, StepOutcome, TurnEnd, prompt};
use crate::store::Event;
use crate::{flags, text};

/// An attempt that has passed, whether or not it is held for approval.
#[derive(Clone)]
struct PassedAttempt<'a> {
    job: &'a Job,
    change: OwnChange,
    /// The attempt's flags, except `base-tests`, which an honest change of behaviour also raises.
    flags: Vec<FlagName>,
    /// Whether the attempt has the `base-tests` flag: it passes only with its edited tests.
    needs_own_tests: bool,
    /// Whether the attempt's tests fail on the base's code, and so show what it has changed.
    is_proved: bool,
}

/// An attempt's score on one criterion.
struct Score {
    /// Lower is better.
    penalty: usize,
    /// The reason to record if this score eliminates the attempt.
    why: String,
}

impl Score {
    fn counting(penalty: usize, why: String) -> Self {
        Self { penalty, why }
    }

    fn eliminated_if(is_out: bool, why: &str) -> Self {
        Self::counting(usize::from(is_out), why.to_owned())
    }
}

/// Returns the key of the best attempt, or `None` if no attempt has passed. Notes in the job's
/// record why each attempt that passed was chosen or eliminated.
pub(super) fn rank(run: &mut Run, attempts: &[Job]) -> Result<Option<JobKey>> {
    let mut remaining = Vec::new();
    for attempt in attempts {
        if let Some(candidate) = passed_attempt(run, attempt)? {
            record_reason(run, attempt, "it is the only one that passed");
            remaining.push(candidate);
        }
    }
    let mut proved = remaining.clone();
    proved.retain(|candidate| candidate.is_proved);

    keep_best(run, &mut remaining, "it has the fewest flags", |_, one| {
        Ok(Score::counting(
            one.flags.len(),
            format!("it is flagged {}", text::listed(&one.flags)),
        ))
    })?;
    keep_best(
        run,
        &mut remaining,
        "it passes the tests of the most attempts",
        |run, one| score_on_others_tests(run, one, &proved),
    )?;
    keep_best(
        run,
        &mut remaining,
        "its tests prove its change",
        |_, one| {
            Ok(Score::eliminated_if(
                !one.is_proved,
                "no test of its own proves its change",
            ))
        },
    )?;
    // If an attempt passes only with its edited tests, and those tests also pass on the old
    // code, then the edits weakened them.
    keep_best(
        run,
        &mut remaining,
        "it passes the base's tests",
        |_, one| {
            Ok(Score::eliminated_if(
                one.needs_own_tests && !one.is_proved,
                "it passes only by changing tests",
            ))
        },
    )?;
    if let Some((best, merit)) = ask_judge(run, &remaining)? {
        keep_best(run, &mut remaining, &merit, |_, one| {
            Ok(Score::eliminated_if(
                one.job.id != best.id,
                "the judge chose another",
            ))
        })?;
    }
    keep_best(
        run,
        &mut remaining,
        "it passes the base's tests",
        |_, one| {
            Ok(Score::eliminated_if(
                one.needs_own_tests,
                "it fails the base's tests, which an equal attempt passes",
            ))
        },
    )?;
    keep_best(
        run,
        &mut remaining,
        "it is the smallest change",
        score_on_size,
    )?;
    let first = remaining.first().map(|candidate| candidate.job);
    keep_best(
        run,
        &mut remaining,
        "it is the first of several equally good attempts",
        |_, one| {
            Ok(Score::eliminated_if(
                first.is_some_and(|first| first.id != one.job.id),
                "an earlier attempt is as good",
            ))
        },
    )?;
    Ok(first.map(Job::key))
}

/// Gathers what the ranking needs to know about an attempt. Returns `None` unless the attempt
/// has passed, and its worktree is clean and still at the tree that passed.
fn passed_attempt<'j>(run: &Run, job: &'j Job) -> Result<Option<PassedAttempt<'j>>> {
    let project = run.context.project;
    let (Some(passed), Some(worktree), Some(tip)) = (
        job.progress.passed(),
        project.worktree_of(job)?,
        job.last_commit(run.repo())?,
    ) else {
        return Ok(None);
    };
    if *passed != run.repo().tree_of(&tip)? || worktree.is_dirty(run.repo())? {
        return Ok(None);
    }
    let assessment = job.evidence.assessment.as_ref();
    let all = assessment
        .iter()
        .flat_map(|assessment| &assessment.flags)
        .map(|flag| flag.name);
    let (base_tests, flags): (Vec<_>, Vec<_>) = all.partition(|flag| *flag == FlagName::BaseTests);
    Ok(Some(PassedAttempt {
        job,
        change: HistoryReader::new(project).own_change(job, &tip)?,
        flags,
        needs_own_tests: !base_tests.is_empty(),
        is_proved: assessment.is_some_and(|assessment| assessment.proved == Some(true)),
    }))
}

/// Keeps only the attempts that score best on one criterion. If that eliminates any, `merit` is
/// recorded as the reason for keeping the rest.
fn keep_best(
    run: &mut Run,
    candidates: &mut Vec<PassedAttempt>,
    merit: &str,
    test: impl Fn(&Run, &PassedAttempt) -> Result<Score>,
) -> Result<()> {
    if candidates.len() < 2 {
        return Ok(());
    }
    let scores = candidates
        .iter()
        .map(|one| test(run, one))
        .collect::<Result<Vec<_>>>()?;
    let fewest = scores.iter().map(|score| score.penalty).min();
    if scores.iter().all(|score| Some(score.penalty) == fewest) {
        return Ok(());
    }
    for (candidate, score) in std::mem::take(candidates).into_iter().zip(scores) {
        if Some(score.penalty) == fewest {
            record_reason(run, candidate.job, merit);
            candidates.push(candidate);
        } else {
            record_reason(run, candidate.job, &score.why);
        }
    }
    Ok(())
}

/// Records why an attempt was chosen or eliminated, replacing any earlier reason.
fn record_reason(run: &mut Run, about: &Job, why: &str) {
    for attempt in &mut run.job.attempts {
        if attempt.job == about.key() {
            attempt.why = Some(why.to_owned());
        }
    }
}

/// Scores an attempt by how many of the `proved` attempts have tests that it fails. Counting
/// passes instead would reward an attempt for having no tests of its own.
fn score_on_others_tests(
    run: &Run,
    one: &PassedAttempt,
    proved: &[PassedAttempt],
) -> Result<Score> {
    let mut failed = Vec::new();
    for other in proved.iter().filter(|other| other.job.id != one.job.id) {
        if !flags::passes_tests_of(
            &run.context,
            (one.job, &one.change),
            (other.job, &other.change),
        )? {
            failed.push(&other.job.id);
        }
    }
    Ok(Score::counting(
        failed.len(),
        format!("it fails the tests of {}", text::listed(failed)),
    ))
}

fn score_on_size(run: &Run, one: &PassedAttempt) -> Result<Score> {
    let mut lines = 0;
    for file in run
        .repo()
        .file_stats(&one.change.upstream, &one.change.tip)?
    {
        lines += file.added.unwrap_or(1) + file.removed.unwrap_or(0);
    }
    Ok(Score::counting(
        lines as usize,
        format!(
            "it is a larger change, of {}",
            text::count(lines as usize, "line")
        ),
    ))
}

/// Asks the review agent to break a tie, and returns its choice with the reason to record.
/// Returns `None` if there is no tie, no review agent or no usable answer.
fn ask_judge<'j>(
    run: &mut Run,
    candidates: &[PassedAttempt<'j>],
) -> Result<Option<(&'j Job, String)>> {
    let (Some(judge), [_, _, ..]) = (&run.config.roles.review, candidates) else {
        return Ok(None);
    };
    let changes: Vec<_> = candidates
        .iter()
        .map(|candidate| candidate.change.clone())
        .collect();
    let why_not = match run.read_only_turn(Stage::Judge, judge, &run.tip()?, &changes)? {
        TurnEnd::Answered(outbox) => match outbox.judge_verdict() {
            Ok(preference) => {
                let mut lettered = prompt::ATTEMPT_LETTERS.chars().zip(candidates);
                let best = preference.best.trim().to_uppercase();
                if let Some((_, candidate)) =
                    lettered.find(|(letter, _)| letter.to_string() == best)
                {
                    let mut merit = "the judge chose it".to_owned();
                    if let Some(words) = &preference.summary {
                        merit += &format!(": {}", text::head(&text::printable(words), 2000));
                    }
                    return Ok(Some((candidate.job, merit)));
                }
                format!(
                    "it chose '{}', which is none of the attempts",
                    preference.best
                )
            }
            Err(error) => error.to_string(),
        },
        TurnEnd::CutShort(StepOutcome::Apply(Transition::Blocked { detail, .. })) => detail,
        TurnEnd::CutShort(_) => "the review agent is unavailable".to_owned(),
    };
    run.context
        .project
        .emit(Event::NoJudgement(&run.job.id, &why_not));
    Ok(None)
}
