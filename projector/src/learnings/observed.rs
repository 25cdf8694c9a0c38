//! Episodes in the evidence: a command that failed and what made it pass, a stated cause, an approach that was dropped.

use backstory_ingest::shell;
use backstory_schemas::event::Outcome;
use backstory_schemas::learning::{LearningKind, Lesson, Trigger, Voice};
use backstory_schemas::text::{file_name, line};

use super::stock;
use crate::story::errors::ErrorLine;
use crate::story::notes::{Cue, Note};
use crate::story::prose::pattern;
use crate::story::{Step, StepKind, Story};
use crate::words;

/// How many commands after a failure can still be its fix.
const PATIENCE: usize = 4;

/// A call of the shell, with its result.
struct Attempt<'a> {
    /// Its place among the story's steps.
    index: usize,
    line: &'a str,
    failed: bool,
    errors: &'a [ErrorLine],
}

pub fn lessons(story: &Story) -> Vec<(&Step, Lesson)> {
    let results = story.results();
    let attempt = |(index, step): (usize, &'_ Step)| {
        let StepKind::Call { call, .. } = &step.kind else { return None };
        let StepKind::Result { outcome, errors, .. } = &results.get(call)?.kind else { return None };
        let line = story.steps[index].command().filter(|_| *outcome != Outcome::Refused && !step.delegated)?;
        Some(Attempt { index, line, failed: *outcome == Outcome::Failed || !errors.is_empty(), errors })
    };
    let attempts: Vec<Attempt> = story.steps.iter().enumerate().filter_map(attempt).collect();
    let mut lessons = Vec::new();
    for (position, failure) in attempts.iter().enumerate().filter(|(_, attempt)| !attempt.errors.is_empty()) {
        let later = &attempts[position + 1..attempts.len().min(position + 1 + PATIENCE)];
        lessons.extend(workaround(story, failure, later).map(|lesson| (&story.steps[failure.index], lesson)));
    }
    let is_prompt = |step: &Step| matches!(step.kind, StepKind::Prompt { .. });
    let mut start = 0;
    for turn in story.steps.chunk_by(|_, next| !is_prompt(next)) {
        let in_turn = |attempt: &&Attempt| (start..start + turn.len()).contains(&attempt.index);
        lessons.extend(diagnosis(turn, start, &attempts.iter().filter(in_turn).collect::<Vec<_>>()));
        let replies = turn.iter().filter(|step| matches!(step.kind, StepKind::Reply { .. }));
        for (step, note) in replies.flat_map(|step| step.notes().iter().map(move |note| (step, note))) {
            lessons.extend(stock_phrase(note).or_else(|| dropped_approach(note)).map(|lesson| (step, lesson)));
        }
        start += turn.len();
    }
    lessons
}

/// A command that failed because of how it was called or what the machine lacks, and the command that then worked.
/// With an edit in between, it was the code that changed.
fn workaround(story: &Story, failure: &Attempt, later: &[Attempt]) -> Option<Lesson> {
    let lasting = pattern!(
        r"(?i-u)command not found|unknown (?:flag|option|command|shorthand|argument|json field)|(?:unrecognized|invalid|illegal|unexpected) (?:option|argument|flag)|no (?:such )?(?:task|script|target|rule)|missing script|not (?:installed|supported|trusted)|no module named|cannot find module|permission denied|environment variable|is not set|build constraints|deprecated|requires|externally-managed|connection refused"
    );
    let error = failure.errors.iter().find(|error| lasting.is_match(&error.text))?;
    let is_work = |words: &Vec<String>| {
        !["cd", "echo", "head", "tail", "grep", "ls", "cat", "which", "find"].contains(&words[0].as_str())
    };
    let main = |line: &str| shell::commands(line).into_iter().find(is_work);
    let (failed, failed_terms) = (main(failure.line)?, words::term_set(failure.line));
    let unchanged_until = |attempt: &&Attempt| {
        story.steps[failure.index..attempt.index].iter().all(|step| step.edited().next().is_none())
    };
    let later: Vec<&Attempt> = later
        .iter()
        .take_while(unchanged_until)
        .filter(|attempt| !attempt.failed && !attempt.line.contains('\n'))
        .collect();
    let does_the_same = |attempt: &&Attempt| {
        let similar = words::coverage(&failed_terms, &words::term_set(attempt.line)) >= 0.5;
        main(attempt.line).is_some_and(|words| {
            similar && !words.iter().any(|word| ["--help", "-h", "--version"].contains(&word.as_str()))
        })
    };
    let at = later.iter().position(does_the_same)?;
    let (before, cause) = (line(failure.line, 110), line(&error.text, 110));
    let text = if later[at].line == failure.line {
        let preparation = later[..at].iter().rfind(|attempt| main(attempt.line).is_some())?;
        format!("`{before}` failed with \"{cause}\", and passed after `{}`.", line(preparation.line, 130))
    } else {
        format!("`{before}` failed with \"{cause}\"; `{}` worked.", line(later[at].line, 130))
    };
    let subject = Some(format!("{} {}", file_name(&failed[0]), error.signature));
    let lesson = Lesson::new(LearningKind::Workaround, Voice::Observed, 0.7, text);
    Some(Lesson { triggers: vec![Trigger::Error(error.signature.to_string())], subject, ..lesson })
}

