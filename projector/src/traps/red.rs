//! The tests that a session left failing, or saw fail and then pass with nothing changed.

use backstory_ingest::shell::{Command, Verdict};
use backstory_schemas::{Id, Time, hash};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::stumble::{Attempt, retries};

/// A session with more has broken the build, which says nothing of any one test.
const MAX_TESTS: usize = 40;
const FILTER_FLAGS: &[&str] = &["-run", "-k", "-t", "-g", "-p", "--grep", "--filter", "--test", "--tests"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestFailure {
    pub test: String,
    /// The last call in which it failed.
    pub block: Id,
    pub time: Time,
    /// See [`check_form`].
    pub command: u32,
    /// The words of that command.
    words: Vec<String>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    StillRed,
    /// The same command passed, with nothing changed.
    Flaky,
    Mended,
}

/// A hash of a whole command, by which a later pass of it is known.
pub(super) fn check_form(command: &Command) -> u32 {
    hash(&command.typed) as u32
}

/// Whether `later` may have left out `test`, which `failed` ran.
fn may_skip(later: &Command, failed: &[String], test: &str) -> bool {
    let picks_it =
        |word: &String| word.trim_matches(['^', '$']).split('|').any(|name| name.len() > 3 && test.contains(name));
    let filters = later.words.iter().any(|word| FILTER_FLAGS.contains(&word.split('=').next().unwrap_or(word)));
    let is_other_place = |word: &&String| {
        let folder = word.trim_end_matches("...");
        word.contains(['/', '.']) && !word.starts_with('-') && !failed.iter().any(|own| own.starts_with(folder))
    };
    let is_narrower = filters || later.words[1..].iter().any(|word| is_other_place(&word) && word != "./...");
    is_narrower && !later.words.iter().skip(2).any(picks_it)
}

fn runs_tests(command: &Command) -> bool {
    command.is_check() && command.words.iter().take(4).any(|word| word.contains("test") || word.contains("spec"))
}

impl TestFailure {
    fn follow(&mut self, later: &[Attempt]) {
        let covers = |passed: &Command| {
            passed.words == self.words || (runs_tests(passed) && !may_skip(passed, &self.words, &self.test))
        };
        if self.ending == Ending::StillRed && later.iter().flat_map(Attempt::passed).any(covers) {
            self.ending = Ending::Mended;
        }
    }
}

/// The last failure of each test, latest first. `earlier` are those from before `attempts`.
pub(super) fn find(attempts: &[Attempt], mut earlier: Vec<TestFailure>) -> Vec<TestFailure> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for (position, attempt) in
        attempts.iter().enumerate().rev().filter(|(_, attempt)| !attempt.run.red_tests.is_empty())
    {
        // Without a check among its commands, the line only printed the log of some other run.
        let checks =
            || attempt.run.commands().filter(|(command, verdict)| command.is_check() && *verdict != Verdict::Passed);
        let Some((failed, _)) = checks().find(|(command, _)| runs_tests(command)).or_else(|| checks().next()) else {
            continue;
        };
        let from_here = &attempts[position..];
        let passes_again = |later: &Attempt| later.passed().any(|command| command.typed == failed.typed);
        let is_flaky = !attempt.changes_code() && retries(from_here).next().is_some_and(passes_again);
        for test in attempt.run.red_tests.iter().filter(|test| seen.insert(&***test)) {
            let mut failure = TestFailure {
                test: test.to_string(),
                block: attempt.step.id,
                time: attempt.step.time,
                command: check_form(failed),
                words: failed.words.clone(),
                ending: if is_flaky { Ending::Flaky } else { Ending::StillRed },
            };
            failure.follow(&from_here[1..]);
            found.push(failure);
        }
    }
    earlier.retain(|failure| !seen.contains(failure.test.as_str()));
    earlier.iter_mut().for_each(|failure| failure.follow(attempts));
    found.extend(earlier);
    found.truncate(MAX_TESTS);
    found
}
