//! Blending the evidence for each block into one score. Each kind of evidence is first scaled to the best of its kind.

use backstory_projector::text::{Doc, View};
use backstory_schemas::{Id, Time};
use rustc_hash::FxHashMap;

use super::parse::Query;
use super::words::Matches;

const WORDS: f32 = 1.0;
const MEANING: f32 = 1.0;
const SESSION_WORDS: f32 = 0.8;
/// A session with several blocks near the query is more surely about it than one with a single block.
const SESSION_MEANING: f32 = 1.0;
const SUPPORTING_BLOCKS: usize = 3;
/// An answer often has the words that its question lacks, so a block gains from what was said just before or after.
const NEIGHBOUR: f32 = 0.2;
const NEIGHBOUR_TIME: i64 = Time::MINUTE / 2;
const PERIOD: f32 = 1.5;

#[derive(Default)]
pub struct Candidate {
    pub words: f32,
    pub cosine: Option<f32>,
    /// Where its closest window starts.
    pub window: usize,
}

struct Scored {
    place: (u64, Time, Id),
    doc: Doc,
    window: usize,
    own: f32,
    meaning: Option<f32>,
}

/// Returns the score, the block and its window, best first.
pub fn rank(
    view: &View,
    query: &Query,
    matches: &Matches,
    candidates: FxHashMap<Doc, Candidate>,
) -> Vec<(f32, Doc, usize)> {
    let best_words = candidates.values().map(|candidate| candidate.words).fold(f32::MIN_POSITIVE, f32::max);
    let best_session = matches.sessions.values().copied().fold(f32::MIN_POSITIVE, f32::max);
    // The nearest of several distant blocks is still distant.
    let best_cosine = candidates.values().filter_map(|candidate| candidate.cosine).fold(0.5, f32::max);
    let scale = |(doc, candidate): (Doc, Candidate)| {
        let (words, meaning) =
            (candidate.words / best_words, candidate.cosine.map(|cosine| cosine.max(0.0) / best_cosine));
        // Tool calls have no vectors, and other blocks may not have theirs yet. Their words then speak for their meaning.
        let own = WORDS * words + MEANING * meaning.unwrap_or(0.6 * words);
        Scored {
            place: (view.block(doc).owner, view.time(doc), view.id(doc)),
            doc,
            window: candidate.window,
            own,
            meaning,
        }
    };
    let mut scored: Vec<Scored> = candidates.into_iter().map(scale).collect();
    scored.sort_unstable_by_key(|block| block.place);
    let mut ranked = Vec::with_capacity(scored.len());
    for session in scored.chunk_by(|a, b| a.place.0 == b.place.0) {
        let mut meanings: Vec<f32> = session.iter().filter_map(|block| block.meaning).collect();
        meanings.sort_by(|a, b| b.total_cmp(a));
        let support = meanings.iter().take(SUPPORTING_BLOCKS).sum::<f32>() / SUPPORTING_BLOCKS as f32;
        let words = matches.sessions.get(&session[0].place.0).map_or(0.0, |score| score / best_session);
        for (at, block) in session.iter().enumerate() {
            let (_, time, id) = block.place;
            let beside = [at.checked_sub(1), Some(at + 1)].into_iter().filter_map(|other| session.get(other?));
            let neighbour =
                beside.filter(|other| other.place.1.since(time).abs() <= NEIGHBOUR_TIME).map(|other| other.own);
            let timely = query.period.as_ref().map_or(0.0, |period| period.closeness(time));
            let context = NEIGHBOUR * neighbour.fold(0.0, f32::max).min(block.own)
                + SESSION_WORDS * words
                + SESSION_MEANING * support
                + PERIOD * timely;
            ranked.push((
                (block.own + context)
                    / (WORDS + MEANING + SESSION_WORDS + SESSION_MEANING + NEIGHBOUR * (WORDS + MEANING)),
                (time, id),
                block,
            ));
        }
    }
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    ranked.into_iter().map(|(score, _, block)| (score, block.doc, block.window)).collect()
}
