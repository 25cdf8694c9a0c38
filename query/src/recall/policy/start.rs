//! At the start of a session and after a compaction: the rules, and where the work stands.

use backstory_projector::words;
use backstory_schemas::Time;
use backstory_schemas::learning::{Learning, LearningKind, Voice};
use backstory_schemas::task::TaskStatus;
use rustc_hash::FxHashSet;

use super::Policy;

use crate::recall::item::{Heading, Item, quote};
use crate::recall::past::Card;
use crate::recall::state::State;

const MAX_GOLDEN: usize = 20;
const MAX_CORRECTIONS: usize = 5;
const MAX_TASKS: usize = 3;
/// A failure recurs if this many sessions have met it within that time.
const RECURRING: usize = 3;
const RECURS_WITHIN: i64 = 30 * Time::DAY;

/// Older unfinished work has been dropped, or finished by hand.
const UNFINISHED_FOR: i64 = 14 * Time::DAY;

impl Policy<'_> {
    pub(super) fn start(&self, state: &mut State) -> Vec<Item> {
        state.started = true;
        if !self.settings.session_start {
            return Vec::new();
        }
        let mut items = self.standing_rules(state);
        if !self.is_subagent {
            items.extend(self.recurring_failure(state));
            items.extend(self.latest_work(state));
            items.extend(self.tools_for_topics(state));
        }
        self.spend(state, items)
    }

    fn standing_rules(&self, state: &State) -> Vec<Item> {
        if self.lore.rules.is_empty() {
            return Vec::new();
        }
        let instructions: Vec<_> =
            self.world.instructions().lines().map(words::term_set).filter(|terms| !terms.is_empty()).collect();
        let is_told = |at: usize| instructions.iter().any(|line| words::coverage(&self.lore.terms[at], line) >= 0.8);
        let (mut items, mut corrections) = (Vec::new(), 0);
        for &at in &self.lore.rules {
            let learning = &self.lore.learnings[at];
            let lesson = &learning.lesson;
            if (lesson.golden && items.len() == MAX_GOLDEN) || corrections == MAX_CORRECTIONS {
                break;
            }
            // A rule that the user stored for a command or a path waits for it.
            let stands = lesson.golden
                || lesson.voice == Voice::Said
                || (lesson.voice == Voice::User && (lesson.triggers.is_empty() || learning.sources[0].block.is_some()));
            if stands && self.knows(state, learning) && state.may_say(learning.id, self.settings) && !is_told(at) {
                let (heading, reason) = if lesson.golden {
                    (Heading::Golden, "a golden rule")
                } else {
                    (Heading::Rules, "a standing correction")
                };
                items.push(Item::learning(learning, lesson.confidence, reason.into()).under(heading));
                corrections += usize::from(!lesson.golden);
            }
        }
        items
    }

    /// The fix for an error comes after the error. One that session after session runs into is worth hearing before.
    fn recurring_failure(&self, state: &State) -> Option<Item> {
        let sessions = |learning: &Learning| {
            let lately = learning
                .sources
                .iter()
                .filter(|source| source.time < self.horizon && self.now.since(source.time) < RECURS_WITHIN);
            lately.filter_map(|source| source.session.as_ref()).collect::<FxHashSet<_>>().len()
        };
        let repeated =
            self.lore.learnings.iter().filter(|learning| {
                learning.sources.len() >= RECURRING && learning.lesson.kind == LearningKind::Workaround
            });
        let (count, learning) =
            repeated.map(|learning| (sessions(learning), learning)).max_by_key(|(count, _)| *count)?;
        (count >= RECURRING && state.may_say(learning.id, self.settings))
            .then(|| Item::learning(learning, learning.lesson.confidence, format!("{count} sessions have run into it")))
    }

    fn latest_work(&self, state: &State) -> Vec<Item> {
        let known = self.past.cards.iter().map(|card| &**card).filter(|card| self.is_news(state, card));
        let on_branch = |card: &&Card| card.stored.task.branch == self.branch;
        let unfinished = known.clone().find(on_branch).filter(|card| {
            let task = &card.stored.task;
            matches!(task.status, TaskStatus::Partial | TaskStatus::Question)
                && !task.shared
                && self.now.since(task.ended) < UNFINISHED_FOR
        });
        let mut finished: Vec<&Card> =
            known.clone().filter(|card| card.stored.task.status == TaskStatus::Complete).take(200).collect();
        // Work that changed files says more of where things stand than a question that was answered.
        finished.sort_by_key(|card| (card.stored.task.files.is_empty(), !on_branch(card)));
        let chosen = unfinished
            .into_iter()
            .chain(finished)
            .take(MAX_TASKS)
            .filter(|card| state.may_say(card.stored.task.id, self.settings));
        let has_more = known.clone().nth(MAX_TASKS).is_some();
        let item = |(rank, card): (usize, &Card)| {
            let task = &card.stored.task;
            let outcome = (rank == 0 && task.status == TaskStatus::Complete && !task.outcome.is_empty())
                .then(|| format!("Outcome: {}", quote(&task.outcome, 140)));
            let details: Vec<String> = outcome
                .into_iter()
                .chain(self.files_sentence(card, if rank > 0 && has_more { 1 } else { 2 }))
                .collect();
            let reason = if on_branch(&card) { "the latest work on this branch" } else { "the project's latest work" };
            Item::task(task, &details, 1.0, reason.into()).under(Heading::Recent)
        };
        let mut items: Vec<Item> = chosen.enumerate().map(item).collect();
        if let Some(first) = items.first_mut().filter(|_| has_more) {
            let busy = self.likely_files(self.votes(state));
            first.lead = (!busy.is_empty()).then(|| format!("Files in play lately: {}.", busy.join(", ")));
        }
        items
    }
}
