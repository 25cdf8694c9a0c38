//! Reading one block: its passages, and the features that each has by itself.

use std::ops::Range;

use backstory_projector::text::Role;
use backstory_projector::words::bm25::saturate;
use backstory_projector::words::{self, Term};

use super::cues::{Cue, Cues};
use super::cut::{Cut, PASSAGE_BYTES, cut};
use super::features::{Feature, Features};
use super::parse::{Query, WordSet};
use super::shortlist::Candidate;
use super::words::{BY_PARTS, Matches, members};

const LENGTH_EFFECT: f32 = 0.3;
/// How many passages of one block are ranked.
const MOST_OF_PROSE: usize = 12;
const MOST_OF_CODE: usize = 3;
/// The length of the windows that are embedded, about.
const WINDOW_BYTES: usize = 1500;
/// What another form of a single keyword is worth.
const OTHER_FORM: f32 = 0.2;

pub struct Passage {
    pub span: Range<usize>,
    pub bytes: usize,
    /// Those of its words that can tell a topic, sorted and each once.
    pub terms: Vec<Term>,
    pub features: Features,
}

/// What the words of one passage are to the query.
#[derive(Default)]
struct Reading {
    /// For each time that it has a word of the query, that word's number.
    found: Vec<u8>,
    words: WordSet,
    /// The identifiers of the query that it has a part of.
    parts: WordSet,
    /// The words that it has right after the query's word before them.
    pairs: WordSet,
    has_exact_form: bool,
    terms: Vec<Term>,
    names: usize,
    /// The most of the query that one of its names is made of.
    best_name: f32,
    has_option: bool,
    cues: Cues,
}

impl Reading {
    fn of(text: &str, query: &Query, matches: &Matches) -> Self {
        let (mut reading, bytes) = (Self::default(), text.as_bytes());
        let exact = query.words.first().and_then(|word| word.exact.as_ref());
        // A path or a dotted name is several words with nothing but a joiner between them.
        let (mut previous, mut previous_end, mut name) = (0, usize::MAX, 0);
        words::each_word_with_topic(text, |place, terms, is_topical| {
            let Some(&whole) = terms.first() else { return };
            reading.cues.note(whole);
            let spelled = query.spelled_by(terms);
            if !is_topical && spelled == 0 {
                return;
            }
            let is_joined = place.start.checked_sub(1) == Some(previous_end) && b"./".contains(&bytes[previous_end]);
            let is_option = bytes[..place.start].ends_with(b"--");
            name = if is_joined { name | spelled } else { spelled };
            let is_quoted_from_query = query.spelled_by(&[whole]) != 0 && !is_joined;
            if (terms.len() > 1 || is_joined || is_option) && !is_quoted_from_query {
                reading.names += 1;
                reading.best_name = reading.best_name.max(matches.coverage(name));
            }
            let is_variable = terms.len() > 1 && !bytes[place.clone()].iter().any(u8::is_ascii_lowercase);
            reading.has_option |= is_option || is_variable;
            reading.has_exact_form |= spelled != 0 && exact.is_none_or(|it| *it == words::fold(&text[place.clone()]));
            reading.found.extend(members(spelled).map(|word| word as u8));
            reading.pairs |= previous << 1 & spelled;
            reading.words |= spelled;
            reading.parts |= query.begun_by(terms);
            reading.terms.extend(terms);
            (previous, previous_end) = (spelled, place.end);
        });
        reading
    }

    fn coverage(&self, matches: &Matches) -> f32 {
        matches.coverage(self.words) + BY_PARTS * matches.coverage(self.parts & !self.words)
    }

    fn bm25(&self, bytes: usize, matches: &Matches) -> f32 {
        let of_word = |word: usize| {
            let count = self.found.iter().filter(|found| usize::from(**found) == word).count();
            matches.share(word) * saturate(count as f32, bytes as f32 / PASSAGE_BYTES as f32, LENGTH_EFFECT)
        };
        members(self.words).map(of_word).sum::<f32>() + BY_PARTS * matches.coverage(self.parts & !self.words)
    }
}

/// Where the first phrase stands, if they all do.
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

/// The one passage that holds all of `phrase`.
fn around(cuts: Vec<Cut>, phrase: &Range<usize>) -> Vec<Cut> {
    let overlapping = cuts.into_iter().filter(|cut| cut.span.start < phrase.end && phrase.start < cut.span.end);
    let join =
        |first: Cut, next: Cut| Cut { span: first.span.start..next.span.end, bytes: first.bytes + next.bytes, ..first };
    overlapping.reduce(join).into_iter().collect()
}

fn block_features(candidate: &Candidate) -> Features {
    let mut features = Features::default();
    features.set(Feature::BlockWords, candidate.words);
    features.set(Feature::PromptWords, candidate.prompt_words);
    features.set(Feature::TurnWords, candidate.turn_words);
    features.set(Feature::TurnCoverage, candidate.turn_coverage);
    features.set(Feature::SessionWords, candidate.session_words);
    features.set(Feature::BlockMeaning, candidate.meaning);
    features.set(Feature::TurnMeaning, candidate.turn_meaning);
    features.set(Feature::SessionMeaning, candidate.session_meaning);
    features.set(Feature::Period, candidate.period);
    features.set(Feature::ProgramRun, candidate.is_program_run);
    features.set(Feature::Delegated, candidate.block.delegated);
    let role = match candidate.block.role {
        Role::Prompt | Role::Remark | Role::Reply if !candidate.session_has_calls => None,
        Role::Prompt | Role::Note => Some(Feature::Prompt),
        Role::Reply | Role::Shared if candidate.is_closing => Some(Feature::ClosingReply),
        Role::Reply | Role::Remark | Role::Shared | Role::Document => None,
        Role::Thinking => Some(Feature::Thinking),
        Role::Plan => Some(Feature::Plan),
        Role::Summary => Some(Feature::Summary),
        Role::Commit => Some(Feature::Commit),
        Role::Command => Some(Feature::Command),
        Role::Edit | Role::Call => Some(Feature::Edit),
        Role::Output | Role::Listing => Some(Feature::Output),
    };
    role.into_iter().for_each(|role| features.set(role, true));
    features.set(Feature::TalkWords, if candidate.session_has_calls { 0.0 } else { candidate.session_words });
    features
}

