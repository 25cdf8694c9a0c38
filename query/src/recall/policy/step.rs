//! Around a tool call: exact triggers on the call and its result, then what the latest thinking brought to mind.

mod reasoning;

use std::cell::LazyCell;

use backstory_projector::story::errors;
use backstory_projector::story::prose::pattern;
use backstory_projector::words;
use backstory_schemas::event::{Effect, ToolCall};
use backstory_schemas::hash;
use backstory_schemas::learning::{LearningKind, Voice};
use backstory_schemas::text::{head, tail};

use super::{Cosines, Policy, triggered};
use crate::recall::item::{Heading, Item, quote};
use crate::recall::state::State;

/// A plan addresses a rule if it has this share of the rule's words.
const ADDRESSED: f32 = 0.7;
/// A firm rule bears on a plan from this share of the threshold: a plan is worth a wider look than a passing thought.
const PLAN_LENIENCY: f32 = 0.7;
/// The confidence of a rule that was plainly meant to stand.
const FIRM: f32 = 0.8;
/// What a lesson gains by coming from a change to the file at hand.
const SAME_FILE: f32 = 0.06;
const MAX_PLAN_BYTES: usize = 20_000;

/// The plan that a call puts before the user, or writes to a file that is named for one.
fn plan(call: &ToolCall) -> Option<&str> {
    let named = pattern!(
        r"(?i)(?:^|/)plans/[^/]+\.md$|(?:^|[/_. -])(?:plans?|planning|roadmap|architecture)(?:[_. -][^/]*)?\.(?:md|txt|rst|org|adoc)$"
    );
    call.effects.iter().find_map(|effect| match effect {
        Effect::Plan { text } => Some(text.as_str()),
        Effect::Edit { path, old, new } if named.is_match(path) => Some(if old.is_empty() { new.as_str() } else { "" }),
        _ => None,
    })
}

/// Whether a rule says what a plan must have, rather than only mentioning plans.
fn is_for_every_plan(rule: &str) -> bool {
    rule.contains("lan") && pattern!(r"(?i-u)\b(?:plans? (?:must|should|needs?|ha(?:s|ve) to|always)|(?:every|each|any|all|in (?:a|the|your)) (?:\w+ )?plans?|in plans|(?:when|while|before) (?:\w+ ){0,2}plan(?:ning|s)?)\b").is_match(rule)
}

impl Policy<'_> {
    pub(super) fn before(&self, state: &mut State, call: &ToolCall, notice: &mut Option<String>) -> Vec<Item> {
        state.planning |= plan(call).is_some();
        let mut candidates = std::mem::take(&mut state.pending);
        let edit_terms = LazyCell::new(|| words::term_set(head(&call.text, 4000)));
        for (at, reason) in triggered(self.lore, self.world, call) {
            let learning = &self.lore.learnings[at];
            let (id, lesson) = (learning.id, &learning.lesson);
            // A lesson on a file is about one corner of it, and matters only to an edit of that corner.
            let score = if lesson.voice == Voice::Observed {
                self.closeness(state, &lesson.text, &self.lore.terms[at], &edit_terms) + SAME_FILE
            } else {
                1.0
            };
            candidates.extend(self.learning(state, at, score, || reason));
            if (lesson.voice, lesson.kind) == (Voice::Said, LearningKind::Rule)
                && learning.sources[0].time < self.horizon
                && state.done.insert(id.bits())
            {
                let said = quote(&lesson.text, 120);
                *notice = Some(format!(
                    "backstory: this call may go against your {said}. To have such calls denied, run: backstory learnings guard {id}"
                ));
            }
        }
        for effect in &call.effects {
            if let Effect::Edit { path, old, new } = effect
                && let Some(file) = self.world.relative(path).filter(|file| !state.done.contains(&hash([file])))
            {
                candidates.extend(self.task_for_file(
                    state,
                    file,
                    &edit_terms,
                    &reasoning::displaced(head(old, 8000), new),
                ));
            }
        }
        let mut items = self.choose(state, candidates);
        if items.iter().any(|item| item.offered.kind == backstory_schemas::moment::ItemKind::Task) {
            state.done.extend(call.edited().filter_map(|path| self.world.relative(path)).map(|file| hash([file])));
        }
        // The hook after this tool runs only if the user accepts the plan.
        if call.effects.iter().any(|effect| matches!(effect, Effect::Plan { .. })) {
            items = self.review_plan(state, call, items);
        }
        items
    }

    pub(super) fn after(&self, state: &mut State, call: &ToolCall, output: &str, failed: bool) -> Vec<Item> {
        let mut candidates = std::mem::take(&mut state.pending);
        for error in errors::find(output, failed).into_iter().filter(|_| failed || call.command().is_some()) {
            let fixed = self.lore.for_error(&error.signature).iter().rev();
            let reason = || format!("the error {} was met before", quote(&error.text, 80));
            candidates.extend(fixed.filter_map(|&at| self.learning(state, at, 0.95, reason)).next());
        }
        let items = self.choose(state, candidates);
        self.review_plan(state, call, items)
    }

    /// Matches the end of the agent's latest thinking, and leaves what it finds for the next hook.
    pub fn hear(&self, state: &mut State, thinking: &str, cosines: &Cosines) {
        let says_so = pattern!(
            r"(?i-u)\b(?:(?:let me|i'll|i will|i need to|i should|time to) (?:first |now )?(?:plan|design|outline|(?:write|draft|make|create|sketch) (?:up |out )?(?:a|an|the) (?:\w+ )?(?:plan|roadmap))|implementation plan)\b"
        );
        let window = tail(thinking, self.settings.window);
        state.planning |= says_so.is_match(window);
        let mut found = self.learnings_for(state, window, cosines, "the latest thinking");
        found.extend(self.tasks_for_thinking(state, window));
        state.pending.extend(found);
        state.pending.sort_by(|a, b| b.offered.score.total_cmp(&a.offered.score));
        state.pending.truncate(4 * self.settings.max_items);
    }

    /// Adds to `items` the rules that bear on a plan and that it does not address, even those said before.
    fn review_plan(&self, state: &mut State, call: &ToolCall, mut items: Vec<Item>) -> Vec<Item> {
        let Some(plan) = plan(call).map(|plan| head(plan, MAX_PLAN_BYTES)) else { return items };
        if !self.settings.planning || plan.is_empty() || !state.done.insert(hash([plan])) {
            return items;
        }
        let (scores, terms) = (self.lore.for_words(plan, self.past), words::term_set(plan));
        let mut unaddressed = Vec::new();
        for &at in &self.lore.rules {
            let learning = &self.lore.learnings[at];
            let score = scores.get(&at).copied().unwrap_or(0.0);
            let leniency = if learning.lesson.confidence >= FIRM { PLAN_LENIENCY } else { 1.0 };
            let bears = score >= self.settings.threshold * leniency
                || learning.lesson.golden
                || is_for_every_plan(&learning.lesson.text);
            if bears
                && learning.sources[0].time < self.horizon
                && words::coverage(&self.lore.terms[at], &terms) < ADDRESSED
            {
                unaddressed.push(
                    Item::learning(learning, score, "the plan does not address it".into()).under(Heading::Unaddressed),
                );
            }
        }
        unaddressed.sort_by(|a, b| b.offered.score.total_cmp(&a.offered.score));
        unaddressed.truncate(self.settings.max_items);
        items.retain(|item| unaddressed.iter().all(|rule| rule.offered.id != item.offered.id));
        items.truncate(self.settings.max_items - unaddressed.len());
        items.extend(self.spend(state, unaddressed));
        items
    }
}
