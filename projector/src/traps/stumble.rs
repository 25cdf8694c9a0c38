//! The failures of one session that may be traps, each with what worked instead where the session found that.

use backstory_ingest::shell::{self, Command, Verdict};
use backstory_schemas::event::Outcome;
use backstory_schemas::learning::{LearningKind, Lesson, Trigger, Voice};
use backstory_schemas::text::line;
use backstory_schemas::{Id, Time};
use lazy_regex::{regex, regex_is_match};
use serde::{Deserialize, Serialize};

use super::change::{self, Change, missing_from, shapes};
use super::failure::{Failure, forms, shape};
use crate::story::{Run, Step, StepKind};

/// How many shell calls after a failure can still be its fix.
const PATIENCE: usize = 6;
/// A word in quotes mends the same word without them, whatever happened in between.
const QUOTING_PATIENCE: usize = 60;
/// A longer detour was spent on something else.
const LONGEST_DETOUR: i64 = 10 * Time::MINUTE;
const MAX_SHAPES: usize = 16;

/// One failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stumble {
    /// See [`Failure::key`].
    pub key: String,
    /// The failed call.
    pub block: Id,
    pub time: Time,
    pub error: String,
    /// The failed command's words, without what varies.
    pub shapes: Vec<String>,
    /// See [`Failure::form`].
    pub form: u32,
    pub fix: Option<Fix>,
    /// The failed call, and those that it then took to get past it.
    pub wasted_calls: usize,
    pub wasted_millis: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub change: Change,
    /// The words that a call must have, and those that it must lack, for this to be its fix too.
    pub removed: Vec<String>,
    pub added: Vec<String>,
    /// The [`forms`] of the command that passed.
    pub forms: Vec<u32>,
}

impl Fix {
    /// Whether it can mend a command with these words. One error can have many causes.
    pub fn suits(&self, shapes: &[String]) -> bool {
        self.removed.iter().all(|word| shapes.contains(word))
            && (self.added.is_empty() || !self.added.iter().all(|word| shapes.contains(word)))
    }

    /// Whether a program's own output already says what to do.
    pub fn is_told_by(&self, output: &str) -> bool {
        let telling = || self.added.iter().filter(|word| word.len() > 2).take(2);
        matches!(self.change, Change::Flag | Change::Preparation)
            && telling().next().is_some()
            && telling().all(|word| output.contains(word.as_str()))
    }
}

/// A call of the shell that ran.
pub(super) struct Attempt<'a> {
    pub step: &'a Step,
    pub run: &'a Run,
    /// Since the attempt before, a file was edited or the user had a turn. A pass may be due to that.
    pub follows_change: bool,
}

impl<'a> Attempt<'a> {
    pub fn all(steps: &'a [Step]) -> Vec<Self> {
        let (mut attempts, mut follows_change) = (Vec::new(), false);
        for step in steps {
            follows_change |= step.edited().next().is_some() || matches!(step.kind, StepKind::Prompt { .. });
            if let Some(run) = step.run().filter(|run| matches!(run.outcome, Some(Outcome::Ok | Outcome::Failed))) {
                attempts.push(Self { step, run, follows_change: std::mem::take(&mut follows_change) });
            }
        }
        attempts
    }

    /// Those of its commands that passed, or that ran and printed no error where one would have shown.
    pub fn passed(&self) -> impl Iterator<Item = &'a Command> + use<'a> {
        let run = self.run;
        let is_clean = run.outcome == Some(Outcome::Ok) && run.errors.is_empty() && run.red_tests.is_empty();
        let is_filtered = run.commands().skip(1).any(|(command, _)| ["grep", "rg", "wc"].contains(&command.program()));
        let shows_errors = is_clean && !is_filtered && !regex_is_match!("[2&]> ?/dev/null", &run.line);
        let passed = move |&(command, verdict): &(&Command, Verdict)| {
            // A test runner that has passed says so.
            verdict == Verdict::Passed || (verdict == Verdict::Masked && shows_errors && !shell::runs_tests(command))
        };
        run.commands().filter(passed).map(|(command, _)| command)
    }

    /// Whether it may have changed the code by other means than the agent's editor.
    pub fn changes_code(&self) -> bool {
        let has_document = self.run.line.contains("<<");
        let changes = |(command, _): (&Command, Verdict)| match (command.git(), command.program()) {
            (Some((job, _)), _) => {
                ["stash", "checkout", "switch", "restore", "reset", "pull", "merge", "rebase", "apply"].contains(&job)
            }
            (_, "sed" | "perl") => command.words.iter().any(|word| word.starts_with('-') && word.contains('i')),
            (_, "cat" | "echo" | "printf") => {
                regex_is_match!(r#"(?:^|[^0-9&=-])> ?[[:word:]."$~]|> ?/[^d]"#, &self.run.line)
            }
            (_, program) => {
                ["mv", "cp", "patch"].contains(&program) || (has_document && shell::is_interpreter(program))
            }
        };
        self.run.commands().any(changes)
    }

    /// Where the line goes before it runs `command`.
    fn folder_of(&self, command: &Command) -> Option<&'a Command> {
        let before = self.run.commands().map(|(other, _)| other).take_while(|other| !std::ptr::eq(*other, command));
        before.filter(|other| other.program() == "cd").last()
    }
}

