//! What counts as a word, for the index, for queries and for recall alike.
//!
//! A word is folded to lower case without accents, and stemmed. An identifier is a term as a whole, the same in
//! `camelCase` and `snake_case`, and so is each of its parts. A script without spaces, such as Chinese or Thai,
//! gives each character and each pair of them.

pub mod bm25;
mod lexicon;
mod scan;

use std::ops::Range;
use std::sync::LazyLock;

use backstory_schemas::text::head;
use frostem::{Algorithm, Stemmer};
use rustc_hash::FxHashSet;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::lexicon::Lexicon;
pub use self::scan::{each_word, is_unspaced};

/// Longer words are hashes and encoded data. Their start stands for them.
const MAX_WORD_BYTES: usize = 64;
/// A shorter word has few forms to be told apart from.
const MIN_UNSTEMMED_BYTES: usize = 6;

/// Words that say nothing of a topic.
const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been before being both but \
    by can could d did didn do does doesn doing don each for from had has have having he her here hers him his how i \
    if in into is isn it its just let ll m me might more most much my no nor not now of off ok okay on once only or \
    other our out over please re s same shall she should so some such t than that the their them then there these \
    they this those through to too under until up us ve very was we were what when where which while who whom why \
    will with would yeah yes you your";

/// The hash of a term.
pub type Term = u32;

pub fn term(text: &str) -> Term {
    xxh3_64(text.as_bytes()) as Term
}

pub fn is_stop_word(word: &str) -> bool {
    static WORDS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    WORDS.contains(word.to_ascii_lowercase().as_str())
}

/// Whether any programming work, or any request, is likely to have this term.
pub fn is_everyday(term: Term) -> bool {
    static TERMS: LazyLock<FxHashSet<Term>> =
        LazyLock::new(|| include_str!("everyday.txt").split_whitespace().map(|word| self::term(&stem(word))).collect());
    TERMS.contains(&term)
}

/// Lower case, without accents or underscores.
pub fn fold(word: &str) -> String {
    match word.chars().next() {
        _ if word.is_ascii() => word.chars().filter(|&c| c != '_').map(|c| c.to_ascii_lowercase()).collect(),
        Some(first) if is_unspaced(first) => word.to_owned(),
        _ => word
            .nfkd()
            .filter(|&c| c != '_' && !is_combining_mark(c) && c != ' ')
            .flat_map(char::to_lowercase)
            .collect(),
    }
}

fn stem(word: &str) -> String {
    let folded = fold(word);
    if folded.len() < 3 || !folded.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return folded;
    }
    Stemmer::new(Algorithm::English).stem(&folded).into_owned()
}

/// The terms of a word: first the whole, then its parts if it has several.
pub fn forms(word: &str) -> Vec<String> {
    let mut forms = vec![stem(head(word, MAX_WORD_BYTES))];
    if word.len() <= MAX_WORD_BYTES && word.bytes().skip(1).any(|byte| byte == b'_' || byte.is_ascii_uppercase()) {
        let parts: Vec<&str> = word.split('_').flat_map(camel_parts).collect();
        forms.extend(parts.iter().filter(|part| parts.len() > 1 && part.len() > 1).map(|part| stem(part)));
    }
    forms.retain(|form| !form.is_empty());
    forms
}

/// A plain word as it is spelled, if its stem in `forms` is shorter. The index has both, so that "virtually" can be found
/// among a thousand "virtual".
pub fn unstemmed(word: &str, forms: &[String]) -> Option<String> {
    let is_plain = forms.len() == 1 && (MIN_UNSTEMMED_BYTES..=MAX_WORD_BYTES).contains(&word.len());
    is_plain.then(|| fold(word)).filter(|folded| *folded != forms[0])
}

/// `parseHTTPRequest` has the parts `parse`, `HTTP` and `Request`; `URLs` has one.
fn camel_parts(word: &str) -> Vec<&str> {
    let bytes = word.as_bytes();
    let starts_part = |&at: &usize| {
        let word_follows = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase) && &bytes[at + 1..] != b"s";
        bytes[at].is_ascii_uppercase() && (!bytes[at - 1].is_ascii_uppercase() || word_follows)
    };
    let cuts: Vec<usize> = [0].into_iter().chain((1..bytes.len()).filter(starts_part)).chain([bytes.len()]).collect();
    cuts.windows(2).map(|cut| &word[cut[0]..cut[1]]).filter(|part| !part.is_empty()).collect()
}

/// Calls `visit` with the place and the terms of each word. It must not itself read words.
pub fn each_word_with_terms(text: &str, mut visit: impl FnMut(Range<usize>, &[Term])) {
    Lexicon::read(text, |place, _, terms| visit(place, terms));
}

/// The same, and with whether the word can tell a topic.
pub fn each_word_with_topic(text: &str, mut visit: impl FnMut(Range<usize>, &[Term], bool)) {
    Lexicon::read(text, |place, known, terms| {
        let is_topical = !known.is_stop_word && place.len() > 1;
        visit(place, terms, is_topical);
    });
}

/// The terms of the words that can tell a topic, in order and with repeats.
pub fn topical_terms(text: &str) -> Vec<Term> {
    let mut found = Vec::new();
    each_word_with_topic(text, |_, terms, is_topical| found.extend(if is_topical { terms } else { &[] }));
    found
}

/// [`topical_terms`], sorted and each once.
pub fn term_set(text: &str) -> Vec<Term> {
    let mut terms = topical_terms(text);
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// The share of the sorted set `of` that the sorted set `within` holds.
pub fn coverage(of: &[Term], within: &[Term]) -> f32 {
    of.iter().filter(|term| within.binary_search(term).is_ok()).count() as f32 / of.len().max(1) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_become_terms() {
        for (text, expected) in [
            ("Running tests", "run running test"),
            ("parseHTTPRequest(x)", "parsehttprequest pars http request x"),
            ("MAX_RETRY_COUNT maxRetryCount", "maxretrycount max retri count maxretrycount max retri count"),
            ("foo::bar-baz.rs URLs __init__", "foo bar baz rs url init"),
            ("Café cafe\u{301} ＡＢＣ", "cafe cafe abc"),
            ("用redis缓存", "用 redi 缓 缓存 存"),
            ("แก้dbช้า ភាសា។", "แ แก ก ก้ ้ db ช ช้ ้ ้า า ភ ភា ា ាស ស សា ា"),
            ("  12→return 404", "return 404"),
            ("get_a getB getC getDe", "geta get getb get getc get getd de"),
            ("go go go go", "go go go"),
        ] {
            assert_eq!(Lexicon::spell(text, 3).trim_end(), expected, "{text}");
        }
    }
}
