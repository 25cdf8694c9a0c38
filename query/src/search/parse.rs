//! Any text is a query. Only a pair of double quotes means anything.

use anyhow::Result;
use backstory_projector::text::View;
use backstory_projector::words::{self, Term};
use rustc_hash::FxHashMap;

use super::cues::Asks;
use super::period::Period;

/// A last word that no block has may be the start of one: it is still being typed, or is a short commit hash.
const MIN_PREFIX: usize = 3;
const MAX_COMPLETIONS: usize = 12;
/// A query of this many words, stop words included, is a sentence rather than a few keywords.
const SENTENCE_WORDS: usize = 4;

/// Some of a query's words, as a bit for each.
pub type WordSet = u64;

pub struct Word {
    pub typed: String,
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
    pub words: Vec<Word>,
    pub phrases: Vec<Vec<Term>>,
    /// For each term of the query, the words that it spells.
    spelled: FxHashMap<Term, WordSet>,
    /// For each part of an identifier, the words that it is a part of.
    parts: FxHashMap<Term, WordSet>,
    /// It is all in quotes, or one identifier.
    pub is_literal: bool,
    /// A question or a pasted line, whose answer need not repeat its words.
    pub is_sentence: bool,
    /// It is one stretch of a script without spaces, so its pairs of characters belong together.
    pub is_unspaced: bool,
    pub asks: Asks,
    /// The day or month that it names.
    pub period: Option<Period>,
}

/// In a script without spaces, pairs of characters say more than the characters, which count only when they stand alone.
fn split(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    words::each_word(text, |place| {
        let (before, after) = (text[..place.start].chars().next_back(), text[place.end..].chars().next());
        let word = &text[place];
        let is_half_a_pair = word.chars().count() == 1
            && word.chars().all(words::is_unspaced)
            && before.into_iter().chain(after).any(words::is_unspaced);
        if !is_half_a_pair {
            found.push(word);
        }
    });
    found
}

/// The whole-word terms of `text`, in order.
fn sequence(text: &str) -> Vec<Term> {
    let mut sequence = Vec::new();
    words::each_word_with_terms(text, |_, terms| sequence.extend(terms.first()));
    sequence
}

fn by_term(words: &[Word], terms_of: impl Fn(&Word) -> &[String]) -> FxHashMap<Term, WordSet> {
    let mut sets = FxHashMap::default();
    for (number, word) in words.iter().enumerate() {
        terms_of(word).iter().for_each(|term| *sets.entry(words::term(term)).or_default() |= 1 << number);
    }
    sets
}

impl Query {
    pub fn parse(text: &str, view: &View) -> Result<Self> {
        let pieces: Vec<&str> = text.split(['"', '“', '”']).collect();
        let is_quoted = |index: usize| index % 2 == 1 && index + 1 < pieces.len();
        let mut found: Vec<(&str, bool)> = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            found.extend(split(piece).into_iter().map(|word| (word, is_quoted(index))));
        }
        let has_spaces = text.trim().contains(char::is_whitespace);
        let one_identifier =
            !has_spaces && text.trim().chars().skip(1).any(|c| c.is_ascii() && !c.is_ascii_lowercase() && c != '-');
        let is_literal = one_identifier || found.iter().all(|(_, quoted)| *quoted);
        let is_sentence = !is_literal && has_spaces && found.len() >= SENTENCE_WORDS;
        if found.iter().any(|(word, _)| !words::is_stop_word(word)) {
            found.retain(|(word, quoted)| *quoted || !words::is_stop_word(word));
        }
        found.sort_by_key(|(_, quoted)| !quoted);
        let (mut list, last) = (Vec::<Word>::new(), found.len().saturating_sub(1));
        for (index, (word, required)) in found.into_iter().enumerate() {
            let forms = words::forms(word);
            let (exact, mut forms) = (words::unstemmed(word, &forms).filter(|_| last == 0), forms.into_iter());
            let is_new = |whole: &String| list.iter().all(|known| known.spellings[0] != *whole);
            let Some(whole) = forms.next().filter(|whole| list.len() < WordSet::BITS as usize && is_new(whole)) else {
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
            list.push(Word { typed: word.into(), spellings, exact, parts: forms.collect(), required });
        }
        let phrases = (0..pieces.len()).filter(|&index| is_quoted(index)).map(|index| sequence(pieces[index]));
        Ok(Self {
            spelled: by_term(&list, |word| &word.spellings),
            parts: by_term(&list, |word| &word.parts),
            words: list,
            phrases: phrases.filter(|phrase| !phrase.is_empty()).collect(),
            is_literal,
            is_sentence,
            is_unspaced: text.trim().chars().all(words::is_unspaced),
            asks: Asks::of(text),
            period: Period::named_in(text),
        })
    }

    /// The words of the query that a word with these terms spells, as a whole or by one of its parts.
    pub fn spelled_by(&self, terms: &[Term]) -> WordSet {
        terms.iter().filter_map(|term| self.spelled.get(term)).fold(0, |all, set| all | set)
    }

    /// The identifiers of the query that a word with these terms has a part of.
    pub fn begun_by(&self, terms: &[Term]) -> WordSet {
        terms.iter().filter_map(|term| self.parts.get(term)).fold(0, |all, set| all | set)
    }
}