/// The attempts after the first of `attempts` that differ from it only in what was typed.
pub(super) fn retries<'a, 'b>(attempts: &'b [Attempt<'a>]) -> impl Iterator<Item = &'b Attempt<'a>> {
    let undisturbed = attempts[1..].iter().take_while(|later| !later.follows_change && !later.changes_code());
    undisturbed.filter(|later| later.step.delegated == attempts[0].step.delegated).take(PATIENCE)
}

/// What worked instead.
struct Remedy<'a> {
    step: &'a Step,
    fix: Fix,
    text: String,
}

/// A command as it is quoted: without its messages and scripts.
fn brief(command: &Command) -> String {
    let word = |typed: &String| {
        if typed.len() > 40 && typed.contains(char::is_whitespace) { shape(typed) } else { typed.clone() }
    };
    line(&command.typed.iter().map(word).collect::<Vec<_>>().join(" "), 130)
}

fn error_text(failure: &Failure) -> String {
    line(&regex!(r"^\(eval\):(?:\w+:)?[0-9]+: ").replace(&failure.error.text, ""), 140)
}

fn by_quoting<'a>(failure: &Failure, attempts: &[Attempt<'a>]) -> Option<Remedy<'a>> {
    attempts[1..].iter().take(QUOTING_PATIENCE).find_map(|later| {
        let ran = later.run.commands().filter(|(_, verdict)| !matches!(verdict, Verdict::Failed | Verdict::Skipped));
        let word = ran.filter(|_| later.run.errors.is_empty()).find_map(|(command, _)| change::quoted(failure, command))?;
        let text = format!(
            "The shell here runs nothing of a command if it cannot expand an unquoted argument (\"{}\"); quoted, as in `{}`, it worked.",
            error_text(failure),
            line(word, 110)
        );
        let fix = Fix { change: Change::Quoting, removed: Vec::new(), added: Vec::new(), forms: Vec::new() };
        Some(Remedy { step: later.step, fix, text })
    })
}

/// A failed command, and what has been run since that may have been for its sake.
struct Search<'a, 'b> {
    failure: &'b Failure<'b>,
    /// The failed attempt, and all after it.
    attempts: &'b [Attempt<'a>],
    /// The job that did not get done. When `cd` fails, that is the command after it.
    job: &'b Command,
    preparations: Vec<&'a Command>,
}

/// What a command that passed says of a failure.
enum Finding {
    /// It does another job.
    Unrelated,
    /// It is the same call, with nothing done for it, or after so much that the cause is a guess.
    Unexplained,
    /// With the failed call and the way that worked, as they are told.
    Mended { change: Change, failed: String, worked: String },
}

impl<'a> Search<'a, '_> {
    fn compare(&self, later: &Attempt, passed: &Command) -> Finding {
        let (first, job) = (&self.attempts[0], self.job);
        let tests_failed = !first.run.red_tests.is_empty();
        if job.words != passed.words || shapes(job) != shapes(passed) {
            let mended =
                |change| Finding::Mended { change, failed: brief(job), worked: format!("`{}` worked", brief(passed)) };
            return change::between(self.failure, passed, tests_failed).map_or(Finding::Unrelated, mended);
        }
        let [failed, worked] =
            [(first, job), (later, passed)].map(|(attempt, command)| match attempt.folder_of(command) {
                Some(folder) => format!("{} && {}", brief(folder), brief(command)),
                None => brief(command),
            });
        // The shell may have stayed where the failed line took it, so leaving out a `cd` that worked changes nothing.
        let has_moved =
            failed != worked && (later.folder_of(passed).is_some() || self.failure.command.program() == "cd");
        match self.preparations.len() {
            0 if has_moved && !tests_failed => {
                Finding::Mended { change: Change::Folder, failed, worked: format!("`{worked}` worked") }
            }
            1 | 2 if !self.failure.error.only_names_a_test() => {
                let steps: Vec<String> =
                    self.preparations.iter().map(|command| in_pipeline(self.attempts, command)).collect();
                let worked = format!("after `{}` it worked", steps.join("` and `"));
                Finding::Mended { change: Change::Preparation, failed: brief(job), worked }
            }
            _ => Finding::Unexplained,
        }
    }

    fn fix(&self, change: Change, passed: &Command) -> Fix {
        let (before, after) = (shapes(self.job), shapes(passed));
        let (removed, added) = match change {
            Change::Preparation => (Vec::new(), self.preparations.iter().flat_map(|command| shapes(command)).collect()),
            // A word that the error names stands in the trap's key already.
            _ if self.failure.named.is_some() => (Vec::new(), Vec::new()),
            _ => (missing_from(&before, &after), missing_from(&after, &before)),
        };
        Fix { change, removed, added, forms: forms(passed).collect() }
    }

    fn note_if_it_prepares(&mut self, command: &'a Command, verdict: Verdict) {
        let is_new = !self.attempts[0].run.commands().any(|(other, _)| other.words == command.words);
        if is_new && !matches!(verdict, Verdict::Failed | Verdict::Skipped) && change::prepares(command) {
            self.preparations.push(command);
        }
    }
}

