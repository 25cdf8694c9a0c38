//! Which files the work at hand is likely to change, going by the work before it.

use backstory_schemas::Time;
use backstory_schemas::text::file_name;
use rustc_hash::FxHashMap;

use super::past::{Bearing, Card};

/// How many tasks of each kind get a vote.
const VOTERS: usize = 12;

#[derive(Default)]
pub struct Votes<'a>(FxHashMap<&'a str, f32>);

impl<'a> Votes<'a> {
    /// A task that touched everything says little of any one file, and its least edited files say least.
    fn cast(&mut self, card: &'a Card, weight: f32) {
        let files = &card.stored.task.files;
        let each = weight / (files.len() as f32).max(3.0).powf(crate::knob(1, 0.3));
        for (rank, file) in files.iter().enumerate() {
            *self.0.entry(file).or_default() += each * (1.0 - crate::knob(2, 0.4) * rank as f32 / files.len() as f32);
        }
    }

    /// `cards` are latest first. Work on this branch goes on where it was, and busy files stay busy.
    pub fn recent(cards: impl Iterator<Item = &'a Card> + Clone, branch: &str, now: Time) -> Self {
        let (mut votes, editors) = (Self::default(), cards.filter(|card| !card.stored.task.files.is_empty()));
        let trunk = ["main", "master", "trunk", "develop", ""].contains(&branch);
        for (rank, card) in editors.clone().filter(|card| card.stored.task.branch == branch).take(VOTERS).enumerate() {
            let days = now.since(card.stored.task.ended).max(0) as f32 / Time::DAY as f32;
            votes.cast(
                card,
                if trunk { crate::knob(3, 0.4) / (1.0 + days) } else { crate::knob(4, 1.2) } / (rank as f32 + 2.0),
            );
        }
        editors
            .take(100)
            .enumerate()
            .for_each(|(rank, card)| votes.cast(card, crate::knob(5, 0.25) / (rank as f32 + crate::knob(6, 10.0))));
        votes
    }

    /// Adds the votes of the tasks that are closest to a request, and of those that changed a file that it names.
    pub fn for_request(mut self, request: &str, bearings: &[Bearing<'a>]) -> Self {
        let editors = || bearings.iter().filter(|bearing| !bearing.card.stored.task.files.is_empty());
        let best = editors().next().map_or(1.0, |best| best.rank);
        for (rank, bearing) in editors().take(VOTERS).enumerate() {
            self.cast(bearing.card, bearing.rank / best / (rank as f32 + 2.0));
        }
        let named: rustc_hash::FxHashSet<&str> = request
            .split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))
            .map(|word| word.trim_end_matches('.'))
            .filter(|word| word.contains('.'))
            .collect();
        let is_named = |file: &str| named.contains(file_name(file));
        let together = editors().filter(|bearing| bearing.card.stored.task.files.iter().any(|file| is_named(file)));
        together
            .take(VOTERS)
            .enumerate()
            .for_each(|(rank, bearing)| self.cast(bearing.card, crate::knob(7, 0.5) / (rank as f32 + 3.0)));
        self.0.retain(|file, _| !is_named(file));
        self
    }

    pub fn ranked(self) -> impl Iterator<Item = &'a str> {
        let mut ranked: Vec<(&str, f32)> = self.0.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        ranked.into_iter().map(|(file, _)| file)
    }
}
