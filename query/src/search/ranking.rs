//! Ranking the passages of the blocks that were read, against each other.

use anyhow::Result;
use backstory_projector::words::{self, Term};
use backstory_schemas::Time;
use rustc_hash::{FxHashMap, FxHashSet};

use super::features::{Feature, Weighing};
use super::gist::Change;
use super::parse::Query;
use super::passage::Passage;
use super::shortlist::Candidate;

/// What a search shows unless it is asked for more, in characters: about as much as a terminal's screen holds.
const SCREEN: usize = 3000;
/// What printing a hit takes besides its text, and a task besides its hits.
const HIT_FRAME: usize = 25;
const TASK_FRAME: usize = 160;
const MOST_HITS_ON_SCREEN: usize = 10;
const MOST_PASSAGES_OF_A_HIT: usize = 4;
/// For a sentence, the screen ends where a passage's odds are this many powers of e below the best one's.
const FAR_BEHIND: f32 = 4.0;
/// What a passage loses if all its words are on the screen already.
const REPETITION: f32 = 1.0;
/// The passages that contend for the screen.
const CONTENDERS: usize = 40;
/// The passages whose words the others may agree with, and how many words of one passage count.
const WITNESSES: usize = 20;
const AGREEING_WORDS: usize = 4;
/// The blocks against which it is judged what is late.
const DATED: usize = 15;
/// The blocks whose tasks are looked up to see if they were reversed.
const CHECKED_FOR_REVERSAL: usize = 8;

/// A block that was read.
pub struct Read {
    pub candidate: Candidate,
    pub text: String,
    /// For an edit, the side of it that the passages are from.
    pub change: Option<Change>,
    pub passages: Vec<Passage>,
}

/// A block, and which of its passages to show.
pub struct Ranked {
    pub read: Read,
    pub shown: Vec<usize>,
    /// That of its best passage.
    pub score: f32,
}

/// One passage of one block.
#[derive(Clone, Copy)]
struct Entry {
    block: usize,
    passage: usize,
    score: f32,
}

pub struct Ranking<'a> {
    pub query: &'a Query,
    pub weighing: Weighing,
    /// Most promising first.
    pub blocks: Vec<Read>,
}