fn by_retrying<'a>(failure: &Failure, attempts: &[Attempt<'a>]) -> Option<Remedy<'a>> {
    let from_failed =
        attempts[0].run.commands().map(|(command, _)| command).skip_while(|other| *other != failure.command);
    let job = match failure.command.program() {
        "cd" => from_failed.skip(1).find(|command| command.does_work())?,
        _ => failure.command,
    };
    let mut search = Search { failure, attempts, job, preparations: Vec::new() };
    for later in retries(attempts) {
        for (command, verdict) in later.run.commands() {
            let has_passed = later.passed().any(|passed| std::ptr::eq(passed, command));
            match if has_passed { search.compare(later, command) } else { Finding::Unrelated } {
                Finding::Unrelated => search.note_if_it_prepares(command, verdict),
                Finding::Unexplained => return None,
                Finding::Mended { change, failed, worked } => {
                    let is_bypass =
                        search.preparations.iter().chain([&command]).any(|command| change::bypasses(command));
                    let text = format!("`{failed}` failed with \"{}\"; {worked}.", error_text(failure));
                    return (!is_bypass).then(|| Remedy { step: later.step, fix: search.fix(change, command), text });
                }
            }
        }
    }
    None
}

/// A command, with the one that feeds it its arguments: `xargs kill` says nothing by itself.
fn in_pipeline(attempts: &[Attempt], command: &Command) -> String {
    let all = attempts.iter().flat_map(|attempt| attempt.run.commands()).map(|(other, _)| other);
    match (command.typed[0] == "xargs").then(|| all.take_while(|other| !std::ptr::eq(*other, command)).last()).flatten()
    {
        Some(feeder) => format!("{} | {}", brief(feeder), brief(command)),
        None => brief(command),
    }
}

/// Whether a failure can come back: what lies in a temporary folder is gone tomorrow, and a count of errors has
/// another cause each time.
fn may_recur(failure: &Failure) -> bool {
    !regex_is_match!(r"(?i-u)^(?:found )?[0-9]+ (?:error|problem)", &failure.error.text)
        && !failure.command.words[0].starts_with("/tmp/")
        && !failure.named.is_some_and(|word| word.starts_with("/tmp/"))
}

/// Each stumble among the attempts of one turn, with the lesson of one that was got past.
pub(super) fn find<'a>(attempts: &[Attempt<'a>]) -> Vec<(Stumble, Option<(&'a Step, Lesson)>)> {
    let mut found = Vec::new();
    for (position, attempt) in attempts.iter().enumerate().filter(|(_, attempt)| !attempt.run.errors.is_empty()) {
        let (from_here, failures) =
            (&attempts[position..], Failure::all(&attempt.run.commands().collect::<Vec<_>>(), &attempt.run.errors));
        let mut failures = failures.into_iter().filter(may_recur);
        let Some(failure) = failures.next() else { continue };
        let remedy = by_quoting(&failure, from_here).or_else(|| by_retrying(&failure, from_here));
        let is_repeat =
            |later: &Attempt| later.run.errors.iter().any(|error| error.signature == failure.error.signature);
        let detour = remedy.as_ref().and_then(|remedy| {
            let ends = |later: &Attempt| later.step.id == remedy.step.id || is_repeat(later);
            from_here[1..].iter().take(PATIENCE).position(ends)
        });
        let stumble = Stumble {
            key: failure.key(),
            block: attempt.step.id,
            time: attempt.step.time,
            error: error_text(&failure),
            shapes: shapes(failure.command).into_iter().take(MAX_SHAPES).collect(),
            form: failure.form(),
            fix: remedy.as_ref().map(|remedy| remedy.fix.clone()),
            wasted_calls: 1 + detour.unwrap_or(0),
            wasted_millis: detour
                .map_or(0, |at| from_here[at + 1].step.time.since(attempt.step.time).min(LONGEST_DETOUR)),
        };
        let lesson = remedy.map(|remedy| Lesson {
            triggers: vec![Trigger::Error(failure.error.signature.to_string())],
            subject: Some(failure.key()),
            ..Lesson::new(LearningKind::Workaround, Voice::Observed, 0.7, remedy.text)
        });
        found.push((stumble, lesson.map(|lesson| (attempt.step, lesson))));
    }
    found
}
