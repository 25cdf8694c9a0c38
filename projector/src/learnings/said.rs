//! Rules and facts in the user's own words. A one-off instruction is not a rule, and pasted text is not their words.

use backstory_ingest::speaker::own_lines;
use backstory_schemas::learning::{LearningKind, Lesson, Voice};
use backstory_schemas::text::clip;
use lazy_regex::regex;

use super::stock;
use crate::cues::Cue;
use crate::story::prose::{plain, sentences};

/// A longer prompt is a specification or a paste: its "always" and "never" are about that one job.
const MAX_PROMPT_BYTES: usize = 1200;
const MAX_SENTENCE_BYTES: usize = 280;

/// `refused` is the command that the user turned down with these words.
pub fn lessons(prompt: &str, refused: Option<&str>) -> Vec<Lesson> {
    let mut lessons = Vec::new();
    if prompt.len() > MAX_PROMPT_BYTES {
        return lessons;
    }
    for line in own_lines(prompt).into_iter().map(plain) {
        let mut parts = sentences(&line).peekable();
        while let Some(sentence) = parts.next() {
            if sentence.len() > MAX_SENTENCE_BYTES || sentence.ends_with([':', '?']) {
                continue;
            } else if let Some(fact) = stock::lesson(sentence, Voice::Said) {
                lessons.push(fact);
            } else if let Some(confidence) = rule_confidence(sentence, refused.is_some()) {
                // "Never use npm. Use pnpm." is one rule.
                let sequel = parts.next_if(|next| Cue::Sequel.matches(next) && !next.ends_with('?'));
                let text = format!("{} {}", Cue::LeadIn.regex().replace(sentence, ""), sequel.unwrap_or_default());
                lessons.push(Lesson::new(
                    LearningKind::Rule,
                    Voice::Said,
                    confidence,
                    clip(text.trim_end(), MAX_SENTENCE_BYTES),
                ));
            }
        }
    }
    lessons
}

fn rule_confidence(sentence: &str, in_refusal: bool) -> Option<f32> {
    let is_fragment = Cue::LeadIn.regex().replace(sentence, "").split(' ').count() < 3;
    if is_fragment || Cue::JustThisOnce.matches(sentence) {
        return None;
    }
    // An order starts a clause; "it never fires" and "so we always get the latest" describe.
    let clause_starts = || std::iter::once(0).chain(regex!(r"[,;:!] *| - ").find_iter(sentence).map(|mark| mark.end()));
    let orders =
        |cue: Cue| clause_starts().any(|start| cue.matches(&Cue::Obliges.regex().replace(&sentence[start..], "")));
    let (forbids, replaces) = (orders(Cue::Forbids), orders(Cue::Replaces));
    let emphatic = in_refusal || Cue::Emphasis.matches(sentence);
    match () {
        () if orders(Cue::StandingOrder) => Some(0.9),
        () if sentence.contains(" until ") => None,
        () if Cue::FromNowOn.matches(sentence) => Some(0.85),
        () if Cue::Custom.matches(sentence) && (emphatic || sentence.contains(" not ")) => Some(0.8),
        () if Cue::ByDesign.matches(sentence) || ((forbids || replaces) && emphatic) => Some(0.75),
        () if forbids && sentence.to_lowercase().matches("use ").count() > 1 => Some(0.75),
        () if replaces && sentence.len() < 40 && !sentence.contains('`') => Some(0.7),
        () => None,
    }
}
