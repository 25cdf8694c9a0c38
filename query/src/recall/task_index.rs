//! A project's latest tasks, in memory, and how closely each matches a text.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_projector::sessions::Project;
use backstory_projector::tasks::StoredTask;
use backstory_projector::words::{self, Term, bm25};
use backstory_schemas::task::TaskFilter;
use backstory_schemas::{Id, hash};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Memory;
use crate::tasks::localize;

/// Hooks recall from this many of a project's latest tasks. Search reaches them all.
const MAX_TASKS: usize = 2000;
/// Of a longer text, only this many terms count.
const MAX_TERMS: usize = 160;
/// A shorter history is padded to this many tasks, so that the words of its few do not all count as common ones.
const MIN_HISTORY: usize = 30;
/// That a short history has used an everyday word only once means nothing.
const EVERYDAY_RARITY: f32 = 0.15;
const LENGTH_EFFECT: f32 = 0.6;

/// A task with its paths relative to the project.
pub struct IndexedTask {
    pub stored: StoredTask,
    pub revision: i64,
}

#[derive(Clone, Default)]
pub struct TaskIndex {
    /// Latest first.
    pub tasks: Vec<Arc<IndexedTask>>,
    /// In how many tasks each term stands.
    holders: Arc<FxHashMap<Term, u32>>,
    /// Of all tasks when this was made, and of the project's trees and sessions.
    tasks_revision: i64,
    trees: u64,
    owners: u64,
}

#[derive(Clone, Copy)]
pub struct TaskMatch<'a> {
    pub task: &'a IndexedTask,
    /// BM25, for ranking.
    pub rank: f32,
    /// The rarity of the shared terms, where a term that no other task has counts 1.
    pub shared: f32,
    /// Their share of the text's rarity.
    pub share: f32,
}

impl TaskIndex {
    pub fn of(tasks: Vec<Arc<IndexedTask>>) -> Self {
        Self::default().with(tasks)
    }

    /// Only the terms of the tasks that came or went are counted, since one task changes at a time.
    fn with(&self, tasks: Vec<Arc<IndexedTask>>) -> Self {
        let mut next = Self { tasks, holders: self.holders.clone(), ..Self::default() };
        let addresses = |tasks: &[Arc<IndexedTask>]| tasks.iter().map(Arc::as_ptr).collect::<FxHashSet<_>>();
        for (tasks, others, change) in
            [(&self.tasks, addresses(&next.tasks), -1), (&next.tasks, addresses(&self.tasks), 1)]
        {
            let differing = tasks.iter().filter(|task| !others.contains(&Arc::as_ptr(task)));
            for (term, _) in differing.flat_map(|task| &task.stored.terms) {
                let count = Arc::make_mut(&mut next.holders).entry(*term).or_default();
                *count = count.saturating_add_signed(change);
            }
        }
        next
    }

    /// None if no task of this project has changed. Only the sessions whose tasks did are listed again.
    pub fn refreshed(&self, memory: &Memory, project: &Project) -> Result<Option<Self>> {
        let store = &memory.projections.tasks;
        let (tasks_revision, trees, owners) = (store.revision(), hash(&project.trees), project.fingerprint());
        let is_same_project = owners == self.owners;
        let mut changed: Vec<String> = project.owners_and_visitors().collect();
        if is_same_project {
            changed = store.changed_after(self.tasks_revision, changed);
        }
        if changed.is_empty() && is_same_project {
            return Ok(None);
        }
        let known = self.tasks.iter().filter(|_| trees == self.trees);
        let by_id: FxHashMap<Id, &Arc<IndexedTask>> = known.map(|task| (task.stored.task.id, task)).collect();
        let unchanged = self.tasks.iter().filter(|task| is_same_project && !changed.contains(&task.stored.owner));
        let mut tasks: Vec<Arc<IndexedTask>> = unchanged.cloned().collect();
        let projects = memory.projections.sessions.projects();
        let is_here = |stored: &StoredTask| {
            let worked_in = || projects.of_work(&stored.owner, stored.time_of_work());
            !projects.has_moved(session_hash(&stored.owner)) || worked_in().is_some_and(|at| at.root == project.root)
        };
        for (id, revision) in store.list(Some(&changed), &TaskFilter::default(), MAX_TASKS)? {
            if let Some(task) = by_id.get(&id).filter(|task| task.revision == revision) {
                tasks.push(Arc::clone(task));
            } else if let Some(mut stored) = store.get(id)?.filter(is_here) {
                localize(&mut stored, project);
                tasks.push(IndexedTask { stored, revision }.into());
            }
        }
        tasks.sort_by_key(|task| Reverse(task.stored.task.ended));
        tasks.truncate(MAX_TASKS);
        Ok(Some(Self { tasks_revision, trees, owners, ..self.with(tasks) }))
    }

    fn holders(&self, term: Term) -> usize {
        self.holders.get(&term).map_or(0, |count| *count as usize)
    }

    /// From 0, for a term that every task has, to 1, for one that at most one has.
    pub fn rarity(&self, term: Term) -> f32 {
        let all = self.tasks.len().max(MIN_HISTORY);
        let rarity = bm25::rarity(self.holders(term).max(1), all) / bm25::rarity(1, all);
        if words::is_everyday(term) { rarity.min(EVERYDAY_RARITY) } else { rarity }
    }

    /// Whether a fifth of the tasks have `term`, in a history long enough to tell.
    pub fn is_common(&self, term: Term) -> bool {
        self.holders(term) * 5 > self.tasks.len().max(MIN_HISTORY)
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
    pub fn matching(&self, terms: &[Term], usable: impl Fn(&IndexedTask) -> bool) -> Vec<TaskMatch<'_>> {
        let rarities: FxHashMap<Term, f32> = terms.iter().map(|term| (*term, self.rarity(*term))).collect();
        let total: f32 = terms.iter().map(|term| rarities[term]).sum();
        let lengths = self.tasks.iter().map(|task| task.stored.terms.len());
        let usual_length = lengths.sum::<usize>() as f32 / self.tasks.len().max(1) as f32;
        let mut matches = Vec::new();
        for task in self.tasks.iter().filter(|task| usable(task)) {
            let relative_length = task.stored.terms.len() as f32 / usual_length;
            let (mut rank, mut shared) = (0.0, 0.0);
            for (term, weight) in &task.stored.terms {
                let Some(rarity) = rarities.get(term) else { continue };
                rank += rarity * bm25::saturate(f32::from(*weight), relative_length, LENGTH_EFFECT);
                // A word that the task used only in passing is half a match.
                shared += rarity * if *weight > 1 { 1.0 } else { 0.5 };
            }
            matches.extend((shared > 0.0).then_some(TaskMatch { task, rank, shared, share: shared / total }));
        }
        matches.sort_by(|a, b| b.rank.total_cmp(&a.rank));
        matches
    }
}
