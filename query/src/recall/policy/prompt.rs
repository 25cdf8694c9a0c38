//! At a prompt: the past task or learning that bears on it. Usually nothing.

use backstory_projector::words::{self, Term};
use backstory_schemas::text::head;

use super::{Cosines, Policy};

use crate::recall::item::{Item, quote};
use crate::recall::past::{Bearing, Card, Past};
use crate::recall::state::State;

/// A request says what it is about at its start.
const READ_BYTES: usize = 6000;

impl Policy<'_> {
    pub(super) fn prompt(&self, state: &mut State, prompt: &str, heeded: bool, cosines: &Cosines) -> Vec<Item> {
        let prompt = head(prompt, READ_BYTES);
        let terms = Past::terms(prompt);
        (state.prompts, state.planning) = (state.prompts + 1, false);
        state.pending.clear();
        let mut items = Vec::new();
        if heeded {
            let mut candidates = self.learnings_for(state, head(prompt, self.settings.window), cosines, "the prompt");
            candidates.extend(self.related_task(state, prompt, &terms));
            items = self.choose(state, candidates);
            let tool = self.tool_for_prompt(state, prompt).filter(|_| items.len() < self.settings.max_items);
            items.extend(self.spend(state, tool));
        }
        self.note_message(state, prompt);
        // "Go on" leaves the request as it was.
        if terms.len() >= 3 {
            state.request = terms;
        }
        items
    }

    fn related_task(&self, state: &State, prompt: &str, terms: &[Term]) -> Option<Item> {
        let bearings = self.past.bearing_on(terms, |card| self.is_news(state, card));
        let familiarity = self.past.familiarity(terms);
        let finished = bearings.iter().filter(|bearing| self.is_knowledge(state, bearing.card)).take(5);
        let (score, best) = finished
            .map(|bearing| {
                (
                    relatedness(bearing, familiarity, self.past.cards.len()).max(asked_before(bearing.card, terms)),
                    bearing,
                )
            })
            .reduce(|a, b| if b.0 > a.0 + 0.05 { b } else { a })?;
        // Within a conversation the agent has its own context, and a follow-up is rarely about other work.
        let score = score - if state.prompts > 1 { 0.15 } else { 0.0 };
        if score < self.settings.threshold {
            return None;
        }
        let votes = self.votes(state).for_words(&bearings, 1.0).beside_named(prompt, &bearings);
        let likely = self.likely_files(votes);
        let details: Vec<String> =
            self.gist(best.card, terms).into_iter().chain(self.files_sentence(best.card, 2)).collect();
        let mut item = Item::task(&best.card.stored.task, &details, score, "it bears on the prompt".into());
        let adds =
            likely.iter().any(|file| !best.card.stored.task.files.iter().take(2).any(|own| file.starts_with(own)));
        item.lead = (adds && bearings.len() > 1).then(|| format!("Work like this changed: {}.", likely.join(", ")));
        Some(item)
    }

    /// The task's note that is closest to `terms`, or else how it ended.
    pub(super) fn gist(&self, card: &Card, terms: &[Term]) -> Option<String> {
        let closest = card
            .notes
            .iter()
            .rev()
            .max_by(|a, b| self.past.overlap(&a.1, terms).total_cmp(&self.past.overlap(&b.1, terms)));
        let outcome = &card.stored.task.outcome;
        closest
            .map(|(note, _)| format!("Noted: {}", quote(note, 220)))
            .or_else(|| (!outcome.is_empty()).then(|| format!("Outcome: {}", quote(outcome, 180))))
    }
}

/// A request in the very words of a task that changed files is about it, however common they are in the project.
fn asked_before(card: &Card, terms: &[Term]) -> f32 {
    let task = &card.stored.task;
    let is_particular = terms.len() >= 4 && !task.files.is_empty() && !terms.iter().copied().all(words::is_everyday);
    let says_the_same = |text: &&String| {
        let own = words::term_set(text);
        words::coverage(terms, &own).min(words::coverage(&own, terms)) >= 0.8
    };
    if is_particular && [&task.title, &task.prompt].iter().any(says_the_same) { 0.75 } else { 0.0 }
}

/// From 0 to 1. A task bears on a prompt if they share rare words, if those are much of the prompt, and if the rest of
/// the prompt is not foreign to the project.
fn relatedness(bearing: &Bearing, familiarity: f32, history: usize) -> f32 {
    let amount = bearing.shared / (bearing.shared + 2.0);
    // A short history cannot be expected to know many of a prompt's words.
    let expected = history as f32 / (history as f32 + 20.0);
    (amount + 0.25 * bearing.share - 0.6 * expected * (1.0 - familiarity)).clamp(0.0, 1.0)
}
