//! Episodes in the evidence: a command that failed and what made it pass, a stated cause, a tool's limit, an approach
//! that was dropped.

mod workaround;

use backstory_schemas::event::Outcome;
use backstory_schemas::learning::{LearningKind, Lesson, Trigger, Voice};
use backstory_schemas::text::file_name;

use self::workaround::workaround;
use super::stock;
use crate::story::errors::ErrorLine;
use crate::story::notes::{Cue, Note, is_fleeting};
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
            let lesson = stock_phrase(note).or_else(|| limit(note)).or_else(|| dropped_approach(note));
            lesson.into_iter().for_each(|lesson| add_if_new(&mut lessons, step, lesson));
        }
        // Of what is only thought, a tool's limit alone is kept: it is reported rather than tried out.
        let thoughts = turn.iter().filter(|step| matches!(step.kind, StepKind::Thought { .. }));
        for step in thoughts {
            step.notes().iter().filter_map(limit).for_each(|lesson| add_if_new(&mut lessons, step, lesson));
        }
        start += turn.len();
    }
    lessons
}

/// An agent says the same thing several times over: when it finds it, fixes it and sums up.
fn add_if_new<'a>(lessons: &mut Vec<(&'a Step, Lesson)>, step: &'a Step, lesson: Lesson) {
    let terms = words::term_set(&lesson.text);
    let is_retold = |(_, known): &(&Step, Lesson)| {
        [lesson.kind, known.kind] == [LearningKind::Lesson; 2]
            && words::coverage(&terms, &words::term_set(&known.text)) >= 0.4
    };
    if !lessons.iter().any(is_retold) {
        lessons.push((step, lesson));
    }
}

