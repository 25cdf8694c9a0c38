//! What memory keeps in mind about one live conversation.

use backstory_schemas::config::Recall;
use backstory_schemas::moment::{Ground, Injection, Occasion};
use backstory_schemas::{Id, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use super::hint::Hint;

/// However the repeat distance is set, nothing comes again within this many tool calls.
const MIN_REPEAT_DISTANCE: usize = 3;

#[derive(Clone, Default)]
pub struct State {
    /// Whether what belongs at the start has been said, or found to be nothing.
    pub started: bool,
    /// When the agent's context last began anew. Its own tasks from before that are news to it.
    pub context_since: Time,
    pub tool_calls: usize,
    pub prompts: usize,
    /// What is in the agent's context, with the count of tool calls at which it got there.
    pub said: FxHashMap<Id, usize>,
    pub tokens: usize,
    /// The user has said what the conversation is about.
    pub has_subject: bool,
    /// The traps that were told at the start, and that the agent has not run into since.
    pub warnings: FxHashSet<Id>,
    /// The agent's own words said that it is planning.
    pub planning: bool,
    /// Matches of the latest thinking, for the next hook to deliver.
    pub pending: Vec<Hint>,
    /// The last block of thinking that was matched by its words, and by its meaning.
    pub heard_by_words: Option<Id>,
    pub heard_by_meaning: Option<Id>,
    /// The session's last frame when that was checked.
    pub heard_frame: Option<u64>,
    /// Plans that were reviewed, tests that were said to be red, and rules for which a guard was offered.
    pub done: FxHashSet<u64>,
    pub tools: ToolState,
}

/// Unlike the rest, this lasts through a compaction.
#[derive(Clone, Default)]
pub struct ToolState {
    /// InjectionItem or used.
    pub known: FxHashSet<Id>,
    pub tokens: usize,
    /// The count of prompts at the last suggestion.
    pub last_prompt: Option<usize>,
    /// The latest prompts, in lower case. The transcript may not have them yet.
    pub messages: Vec<String>,
}

impl State {
    /// The state of a conversation that began before this service did.
    pub fn restore(earlier: &[Injection], subagent: Option<&str>) -> Self {
        let mut state = Self::default();
        for Injection { time, record, .. } in
            earlier.iter().filter(|injection| injection.record.subagent.as_deref() == subagent)
        {
            if record.occasion == Occasion::SessionStart {
                state.begin_context(*time);
            }
            state.started = true;
            state.has_subject |= record.occasion != Occasion::SessionStart;
            let warnings = record.items.iter().filter(|item| item.ground == Ground::RecurringTrap);
            state.warnings.extend(warnings.map(|item| item.id));
            state.tokens += record.tokens;
            state.said.extend(record.items.iter().map(|item| (item.id, 0)));
            state.tools.known.extend(record.items.iter().map(|item| item.id));
        }
        state
    }

    pub fn begin_context(&mut self, now: Time) {
        let Self { prompts, tools, has_subject, heard_by_words, heard_by_meaning, .. } = std::mem::take(self);
        *self = Self {
            context_since: now,
            prompts,
            tools,
            has_subject,
            heard_by_words,
            heard_by_meaning,
            ..Self::default()
        };
    }

    pub fn may_say(&self, id: Id, settings: &Recall) -> bool {
        let far_enough = |at: &usize| {
            settings.repeat_distance > 0 && self.tool_calls - at > settings.repeat_distance.max(MIN_REPEAT_DISTANCE)
        };
        self.said.get(&id).is_none_or(far_enough)
    }
}
