//! A stated cause. That of one bug in the project's own code stays with its task, unless it was named as the root cause
//! or comes with an error by which it can be known again.

use backstory_schemas::learning::{LearningKind, Lesson, Trigger, Voice};
use backstory_schemas::text::file_name;

use super::{Attempt, lasts, limit};
use crate::story::errors::{ErrorLine, NO_MATCHES};
use crate::story::notes::{Cue, Note};
use crate::story::prose::pattern;
use crate::story::{Step, StepKind};
use crate::words::{self, Term};

/// With its fix, a lesson is still quoted whole.
const MAX_BYTES: usize = 400;

fn replies(steps: &[Step]) -> impl Iterator<Item = (usize, &Note)> {
    let replies = steps.iter().enumerate().filter(|(_, step)| matches!(step.kind, StepKind::Reply { .. }));
    replies.flat_map(|(index, step)| step.notes().iter().map(move |note| (index, note)))
}

/// The cause that a turn stated most clearly, if it then changed code. It is tied to the error that it explains when
/// the failed command passed afterwards, and to the file that was changed.
pub(super) fn diagnosis<'a>(turn: &'a [Step], start: usize, attempts: &[&Attempt]) -> Option<(&'a Step, Lesson)> {
    let causes = replies(turn).filter(|(_, note)| note.cue == Cue::Cause);
    let stated = causes.filter_map(|(index, note)| Some((index, note, stated_cause(note)?)));
    let (index, note, mut lesson) = stated.max_by(|a, b| a.1.score.total_cmp(&b.1.score))?;
    let before = &attempts[..attempts.partition_point(|attempt| attempt.index < start + index)];
    let passed_again = |failure: &&&Attempt| {
        let (own, later) = (words::term_set(failure.line), attempts.iter().filter(|other| other.index > failure.index));
        let is_same = |other: &[Term]| words::coverage(&own, other).max(words::coverage(other, &own)) >= 0.6;
        later.rev().find(|other| is_same(&words::term_set(other.line))).is_some_and(|last| !last.failed)
    };
    let failure = before.iter().rfind(|attempt| attempt.failed).filter(passed_again);
    // The next time that a test fails, it is for another reason, and no change to the code mends the shell.
    let is_of_the_shell =
        |error: &ErrorLine| [NO_MATCHES, "command not found"].iter().any(|words| error.signature.contains(words));
    let error = failure
        .and_then(|failure| failure.errors.iter().find(|error| !error.only_names_a_test() && !is_of_the_shell(error)));
    let was_fixed = turn.iter().any(|step| step.edited().next().is_some());
    if !was_fixed || !(note.weight >= 1.0 || error.is_some() || outlives_its_fix(&note.text) || limit(note).is_some()) {
        return None;
    }
    let next_edit = turn[index..].iter().flat_map(Step::edited).next();
    let edited =
        next_edit.or_else(|| turn.iter().flat_map(Step::edited).find(|path| lesson.text.contains(file_name(path))));
    lesson.triggers.extend(error.map(|error| Trigger::Error(error.signature.to_string())));
    lesson.triggers.extend(edited.map(|path| Trigger::Path(path.into())));
    lesson.confidence += if failure.is_some() { 0.1 } else { 0.0 };
    // Left as it was said, it would read as a fault that is still there.
    let opening = pattern!(
        r"(?i-u)^(?:the )?(?:real )?(?:issue|problem|bug|root cause)(?: is (?:clear|simple|subtle|obvious|real)(?::| -| (?u:—))| is:?| was:?|:) (?:that )?"
    );
    lesson.text = opening.replace(&lesson.text, "Cause of a bug that was then fixed: ").into();
    let is_fix = |note: &&Note| {
        pattern!(r"(?-u)^The fix(?: (?:is|was))?(?: to|(?: \w+)?:) ").is_match(&note.text)
            && note.text.ends_with('.')
            && note.score >= 0.75
    };
    let fix = replies(&turn[index..]).map(|(_, note)| note).find(is_fix);
    if let Some(fix) = fix.filter(|fix| lesson.text.len() + fix.text.len() < MAX_BYTES) {
        lesson.text = format!("{} {}", lesson.text, fix.text);
    }
    Some((&turn[index], lesson))
}

/// Whether a cause tells how things work, rather than what a function or a file of the project did until the fix.
fn outlives_its_fix(cause: &str) -> bool {
    let own_code = pattern!(
        r"(?-u)`(?:[a-z]+[A-Z_]|[A-Z][a-z]+[A-Z])\w*[ -_a-~]*`|`\w+`'s|[\w\]]\.(?:go|rs|py|tsx?|jsx?|java|cs|rb)\b"
    );
    let history = pattern!(
        r"(?i-u)\b(?:was|were|had|didn't|wasn't|weren't|used)\b[ -~]+\b(?:was|were|had|didn't)\b|\b(?:we|our)\b"
    );
    !own_code.is_match(cause) && !history.is_match(cause)
}

pub fn stated_cause(note: &Note) -> Option<Lesson> {
    let text = &*note.text;
    // Under the heading "Root cause", the sentence itself need not say so.
    let states = pattern!(
        r"(?i-u)^(?:the )?(?:\w+ )?(?:root cause|culprit)(?: (?:of|in|for|here)\b[ -9;-~]{0,60}| \([ -(*-~]*\))?(?::| is\b| was\b)"
    );
    let only_mentions = pattern!(r"(?i-u)root cause|culprit").is_match(text) && !states.is_match(text);
    let in_passing = pattern!(
        r"(?i-u)\b(?:i|i've|we're|tests?|imports?|now|still|new|old|these|those|lines? [0-9]+|should|may|already|lint|(?:is|was|are|were) missing)\b|_test\."
    );
    // "The issue is…" opens every step of a search. Only one that shows how the fault comes about is worth keeping.
    let explains = pattern!(r"(?i-u)\b(?:because|so|but|which|causing|while|even|whereas)\b");
    let only_locates =
        pattern!(r"(?i-u)(?:cause|issue|problem|bug) (?:is|was) (?:(?:\w+ly )?in |the same|exactly|clear,)");
    let is_root = note.weight >= 1.0 && (text.ends_with('.') || text.len() >= 100 || explains.is_match(text));
    let is_particular = text.contains('`') || note.score > 1.1;
    let is_full = text.ends_with('.') && text.len() >= 70 && is_particular && !in_passing.is_match(text);
    let is_clear = !only_mentions
        && !only_locates.is_match(text)
        && (is_root || (note.weight >= 0.8 && is_full && explains.is_match(text)));
    (note.cue == Cue::Cause && note.score >= 0.9 && text.len() >= 50 && is_clear && lasts(note))
        .then(|| Lesson::new(LearningKind::Lesson, Voice::Observed, 0.65, text))
        .or_else(|| limit(note))
}