impl Ranking<'_> {
    /// Returns the blocks, best first, and how many hits fill a screen.
    pub fn rank(mut self, mut is_reversed: impl FnMut(&Candidate) -> Result<bool>) -> Result<(Vec<Ranked>, usize)> {
        self.scale(Feature::Words);
        self.note_lateness();
        if self.query.is_sentence {
            self.note_agreement();
            let mut seen = FxHashSet::default();
            let leading = self.entries().into_iter().filter(|entry| seen.insert(entry.block));
            for entry in leading.take(CHECKED_FOR_REVERSAL) {
                let Read { candidate, passages, .. } = &mut self.blocks[entry.block];
                let is_reversed = is_reversed(candidate)?;
                passages.iter_mut().for_each(|passage| passage.features.set(Feature::Reversed, is_reversed));
            }
        }
        let entries = self.entries();
        let (mut on_screen, screenful) = self.fill_screen(&entries[..entries.len().min(CONTENDERS)]);
        if self.query.is_sentence {
            self.order_by_session(&mut on_screen, &entries);
        }
        let mut blocks: Vec<Option<Read>> = self.blocks.into_iter().map(Some).collect();
        let mut ranked = Vec::new();
        for entry in on_screen.iter().chain(&entries) {
            let Some(read) = blocks[entry.block].take() else { continue };
            let mut shown: Vec<usize> =
                on_screen.iter().filter(|it| it.block == entry.block).map(|it| it.passage).collect();
            shown.extend(shown.is_empty().then_some(entry.passage));
            shown.sort_by_key(|passage| read.passages[*passage].span.start);
            ranked.push(Ranked { read, shown, score: entry.score });
        }
        Ok((ranked, screenful))
    }

    fn passage(&self, entry: &Entry) -> &Passage {
        &self.blocks[entry.block].passages[entry.passage]
    }

    fn owner(&self, entry: &Entry) -> u64 {
        self.blocks[entry.block].candidate.block.owner
    }

    fn passages_mut(&mut self) -> impl Iterator<Item = &mut Passage> {
        self.blocks.iter_mut().flat_map(|read| &mut read.passages)
    }

    /// Every passage by its features so far, best first.
    fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (block, read) in self.blocks.iter().enumerate() {
            let scores = read.passages.iter().map(|passage| passage.features.score(self.weighing));
            entries.extend(scores.enumerate().map(|(passage, score)| Entry { block, passage, score }));
        }
        entries.sort_by(|a, b| b.score.total_cmp(&a.score));
        entries
    }

    /// Makes the largest value of a feature 1.
    fn scale(&mut self, feature: Feature) {
        let best = self.passages_mut().map(|passage| passage.features.get(feature)).fold(f32::MIN_POSITIVE, f32::max);
        self.passages_mut().for_each(|passage| passage.features.set(feature, passage.features.get(feature) / best));
    }

    fn note_lateness(&mut self) {
        let times: Vec<Time> = self.blocks.iter().take(DATED).map(|read| read.candidate.time).collect();
        for Read { candidate, passages, .. } in &mut self.blocks {
            let late = times.iter().filter(|time| **time <= candidate.time).count() as f32 / times.len() as f32;
            // Only work supersedes what came before it.
            for passage in passages.iter_mut().filter(|_| candidate.session_has_calls) {
                passage.features.set(Feature::Late, late);
                passage.features.set(Feature::LateForState, if self.query.asks.state { late } else { 0.0 });
            }
        }
    }

    /// An answer is mostly given more than once, so the words that good passages of other blocks also have point to it.
    fn note_agreement(&mut self) {
        let evidence = |entry: &Entry| {
            let features = &self.passage(entry).features;
            2.0 * features.get(Feature::Words)
                + features.get(Feature::CoverageAround)
                + self.blocks[entry.block].candidate.promise()
        };
        let mut witnesses: Vec<Entry> =
            self.entries().into_iter().map(|entry| Entry { score: evidence(&entry), ..entry }).collect();
        witnesses.sort_by(|a, b| b.score.total_cmp(&a.score).then((a.block, a.passage).cmp(&(b.block, b.passage))));
        // For each term, the blocks that have it, each with the weight of its best such passage.
        let mut votes = FxHashMap::<Term, Vec<(usize, f32)>>::default();
        for witness in witnesses.iter().take(WITNESSES) {
            let is_news = |term: &&Term| !words::is_everyday(**term) && self.query.spelled_by(&[**term]) == 0;
            for term in self.passage(witness).terms.iter().filter(is_news) {
                let voters = votes.entry(*term).or_default();
                if voters.iter().all(|(block, _)| *block != witness.block) {
                    voters.push((witness.block, (1.5 * (witness.score - witnesses[0].score)).exp()));
                }
            }
        }
        for (block, read) in self.blocks.iter_mut().enumerate() {
            for passage in &mut read.passages {
                let of_others =
                    |voters: &Vec<(usize, f32)>| voters.iter().filter(|it| it.0 != block).map(|it| it.1).sum();
                let mut support: Vec<f32> =
                    passage.terms.iter().filter_map(|term| votes.get(term)).map(of_others).collect();
                support.sort_by(|a, b| b.total_cmp(a));
                passage.features.set(Feature::Agreement, support.iter().take(AGREEING_WORDS).sum::<f32>());
            }
        }
        self.scale(Feature::Agreement);
    }

    /// Puts first the session that is likeliest to hold the answer in any of its passages.
    fn order_by_session(&self, on_screen: &mut [Entry], all: &[Entry]) {
        let mut odds = FxHashMap::<u64, f32>::default();
        all.iter().for_each(|entry| *odds.entry(self.owner(entry)).or_default() += entry.score.exp());
        on_screen.sort_by(|a, b| odds[&self.owner(b)].total_cmp(&odds[&self.owner(a)]));
    }

    /// Takes passages until the screen is full, each time the best that does not repeat those before it.
    /// Returns them, and how many hits the screen has room for.
    fn fill_screen(&self, contenders: &[Entry]) -> (Vec<Entry>, usize) {
        let (mut waiting, mut taken) = (contenders.to_vec(), Vec::<Entry>::new());
        let (mut seen, mut used, mut hits) = (FxHashSet::<Term>::default(), 0, 0);
        let most_passages = if self.query.is_sentence { MOST_PASSAGES_OF_A_HIT } else { 1 };
        while used < SCREEN && hits < MOST_HITS_ON_SCREEN {
            let worth = |entry: &Entry| {
                let terms = &self.passage(entry).terms;
                entry.score
                    - REPETITION * terms.iter().filter(|term| seen.contains(term)).count() as f32
                        / terms.len().max(1) as f32
            };
            let scored = waiting.iter().map(worth).enumerate();
            let Some((at, score)) = scored.min_by(|a, b| b.1.total_cmp(&a.1)) else {
                return (taken, MOST_HITS_ON_SCREEN);
            };
            let entry = Entry { score, ..waiting.remove(at) };
            let of_its_block = taken.iter().filter(|other| other.block == entry.block).count();
            if self.query.is_sentence && taken.first().is_some_and(|best| score < best.score - FAR_BEHIND) {
                break;
            }
            if of_its_block >= most_passages {
                continue;
            }
            let passage = self.passage(&entry);
            let frame = usize::from(of_its_block == 0) * HIT_FRAME
                + usize::from(taken.iter().all(|other| self.owner(other) != self.owner(&entry))) * TASK_FRAME;
            if used + frame + passage.bytes / 2 > SCREEN && !taken.is_empty() {
                break;
            }
            (used, hits) = (used + frame + passage.bytes, hits + usize::from(of_its_block == 0));
            seen.extend(&passage.terms);
            taken.push(entry);
        }
        (taken, hits)
    }
}
