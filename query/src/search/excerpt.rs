//! The part of a block that shows why it was found.

use std::ops::Range;

use backstory_projector::words::{self, Term};
use backstory_schemas::text::inert;

use super::parse::{Query, Word};

const LENGTH: usize = 280;
const LEAD: usize = 70;

/// The places of the words of `text` that the query has, each with a term and whether it is the whole word.
fn marks(text: &str, query: &Query) -> Vec<(Range<usize>, Term, bool)> {
    let mut marks = Vec::new();
    words::each_word_with_terms(text, |place, terms| {
        let matched = terms.iter().enumerate().filter(|(_, term)| query.terms.contains(term));
        marks.extend(matched.map(|(index, term)| (place.clone(), *term, index == 0)));
    });
    marks
}

/// Where the one word of the query stands in the very form that was asked for.
fn as_spelled(text: &str, query: &Query, marks: &[(Range<usize>, Term, bool)]) -> Option<Range<usize>> {
    let [Word { exact: Some(exact), .. }] = &query.words[..] else { return None };
    marks.iter().map(|(place, ..)| place.clone()).find(|place| words::fold(&text[place.clone()]) == *exact)
}

fn find_phrases(text: &str, phrases: &[Vec<Term>]) -> Option<Range<usize>> {
    let (mut places, mut sequence) = (Vec::new(), Vec::new());
    words::each_word_with_terms(text, |place, terms| {
        places.extend(terms.first().map(|_| place));
        sequence.extend(terms.first());
    });
    let find = |phrase: &Vec<Term>| {
        let at = sequence.windows(phrase.len()).position(|words: &[Term]| words == phrase)?;
        Some(places[at].start..places[at + phrase.len() - 1].end)
    };
    phrases.iter().map(find).collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// The stretch with the most different words of the query.
fn densest(marks: &[(Range<usize>, Term, bool)]) -> Option<Range<usize>> {
    const MAX_STARTS: usize = 2000;
    let worth = |start: usize| {
        let near =
            marks[start..].iter().take_while(|(place, ..)| place.end <= marks[start].0.start + LENGTH - LEAD).take(40);
        let mut terms: Vec<(Term, bool)> = near.map(|(_, term, whole)| (*term, *whole)).collect();
        terms.sort_unstable_by(|a, b| b.cmp(a));
        terms.dedup_by_key(|(term, _)| *term);
        terms.iter().map(|(_, whole)| 2 + usize::from(*whole)).sum::<usize>()
    };
    // Every term's first place is tried too, so that a rare word deep in a long block is not missed.
    let mut seen = rustc_hash::FxHashSet::default();
    let starts = (0..marks.len()).filter(|&at| seen.insert(marks[at].1) || at < MAX_STARTS);
    starts.max_by_key(|&start| (worth(start), std::cmp::Reverse(start))).map(|start| marks[start].0.clone())
}

/// The excerpt and its highlights; none if a phrase is missing. Without any word of the query, it starts at `window`.
pub fn cut(text: &str, query: &Query, window: usize) -> Option<(String, Vec<(usize, usize)>)> {
    let focus = if query.phrases.is_empty() {
        let marks = marks(text, query);
        as_spelled(text, query, &marks).or_else(|| densest(&marks))
    } else {
        Some(find_phrases(text, &query.phrases)?)
    };
    let (focus, lead) = focus.map_or((text.floor_char_boundary(window)..0, 0), |focus| (focus, LEAD));
    let mut start = text.floor_char_boundary(if text.len() <= LENGTH { 0 } else { focus.start.saturating_sub(lead) });
    if start > 0 {
        start += text[start..focus.start].find([' ', '\n']).map_or(0, |gap| gap + 1);
    }
    let mut end = text.ceil_char_boundary((start + LENGTH).max(focus.end));
    if end < text.len() {
        let earliest = text.ceil_char_boundary(focus.end.max(end.saturating_sub(30)));
        end = text[earliest..end].rfind([' ', '\n']).map_or(end, |gap| earliest + gap);
    }
    let excerpt = inert(text[start..end].trim()).into_owned();
    let mut highlights: Vec<(usize, usize)> = Vec::new();
    for (place, ..) in marks(&excerpt, query) {
        match highlights.last_mut().filter(|last| place.start <= last.1) {
            Some(last) => last.1 = last.1.max(place.end),
            None => highlights.push((place.start, place.end)),
        }
    }
    Some((excerpt, highlights))
}
