//! BM25 for each block and for each whole session, in one pass over the postings. The statistics are those of the
//! search's own scope: a word that is everywhere in one project says little there, however rare it is elsewhere.

use anyhow::Result;
use backstory_projector::text::{Block, Doc, View};
use backstory_projector::words::bm25::{rarity, saturate};
use backstory_schemas::search::Kind;
use rustc_hash::FxHashMap;

use super::Scope;
use super::parse::{Query, Word};

const BLOCK_LENGTH_EFFECT: f32 = 0.5;
const SESSION_LENGTH_EFFECT: f32 = 0.75;
/// An identifier that is found only by its parts counts this much.
const BY_PARTS: f32 = 0.4;
/// Someone who searches for one word wants that word, and its other forms after it.
const BY_STEM: f32 = 0.05;

/// What people and agents said is worth more than the files that passed by.
fn weight(kind: Kind) -> f32 {
    match kind {
        Kind::Prompt | Kind::Reply | Kind::Shared => 1.0,
        Kind::Thinking => 0.85,
        Kind::ToolInput | Kind::Note => 0.6,
        Kind::ToolResult => 0.45,
    }
}

#[derive(Default)]
pub struct Matches {
    /// In the order of their numbers.
    blocks: Vec<(Doc, f32)>,
    pub sessions: FxHashMap<u64, f32>,
}

impl Matches {
    pub fn score(&self, doc: Doc) -> f32 {
        self.blocks.binary_search_by_key(&doc, |(doc, _)| *doc).map_or(0.0, |at| self.blocks[at].1)
    }

    /// The `count` best, and those that tie with the last: which of them is kept must not depend on the order of indexing.
    pub fn best(&self, count: usize) -> Vec<(Doc, f32)> {
        let mut scores: Vec<f32> = self.blocks.iter().map(|(_, score)| *score).collect();
        let cutoff =
            if count < scores.len() { *scores.select_nth_unstable_by(count, |a, b| b.total_cmp(a)).1 } else { 0.0 };
        self.blocks.iter().filter(|(_, score)| *score >= cutoff).copied().collect()
    }
}

/// A block, how often it has a word, and how surely that is the word.
type Posting = (Doc, Block, f32, f32);

fn postings(view: &View, word: &Word, scope: &Scope) -> Result<Vec<Posting>> {
    let of_term = |term: &str, sureness: f32| {
        let mut found = Vec::with_capacity(view.holders(term)?);
        // A session's blocks are mostly consecutive.
        let mut last = (0, scope.has_owner(0));
        view.each_posting(term, |doc, block, count| {
            if block.owner != last.0 {
                last = (block.owner, scope.has_owner(block.owner));
            }
            if last.1 {
                found.push((doc, block, count as f32, sureness));
            }
        })?;
        anyhow::Ok(found)
    };
    let mut found = of_term(&word.spellings[0], 1.0)?;
    if let Some(exact) =
        word.exact.as_ref().map(|exact| of_term(exact, 1.0)).transpose()?.filter(|exact| !exact.is_empty())
    {
        let others = found.iter_mut().filter(|(doc, ..)| exact.binary_search_by_key(doc, |(doc, ..)| *doc).is_err());
        others.for_each(|(.., sureness)| *sureness = BY_STEM);
    }
    if word.spellings.len() == 1 && word.parts.is_empty() {
        return Ok(found);
    }
    for completion in &word.spellings[1..] {
        found.extend(of_term(completion, 0.7)?);
    }
    if let Some((first, others)) = word.parts.split_first().filter(|_| !word.required) {
        let mut with_all = of_term(first, BY_PARTS)?;
        for part in others {
            let with_part = of_term(part, BY_PARTS)?;
            with_all.retain(|(doc, ..)| with_part.binary_search_by_key(doc, |(doc, ..)| *doc).is_ok());
        }
        found.extend(with_all);
    }
    found.sort_by_key(|(doc, ..)| *doc);
    found.dedup_by_key(|(doc, ..)| *doc);
    Ok(found)
}

