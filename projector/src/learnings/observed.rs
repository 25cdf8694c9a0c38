//! Episodes in the evidence: a command that failed and what made it pass, a stated cause, a tool's limit, an approach
//! that was dropped.

mod cause;
mod workaround;

use backstory_schemas::event::Outcome;
use backstory_schemas::learning::{LearningKind, Lesson, Voice};

use self::cause::diagnosis;
pub use self::cause::stated_cause;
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

/// Whether a note is a whole sentence that leans neither on the conversation nor on the state of the work.
fn lasts(note: &Note) -> bool {
    let leans = pattern!(
        r"(?i-u)\b(?:you|your|above|below|earlier|currently|yet|anyway|here)\b|^(?:added|updated|removed|fixed|changed|recommended|since|without it|the fix|symptom|exclude|actually|wait|plus|if|i'll)\b"
    );
    !note.text.ends_with([':', '…', '!']) && !is_fleeting(&note.text) && !leans.is_match(&note.text)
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
        r"(?i-u)` must (?:be (?:nested|called|set|placed|passed)|come) (?:under|before|after|inside|in|with|as)\b"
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
    let names_a_file = pattern!(r"(?-u)\.(?:go|rs|py|tsx?|jsx?|java|cs|rb)` (?:do|only|has|won)").is_match(&note.text);
    let is_limit = refusal.captures_iter(&note.text).any(is_named) || demand.is_match(&note.text);
    let text =
        pattern!(r"(?i-u)^(?:the (?:real )?(?:issue|problem) (?:is|was):? (?:that )?|(?:issue|problem|root cause): )")
            .replace(&note.text, "");
    (is_limit && !narrates && !names_a_file && note.score >= 0.7 * note.weight && lasts(note))
        .then(|| Lesson::new(LearningKind::Lesson, Voice::Observed, 0.65, &*text))
}

fn dropped_approach(note: &Note) -> Option<Lesson> {
    let gives_reason = pattern!(r"(?i-u)\b(?:because|since)\b").is_match(&note.text);
    let points = pattern!(r"(?i-u)\b(?:these|those|we last|not worth)\b").is_match(&note.text);
    let is_clear = note.cue == Cue::Rejected && !points && note.score >= 0.85 && gives_reason && lasts(note);
    is_clear.then(|| Lesson::new(LearningKind::Mistake, Voice::Observed, 0.6, &*note.text))
}

/// An agent's preferences and constraints bind nobody.
pub fn stock_phrase(note: &Note) -> Option<Lesson> {
    // An agent reports versions while it raises them, and line numbers are soon wrong.
    let passes = pattern!(r"(?i-u)\b(?:current|latest|next|new) version\b|\blines? [0-9]").is_match(&note.text);
    let lesson = stock::lesson(&note.text, Voice::Observed).filter(|_| note.score >= 0.55 && !passes)?;
    let binds = matches!(lesson.kind, LearningKind::Preference | LearningKind::Constraint);
    (!binds).then(|| Lesson { confidence: (lesson.confidence - 0.05).max(lesson.kind.floor()), ..lesson })
}