/// The cause that a turn stated most clearly, if it then changed code. It is tied to the error that it explains when
/// the failed command passed afterwards, and to the file that was changed.
fn diagnosis<'a>(turn: &'a [Step], start: usize, attempts: &[&Attempt]) -> Option<(&'a Step, Lesson)> {
    let replies = turn.iter().enumerate().filter(|(_, step)| matches!(step.kind, StepKind::Reply { .. }));
    let causes = replies.flat_map(|(index, step)| {
        step.notes()
            .iter()
            .filter(|note| note.cue == Cue::Cause)
            .filter_map(move |note| Some((index, note.score, stated_cause(note)?)))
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
    // The next time that a test fails, it is for another reason.
    let error = failure.and_then(|failure| failure.errors.iter().find(|error| !error.only_names_a_test()));
    lesson.triggers.extend(error.map(|error| Trigger::Error(error.signature.to_string())));
    lesson.triggers.extend(edited.map(|path| Trigger::Path(path.into())));
    lesson.confidence += if failure.is_some() { 0.1 } else { 0.0 };
    // Left as it was said, it would read as a fault that is still there.
    let opening = pattern!(r"(?i-u)^the (?:real )?(?:issue|problem|bug)(?: is clear:| is:?| was:?|:) (?:that )?");
    lesson.text = opening.replace(&lesson.text, "Cause of a bug that was then fixed: ").into();
    was_fixed.then_some((&turn[index], lesson))
}

/// Whether a note is a whole sentence that leans neither on the conversation nor on the state of the work.
fn lasts(note: &Note) -> bool {
    let leans = pattern!(
        r"(?i-u)\b(?:you|your|above|below|earlier|currently|yet|anyway|here)\b|^(?:added|updated|removed|fixed|changed|recommended|since|without it|the fix)\b"
    );
    !note.text.ends_with([':', '…']) && !is_fleeting(&note.text) && !leans.is_match(&note.text)
}

pub fn stated_cause(note: &Note) -> Option<Lesson> {
    let mention = pattern!(r"(?i-u)\w (?:the |a |same )+(?:root cause|culprit)( is| was)?|root cause fix");
    let only_mentions = mention.captures(&note.text).is_some_and(|found| found.get(1).is_none());
    let in_passing = pattern!(
        r"(?i-u)\b(?:i|i've|we're|tests?|imports?|now|still|new|old|these|those|lines? [0-9]+|should|may|already|lint|(?:is|was|are|were) missing)\b|_test\."
    );
    // "The issue is…" opens every step of a search. Only one that shows how the fault comes about is worth keeping.
    let explains = pattern!(r"(?i-u)\b(?:because|so|but|which|causing|while|even|whereas)\b");
    let text = &*note.text;
    let is_root = note.weight >= 1.0 && (text.ends_with('.') || text.contains("ause"));
    let is_particular = text.contains('`') || note.score > 1.1;
    let is_full = text.ends_with('.') && text.len() >= 70 && is_particular && !in_passing.is_match(text);
    let is_clear = !only_mentions && (is_root || (note.weight >= 0.8 && is_full && explains.is_match(text)));
    (note.cue == Cue::Cause && note.score >= 0.9 && text.len() >= 50 && is_clear && lasts(note))
        .then(|| Lesson::new(LearningKind::Lesson, Voice::Observed, 0.65, text))
        .or_else(|| limit(note))
}

/// What a library or a tool will not do, or insists on. It is told from the project's own code, which is about to be
/// changed, by how it is named: "Cobra", "`os.Rename`" or "the billing API", but not "the parser" or "`parseArgs`".
fn limit(note: &Note) -> Option<Lesson> {
    const NAME: &str = r"(?:(?<word>[a-z][\w./-]*)(?:'s(?: [a-z`-]+){1,2}| v?[0-9][0-9.]*| tools)?|`(?:[a-z][\w-]*(?:\.|::)[\w.:]+(?:\(\))?|(?-i:[a-z-]+)(?: [a-z -]+)?)`|the (?:[\w`-]+ ){1,2}(?:api|sdk|cli|server|library|linter|compiler|driver|framework|crate))";
    const REFUSES: &str = r"(?:(?:does ?n[o']t|do ?n[o']t|won't)(?: \w+ly)? (?:support|respect|honou?r|accept|allow|expose|follow|preserve|recogni[sz]e|understand|expand|provide|propagate|inherit|read|persist|work (?:with|in|on))|only (?:supports|accepts|allows|fires|reads)|silently (?:ignores|truncates|drops)|has no built-in) (?<object>[\w`]+)[ -~]{6}";
    const DEFAULTS: &str =
        r"(?:still )?(?:follows|uses|sets|shows|ignores|skips|caches|runs|has) [ -~]{3,50} by default";
    let refusal =
        pattern!(&format!(r"(?i-u)(?:^|: | - |\b(?:that|because|but|since|is) ){NAME} (?:{REFUSES}|{DEFAULTS})"));
    let demand = pattern!(
        r"(?i-u)` (?:must (?:be (?:nested|called|set|placed|passed)|come) (?:under|before|after|inside|in|with|as)|(?:is|was) deprecated)\b"
    );
    let is_vague = |word: regex::Match| {
        let common = pattern!(r"(?i-u)^(?:code|users?|one|callers?|clients?|tests?|\w+ing)$|\.[a-z]{1,3}$");
        words::is_stop_word(word.as_str()) || common.is_match(word.as_str())
    };
    let is_named = |found: regex::Captures| {
        let points = |object: regex::Match| ["it", "this", "them", "these", "those"].contains(&object.as_str());
        !found.name("word").is_some_and(is_vague) && !found.name("object").is_some_and(points)
    };
    // Part of an account of the work, or of a list that was run together.
    let narrates = pattern!(r"(?-u)\b(?:I|[Ww]e're)\b|  |[.)][A-Z][a-z]+ ").is_match(&note.text);
    let is_limit = refusal.captures_iter(&note.text).any(is_named) || demand.is_match(&note.text);
    let text = pattern!(r"(?i-u)^the (?:real )?(?:issue|problem) (?:is|was):? (?:that )?").replace(&note.text, "");
    (is_limit && !narrates && note.score >= 0.7 * note.weight && lasts(note))
        .then(|| Lesson::new(LearningKind::Lesson, Voice::Observed, 0.65, &*text))
}

fn dropped_approach(note: &Note) -> Option<Lesson> {
    let gives_reason = pattern!(r"(?i-u)\b(?:because|since)\b").is_match(&note.text);
    let is_clear = note.cue == Cue::Rejected && note.score >= 0.85 && gives_reason && lasts(note);
    is_clear.then(|| Lesson::new(LearningKind::Mistake, Voice::Observed, 0.6, &*note.text))
}

/// An agent's preferences and constraints bind nobody.
pub fn stock_phrase(note: &Note) -> Option<Lesson> {
    let lesson = stock::lesson(&note.text, Voice::Observed).filter(|_| note.score >= 0.55)?;
    let binds = matches!(lesson.kind, LearningKind::Preference | LearningKind::Constraint);
    (!binds).then(|| Lesson { confidence: (lesson.confidence - 0.05).max(lesson.kind.floor()), ..lesson })
}
