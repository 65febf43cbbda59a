//! Which of a job's attempts is the best. Each test narrows the field to those that do best in it,
//! and the evidence goes before any model's opinion.

use super::turns::TurnEnd;
use super::{Next, Run, prompt};
use crate::config::FlagName;
use crate::error::Result;
use crate::flags;
use crate::job::{Dependency, Event, Job, Stage, Transition};
use crate::status::{OwnChange, Surveyor};
use crate::text;

/// An attempt that has passed, held or not.
#[derive(Clone)]
struct Contender<'a> {
    job: &'a Job,
    change: OwnChange,
    /// But for `base-tests`, which an honest change of behaviour raises too.
    flags: Vec<FlagName>,
    needs_own_tests: bool,
    is_proved: bool,
}

/// How a contender has done in one test.
struct Score {
    /// The fewer the better.
    faults: usize,
    /// What to say of it, if that puts it out.
    why: String,
}

impl Score {
    fn counting(faults: usize, why: String) -> Self {
        Self { faults, why }
    }

    fn out_if(is_out: bool, why: &str) -> Self {
        Self::counting(usize::from(is_out), why.to_owned())
    }
}

impl Run<'_> {
    /// None if no attempt has passed. The job's record gets the reasons.
    pub(super) fn rank(&mut self, attempts: &[Job]) -> Result<Option<Dependency>> {
        let mut field = Vec::new();
        for attempt in attempts {
            if let Some(contender) = self.contender(attempt)? {
                self.explain(attempt, "it is the only one that passed");
                field.push(contender);
            }
        }
        let mut proved = field.clone();
        proved.retain(|contender| contender.is_proved);

        self.narrow(&mut field, "it has the fewest flags", |_, one| {
            Ok(Score::counting(
                one.flags.len(),
                format!("it is flagged {}", text::listed(&one.flags)),
            ))
        })?;
        self.narrow(
            &mut field,
            "it passes the tests of the most attempts",
            |run, one| run.others_tests(one, &proved),
        )?;
        self.narrow(&mut field, "its tests prove its change", |_, one| {
            Ok(Score::out_if(
                !one.is_proved,
                "no test of its own proves its change",
            ))
        })?;
        // Tests that it needs, and that notice nothing that it has done, can only be weaker ones.
        self.narrow(&mut field, "it passes the base's tests", |_, one| {
            Ok(Score::out_if(
                one.needs_own_tests && !one.is_proved,
                "it passes only by changing tests",
            ))
        })?;
        if let Some((best, merit)) = self.ask_judge(&field)? {
            self.narrow(&mut field, &merit, |_, one| {
                Ok(Score::out_if(
                    one.job.id != best.id,
                    "the judge chose another",
                ))
            })?;
        }
        self.narrow(&mut field, "it passes the base's tests", |_, one| {
            Ok(Score::out_if(
                one.needs_own_tests,
                "it fails the base's tests, which an equal attempt passes",
            ))
        })?;
        self.narrow(&mut field, "it is the smallest change", |run, one| {
            run.size(one)
        })?;
        let first = field.first().map(|contender| contender.job);
        self.narrow(&mut field, "it is the first of equals", |_, one| {
            Ok(Score::out_if(
                first.is_some_and(|first| first.id != one.job.id),
                "an earlier attempt is as good",
            ))
        })?;
        Ok(first.map(Job::as_dependency))
    }

    /// None unless its worktree holds just what has passed.
    fn contender<'j>(&self, job: &'j Job) -> Result<Option<Contender<'j>>> {
        let project = self.context.project;
        let (Some(passed), Some(worktree), Some(tip)) = (
            job.state().passed(),
            project.worktree_of(job)?,
            job.last_commit(self.repo())?,
        ) else {
            return Ok(None);
        };
        if *passed != self.repo().tree_of(&tip)? || worktree.is_dirty(self.repo())? {
            return Ok(None);
        }
        let assessment = job.state().assessment();
        let all = assessment
            .iter()
            .flat_map(|assessment| &assessment.flags)
            .map(|flag| flag.name);
        let (base_tests, flags): (Vec<_>, Vec<_>) =
            all.partition(|flag| *flag == FlagName::BaseTests);
        Ok(Some(Contender {
            job,
            change: Surveyor::new(project).own_change(job, &tip)?,
            flags,
            needs_own_tests: !base_tests.is_empty(),
            is_proved: assessment.is_some_and(|assessment| assessment.proved == Some(true)),
        }))
    }

    /// `merit` is what to say of those that are left, if the test has put any out.
    fn narrow(
        &mut self,
        field: &mut Vec<Contender>,
        merit: &str,
        test: impl Fn(&Self, &Contender) -> Result<Score>,
    ) -> Result<()> {
        if field.len() < 2 {
            return Ok(());
        }
        let scores = field
            .iter()
            .map(|one| test(self, one))
            .collect::<Result<Vec<_>>>()?;
        let fewest = scores.iter().map(|score| score.faults).min();
        if scores.iter().all(|score| Some(score.faults) == fewest) {
            return Ok(());
        }
        for (contender, score) in std::mem::take(field).into_iter().zip(scores) {
            if Some(score.faults) == fewest {
                self.explain(contender.job, merit);
                field.push(contender);
            } else {
                self.explain(contender.job, &score.why);
            }
        }
        Ok(())
    }

    fn explain(&mut self, about: &Job, why: &str) {
        for attempt in &mut self.job.attempts {
            if attempt.job == about.as_dependency() {
                attempt.why = Some(why.to_owned());
            }
        }
    }

    /// Failures are counted, and not passes, or an attempt would gain by having no tests of its
    /// own.
    fn others_tests(&self, one: &Contender, proved: &[Contender]) -> Result<Score> {
        let mut failed = Vec::new();
        for other in proved.iter().filter(|other| other.job.id != one.job.id) {
            if !flags::passes_tests_of(
                &self.context,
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

    fn size(&self, one: &Contender) -> Result<Score> {
        let mut lines = 0;
        for file in self
            .repo()
            .file_stats(&one.change.ground, &one.change.tip)?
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

    /// The judge's choice, and what to say of it. None if there is no tie, no judge or no answer.
    fn ask_judge<'j>(&mut self, field: &[Contender<'j>]) -> Result<Option<(&'j Job, String)>> {
        let (Some(judge), [_, _, ..]) = (&self.terms.roles.review, field) else {
            return Ok(None);
        };
        let changes: Vec<_> = field
            .iter()
            .map(|contender| contender.change.clone())
            .collect();
        let why_not = match self.consult(Stage::Judge, judge, &self.tip()?, &changes)? {
            TurnEnd::Answered(outbox) => match outbox.preference() {
                Ok(preference) => {
                    let mut lettered = prompt::LETTERS.chars().zip(field);
                    let best = preference.best.trim().to_uppercase();
                    if let Some((_, contender)) =
                        lettered.find(|(letter, _)| letter.to_string() == best)
                    {
                        let mut merit = "the judge chose it".to_owned();
                        if let Some(words) = &preference.summary {
                            merit += &format!(": {}", text::head(&text::printable(words), 2000));
                        }
                        return Ok(Some((contender.job, merit)));
                    }
                    format!(
                        "it chose '{}', which is none of the attempts",
                        preference.best
                    )
                }
                Err(error) => error.to_string(),
            },
            TurnEnd::CutShort(Next::Apply(Transition::Blocked { detail, .. })) => detail,
            TurnEnd::CutShort(_) => "its agent cannot work just now".to_owned(),
        };
        self.context
            .project
            .emit(Event::NoJudgement(&self.job.id, &why_not));
        Ok(None)
    }
}
