//! Around a tool call: exact triggers on the call and its result, then the rules that the latest thinking brought to mind.

use backstory_schemas::event::{Effect, ToolCall};
use backstory_schemas::learning::{LearningKind, Voice};
use backstory_schemas::moment::Ground;
use backstory_schemas::text::tail;

use super::{Cosines, Policy, plan};
use crate::recall::hint::{Hint, Reason, quote};
use crate::recall::state::State;

impl Policy<'_> {
    pub(super) fn before(&self, state: &mut State, call: &ToolCall, notice: &mut Option<String>) -> Vec<Hint> {
        state.planning |= plan::of(call).is_some();
        let mut candidates = std::mem::take(&mut state.pending);
        for (at, trigger) in self.learnings.triggers.of_call(call, |path| self.world.relative(path)) {
            let learning = &self.learnings.learnings[at];
            let (id, lesson) = (learning.id, &learning.lesson);
            // The cause of a bug that was fixed in a file is no reason to interrupt the next edit of it.
            if lesson.voice != Voice::Observed {
                let reason = || Reason::new(Ground::Trigger, format!("the call matches its {trigger}"));
                candidates.extend(self.learning(state, at, 1.0, reason));
            }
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
        let hints = self.choose(state, candidates);
        // The hook after this tool runs only if the user accepts the plan.
        let puts_plan = call.effects.iter().any(|effect| matches!(effect, Effect::Plan { .. }));
        if puts_plan { self.review_plan(state, call, hints) } else { hints }
    }

    pub(super) fn after(&self, state: &mut State, call: &ToolCall, output: &str, failed: bool) -> Vec<Hint> {
        let mut candidates = std::mem::take(&mut state.pending);
        if failed || call.command().is_some() {
            candidates.extend(self.fixes(state, call.command(), output, failed));
        }
        candidates.extend(call.command().and_then(|line| self.red_tests(state, line, output)));
        let hints = self.choose(state, candidates);
        self.review_plan(state, call, hints)
    }

    /// Matches the end of the agent's latest thinking, and leaves what it finds for the next hook.
    pub fn hear(&self, state: &mut State, thinking: &str, cosines: &Cosines) {
        let window = tail(thinking, self.settings.window);
        state.planning |= plan::is_announced_in(window);
        let found = self.learnings_for(state, window, cosines, Ground::Thinking);
        state.pending.extend(
            found
                .into_iter()
                .filter(|hint| !state.said.contains_key(&hint.item.id) || self.settings.repeat_distance > 0),
        );
        state.pending.sort_by(|a, b| b.item.score.total_cmp(&a.item.score));
        state.pending.truncate(4 * self.settings.max_items);
    }
}
