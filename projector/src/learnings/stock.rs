//! The phrases that announce a fact or an episode outright.

use std::sync::LazyLock;

use backstory_schemas::learning::LearningKind as Kind;
use backstory_schemas::learning::{Lesson, Voice};
use regex::Regex;

/// The group `subject` is what a fact is about, so that a later fact can take its place.
const PHRASES: &[(Kind, f32, &str)] = &[
    (
        Kind::Endpoint,
        0.85,
        r"(?<subject>(?:[a-z0-9-]+ ){0,2})(?:endpoint|base url) is (?:now |at |located at )*:? ?`?(?:https?://|wss?://|/|localhost|[a-z0-9-]+\.[a-z])",
    ),
    (Kind::Version, 0.8, r"(?<subject>(?:[a-z0-9.+-]+ ){0,2})version is (?:now )?`?v?[0-9]+(?:[ .,;`)]|$)"),
    (
        Kind::Preference,
        0.85,
        r"(?:^|\b(?:i|we) (?:always |really |generally |strongly )?)prefer [ -~]{1,60} (?:over|to|rather than|instead of) [[:graph:]]",
    ),
    (
        Kind::Decision,
        0.8,
        r"\bdecided to (?:use|go with|switch to|adopt|keep|standardi[sz]e on) [[:graph:]]+(?:[ -~]{0,30}? (?:for|as) (?<subject>(?:the |our )?[a-z-]+))?",
    ),
    (
        Kind::Constraint,
        0.85,
        r"\b(?:must not|mustn't|must never|are not allowed to) (?:use|call|import|depend|log|store|commit|run|edit|change|modify)\b",
    ),
    (
        Kind::Workaround,
        0.75,
        r"\b(?:found|used|there's|there is) a workaround\b[ -~]{12}|(?:^|[,;:] |\b(?:so|but|and) )(?:(?:a|the|my|our) (?:\w+ )?)?workaround (?:is|was) [ -~]{12}|(?:^|\b(?:a|the|my|our) )workaround: [ -~]{12}",
    ),
    (
        Kind::Lesson,
        0.75,
        r"(?:^|\b(?:the|a|key|main|one|my|our) )lesson(?: here| learned)?(?: is| was|:)[ -~]{12}|\b(?:i|we) learned that [ -~]{12}",
    ),
    (
        Kind::Mistake,
        0.7,
        r"\b(?:the|my|our) mistake was [ -~]{12}|\b(?:i|we) made (?:a|the) mistake(?: of| by|:)[ -~]{12}",
    ),
    (
        Kind::Recommendation,
        0.65,
        r"\b(?:i|we) (?:strongly )?recommend (?:always|never|using|running|avoiding) [ -~]{8}",
    ),
    (Kind::Success, 0.65, r"\bwhat worked(?: in the end| best)? was [ -~]{12}|[ -~]{20} worked well (?:for|because) "),
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    PHRASES
        .iter()
        .map(|(.., source)| Regex::new(&format!("(?i-u){source}")).expect("a built-in pattern is valid"))
        .collect()
});

pub fn lesson(sentence: &str, voice: Voice) -> Option<Lesson> {
    const VAGUE: &[&str] = &["a", "and", "current", "fyi", "latest", "my", "new", "note", "now", "our", "that", "the"];
    let mut matches =
        PHRASES.iter().zip(&*PATTERNS).filter(|_| !sentence.ends_with('?') && !sentence.starts_with(['"', '“']));
    let ((kind, confidence, _), found) =
        matches.find_map(|(phrase, pattern)| Some((phrase, pattern.captures(sentence)?)))?;
    let subject = found.name("subject").map(|subject| {
        let words = subject.as_str().split_whitespace().map(str::to_lowercase);
        words.filter(|word| !VAGUE.contains(&word.as_str())).collect::<Vec<_>>().join(" ")
    });
    Some(Lesson { subject, ..Lesson::new(*kind, voice, *confidence, sentence) })
}
