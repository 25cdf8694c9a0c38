//! What counts as a word, for the index, for queries and for recall alike.
//!
//! A word is folded to lower case without accents, and stemmed. An identifier is a term as a whole, the same in
//! `camelCase` and `snake_case`, and so is each of its parts. Chinese, Japanese and Korean give each character and
//! each pair of them.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::LazyLock;

use backstory_schemas::text::head;
use frostem::{Algorithm, Stemmer};
use rustc_hash::{FxHashMap, FxHashSet};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use xxhash_rust::xxh3::xxh3_64;

/// Longer words are hashes and encoded data. Their start stands for them.
const MAX_WORD_BYTES: usize = 64;
const MAX_CACHED_WORDS: usize = 100_000;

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

pub fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
        && c != '・'
}

/// Calls `visit` with the place of each word in `text`.
pub fn each_word(text: &str, mut visit: impl FnMut(Range<usize>)) {
    static IN_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    let (bytes, mut start, mut at) = (text.as_bytes(), 0, 0);
    while start < bytes.len() {
        while at < bytes.len() && IN_WORD[bytes[at] as usize] {
            at += 1;
        }
        let wide = bytes.get(at).filter(|byte| !byte.is_ascii()).and_then(|_| text[at..].chars().next());
        let width = wide.map_or(1, char::len_utf8);
        // Arrows and box drawing fill tool output, and looking them up in the Unicode tables is slow.
        let is_symbol = |c: char| matches!(c, '\u{2000}'..='\u{206f}' | '\u{2190}'..='\u{2bff}');
        if wide.is_some_and(|c| !is_symbol(c) && !is_cjk(c) && (c.is_alphanumeric() || is_combining_mark(c))) {
            at += width;
            continue;
        }
        if at > start {
            visit(start..at);
        }
        if wide.is_some_and(is_cjk) {
            visit(at..at + width);
            if let Some(next) = text[at + width..].chars().next().filter(|&next| is_cjk(next)) {
                visit(at..at + width + next.len_utf8());
            }
        }
        at += width;
        while at < bytes.len() && bytes[at] < 128 && !IN_WORD[bytes[at] as usize] {
            at += 1;
        }
        start = at;
    }
}

/// Lower case, without accents or underscores.
pub fn fold(word: &str) -> String {
    match word.chars().next() {
        _ if word.is_ascii() => word.chars().filter(|&c| c != '_').map(|c| c.to_ascii_lowercase()).collect(),
        Some(first) if is_cjk(first) => word.to_owned(),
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

/// Remembers the terms of the words that this thread has met. Stemming each word afresh would take longer than indexing.
#[derive(Default)]
struct Lexicon {
    words: FxHashMap<u64, Known>,
    terms: Vec<Term>,
    /// The terms of each word, each followed by a space.
    spellings: String,
    /// Counts the texts, so that a word's count need not be cleared between them.
    text_number: u32,
}

struct Known {
    terms: Range<u32>,
    spelling: Range<u32>,
    last_text: u32,
    count: u8,
    is_stop_word: bool,
}

thread_local!(static LEXICON: RefCell<Lexicon> = RefCell::default());

impl Lexicon {
    /// Calls `visit` for each word with what is known of it, its terms, and their spellings.
    fn read(text: &str, mut visit: impl for<'a> FnMut(Range<usize>, &Known, &'a [Term], &dyn Fn() -> &'a str)) {
        LEXICON.with_borrow_mut(|lexicon| {
            if lexicon.words.len() > MAX_CACHED_WORDS {
                *lexicon = Self::default();
            }
            lexicon.text_number = lexicon.text_number.wrapping_add(1);
            let Self { words, terms, spellings, text_number } = lexicon;
            each_word(text, |place| {
                // The numbers that a file viewer puts before lines are not in the file.
                let (word, rest) = text.as_bytes()[place.start..].split_at(place.len());
                if word[0].is_ascii_digit()
                    && (rest.starts_with("→".as_bytes()) || (rest.starts_with(b"\t") && word.len() < 5))
                {
                    return;
                }
                let known = words.entry(xxh3_64(word)).or_insert_with(|| {
                    let (word, starts) = (&text[place.clone()], (terms.len() as u32, spellings.len() as u32));
                    for form in forms(word) {
                        terms.push(term(&form));
                        spellings.extend([form.as_str(), " "]);
                    }
                    let (terms, spelling) = (starts.0..terms.len() as u32, starts.1..spellings.len() as u32);
                    Known {
                        terms,
                        spelling,
                        last_text: 0,
                        count: 0,
                        is_stop_word: word.len() < 8 && is_stop_word(word),
                    }
                });
                known.count = if known.last_text == *text_number { known.count.saturating_add(1) } else { 1 };
                known.last_text = *text_number;
                let span = |range: &Range<u32>| range.start as usize..range.end as usize;
                visit(place, known, &terms[span(&known.terms)], &|| &spellings[span(&known.spelling)]);
            });
        });
    }
}

pub(crate) fn forget_cached() {
    LEXICON.take();
}

/// The terms of `text`, separated by spaces, counting each word at most `repeats` times.
pub(crate) fn index_terms(text: &str, repeats: u8) -> String {
    let mut spelled = String::with_capacity(text.len() / 2);
    Lexicon::read(text, |_, known, _, spelling| {
        if known.count <= repeats {
            spelled.push_str(spelling());
        }
    });
    spelled
}

/// Calls `visit` with the place and the terms of each word. It must not itself read words.
pub fn each_word_with_terms(text: &str, mut visit: impl FnMut(Range<usize>, &[Term])) {
    Lexicon::read(text, |place, _, terms, _| visit(place, terms));
}

/// The terms of the words that can tell a topic, in order and with repeats.
pub fn topical_terms(text: &str) -> Vec<Term> {
    let mut found = Vec::new();
    Lexicon::read(text, |place, known, terms, _| {
        if !known.is_stop_word && place.len() > 1 {
            found.extend(terms);
        }
    });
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
            ("Running tests", "run test"),
            ("parseHTTPRequest(x)", "parsehttprequest pars http request x"),
            ("MAX_RETRY_COUNT maxRetryCount", "maxretrycount max retri count maxretrycount max retri count"),
            ("foo::bar-baz.rs URLs __init__", "foo bar baz rs url init"),
            ("Café cafe\u{301} ＡＢＣ", "cafe cafe abc"),
            ("用redis缓存", "用 redi 缓 缓存 存"),
            ("  12→return 404", "return 404"),
            ("go go go go", "go go go"),
        ] {
            assert_eq!(index_terms(text, 3).trim_end(), expected, "{text}");
        }
    }
}
