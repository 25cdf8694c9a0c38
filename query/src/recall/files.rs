//! Which files the work at hand is likely to change, going by the work before it.

use backstory_schemas::Time;
use backstory_schemas::text::file_name;
use rustc_hash::FxHashMap;

use super::past::{Bearing, Card};

/// How many tasks of each kind get a vote.
const VOTERS: usize = 12;

/// Files change together, so once a file is named, the tasks that changed it count this much for their other files.
const ALREADY_HEARD: f32 = 0.75;

/// A file that a task only read counts this much.
const READ: f32 = 0.3;

/// One ballot for each voter: files, each with a weight.
#[derive(Default)]
pub struct Votes<'a>(Vec<Vec<(&'a str, f32)>>);

impl<'a> Votes<'a> {
    /// A task that touched everything says little of any one file, and its least edited files say least.
    fn cast(&mut self, card: &'a Card, weight: f32) {
        let ballot = |files: &'a [String], weight: f32| {
            let (count, each) = (files.len() as f32, weight / (files.len() as f32).max(3.0).powf(0.25));
            files.iter().enumerate().map(move |(rank, file)| (file.as_str(), each * (1.0 - 0.4 * rank as f32 / count)))
        };
        let task = &card.stored.task;
        self.0.push(ballot(&task.files, weight).chain(ballot(&task.files_read, weight * READ)).collect());
    }

    /// `cards` are latest first. Work on this branch goes on where it was, and busy files stay busy.
    pub fn recent(cards: impl Iterator<Item = &'a Card> + Clone, branch: &str, now: Time) -> Self {
        let (mut votes, editors) = (Self::default(), cards.filter(|card| has_files(card)));
        let trunk = ["main", "master", "trunk", "develop", ""].contains(&branch);
        for (rank, card) in editors.clone().filter(|card| card.stored.task.branch == branch).take(VOTERS).enumerate() {
            let days = now.since(card.stored.task.ended).max(0) as f32 / Time::DAY as f32;
            votes.cast(card, if trunk { 0.4 / (1.0 + days) } else { 2.5 } / (rank as f32 + 2.0));
        }
        editors.take(100).enumerate().for_each(|(rank, card)| votes.cast(card, 0.3 / (rank as f32 + 3.0)));
        votes
    }

    /// Adds the votes of the tasks that are closest to some words.
    pub fn for_words(mut self, bearings: &[Bearing<'a>], weight: f32) -> Self {
        let mut closest = bearings.iter().filter(|bearing| has_files(bearing.card)).peekable();
        let best = closest.peek().map_or(1.0, |best| best.rank);
        for (rank, bearing) in closest.take(VOTERS).enumerate() {
            self.cast(bearing.card, weight * bearing.rank / best / (rank as f32 + 2.0));
        }
        self
    }

    /// Leaves out the files that a request names, and adds the votes of the tasks that changed one of them.
    pub fn beside_named(mut self, request: &str, bearings: &[Bearing<'a>]) -> Self {
        let named: rustc_hash::FxHashSet<&str> = request
            .split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))
            .map(|word| word.trim_end_matches('.'))
            .filter(|word| word.contains('.'))
            .collect();
        let is_named = |file: &str| named.contains(file_name(file));
        let together =
            bearings.iter().filter(|bearing| bearing.card.stored.task.files.iter().any(|file| is_named(file)));
        together
            .take(VOTERS)
            .enumerate()
            .for_each(|(rank, bearing)| self.cast(bearing.card, 0.5 / (rank as f32 + 3.0)));
        self.0.iter_mut().for_each(|ballot| ballot.retain(|(file, _)| !is_named(file)));
        self
    }

    pub fn ranked(mut self) -> impl Iterator<Item = &'a str> {
        let next = move || {
            let mut totals = FxHashMap::<&str, f32>::default();
            self.0.iter().flatten().for_each(|(file, weight)| *totals.entry(file).or_default() += weight);
            let (best, _) = totals.into_iter().max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(a.0)))?;
            for ballot in &mut self.0 {
                if let Some(at) = ballot.iter().position(|(file, _)| *file == best) {
                    ballot.swap_remove(at);

                    ballot.iter_mut().for_each(|(_, weight)| *weight *= ALREADY_HEARD);
                }
            }
            Some(best)
        };
        std::iter::from_fn(next)
    }
}

fn has_files(card: &Card) -> bool {
    !card.stored.task.files.is_empty() || !card.stored.task.files_read.is_empty()
}
