//! The blocks that are worth reading, chosen from what the index knows of each, of its turn and of its session.

use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_projector::text::{Block, Doc, Role, Turns, View};
use backstory_projector::words::bm25::saturate;
use backstory_schemas::search::Kind;
use backstory_schemas::{Id, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use super::meaning::{Meaning, NEAREST};
use super::parse::Query;
use super::scope::Scope;
use super::words::{BLOCK_LENGTH_EFFECT, Matches};

/// How many of the best matches by words are weighed with their turns and sessions.
const BY_WORDS: usize = 150;
const USUAL_TURN_BYTES: f32 = 4000.0;
/// A session with several blocks near the query is more surely about it than one with a single block.
const SUPPORTING_BLOCKS: usize = 3;
/// The nearest of several distant blocks is still distant.
const MIN_BEST_COSINE: f32 = 0.5;
/// Tool calls have no vectors, and other blocks may not have theirs yet. Their words then speak for their meaning.
const MEANING_FROM_WORDS: f32 = 0.6;
/// A block shorter than this seldom holds an answer.
const SHORT_BYTES: u32 = 150;

/// A block with its evidence. Each kind is from 0 to 1, where 1 is the best that the search has met.
pub struct Candidate {
    pub doc: Doc,
    pub id: Id,
    pub time: Time,
    pub block: Block,
    pub is_closing: bool,
    pub session_has_calls: bool,
    pub is_program_run: bool,
    pub words: f32,
    /// The words of the prompt that it follows.
    pub prompt_words: f32,
    pub turn_words: f32,
    /// The most of the query that one block of its turn has, as the output with a pasted error does.
    pub turn_coverage: f32,
    pub session_words: f32,
    pub meaning: f32,
    pub turn_meaning: f32,
    pub session_meaning: f32,
    /// How close it is to the date that the query names.
    pub period: f32,
    /// Where its window that is nearest to the query starts.
    pub window: Option<usize>,
}

impl Candidate {
    /// A block of which nothing is known but that it matches.
    pub fn without_evidence(view: &View, doc: Doc) -> Self {
        Self {
            doc,
            id: view.id(doc),
            time: view.time(doc),
            block: view.block(doc),
            is_closing: false,
            session_has_calls: true,
            is_program_run: false,
            words: 0.0,
            prompt_words: 0.0,
            turn_words: 0.0,
            turn_coverage: 0.0,
            session_words: 0.0,
            meaning: 0.0,
            turn_meaning: 0.0,
            session_meaning: 0.0,
            period: 0.0,
            window: None,
        }
    }

    /// Decides what is read. What is read is then ranked by its passages.
    pub fn promise(&self) -> f32 {
        let weighed = [
            (1.0, self.words),
            (0.6, self.turn_words),
            (0.3, self.turn_coverage),
            (0.4, self.session_words),
            (0.7, self.meaning),
            (0.4, self.turn_meaning),
            (0.8, self.period),
            (0.3, self.is_closing.into()),
            (-0.15, (self.block.length < SHORT_BYTES && self.session_has_calls).into()),
            (-1.0, self.is_program_run.into()),
        ];
        weighed.iter().map(|(weight, value)| weight * value).sum()
    }
}

#[derive(Clone, Copy, Default)]
struct TurnEvidence {
    words: f32,
    coverage: f32,
    meaning: f32,
}

struct Session {
    turns: Arc<Turns>,
    /// For each of its turns.
    evidence: Vec<TurnEvidence>,
    meanings: Vec<f32>,
}

impl Session {
    fn turn_at(&mut self, time: Time) -> &mut TurnEvidence {
        &mut self.evidence[self.turns.number_at(time)]
    }
}

pub struct Shortlist<'a> {
    pub view: &'a View,
    pub query: &'a Query,
    pub scope: &'a Scope<'a>,
    pub matches: &'a Matches,
    pub meaning: Option<&'a Meaning>,
    pub program_runs: &'a FxHashSet<String>,
}