/// A block, its score, and how many of the required words it has.
type Scored = (Doc, f32, u32);

/// Merges two lists that are in the order of their blocks.
fn add_up(known: &[Scored], more: impl Iterator<Item = Scored>) -> Vec<Scored> {
    let (mut sums, mut at) = (Vec::with_capacity(known.len() + more.size_hint().1.unwrap_or(0)), 0);
    for (doc, mut score, mut required) in more {
        while let Some(earlier) = known.get(at).filter(|earlier| earlier.0 <= doc) {
            if earlier.0 == doc {
                (score, required) = (score + earlier.1, required + earlier.2);
            } else {
                sums.push(*earlier);
            }
            at += 1;
        }
        sums.push((doc, score, required));
    }
    sums.extend(&known[at..]);
    sums
}

pub fn matches(view: &View, query: &Query, scope: &Scope) -> Result<Matches> {
    let (mut of_kind, mut of_session) =
        ([(0, 0); Kind::ALL.len()], FxHashMap::<u64, [u64; Kind::ALL.len()]>::default());
    view.each_total(
        |owner| scope.has_owner(owner),
        |owner, totals| {
            let session = of_session.entry(owner).or_default();
            for (kind, (count, bytes)) in totals.iter().enumerate() {
                of_kind[kind] = (of_kind[kind].0 + *count as usize, of_kind[kind].1 + bytes);
                session[kind] += bytes;
            }
        },
    );
    let block_count: usize = of_kind.iter().map(|(count, _)| count).sum();
    let usual_length = of_kind.map(|(count, bytes)| (bytes as f32 / count.max(1) as f32).max(1.0));
    let session_length = |bytes: &[u64; Kind::ALL.len()]| {
        Kind::ALL.iter().map(|&kind| bytes[kind as usize] as f32 * weight(kind).powi(3)).sum::<f32>()
    };
    let usual_session = session_length(&of_kind.map(|(_, bytes)| bytes)) / of_session.len().max(1) as f32;

    let (mut scored, mut sessions) = (Vec::<Scored>::new(), FxHashMap::<u64, f32>::default());

    for word in &query.words {
        let found = postings(view, word, scope)?;
        let whole = found.iter().filter(|(.., sureness)| *sureness > BY_PARTS).count();
        let rarities = [rarity(whole, block_count), rarity(found.len(), block_count)];
        let mut in_session = FxHashMap::<u64, f32>::default();
        for run in found.chunk_by(|a, b| a.1.owner == b.1.owner) {
            let counts = run.iter().map(|(_, block, count, sureness)| count * sureness * weight(block.kind).powi(3));
            *in_session.entry(run[0].1.owner).or_default() += counts.sum::<f32>();
        }
        let session_rarity = rarity(in_session.len(), of_session.len());
        for (owner, count) in in_session {
            let length = session_length(&of_session[&owner]) / usual_session;
            *sessions.entry(owner).or_default() += session_rarity * saturate(count, length, SESSION_LENGTH_EFFECT);
        }
        let in_scope = found.into_iter().filter(|(doc, block, ..)| scope.has(block.kind, || view.time(*doc)));
        let score = |(doc, block, count, sureness): Posting| {
            let length = block.length as f32 / usual_length[block.kind as usize];
            let rarity = rarities[usize::from(sureness <= BY_PARTS)];
            (
                doc,
                rarity * sureness * weight(block.kind) * saturate(count, length, BLOCK_LENGTH_EFFECT),
                u32::from(word.required),
            )
        };
        scored = add_up(&scored, in_scope.map(score));
    }
    let required = query.words.iter().filter(|word| word.required).count() as u32;
    let blocks = scored.into_iter().filter(|(.., has)| *has == required).map(|(doc, score, _)| (doc, score)).collect();
    Ok(Matches { blocks, sessions })
}
