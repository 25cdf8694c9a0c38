//! The phrases that announce a fact or an episode outright.

use backstory_schemas::learning::LearningKind as Kind;
use backstory_schemas::learning::{Lesson, Voice};

use crate::cues::Cue;

/// Each with its confidence. The first that matches counts.
const PHRASES: &[(Cue, Kind, f32)] = &[
    (Cue::StockEndpoint, Kind::Endpoint, 0.85),
    (Cue::StockVersion, Kind::Version, 0.8),
    (Cue::StockPreference, Kind::Preference, 0.85),
    (Cue::StockDecision, Kind::Decision, 0.8),
    (Cue::StockConstraint, Kind::Constraint, 0.85),
    (Cue::StockWorkaround, Kind::Workaround, 0.75),
    (Cue::StockLesson, Kind::Lesson, 0.75),
    (Cue::StockMistake, Kind::Mistake, 0.7),
    (Cue::StockRecommendation, Kind::Recommendation, 0.65),
    (Cue::StockSuccess, Kind::Success, 0.65),
];

/// The cues that stand somewhere in `text`.
pub fn cues_in(text: &str) -> impl Iterator<Item = Cue> {
    PHRASES.iter().map(|(cue, ..)| *cue).filter(|cue| cue.matches(text))
}

pub fn lesson(sentence: &str, voice: Voice) -> Option<Lesson> {
    const VAGUE: &[&str] = &["a", "and", "current", "fyi", "latest", "my", "new", "note", "now", "our", "that", "the"];
    if sentence.ends_with('?') || sentence.starts_with(['"', '“']) {
        return None;
    }
    let &(cue, kind, confidence) = PHRASES.iter().find(|(cue, ..)| cue.matches(sentence))?;
    let subject = cue.regex().captures(sentence)?.name("subject").map(|subject| {
        let words = subject.as_str().split_whitespace().map(str::to_lowercase);
        words.filter(|word| !VAGUE.contains(&word.as_str())).collect::<Vec<_>>().join(" ")
    });
    Some(Lesson { subject, ..Lesson::new(kind, voice, confidence, sentence) })
}
