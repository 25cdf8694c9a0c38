//! A project's latest tasks, in memory, and how closely each bears on a text or a file.

use std::sync::Arc;

use anyhow::Result;
use backstory_projector::sessions::Project;
use backstory_projector::tasks::StoredTask;
use backstory_projector::words::{self, Term};
use backstory_schemas::Id;
use backstory_schemas::task::TaskFilter;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Memory;
use crate::tasks::localize;

/// Hooks recall from this many of a project's latest tasks. Search reaches them all.
const MAX_TASKS: usize = 2000;
/// Of a longer text, only this many terms count.
const MAX_TERMS: usize = 160;

/// That a short history has used an everyday word only once means nothing.
const EVERYDAY_RARITY: f32 = 0.15;

/// A task with its paths relative to the project.
pub struct Card {
    pub stored: StoredTask,
    revision: i64,
    /// Its findings and decisions, each with its terms.
    pub notes: Vec<(String, Vec<Term>)>,
}

impl Card {
    pub fn new(stored: StoredTask, revision: i64) -> Self {
        let found = stored
            .task
            .trace
            .iter()
            .filter(|finding| finding.kind != backstory_schemas::task::FindingKind::Investigated);
        let notes = stored
            .task
            .decisions
            .iter()
            .map(|decision| decision.sentence())
            .chain(found.map(|finding| finding.text.clone()));
        let notes = notes.chain(stored.task.constraints.iter().cloned()).map(|text| (words::term_set(&text), text));
        Self { notes: notes.map(|(terms, text)| (text, terms)).collect(), stored, revision }
    }
}

#[derive(Clone, Default)]
pub struct Past {
    /// Latest first.
    pub cards: Vec<Arc<Card>>,
    /// In how many cards each term stands.
    holders: Arc<FxHashMap<Term, u32>>,
    /// Of the tasks and of the project.
    revisions: (i64, u64),
}

/// How a task bears on a text.
#[derive(Clone, Copy)]
pub struct Bearing<'a> {
    pub card: &'a Card,
    /// BM25, for ranking.
    pub rank: f32,
    /// The rarity of the shared terms, where a term that no other task has counts 1.
    pub shared: f32,
    /// Their share of the text's rarity.
    pub share: f32,
}

impl Past {
    pub fn of(cards: Vec<Arc<Card>>) -> Self {
        Self::default().with(cards)
    }

    /// Only the cards that came or went are counted, since one task changes at a time.
    fn with(&self, cards: Vec<Arc<Card>>) -> Self {
        let mut next = Self { cards, ..self.clone() };
        let addresses = |cards: &[Arc<Card>]| cards.iter().map(Arc::as_ptr).collect::<FxHashSet<_>>();
        for (cards, others, change) in
            [(&self.cards, addresses(&next.cards), -1), (&next.cards, addresses(&self.cards), 1)]
        {
            for (term, _) in
                cards.iter().filter(|card| !others.contains(&Arc::as_ptr(card))).flat_map(|card| &card.stored.terms)
            {
                let count = Arc::make_mut(&mut next.holders).entry(*term).or_default();
                *count = count.saturating_add_signed(change);
            }
        }
        next
    }

    /// None if nothing has changed.
    pub fn refreshed(&self, memory: &Memory, project: &Project) -> Result<Option<Self>> {
        let revisions = (memory.projections.tasks.revision(), backstory_schemas::hash(&project.trees));
        if revisions == self.revisions {
            return Ok(None);
        }
        let kept: FxHashMap<Id, &Arc<Card>> = self
            .cards
            .iter()
            .filter(|_| revisions.1 == self.revisions.1)
            .map(|card| (card.stored.task.id, card))
            .collect();
        let (owners, mut cards): (Vec<String>, _) = (project.owners().collect(), Vec::new());
        for (id, revision) in memory.projections.tasks.list(Some(&owners), &TaskFilter::default(), MAX_TASKS)? {
            if let Some(card) = kept.get(&id).filter(|card| card.revision == revision) {
                cards.push(Arc::clone(card));
            } else if let Some(mut stored) = memory.projections.tasks.get(id)? {
                localize(&mut stored, project);
                cards.push(Card::new(stored, revision).into());
            }
        }
        Ok(Some(Self { revisions, ..self.with(cards) }))
    }

    /// From 0, for a term that every task has, to 1, for one that at most one has. A short history is padded, so
    /// that the words of its few tasks do not all count as everyday ones.
    pub fn rarity(&self, term: Term) -> f32 {
        let all = self.cards.len().max(30) as f32;
        let holders = self.holders.get(&term).copied().unwrap_or(0).max(1) as f32;
        let rarity = ((all + 1.0) / holders).ln() / (all + 1.0).ln();
        if words::is_everyday(term) { rarity.min(EVERYDAY_RARITY) } else { rarity }
    }

    /// Whether a fifth of the tasks have `term`, in a history long enough to tell.
    pub fn is_common(&self, term: Term) -> bool {
        self.holders.get(&term).is_some_and(|holders| *holders as usize * 5 > self.cards.len().max(30))
    }

    /// The share of the rarity of `terms` that some task has.
    pub fn familiarity(&self, terms: &[Term]) -> f32 {
        let known = terms.iter().filter(|term| self.holders.get(term).is_some_and(|count| *count > 0));
        known.map(|term| self.rarity(*term)).sum::<f32>()
            / terms.iter().map(|term| self.rarity(*term)).sum::<f32>().max(0.01)
    }

    /// The rarity of the terms that two sorted sets share.
    pub fn overlap(&self, a: &[Term], b: &[Term]) -> f32 {
        a.iter().filter(|term| b.binary_search(term).is_ok()).map(|term| self.rarity(*term)).sum()
    }

    /// The sorted terms of `text`. Of a long one, those that come first.
    pub fn terms(text: &str) -> Vec<Term> {
        let mut seen = FxHashSet::default();
        let mut terms: Vec<Term> =
            words::topical_terms(text).into_iter().filter(|term| seen.insert(*term)).take(MAX_TERMS).collect();
        terms.sort_unstable();
        terms
    }

    /// The tasks that `usable` takes and that share a term with `terms`, closest first.
    pub fn bearing_on(&self, terms: &[Term], usable: impl Fn(&Card) -> bool) -> Vec<Bearing<'_>> {
        let rarities: FxHashMap<Term, f32> = terms.iter().map(|term| (*term, self.rarity(*term))).collect();
        let total: f32 = terms.iter().map(|term| rarities[term]).sum();
        let usual_length = self.cards.iter().map(|card| card.stored.terms.len()).sum::<usize>() as f32
            / self.cards.len().max(1) as f32;
        let mut bearings = Vec::new();
        for card in self.cards.iter().filter(|card| usable(card)) {
            let damping = 2.0 * (0.4 + 0.6 * card.stored.terms.len() as f32 / usual_length);
            let (mut rank, mut shared) = (0.0, 0.0);
            for (rarity, weight) in
                card.stored.terms.iter().filter_map(|(term, weight)| Some((rarities.get(term)?, f32::from(*weight))))
            {
                rank += rarity * weight / (weight + damping);
                // A word that the task used only in passing is half a match.
                shared += rarity * if weight > 1.0 { 1.0 } else { 0.5 };
            }
            bearings.extend((shared > 0.0).then_some(Bearing { card, rank, shared, share: shared / total }));
        }
        bearings.sort_by(|a, b| b.rank.total_cmp(&a.rank));
        bearings
    }
}