/// The cause that a turn stated most clearly, if it then changed code. It is tied to the error that it explains when
/// the failed command passed afterwards, and to the file that was changed.
fn diagnosis<'a>(turn: &'a [Step], start: usize, attempts: &[&Attempt]) -> Option<(&'a Step, Lesson)> {
    let replies = turn.iter().enumerate().filter(|(_, step)| matches!(step.kind, StepKind::Reply { .. }));
    let causes = replies.flat_map(|(index, step)| {
        step.notes().iter().filter_map(move |note| Some((index, note.score, stated_cause(note)?)))
    });
    let (index, _, mut lesson) = causes.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let next_edit = turn[index..].iter().flat_map(Step::edited).next();
    let edited =
        next_edit.or_else(|| turn.iter().flat_map(Step::edited).find(|path| lesson.text.contains(file_name(path))));
    let was_fixed = turn.iter().any(|step| step.edited().next().is_some());
    let (before, after) = attempts.split_at(attempts.partition_point(|attempt| attempt.index < start + index));
    let failure = before
        .iter()
        .rfind(|attempt| attempt.failed)
        .filter(|_| after.last().or(before.last()).is_some_and(|last| !last.failed));
    lesson.triggers.extend(
        failure.and_then(|failure| failure.errors.first()).map(|error| Trigger::Error(error.signature.to_string())),
    );
    lesson.triggers.extend(edited.map(|path| Trigger::Path(path.into())));
    lesson.confidence += if failure.is_some() { 0.1 } else { 0.0 };
    was_fixed.then_some((&turn[index], lesson))
}

pub fn stated_cause(note: &Note) -> Option<Lesson> {
    // These explain a slip in the work at hand, and will not be true tomorrow.
    let fleeting = pattern!(
        r"(?i-u)\b(?:i|my|i'm|i've|you|your|the tests?|this test|typo|unused|import|imports|lint|linter|line [0-9]+|above|below|earlier|previous)\b"
    );
    let is_clear =
        note.cue == Cue::Cause && note.score >= 0.9 && note.text.len() >= 60 && !note.text.ends_with([':', '…']);
    (is_clear && !fleeting.is_match(&note.text))
        .then(|| Lesson::new(LearningKind::Lesson, Voice::Observed, 0.65, &*note.text))
}

fn dropped_approach(note: &Note) -> Option<Lesson> {
    let gives_reason = pattern!(r"(?i-u)\b(?:because|since)\b").is_match(&note.text);
    let is_clear = note.cue == Cue::Rejected && note.score >= 0.85 && gives_reason && !note.text.ends_with([':', '…']);
    is_clear.then(|| Lesson::new(LearningKind::Mistake, Voice::Observed, 0.6, &*note.text))
}

/// An agent's preferences and constraints bind nobody.
pub fn stock_phrase(note: &Note) -> Option<Lesson> {
    let lesson = stock::lesson(&note.text, Voice::Observed).filter(|_| note.score >= 0.55)?;
    let binds = matches!(lesson.kind, LearningKind::Preference | LearningKind::Constraint);
    (!binds).then(|| Lesson { confidence: (lesson.confidence - 0.05).max(lesson.kind.floor()), ..lesson })
}
