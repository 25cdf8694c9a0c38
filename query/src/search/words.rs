//! BM25 for each block and for each whole session, in one pass over the postings. The statistics are those of the
//! search's own scope: a word that is everywhere in one project says little there, however rare it is elsewhere.

use anyhow::Result;
use backstory_projector::text::{Doc, Posting, Role, Total, Totals, View};
use backstory_projector::words::bm25::{rarity, saturate};
use rustc_hash::FxHashMap;

use super::parse::{Query, Word, WordSet};
use super::scope::Scope;

pub const BLOCK_LENGTH_EFFECT: f32 = 0.5;
const SESSION_LENGTH_EFFECT: f32 = 0.75;
/// An identifier that is found only by its parts counts this much.
pub const BY_PARTS: f32 = 0.4;
const BY_PREFIX: f32 = 0.7;
/// Someone who searches for one word wants that word, and its other forms after it.
const BY_STEM: f32 = 0.05;
/// A word's rarity is mostly that in prose, where one block counts as this many of code or output.
const PROSE_VOTES: usize = 10;

/// What people and agents said is worth more than the files that passed by.
fn weight(role: Role) -> f32 {
    match role {
        Role::Prompt | Role::Remark | Role::Reply | Role::Shared => 1.0,
        Role::Thinking | Role::Plan | Role::Commit => 0.85,
        Role::Summary => 0.7,
        Role::Note | Role::Command | Role::Edit | Role::Document => 0.6,
        Role::Output => 0.45,
        Role::Call | Role::Listing => 0.4,
    }
}

fn votes(role: Role) -> usize {
    if role.is_prose() { PROSE_VOTES } else { 1 }
}

/// A block that has a word, and how surely it is that word.
#[derive(Clone, Copy)]
pub struct Holder {
    pub posting: Posting,
    pub sureness: f32,
}

/// Where one word of the query stands in the scope's sessions, whatever its other filters.
pub struct Occurrences {
    pub rarity: f32,
    pub holders: Vec<Holder>,
}

#[derive(Clone, Copy)]
pub struct Match {
    pub doc: Doc,
    pub score: f32,
    pub words: WordSet,
}

#[derive(Default)]
pub struct Matches {
    /// In the order of their numbers.
    pub blocks: Vec<Match>,
    pub sessions: FxHashMap<u64, f32>,
    /// For each word of the query.
    pub words: Vec<Occurrences>,
    /// The sum of their rarities.
    all_rarity: f32,
}

/// The numbers of the words in `set`.
pub fn members(mut set: WordSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        first
    })
}

impl Matches {
    pub fn get(&self, doc: Doc) -> Option<Match> {
        self.blocks.binary_search_by_key(&doc, |found| found.doc).ok().map(|at| self.blocks[at])
    }

    /// The share of the query that one word is, by its rarity. A word that stands nowhere has none.
    pub fn share(&self, word: usize) -> f32 {
        self.words.get(word).map_or(0.0, |word| word.rarity / self.all_rarity)
    }

    pub fn coverage(&self, words: WordSet) -> f32 {
        members(words).map(|word| self.share(word)).sum()
    }

    /// The `count` best that are `wanted`, best first. Ties go to the latest, whatever the order of indexing.
    pub fn best(&self, view: &View, count: usize, wanted: impl Fn(&Match) -> bool) -> Vec<Match> {
        let mut best: Vec<Match> = self.blocks.iter().copied().filter(wanted).collect();
        let age = |found: &Match| (view.time(found.doc), view.id(found.doc));
        let better = |a: &Match, b: &Match| b.score.total_cmp(&a.score).then_with(|| age(b).cmp(&age(a)));
        if count < best.len() {
            best.select_nth_unstable_by(count, better);
            best.truncate(count);
        }
        best.sort_unstable_by(better);
        best
    }
}

fn holders(view: &View, word: &Word, scope: &Scope) -> Result<Vec<Holder>> {
    let of_term = |term: &str, sureness: f32| {
        let postings = view.postings(term, |owner| scope.has_owner(owner))?;
        anyhow::Ok(Vec::from_iter(postings.into_iter().map(|posting| Holder { posting, sureness })))
    };
    let is_among = |list: &[Holder], holder: &Holder| {
        list.binary_search_by_key(&holder.posting.doc, |other| other.posting.doc).is_ok()
    };
    let mut found = of_term(&word.spellings[0], 1.0)?;
    let exact = word.exact.as_ref().map(|exact| of_term(exact, 1.0)).transpose()?;
    if let Some(exact) = exact.filter(|exact| !exact.is_empty()) {
        found.iter_mut().filter(|holder| !is_among(&exact, holder)).for_each(|holder| holder.sureness = BY_STEM);
    }
    if word.spellings.len() == 1 && word.parts.is_empty() {
        return Ok(found);
    }
    for completion in &word.spellings[1..] {
        found.extend(of_term(completion, BY_PREFIX)?);
    }
    if let Some((first, others)) = word.parts.split_first().filter(|_| !word.required) {
        let mut with_all = of_term(first, BY_PARTS)?;
        for part in others {
            let with_part = of_term(part, BY_PARTS)?;
            with_all.retain(|holder| is_among(&with_part, holder));
        }
        found.extend(with_all);
    }
    found.sort_by_key(|holder| holder.posting.doc);
    found.dedup_by_key(|holder| holder.posting.doc);
    Ok(found)
}

