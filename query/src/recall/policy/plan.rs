//! Checking a plan against the rules.

use backstory_projector::words;
use backstory_schemas::event::{Effect, ToolCall};
use backstory_schemas::hash;
use backstory_schemas::learning::{Learning, Voice};
use backstory_schemas::moment::Ground;
use backstory_schemas::text::head;
use lazy_regex::regex_is_match;

use super::Policy;
use crate::recall::hint::{Heading, Hint, Reason};
use crate::recall::state::State;

/// A plan addresses a rule if it has this share of the rule's words.
const ADDRESSED: f32 = 0.7;
/// A firm rule bears on a plan from this share of the threshold: a plan is worth a wider look than a passing thought.
const LENIENCY: f32 = 0.7;
/// The confidence of a rule that was plainly meant to stand.
const FIRM: f32 = 0.8;
const MAX_PLAN_BYTES: usize = 20_000;

/// The plan that a call puts before the user, or writes to a file that is named for one.
pub fn of(call: &ToolCall) -> Option<&str> {
    let is_plan_file = |path: &str| {
        regex_is_match!(
            r"(?i)(?:^|/)plans/[^/]+\.md$|(?:^|[/_. -])(?:plans?|planning|roadmap|architecture)(?:[_. -][^/]*)?\.(?:md|txt|rst|org|adoc)$",
            path
        )
    };
    call.effects.iter().find_map(|effect| match effect {
        Effect::Plan { text } => Some(text.as_str()),
        Effect::Edit { path, old, new, .. } if is_plan_file(path) => {
            Some(if old.is_empty() { new.as_str() } else { "" })
        }
        _ => None,
    })
}

pub fn is_announced_in(thinking: &str) -> bool {
    regex_is_match!(
        r"(?i-u)\b(?:(?:let me|i'll|i will|i need to|i should|time to) (?:first |now )?(?:plan|design|outline|(?:write|draft|make|create|sketch) (?:up |out )?(?:a|an|the) (?:\w+ )?(?:plan|roadmap))|implementation plan)\b",
        thinking
    )
}

pub fn is_about_planning(learning: &Learning) -> bool {
    regex_is_match!(
        r"(?i-u)\b(?:plans?|planning|design|designs|designing|architecture|roadmap|phases?|milestones?|rollout)\b",
        &learning.lesson.text
    )
}

/// Whether a rule says what a plan must have, rather than only mentioning plans.
fn is_for_every_plan(rule: &str) -> bool {
    rule.contains("lan")
        && regex_is_match!(
            r"(?i-u)\b(?:plans? (?:must|should|needs?|ha(?:s|ve) to|always)|(?:every|each|any|all|in (?:a|the|your)) (?:\w+ )?plans?|in plans|(?:when|while|before) (?:\w+ ){0,2}plan(?:ning|s)?)\b",
            rule
        )
}

impl Policy<'_> {
    /// Adds to `hints` the rules that bear on a plan and that it does not address, even those said before.
    pub(super) fn review_plan(&self, state: &mut State, call: &ToolCall, mut hints: Vec<Hint>) -> Vec<Hint> {
        let Some(plan) = of(call).map(|plan| head(plan, MAX_PLAN_BYTES)) else { return hints };
        if !self.settings.planning || plan.is_empty() || !state.done.insert(hash([plan])) {
            return hints;
        }
        let (scores, terms) = (self.learnings.for_words(plan, self.tasks), words::term_set(plan));
        let mut unaddressed = Vec::new();
        for &at in &self.learnings.rules {
            let learning = &self.learnings.learnings[at];
            let (lesson, score) = (&learning.lesson, scores.get(&at).copied().unwrap_or(0.0));
            // A long plan shares some words with any rule, so only one that the user stands behind gets the wider look.
            let leniency = if lesson.confidence >= FIRM && lesson.voice == Voice::User { LENIENCY } else { 1.0 };
            let bears = score >= self.settings.threshold * leniency || lesson.golden || is_for_every_plan(&lesson.text);
            let is_addressed = words::coverage(&self.learnings.terms[at], &terms) >= ADDRESSED;
            if bears && !is_addressed && learning.sources[0].time < self.horizon {
                let reason = Reason::new(Ground::Plan, "the plan does not address it");
                unaddressed.push(Hint::learning(learning, score, reason).under(Heading::Unaddressed));
            }
        }
        // The next draft of a plan is not told again what the last one was.
        unaddressed.retain(|hint| !state.done.contains(&hint.item.id.derive("plan").bits()));
        unaddressed.sort_by(|a, b| b.item.score.total_cmp(&a.item.score));
        unaddressed.truncate(self.settings.max_items);
        state.done.extend(unaddressed.iter().map(|hint| hint.item.id.derive("plan").bits()));
        hints.retain(|hint| unaddressed.iter().all(|rule| rule.item.id != hint.item.id));
        hints.truncate(self.settings.max_items - unaddressed.len());
        hints.extend(self.spend(state, unaddressed));
        hints
    }
}