/// The passages of `text[within]` that may be shown. There are none if it lacks a phrase of the query.
pub fn passages(
    text: &str,
    within: Range<usize>,
    candidate: &Candidate,
    query: &Query,
    matches: &Matches,
) -> Vec<Passage> {
    let mut cuts = cut(text, within, candidate.block.role);
    let block_length = (cuts.len() as f32).ln() / 3.0;
    if !query.phrases.is_empty() {
        cuts = find_phrases(text, &query.phrases).map(|phrase| around(cuts, &phrase)).unwrap_or_default();
    }
    let mut readings: Vec<Reading> =
        cuts.iter().map(|cut| Reading::of(&text[cut.span.clone()], query, matches)).collect();
    let coverages: Vec<f32> = readings.iter().map(|reading| reading.coverage(matches)).collect();
    let keywords = |at: usize| coverages[at] * if readings[at].has_exact_form { 1.0 } else { OTHER_FORM };
    let keywords: Vec<f32> = (0..cuts.len()).map(keywords).collect();
    let before = |at: usize| at.checked_sub(1).map_or(0.0, |before| coverages[before]);
    let in_window = |at: usize| {
        candidate.window.is_some_and(|start| cuts[at].span.end > start && cuts[at].span.start < start + WINDOW_BYTES)
    };

    let mut kept: Vec<usize> = (0..cuts.len()).collect();
    if !query.is_sentence && coverages.iter().any(|coverage| *coverage > 0.0) {
        kept.retain(|at| coverages[*at] > 0.0);
    }
    let promise =
        |at: usize| keywords[at] + 0.5 * before(at) + 0.1 * f32::from(at == 0) + 0.1 * f32::from(in_window(at));
    kept.sort_by(|a, b| promise(*b).total_cmp(&promise(*a)));
    kept.truncate(if candidate.block.role.is_prose() { MOST_OF_PROSE } else { MOST_OF_CODE });

    let of_block = block_features(candidate);
    let describe = |at: usize| {
        let (cut, reading, asks) = (&cuts[at], &readings[at], query.asks);
        let (passage, mut features) = (&text[cut.span.clone()], of_block.clone());
        let heading = Reading::of(&text[cut.heading.clone()], query, matches).words;
        let words_before = at.checked_sub(1).map_or(0, |before| readings[before].words);
        features.set(Feature::Words, reading.bm25(cut.bytes, matches));
        features.set(Feature::Coverage, coverages[at]);
        features.set(Feature::Keywords, if query.is_sentence { 0.0 } else { keywords[at] });
        features.set(Feature::CoverageAround, matches.coverage(reading.words | heading | words_before));
        features.set(Feature::CoverageBefore, before(at));
        features.set(Feature::CoverageAfter, coverages.get(at + 1).copied().unwrap_or(0.0));
        features.set(Feature::CoverageOfHeading, matches.coverage(heading));
        features
            .set(Feature::Pairs, reading.pairs.count_ones() as f32 / query.words.len().saturating_sub(1).max(1) as f32);
        features.set(Feature::InWindow, in_window(at));
        features.set(Feature::Depth, (at as f32).ln_1p() / 3.0);
        features.set(Feature::BlockLength, block_length);
        features.set(Feature::Short, (1.0 - cut.bytes as f32 / PASSAGE_BYTES as f32).max(0.0));
        features.set(Feature::Asks, passage.contains(['?', '？']));
        features.set(Feature::Announces, reading.cues.has(Cue::Intent));
        features.set(Feature::Names, reading.names.min(3) as f32 / 3.0);
        features.set(Feature::NameMatches, reading.best_name);
        features.set(Feature::GivesName, asks.name && reading.names > 0);
        features.set(Feature::GivesMatchingName, if asks.name { reading.best_name } else { 0.0 });
        features.set(Feature::GivesReason, asks.reason && reading.cues.has(Cue::Reason));
        features.set(Feature::GivesCommand, asks.command && (reading.has_option || reading.cues.has(Cue::Runner)));
        features.set(Feature::GivesChange, asks.state && (reading.cues.has(Cue::Change) || passage.contains('→')));
        (at, features)
    };
    let described: Vec<(usize, Features)> = kept.into_iter().map(describe).collect();
    let finish = |(at, features): (usize, Features)| {
        let mut terms = std::mem::take(&mut readings[at].terms);
        terms.sort_unstable();
        terms.dedup();
        Passage { span: cuts[at].span.clone(), bytes: cuts[at].bytes, terms, features }
    };
    described.into_iter().map(finish).collect()
}

/// The places in `text` of the words of the query.
pub fn highlights(text: &str, query: &Query) -> Vec<(usize, usize)> {
    let mut highlights: Vec<(usize, usize)> = Vec::new();
    words::each_word_with_terms(text, |place, terms| {
        if query.spelled_by(terms) | query.begun_by(terms) != 0 {
            match highlights.last_mut().filter(|last| place.start <= last.1) {
                Some(last) => last.1 = last.1.max(place.end),
                None => highlights.push((place.start, place.end)),
            }
        }
    });
    highlights
}
