//! Any text is a query. Only a pair of double quotes means anything.

use anyhow::Result;
use backstory_projector::text::View;
use backstory_projector::words::{self, Term};
use rustc_hash::FxHashSet;

use super::period::Period;

const MAX_WORDS: usize = 64;
/// A last word that no block has may be the start of one: it is still being typed, or is a short commit hash.
const MIN_PREFIX: usize = 3;
const MAX_COMPLETIONS: usize = 12;

pub struct Word {
    /// A block that has one of these has the word.
    pub spellings: Vec<String>,
    /// The word without stemming, if it is the whole query.
    pub exact: Option<String>,
    /// Failing that, a block that has all of these.
    pub parts: Vec<String>,
    /// It stands in a phrase.
    pub required: bool,
}

pub struct Query {
    pub text: String,
    pub words: Vec<Word>,
    pub phrases: Vec<Vec<Term>>,
    /// The terms to highlight.
    pub terms: FxHashSet<Term>,
    /// It is all in quotes, or one identifier.
    pub is_literal: bool,
    /// The day or month that it names.
    pub period: Option<Period>,
}

/// Pairs of CJK characters say more than the characters, which count only when they stand alone.
fn split(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    words::each_word(text, |place| {
        let beside_unspaced = text[..place.start]
            .chars()
            .next_back()
            .into_iter()
            .chain(text[place.end..].chars().next())
            .any(words::is_unspaced);
        let word = &text[place];
        if !(beside_unspaced && word.chars().count() == 1 && word.chars().all(words::is_unspaced)) {
            found.push(word);
        }
    });
    found
}

/// The whole-word terms of `text`, in order.
pub fn sequence(text: &str) -> Vec<Term> {
    let mut sequence = Vec::new();
    words::each_word_with_terms(text, |_, terms| sequence.extend(terms.first()));
    sequence
}

impl Query {
    pub fn parse(text: &str, view: &View) -> Result<Self> {
        let pieces: Vec<&str> = text.split(['"', '“', '”']).collect();
        let is_quoted = |index: usize| index % 2 == 1 && index + 1 < pieces.len();
        let mut found: Vec<(&str, bool)> = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            found.extend(split(piece).into_iter().map(|word| (word, is_quoted(index))));
        }
        let one_identifier = !text.trim().contains(' ')
            && text.trim().chars().skip(1).any(|c| c.is_ascii() && !c.is_ascii_lowercase() && c != '-');
        let is_literal = one_identifier || found.iter().all(|(_, quoted)| *quoted);
        if found.iter().any(|(word, _)| !words::is_stop_word(word)) {
            found.retain(|(word, quoted)| *quoted || !words::is_stop_word(word));
        }
        found.sort_by_key(|(_, quoted)| !quoted);
        let (mut list, last) = (Vec::<Word>::new(), found.len().saturating_sub(1));
        for (index, (word, required)) in found.into_iter().enumerate() {
            let forms = words::forms(word);
            let (exact, mut forms) = (words::unstemmed(word, &forms).filter(|_| last == 0), forms.into_iter());
            let Some(whole) = forms
                .next()
                .filter(|whole| list.len() < MAX_WORDS && list.iter().all(|known| known.spellings[0] != *whole))
            else {
                continue;
            };
            let mut spellings = vec![whole];
            if index == last
                && !required
                && word.len() >= MIN_PREFIX
                && view.completions(&spellings[0], 1)? != spellings
            {
                spellings.extend(view.completions(&words::fold(word), MAX_COMPLETIONS)?);
            }
            list.push(Word { spellings, exact, parts: forms.collect(), required });
        }
        let phrases = (0..pieces.len()).filter(|&index| is_quoted(index)).map(|index| sequence(pieces[index]));
        let terms = list
            .iter()
            .flat_map(|word| word.spellings.iter().chain(&word.parts))
            .map(|term| words::term(term))
            .collect();
        Ok(Self {
            text: text.into(),
            words: list,
            phrases: phrases.filter(|phrase| !phrase.is_empty()).collect(),
            terms,
            is_literal,
            period: Period::named_in(text),
        })
    }
}
