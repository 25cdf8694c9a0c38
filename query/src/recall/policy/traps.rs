//! Traps, before they spring and when they do, and tests that were failing already.

use std::cmp::Reverse;

use backstory_ingest::shell;
use backstory_projector::story::{errors, red_tests};
use backstory_projector::traps::{Failure, TestFailure, shapes};
use backstory_schemas::event::Outcome;
use backstory_schemas::hash;
use backstory_schemas::learning::LearningKind;
use backstory_schemas::moment::Ground;

use super::Policy;
use crate::recall::hint::{Heading, Hint, Reason, quote};
use crate::recall::state::State;

const MAX_AT_START: usize = 3;
const ERROR_SCORE: f32 = 0.95;

impl Policy<'_> {
    pub(super) fn recurring_traps(&self, state: &State) -> Vec<Hint> {
        let keys = self.traps.recent_keys();
        let met_lately = self.learnings.learnings.iter().filter(|learning| {
            learning.lesson.subject.as_deref().is_some_and(|key| keys.contains(key))
                && state.may_say(learning.id, self.settings)
        });
        let records = met_lately.filter_map(|learning| Some((learning, self.traps.record(learning)?)));
        let mut recurring: Vec<_> = records.filter(|(_, record)| record.recurring).collect();
        recurring.sort_by_key(|(learning, record)| Reverse((record.recent_sessions, record.sessions, learning.id)));
        let hints = recurring.into_iter().take(MAX_AT_START).map(|(learning, record)| {
            let reason = Reason::new(Ground::RecurringTrap, format!("{} sessions have run into it", record.sessions));
            Hint::learning(learning, learning.lesson.confidence, reason).under(Heading::Traps)
        });
        hints.collect()
    }

    /// What mended the errors of a call before. `line` is its command line, if it has one.
    pub(super) fn fixes(&self, state: &mut State, line: Option<&str>, output: &str, failed: bool) -> Vec<Hint> {
        if !self.learnings.knows_errors() {
            return Vec::new();
        }
        let outcome = if failed { Outcome::Failed } else { Outcome::Ok };
        let (commands, verdicts): (Vec<_>, Vec<_>) =
            shell::judge(line.unwrap_or_default(), outcome, output).into_iter().unzip();
        let errors = errors::of_run(output, failed, &verdicts);
        let failures = Failure::all(&commands.iter().zip(verdicts).collect::<Vec<_>>(), &errors);
        let mut hints = Vec::new();
        for error in &errors {
            let applies = |at: &&usize| {
                let learning = &self.learnings.learnings[**at];
                let Some(record) = self.traps.record(learning) else { return true };
                let is_it = |failure: &Failure| {
                    failure.key() == record.example.key
                        && !failure.only_lacks_files()
                        && record.fix.suits(&shapes(failure.command))
                };
                failures.iter().any(is_it) && !record.fix.is_told_by(output)
            };
            let reason = || Reason::new(Ground::Error, format!("the error {} was met before", quote(&error.text, 80)));
            let mut known: Vec<&usize> = self.learnings.for_error(&error.signature).iter().filter(applies).collect();
            known.sort_by_key(|at| {
                let learning = &self.learnings.learnings[**at];
                Reverse((learning.lesson.kind == LearningKind::Workaround, learning.time))
            });
            hints.extend(known.into_iter().find_map(|at| self.learning(state, *at, ERROR_SCORE, reason)));
        }
        // A warning at the start that was not heeded is worth one more telling.
        for hint in &hints {
            if state.warnings.remove(&hint.item.id) {
                state.said.remove(&hint.item.id);
            }
        }
        hints
    }

    /// That tests which a check reports as failed were failing in another session too.
    pub(super) fn red_tests(&self, state: &mut State, line: &str, output: &str) -> Option<Hint> {
        if !shell::parse(line).iter().any(shell::Command::is_check) {
            return None;
        }
        let mut tests = red_tests::find(output);
        tests.retain(|test| !state.done.contains(&hash([&**test])));
        let known: Vec<(&str, &TestFailure)> =
            tests.iter().filter_map(|test| self.traps.red_test(test, self.session)).collect();
        let (session, first) = *known.first()?;
        let alike = known.iter().filter(|(_, failure)| failure.ending == first.ending);
        let failures: Vec<&TestFailure> = alike.map(|(_, failure)| *failure).collect();
        // Tests that fail together share a cause, and a `| tail` shows now one of them and now another.
        let beside = self.traps.tests_of(session).iter().chain(failures.iter().copied());
        state.done.extend(beside.map(|failure| hash([&failure.test])));
        Some(Hint::red_tests(known.iter().map(|(session, _)| (*session).to_owned()).collect(), &failures))
    }
}