impl Shortlist<'_> {
    /// Most promising first. Nothing here depends on how many hits are asked for.
    pub fn candidates(&self) -> Result<Vec<Candidate>> {
        let Self { view, matches, .. } = *self;
        let best = matches.best(view, BY_WORDS, |_| true);
        let best_words = best.first().map_or(1.0, |found| found.score);
        let words_of = |doc: Doc| matches.get(doc).map_or(0.0, |found| found.score / best_words);
        let mut windows: FxHashMap<Doc, Option<usize>> = best.iter().map(|found| (found.doc, None)).collect();
        let nearest = self.meaning.map_or(&[][..], |meaning| &meaning.nearest[..meaning.nearest.len().min(NEAREST)]);
        let best_cosine = nearest.first().map_or(0.0, |(cosine, _)| *cosine).max(MIN_BEST_COSINE);
        for (cosine, window) in nearest.iter().rev() {
            let is_related =
                self.meaning.is_some_and(|meaning| *cosine >= meaning.floor) && self.query.phrases.is_empty();
            if let Some(doc) = view.find(window.block)?.filter(|doc| is_related || words_of(*doc) > 0.0) {
                windows.insert(doc, Some(window.span.start as usize));
            }
        }
        let mut sessions = self.sessions(windows.keys().map(|doc| view.block(*doc).owner));
        for (cosine, window) in nearest {
            if let Some(session) = sessions.get_mut(&window.owner) {
                let turn = session.turn_at(window.time);
                turn.meaning = turn.meaning.max(cosine / best_cosine);
                session.meanings.push(cosine / best_cosine);
            }
        }
        // The reply that closes a turn gives its answer, often without a word of the question.
        if self.query.is_sentence && self.query.phrases.is_empty() {
            for doc in Vec::from_iter(windows.keys().copied()) {
                let turns = &sessions[&view.block(doc).owner].turns;
                let reply = turns.turns[turns.number_at(view.time(doc))].closing_reply;
                if let Some(reply) =
                    reply.filter(|reply| self.scope.has(view.block(*reply).owner, Kind::Reply, || view.time(*reply)))
                {
                    windows.entry(reply).or_default();
                }
            }
        }
        let all_turns = sessions.values().flat_map(|session| &session.evidence);
        let best_turn = all_turns.map(|turn| turn.words).fold(f32::MIN_POSITIVE, f32::max);
        let best_session = matches.sessions.values().copied().fold(f32::MIN_POSITIVE, f32::max);
        let program_runs: FxHashSet<u64> = self.program_runs.iter().map(|session| session_hash(session)).collect();
        let describe = |(doc, window): (Doc, Option<usize>)| {
            let (id, time, block, words) = (view.id(doc), view.time(doc), view.block(doc), words_of(doc));
            let session = &sessions[&block.owner];
            let number = session.turns.number_at(time);
            let (turn, evidence) = (&session.turns.turns[number], session.evidence[number]);
            let meaning =
                |meaning: &Meaning| meaning.cosine(id).map_or(MEANING_FROM_WORDS * words, |it| it / best_cosine);
            Candidate {
                doc,
                id,
                time,
                block,
                is_closing: turn.closing_reply == Some(doc),
                session_has_calls: session.turns.has_calls,
                is_program_run: program_runs.contains(&block.owner),
                words,
                prompt_words: turn.prompt.filter(|prompt| *prompt != doc).map_or(0.0, words_of),
                turn_words: evidence.words / best_turn,
                turn_coverage: evidence.coverage,
                session_words: matches.sessions.get(&block.owner).map_or(0.0, |score| score / best_session),
                meaning: self.meaning.map_or(0.0, meaning),
                turn_meaning: evidence.meaning,
                session_meaning: session.meanings.iter().take(SUPPORTING_BLOCKS).sum::<f32>()
                    / SUPPORTING_BLOCKS as f32,
                period: self.query.period.as_ref().map_or(0.0, |period| period.closeness(time)),
                window,
            }
        };
        let mut candidates: Vec<(f32, Candidate)> =
            windows.into_iter().map(describe).map(|it| (it.promise(), it)).collect();
        candidates.sort_unstable_by(|(x, a), (y, b)| y.total_cmp(x).then((b.time, b.id).cmp(&(a.time, a.id))));
        Ok(candidates.into_iter().map(|(_, candidate)| candidate).collect())
    }

    /// The sessions of `owners`, with the evidence by words for each of their turns.
    fn sessions(&self, owners: impl Iterator<Item = u64>) -> FxHashMap<u64, Session> {
        let Self { view, matches, .. } = *self;
        let mut sessions = FxHashMap::default();
        for owner in owners {
            sessions.entry(owner).or_insert_with(|| {
                let turns = view.turns(owner);
                Session { evidence: vec![TurnEvidence::default(); turns.turns.len()], turns, meanings: Vec::new() }
            });
        }
        for word in &matches.words {
            let mut counts = FxHashMap::<(u64, usize), f32>::default();
            for run in word.holders.chunk_by(|a, b| a.posting.block.owner == b.posting.block.owner) {
                let owner = run[0].posting.block.owner;
                let Some(session) = sessions.get(&owner) else { continue };
                for holder in run.iter().filter(|holder| holder.posting.block.role.is_prose()) {
                    let turn = session.turns.number_at(view.time(holder.posting.doc));
                    *counts.entry((owner, turn)).or_default() += holder.posting.count as f32 * holder.sureness;
                }
            }
            for ((owner, turn), count) in counts {
                let Some(session) = sessions.get_mut(&owner) else { continue };
                let length = session.turns.turns[turn].prose_bytes as f32 / USUAL_TURN_BYTES;
                session.evidence[turn].words += word.rarity * saturate(count, length, BLOCK_LENGTH_EFFECT);
            }
        }
        // One word of a sentence says little, and most blocks have only one.
        let blocks = if self.query.is_sentence { &matches.blocks[..] } else { &[] };
        for found in blocks.iter().filter(|found| found.words.count_ones() > 1) {
            let block = view.block(found.doc);
            // A whole file has most words somewhere.
            if let Some(session) = sessions.get_mut(&block.owner).filter(|_| block.role != Role::Listing) {
                let turn = session.turn_at(view.time(found.doc));
                turn.coverage = turn.coverage.max(matches.coverage(found.words));
            }
        }
        sessions
    }
}
