//! The cause of a bug. It describes code that is gone, so it stays with its task, unless it comes with an error by which
//! it can be known again.

use backstory_ingest::shell::Verdict;
use backstory_schemas::learning::{LearningKind, Lesson, Trigger, Voice};

use crate::cues::Cue;
use crate::story::errors::ErrorLine;
use crate::story::{Run, Turn, quotes};

/// The first cause that a reply states.
pub fn stated(reply: &str) -> Option<Lesson> {
    let text = quotes::with_cue(reply, Cue::Cause).into_iter().find(|text| text.len() >= 50)?;
    Some(Lesson::new(LearningKind::Lesson, Voice::Observed, 0.65, text))
}

/// The cause that `reply` states, if the turn began with a command failing, changed code, and then saw it pass.
pub fn diagnosis(turn: &Turn, reply: &str) -> Option<Lesson> {
    let first_edit = turn.steps.iter().position(|step| step.changes().next().is_some())?;
    let (before, after) = turn.steps.split_at(first_edit);
    let passes_later = |words: &[String]| {
        let commands = after.iter().filter_map(|step| step.run()).flat_map(Run::commands);
        commands
            .filter(|(command, _)| command.words == words)
            .last()
            .is_some_and(|(_, verdict)| verdict == Verdict::Passed)
    };
    let was_mended = |run: &&Run| {
        run.commands().any(|(command, verdict)| verdict == Verdict::Failed && passes_later(&command.words))
    };
    let failure = before.iter().filter_map(|step| step.run()).rfind(was_mended)?;
    // The next time that a test fails, it is for another reason.
    let error: &ErrorLine = failure.errors.iter().find(|error| !error.only_names_a_test())?;
    let lesson = stated(reply)?;
    Some(Lesson {
        // Left as it was said, it would read as a fault that is still there.
        text: format!("Of a bug that was then fixed: {}", lesson.text),
        triggers: vec![Trigger::Error(error.signature.to_string())],
        confidence: lesson.confidence + 0.1,
        ..lesson
    })
}
