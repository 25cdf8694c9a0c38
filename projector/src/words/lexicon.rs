//! Remembers the terms of the words that a thread has met. Stemming each word afresh would take longer than indexing.

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::{Term, each_word, forms, is_stop_word, term, unstemmed};

const MAX_WORDS: usize = 100_000;

#[derive(Default)]
pub struct Lexicon {
    words: FxHashMap<u64, Known>,
    forms: Forms,
    /// Counts the texts, so that a tally need not be cleared between them.
    text_number: u32,
}

/// The forms of all words, word after word.
#[derive(Default)]
struct Forms {
    terms: Vec<Term>,
    /// For each of `terms`, its place among `distinct`.
    places: Vec<u32>,
    /// A stretch of `spellings`, and how often the latest text has had it.
    distinct: Vec<(Range<u32>, Tally)>,
    place_of: FxHashMap<u64, u32>,
    /// Each is followed by a space.
    spellings: String,
}

pub struct Known {
    /// Where its terms start in [`Forms::terms`].
    first: u32,
    terms: u8,
    /// Its terms, and after them the form that only the index has.
    indexed: u8,
    pub is_stop_word: bool,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    text_number: u32,
    count: u32,
}

impl Tally {
    /// Returns how often it now stands in the text.
    fn add(&mut self, text_number: u32) -> u32 {
        self.count = u32::from(self.text_number == text_number) * self.count + 1;
        self.text_number = text_number;
        self.count
    }
}

impl Forms {
    #[cold]
    fn learn(&mut self, word: &str) -> Known {
        let (first, mut all) = (self.terms.len() as u32, forms(word));
        let terms = all.len() as u8;
        all.extend(unstemmed(word, &all));
        for form in &all {
            let place = self.place_of.entry(xxh3_64(form.as_bytes())).or_insert_with(|| {
                let start = self.spellings.len() as u32;
                self.spellings.extend([form, " "]);
                self.distinct.push((start..self.spellings.len() as u32, Tally::default()));
                self.distinct.len() as u32 - 1
            });
            self.places.push(*place);
            self.terms.push(term(form));
        }
        let is_stop_word = word.len() < 8 && is_stop_word(word);
        Known { first, terms, indexed: all.len() as u8, is_stop_word, tally: Tally::default() }
    }
}

thread_local!(static LEXICON: RefCell<Lexicon> = RefCell::default());

/// A hash of the first `length` bytes. Most words are hashed at one fixed length, which takes no branch.
#[inline]
fn key(bytes: &[u8], length: usize) -> u64 {
    match bytes.first_chunk().filter(|_| length <= 16) {
        Some(chunk) => xxh3_64(&(u128::from_le_bytes(*chunk) << (128 - 8 * length)).to_le_bytes()),
        None => xxh3_64(&bytes[..length]),
    }
}

impl Lexicon {
    fn each(text: &str, mut visit: impl FnMut(Range<usize>, &mut Known, &mut Forms, u32)) {
        LEXICON.with_borrow_mut(|lexicon| {
            if lexicon.words.len() > MAX_WORDS {
                *lexicon = Self::default();
            }
            lexicon.text_number = lexicon.text_number.wrapping_add(1);
            let Self { words, forms, text_number } = lexicon;
            each_word(text, |place| {
                let (onwards, rest) = (&text.as_bytes()[place.start..], &text.as_bytes()[place.end..]);
                // The numbers that a file viewer puts before lines are not in the file.
                let numbers_a_line = onwards[0].is_ascii_digit()
                    && (rest.starts_with("→".as_bytes()) || (rest.starts_with(b"\t") && place.len() < 5));
                if !numbers_a_line {
                    let known =
                        words.entry(key(onwards, place.len())).or_insert_with(|| forms.learn(&text[place.clone()]));
                    visit(place, known, forms, *text_number);
                }
            });
        });
    }

    /// Calls `visit` with the place of each word, what is known of it, and its terms.
    pub fn read(text: &str, mut visit: impl FnMut(Range<usize>, &Known, &[Term])) {
        Self::each(text, |place, known, forms, _| {
            visit(place, known, &forms.terms[known.first as usize..][..known.terms.into()]);
        });
    }

    /// What the index has of `text`: its terms, each followed by a space, and each at most `repeats` times.
    pub fn spell(text: &str, repeats: u32) -> String {
        let mut spelled = String::with_capacity(text.len() / 2);
        Self::each(text, |_, known, forms, text_number| {
            if known.tally.add(text_number) <= repeats {
                for &place in &forms.places[known.first as usize..][..known.indexed.into()] {
                    let (span, tally) = &mut forms.distinct[place as usize];
                    if tally.add(text_number) <= repeats {
                        spelled.push_str(&forms.spellings[span.start as usize..span.end as usize]);
                    }
                }
            }
        });
        spelled
    }

    pub fn forget() {
        LEXICON.take();
    }
}
