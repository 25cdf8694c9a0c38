//! At a prompt: the past task or the rule that bears on it. Usually nothing.

use std::sync::LazyLock;

use backstory_ingest::speaker;
use backstory_projector::tasks::tickets;
use backstory_projector::words::{self, Term};
use backstory_schemas::moment::Ground;
use backstory_schemas::task::{Held, TaskStatus};
use backstory_schemas::text::head;
use lazy_regex::regex;

use super::{Cosines, Policy};
use crate::recall::hint::{Hint, Reason, quote};
use crate::recall::state::State;
use crate::recall::task_index::{IndexedTask, TaskIndex, TaskMatch};

/// A request says what it is about at its start.
const OPENING_BYTES: usize = 600;
const PASSAGE_BYTES: usize = 300;
/// The passages of this many of the closest tasks are weighed.
const COMPARED: usize = 8;
/// A few words match by chance, so a shorter text counts as having this much rarity.
const MIN_WEIGHT: f32 = 3.0;
/// A request that this many tasks began with is a form that the user fills in, each time for other work.
const ROUTINE: usize = 3;
const BY_REFERENCE: f32 = 0.9;
/// In tasks, and in terms.
const SHORT_HISTORY: usize = 10;
const SHORT_TASK: usize = 100;

impl Policy<'_> {
    pub(super) fn prompt(&self, state: &mut State, prompt: &str, heeded: bool, cosines: &Cosines) -> Vec<Hint> {
        let prompt = head(speaker::unwrapped(prompt), self.settings.window.max(OPENING_BYTES));
        if prompt.is_empty() {
            return Vec::new();
        }
        (state.prompts, state.planning) = (state.prompts + 1, false);
        state.pending.clear();
        let opening = head(prompt, OPENING_BYTES);
        let mut hints = Vec::new();
        if heeded {
            let mut candidates = self.learnings_for(state, head(prompt, self.settings.window), cosines, Ground::Prompt);
            // Once a conversation has a subject, the agent has its own context, and a follow-up is about that.
            if !state.has_subject {
                candidates.extend(self.related_task(state, opening));
            }
            hints = self.choose(state, candidates);
            let tool = (hints.len() < self.settings.max_items).then(|| self.tool_for_prompt(state, prompt)).flatten();
            hints.extend(self.spend(state, tool));
        }
        self.note_message(state, prompt);
        state.has_subject |= words::term_set(opening).len() >= 3;
        hints
    }

    /// The latest task on a ticket or a pull request that the prompt names, or else the closest by its words.
    fn related_task(&self, state: &State, prompt: &str) -> Option<Hint> {
        let (score, indexed, passage, words) = match self.by_reference(state, prompt) {
            Some((task, reference)) => (BY_REFERENCE, task, None, format!("it worked on {reference}")),
            None => {
                let (score, task, passage) = self.by_words(state, &subject_terms(prompt))?;
                (score, task, passage, "it bears on the prompt".into())
            }
        };
        let (task, held) = (&indexed.stored.task, self.world.held(&indexed.stored));
        // A long task ends on its last request, which need not be the one that matched.
        let ends_on_it = task.follow_ups.len() <= 2 || score == BY_REFERENCE;
        let outcome =
            (ends_on_it && !task.outcome.is_empty()).then(|| format!("Outcome: {}", quote(&task.outcome, 200)));
        let gist = passage.or(outcome).filter(|_| !held.as_ref().is_some_and(Held::is_reversed));
        let details: Vec<String> = gist.into_iter().chain(self.changes_sentence(indexed, 3, held.as_ref())).collect();
        (!details.is_empty()).then(|| Hint::task(task, &details, score, Reason::new(Ground::Prompt, words)))
    }

    fn by_reference<'a>(&'a self, state: &'a State, prompt: &str) -> Option<(&'a IndexedTask, String)> {
        let named = tickets(prompt);
        let is_named = |address: &&String| {
            prompt.split(address.as_str()).skip(1).any(|after| !after.starts_with(|c: char| c.is_ascii_digit()))
        };
        let changers = self.news(state).filter(|task| !task.stored.task.files.is_empty());
        changers.take(if named.is_empty() && !prompt.contains("://") { 0 } else { usize::MAX }).find_map(|indexed| {
            let task = &indexed.stored.task;
            // A ticket that a task only mentioned along the way is not what it worked on.
            let is_subject = |ticket: &&String| {
                task.tickets.contains(ticket)
                    && [&task.title, &task.prompt]
                        .iter()
                        .any(|text| tickets(head(text, OPENING_BYTES)).contains(ticket))
            };
            let reference = task.pull_requests.iter().find(is_named).or_else(|| named.iter().find(is_subject))?;
            Some((indexed, reference.clone()))
        })
    }

    /// A long task shares some words with any request, so one passage of it must say much the same as the request does.
    /// Returns the score, the task, and that passage if it adds to the title.
    fn by_words(&self, state: &State, terms: &[Term]) -> Option<(f32, &IndexedTask, Option<String>)> {
        let matches = self.tasks.matching(terms, |task| self.is_knowledge(state, task));
        let asked = self.tasks.overlap(terms, terms).max(MIN_WEIGHT);
        let closeness = |passage: &str| {
            let own = subject_terms(head(passage, PASSAGE_BYTES));
            let shared = self.tasks.overlap(&own, terms);
            let evidence = shared * shared / (asked * self.tasks.overlap(&own, &own).max(MIN_WEIGHT)).sqrt();
            evidence / (evidence + 0.8)
        };
        let asked_alike = |found: &&TaskMatch| closeness(&found.task.stored.task.prompt) >= self.settings.threshold;
        if matches.iter().take(COMPARED).filter(asked_alike).count() >= ROUTINE {
            return None;
        }
        let mut scored = Vec::new();
        for found in matches.iter().take(COMPARED) {
            let task = &found.task.stored.task;
            let decided = task.decisions.iter().map(|decision| decision.sentence());
            scored.extend(
                decided.map(|text| (closeness(&text), found.task, Some(format!("Decided: {}", quote(&text, 260))))),
            );
            let whole = if self.is_short(found.task) { relatedness(found) } else { 0.0 };
            scored.push((closeness(&task.title).max(closeness(&task.prompt)).max(whole), found.task, None));
        }
        scored.into_iter().filter(|(score, ..)| *score >= self.settings.threshold).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    fn is_knowledge(&self, state: &State, task: &IndexedTask) -> bool {
        let own = &task.stored.task;
        own.status == TaskStatus::Complete
            && (!own.files.is_empty() || self.is_short(task))
            && self.is_news(state, task)
    }

    /// Whether a task is about one thing, in a history so short that any task on the same words is likely to matter.
    fn is_short(&self, task: &IndexedTask) -> bool {
        self.tasks.tasks.len() <= SHORT_HISTORY && task.stored.terms.len() <= SHORT_TASK
    }
}

/// The sorted terms of a request, without its addresses, its slash command and the words of chores. Those come again
/// and again, each time about other work.
fn subject_terms(text: &str) -> Vec<Term> {
    static CHORES: LazyLock<Vec<Term>> = LazyLock::new(|| {
        words::term_set(
            "branch commit conflict existing feedback main merge origin pr pull push rebase remote resolve review",
        )
    });
    let mut terms = TaskIndex::terms(&regex!(r"https?://[[:graph:]]+|^/[[:word:]:-]+ ").replace_all(text, " "));
    terms.retain(|term| CHORES.binary_search(term).is_err());
    terms
}

/// From 0 to 1: whether a task and a prompt share rare words, and whether those are much of the prompt.
fn relatedness(found: &TaskMatch) -> f32 {
    (found.shared / (found.shared + 2.0) + 0.25 * found.share).min(1.0)
}
