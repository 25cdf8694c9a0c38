//! At a prompt: the past task or the rule that bears on it. Usually nothing.

use backstory_ingest::speaker;
use backstory_projector::words::{self, Term};
use backstory_schemas::moment::Ground;
use backstory_schemas::task::{Task, TaskStatus};
use backstory_schemas::text::head;

use super::{Cosines, Policy};
use crate::recall::hint::{Hint, Reason, quote};
use crate::recall::state::State;
use crate::recall::task_index::{TaskIndex, TaskMatch};

/// A request says what it is about at its start.
const READ_BYTES: usize = 6000;
/// This many of the closest tasks are weighed.
const COMPARED: usize = 5;

impl Policy<'_> {
    pub(super) fn prompt(&self, state: &mut State, prompt: &str, heeded: bool, cosines: &Cosines) -> Vec<Hint> {
        let prompt = head(speaker::unwrapped(prompt), READ_BYTES);
        if prompt.is_empty() {
            return Vec::new();
        }
        (state.prompts, state.planning) = (state.prompts + 1, false);
        state.pending.clear();
        let terms = TaskIndex::terms(prompt);
        let mut hints = Vec::new();
        if heeded {
            let mut candidates = self.learnings_for(state, head(prompt, self.settings.window), cosines, Ground::Prompt);
            // Once a conversation has a subject, the agent has its own context, and a follow-up is about that.
            if !state.has_subject {
                candidates.extend(self.related_task(state, prompt, &terms));
            }
            hints = self.choose(state, candidates);
            let tool = (hints.len() < self.settings.max_items).then(|| self.tool_for_prompt(state, prompt)).flatten();
            hints.extend(self.spend(state, tool));
        }
        self.note_message(state, prompt);
        state.has_subject |= terms.len() >= 3;
        hints
    }

    fn related_task(&self, state: &State, prompt: &str, terms: &[Term]) -> Option<Hint> {
        let matches = self.tasks.matching(terms, |task| self.is_news(state, task));
        let familiarity = self.tasks.familiarity(terms);
        let finished =
            matches.iter().filter(|found| found.task.stored.task.status == TaskStatus::Complete).take(COMPARED);
        let scored = finished.map(|found| {
            let related = relatedness(found, familiarity, self.tasks.tasks.len());
            (related.max(asked_before(&found.task.stored.task, terms)), found.task)
        });
        let (score, best) = scored.reduce(|best, next| if next.0 > best.0 + 0.05 { next } else { best })?;
        if score < self.settings.threshold {
            return None;
        }
        let (task, held) = (&best.stored.task, self.world.held(&best.stored));
        let stands = !held.as_ref().is_some_and(|held| held.is_reversed());
        let gist = stands.then(|| self.gist(task, terms)).flatten();
        let details: Vec<String> = gist.into_iter().chain(self.changes_sentence(best, 2, held.as_ref())).collect();
        let mut hint = Hint::task(task, &details, score, Reason::new(Ground::Prompt, "it bears on the prompt"));
        if matches.len() > 1 {
            let votes = self.votes(state).with(matches.iter().map(|found| found.task), 1.0);
            self.add_files(&mut hint, "Work like this changed", votes.beside(prompt));
        }
        Some(hint)
    }

    /// The task's decision that is closest to `terms`, or else how it ended.
    fn gist(&self, task: &Task, terms: &[Term]) -> Option<String> {
        let sentences = task.decisions.iter().map(|decision| decision.sentence());
        let scored = sentences.map(|sentence| (self.tasks.overlap(&words::term_set(&sentence), terms), sentence));
        match scored.filter(|(overlap, _)| *overlap >= 1.0).max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, sentence)) => Some(format!("Decided: {}", quote(&sentence, 220))),
            None => (!task.outcome.is_empty()).then(|| format!("Outcome: {}", quote(&task.outcome, 180))),
        }
    }
}

/// A request in the very words of a task that changed files is about it, however common they are in the project.
fn asked_before(task: &Task, terms: &[Term]) -> f32 {
    let is_particular = terms.len() >= 4 && !task.files.is_empty() && !terms.iter().copied().all(words::is_everyday);
    let says_the_same = |text: &&String| {
        let own = words::term_set(text);
        words::coverage(terms, &own).min(words::coverage(&own, terms)) >= 0.8
    };
    if is_particular && [&task.title, &task.prompt].iter().any(says_the_same) { 0.75 } else { 0.0 }
}

/// From 0 to 1. A task bears on a prompt if they share rare words, if those are much of the prompt, and if the rest of
/// the prompt is not foreign to the project.
fn relatedness(found: &TaskMatch, familiarity: f32, history: usize) -> f32 {
    let amount = found.shared / (found.shared + 2.0);
    // A short history cannot be expected to know many of a prompt's words.
    let expected = history as f32 / (history as f32 + 20.0);
    (amount + 0.25 * found.share - 0.6 * expected * (1.0 - familiarity)).clamp(0.0, 1.0)
}
