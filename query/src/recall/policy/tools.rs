//! When one of the user's tools may be suggested.

use backstory_ingest::log::session_hash;
use backstory_ingest::shell;
use backstory_ingest::speaker::own_lines;
use backstory_schemas::event::ToolCall;
use backstory_schemas::moment::Ground;
use backstory_schemas::text::{self, head};

use super::Policy;
use crate::recall::hint::{Hint, Reason};
use crate::recall::state::State;

const AT_START: usize = 5;
const WITHOUT_HISTORY: usize = 3;
const CONVERSATIONS: usize = 3;
const MESSAGES: usize = 10;
/// For a session's suggestions together, with room for what frames them.
const BUDGET: usize = 295;
const FRAME_TOKENS: usize = 38;

impl Policy<'_> {
    fn may_suggest(&self, state: &State, at: usize) -> bool {
        let tool = &self.toolbox.known[at].tool;
        !state.tools.known.contains(&tool.id())
            && !self.toolbox.uses[at].sessions.contains(&session_hash(self.session))
            && !self.world.is_missing(tool)
    }

    fn suggest(&self, state: &mut State, at: usize, reason: Reason, framed: bool) -> Option<Hint> {
        let hint = Hint::tool(&self.toolbox.known[at].tool, reason);
        let tokens = state.tools.tokens + text::tokens(hint.text.len() + 3) + if framed { FRAME_TOKENS } else { 0 };
        (tokens <= BUDGET).then(|| {
            state.tools.tokens = tokens;
            state.tools.known.insert(hint.item.id);
            hint
        })
    }

    pub(super) fn tools_for_topics(&self, state: &mut State) -> Vec<Hint> {
        if !self.tool_settings.at_start || self.toolbox.known.is_empty() {
            return Vec::new();
        }
        let (mut sessions, mut topics) = (Vec::new(), String::new());
        let mut latest = self.now;
        for task in self.news(state).map(|task| &task.stored.task).filter(|task| !task.shared).take(100) {
            latest = if sessions.is_empty() { task.ended } else { latest };
            if sessions.len() < CONVERSATIONS && !sessions.contains(&&task.session) {
                sessions.push(&task.session);
            }
            let said = [&task.title, &task.prompt]
                .into_iter()
                .chain(&task.follow_ups)
                .filter(|_| sessions.contains(&&task.session));
            said.for_each(|text| topics.extend([head(text, 400), "\n"]));
        }
        let (ranked, limit): (Vec<_>, _) = if sessions.is_empty() {
            (self.toolbox.most_used().into_iter().map(|at| (at, 0)).collect(), WITHOUT_HISTORY)
        } else {
            (self.toolbox.for_topics(&topics, latest), AT_START)
        };
        let chosen: Vec<_> = ranked.into_iter().filter(|(at, _)| self.may_suggest(state, *at)).take(limit).collect();
        let item = |(rank, (at, points)): (usize, (usize, u32))| {
            let reason = if points == 0 {
                "one of the most used tools".into()
            } else {
                format!("it fits recent topics, with {points} points")
            };
            self.suggest(state, at, Reason::new(Ground::RecentTopics, reason), rank == 0)
        };
        chosen.into_iter().enumerate().filter_map(item).collect()
    }

    pub(super) fn tool_for_prompt(&self, state: &mut State, prompt: &str) -> Option<Hint> {
        let is_due =
            state.tools.last_prompt.is_none_or(|last| state.prompts - last >= self.tool_settings.every_prompts);
        if !self.tool_settings.at_prompt || !is_due || self.toolbox.known.is_empty() {
            return None;
        }
        let mut fitting =
            self.toolbox.for_prompt(head(&own_lines(prompt).join("\n"), 400), |term| self.tasks.is_common(term));
        let lower = prompt.to_lowercase();
        // Someone who names a tool has found the one that they want.
        if !fitting.is_empty() && self.toolbox.known.iter().any(|known| known.is_named_in(&lower)) {
            return None;
        }
        fitting.retain(|(at, _)| self.may_suggest(state, *at));
        let mut messages = if fitting.is_empty() { Vec::new() } else { self.world.messages() };
        messages.extend(state.tools.messages.iter().cloned());
        let (at, reason) = fitting
            .into_iter()
            .find(|(at, _)| !messages.iter().any(|message| self.toolbox.known[*at].is_named_in(message)))?;
        self.suggest(state, at, Reason::new(Ground::Prompt, reason), true)
            .inspect(|_| state.tools.last_prompt = Some(state.prompts))
    }

    pub(super) fn note_message(&self, state: &mut State, prompt: &str) {
        if !self.toolbox.known.is_empty() {
            // Each prompt has a reply, so half of the last messages are prompts.
            state.tools.messages.insert(0, head(prompt, 1000).to_lowercase());
            state.tools.messages.truncate(MESSAGES / 2);
        }
    }

    pub(super) fn note_tools_used(&self, state: &mut State, call: &ToolCall) {
        for words in call.command().filter(|_| !self.toolbox.known.is_empty()).map(shell::commands).unwrap_or_default()
        {
            let signature = shell::signature(&words);
            state.tools.known.extend(
                self.toolbox.known.iter().filter(|known| known.is_run_by(&signature)).map(|known| known.tool.id()),
            );
        }
    }
}