/// Merges two lists that are in the order of their blocks.
fn add_up(known: &[Match], more: impl Iterator<Item = Match>) -> Vec<Match> {
    let (mut sums, mut at) = (Vec::with_capacity(known.len() + more.size_hint().1.unwrap_or(0)), 0);
    for mut found in more {
        while let Some(earlier) = known.get(at).filter(|earlier| earlier.doc <= found.doc) {
            if earlier.doc == found.doc {
                (found.score, found.words) = (found.score + earlier.score, found.words | earlier.words);
            } else {
                sums.push(*earlier);
            }
            at += 1;
        }
        sums.push(found);
    }
    sums.extend(&known[at..]);
    sums
}

/// How much text the scope has.
struct Sizes {
    /// The sum of every block's [`votes`].
    votes: usize,
    /// By role, in bytes.
    usual_block: [f32; Role::ALL.len()],
    /// Each session's length, over the usual one.
    sessions: FxHashMap<u64, f32>,
}

impl Sizes {
    fn of(view: &View, scope: &Scope) -> Self {
        let (mut all, mut sessions) = (Totals::default(), FxHashMap::<u64, f32>::default());
        view.each_total(
            |owner| scope.has_owner(owner),
            |owner, totals| {
                let session = sessions.entry(owner).or_default();
                for ((sum, total), &role) in all.iter_mut().zip(totals).zip(Role::ALL) {
                    (sum.blocks, sum.bytes) = (sum.blocks + total.blocks, sum.bytes + total.bytes);
                    *session += total.bytes as f32 * weight(role).powi(3);
                }
            },
        );
        let usual_session = sessions.values().map(|length| f64::from(*length)).sum::<f64>() / sessions.len() as f64;
        sessions.values_mut().for_each(|length| *length /= usual_session as f32);
        let votes = all.iter().zip(Role::ALL).map(|(total, role)| total.blocks as usize * votes(*role)).sum();
        // What is said in a conversation is measured by one yardstick, whoever says it.
        let said = &mut all[..=Role::Thinking as usize];
        let (blocks, bytes) = (said.iter().map(|it| it.blocks).sum(), said.iter().map(|it| it.bytes).sum());
        said.fill(Total { blocks, bytes });
        Self { votes, usual_block: all.map(|it| (it.bytes as f32 / it.blocks.max(1) as f32).max(1.0)), sessions }
    }

    fn rarity<'a>(&self, holders: impl Iterator<Item = &'a Holder>) -> f32 {
        let held: usize = holders.map(|holder| votes(holder.posting.block.role)).sum();
        rarity(held.div_ceil(PROSE_VOTES), self.votes.div_ceil(PROSE_VOTES))
    }

    fn score_sessions(&self, holders: &[Holder], scores: &mut FxHashMap<u64, f32>) {
        let mut counts = FxHashMap::<u64, f32>::default();
        for run in holders.chunk_by(|a, b| a.posting.block.owner == b.posting.block.owner) {
            let count = |it: &Holder| it.posting.count as f32 * it.sureness * weight(it.posting.block.role).powi(3);
            *counts.entry(run[0].posting.block.owner).or_default() += run.iter().map(count).sum::<f32>();
        }
        let rarity = rarity(counts.len(), self.sessions.len());
        for (owner, count) in counts {
            *scores.entry(owner).or_default() += rarity * saturate(count, self.sessions[&owner], SESSION_LENGTH_EFFECT);
        }
    }
}

pub fn matches(view: &View, query: &Query, scope: &Scope) -> Result<Matches> {
    let (sizes, mut matches, mut required) = (Sizes::of(view, scope), Matches::default(), 0);
    for (number, word) in query.words.iter().enumerate() {
        let holders = holders(view, word, scope)?;
        let of_whole = sizes.rarity(holders.iter().filter(|holder| holder.sureness > BY_PARTS));
        let of_any = sizes.rarity(holders.iter());
        sizes.score_sessions(&holders, &mut matches.sessions);
        let score = |&Holder { posting: Posting { doc, count, block }, sureness }: &Holder| {
            let length = block.length as f32 / sizes.usual_block[block.role as usize];
            let worth = sureness * weight(block.role) * if sureness > BY_PARTS { of_whole } else { of_any };
            Match { doc, score: worth * saturate(count as f32, length, BLOCK_LENGTH_EFFECT), words: 1 << number }
        };
        let in_scope = holders
            .iter()
            .filter(|it| scope.has(it.posting.block.owner, it.posting.block.kind, || view.time(it.posting.doc)));
        matches.blocks = add_up(&matches.blocks, in_scope.map(score));
        matches.words.push(Occurrences { rarity: if holders.is_empty() { 0.0 } else { of_whole }, holders });
        required |= WordSet::from(word.required) << number;
    }
    matches.all_rarity = matches.words.iter().map(|word| word.rarity).sum::<f32>().max(f32::MIN_POSITIVE);
    let count = |found: &Match| found.words.count_ones() as usize;
    // Any two texts of such a script share some pair of characters, which is no match if anything has them all.
    let is_whole_word = query.is_unspaced && matches.blocks.iter().any(|found| count(found) == query.words.len());
    matches
        .blocks
        .retain(|found| found.words & required == required && (!is_whole_word || count(found) == query.words.len()));
    Ok(matches)
}
