//! The sentences of a reply that can be quoted by themselves.

use backstory_schemas::text::clip;

use super::prose::{plain, prose_lines, sentences};
use crate::cues::Cue;

const MAX_CHARACTERS: usize = 340;
const MIN_WORDS: usize = 6;

/// The sentences of `text` that have `cue`, are stated without doubt, and need no other to be understood.
pub fn with_cue(text: &str, cue: Cue) -> Vec<String> {
    let mut found = Vec::new();
    for line in prose_lines(text).filter(|line| !line.starts_with('#')).map(plain).filter(|line| cue.matches(line)) {
        let stated = sentences(&line)
            .map(without_preamble)
            .filter(|sentence| cue.matches(&without_code(sentence)) && stands_alone(sentence));
        found.extend(stated.map(|sentence| clip(sentence, MAX_CHARACTERS)));
    }
    found
}

/// A cue in a quoted message is not the agent's word.
fn without_code(sentence: &str) -> String {
    sentence.split('`').step_by(2).collect::<Vec<_>>().join("`code`")
}

pub fn stands_alone(sentence: &str) -> bool {
    sentence.split(' ').count() >= MIN_WORDS
        && !sentence.ends_with(['?', ':'])
        && sentence.matches('`').count().is_multiple_of(2)
        && !Cue::Hedge.matches(sentence)
        && !Cue::Dangling.matches(sentence)
}

pub fn without_preamble(text: &str) -> &str {
    &text[Cue::Preamble.regex().find(text).map_or(0, |preamble| preamble.end())..]
}
