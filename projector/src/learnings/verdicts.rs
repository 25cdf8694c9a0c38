//! Every verdict that the user has given, by learning. The earlier ones are kept so that a change can be undone.

use std::collections::BTreeMap;

use backstory_schemas::learning::Verdict;
use backstory_schemas::{Id, Time};

#[derive(Clone, Default)]
pub struct Verdicts(BTreeMap<Id, Vec<(Time, Verdict)>>);

impl Verdicts {
    pub fn add(&mut self, time: Time, verdict: Verdict) {
        let history = self.0.entry(verdict.id).or_default();
        history.insert(history.partition_point(|(earlier, _)| *earlier <= time), (time, verdict));
    }

    /// Oldest first.
    pub fn history(&self, learning: Id) -> &[(Time, Verdict)] {
        self.0.get(&learning).map_or(&[], Vec::as_slice)
    }

    /// The latest on each learning, with its time.
    pub fn current(&self) -> impl Iterator<Item = &(Time, Verdict)> {
        self.0.values().filter_map(|history| history.last())
    }
}
