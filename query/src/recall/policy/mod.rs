//! What to say at each moment: right, or silent. It is the same for every agent, and for the backtest.

mod plan;
mod prompt;
mod start;
mod step;
#[cfg(test)]
mod tests;
mod tools;
mod traps;

use backstory_projector::tasks::StoredTask;
use backstory_schemas::config::{Recall, Tools};
use backstory_schemas::event::ToolCall;
use backstory_schemas::learning::Learning;
use backstory_schemas::moment::{Answer, Ground};
use backstory_schemas::task::{Held, Stale, Task};
use backstory_schemas::tool::Tool;
use backstory_schemas::{Time, text};

use super::hint::{self, Heading, Hint, Reason};
use super::learning_index::LearningIndex;
use super::state::State;
use super::task_index::{IndexedTask, TaskIndex};
use crate::tools::suggest::Toolbox;
use crate::traps::TrapHistory;

const GOLDEN_BONUS: f32 = 1.2;
const PLANNING_BONUS: f32 = 1.15;
/// After the best hint, another must score this much above the threshold.
const SECOND_HINT_MARGIN: f32 = 0.15;
/// Past 10,000 characters, Claude Code gives the model only a preview of an answer.
const MAX_ANSWER_BYTES: usize = 9000;

/// The cosine between some text and each learning that has a vector, by the learning's place in the [`LearningIndex`].
pub type Cosines = Vec<(usize, f32)>;

/// What the policy asks of the working tree and of the log. A replay has neither as it was, and takes the defaults.
pub trait World {
    /// `path` relative to the project, if it is in it.
    fn relative<'a>(&self, path: &'a str) -> Option<&'a str>;

    fn exists(&self, _file: &str) -> bool {
        true
    }

    /// Of the task's first `count` files.
    fn stale(&self, _task: &StoredTask, _count: usize) -> Vec<Stale> {
        Vec::new()
    }

    /// What became of a task's changes.
    fn held(&self, _task: &StoredTask) -> Option<Held> {
        None
    }

    /// What the agent's own instruction and memory files already tell it.
    fn instructions(&self) -> String {
        String::new()
    }

    /// The session's last ten messages.
    fn messages(&self) -> Vec<String> {
        Vec::new()
    }

    fn is_missing(&self, _tool: &Tool) -> bool {
        false
    }
}

pub struct Policy<'a> {
    pub settings: &'a Recall,
    pub tool_settings: &'a Tools,
    pub tasks: &'a TaskIndex,
    pub learnings: &'a LearningIndex,
    pub traps: &'a TrapHistory,
    pub toolbox: &'a Toolbox,
    pub world: &'a dyn World,
    pub session: &'a str,
    pub is_subagent: bool,
    /// The agent's shell can run the command line.
    pub runs_cli: bool,
    pub branch: &'a str,
    /// The agent says that it is in a planning mode.
    pub planning: bool,
    pub now: Time,
    /// Nothing from this time on is known.
    pub horizon: Time,
}

/// A moment, with its tool call understood. `heeded` is false where the agent's settings skip it, or the agent would
/// not hear the answer.
pub enum Situation<'a> {
    Start { resumed: bool },
    Prompt { text: &'a str, heeded: bool, cosines: Cosines },
    Before { call: &'a ToolCall, heeded: bool },
    After { call: &'a ToolCall, heeded: bool, output: &'a str, failed: bool },
}

impl Policy<'_> {
    pub fn answer(&self, state: &mut State, situation: Situation) -> Answer {
        let mut answer = Answer::default();
        let hints = match situation {
            Situation::Start { resumed } => {
                if !resumed {
                    state.begin_context(self.now);
                }
                self.start(state)
            }
            Situation::Prompt { text, heeded, cosines } => {
                let related = self.prompt(state, text, heeded && self.settings.prompt, &cosines);
                // A service that was cold at the start says now what it could not then.
                let missed = if state.started { Vec::new() } else { self.start(state) };
                related.into_iter().chain(missed).collect()
            }
            Situation::Before { call, heeded } => {
                state.tool_calls += 1;
                self.note_tools_used(state, call);
                if heeded && self.settings.before_tool {
                    self.before(state, call, &mut answer.notice)
                } else {
                    Vec::new()
                }
            }
            Situation::After { call, heeded, output, failed } if heeded && self.settings.after_tool => {
                self.after(state, call, output, failed)
            }
            Situation::After { .. } => Vec::new(),
        };
        answer.context = (!hints.is_empty()).then(|| hint::render(&hints, self.runs_cli));
        answer.items = hints.into_iter().map(|hint| hint.item).collect();
        answer
    }

    /// Takes the hints, in order, that the session's budget has room for, and notes them as said.
    fn spend(&self, state: &mut State, hints: impl IntoIterator<Item = Hint>) -> Vec<Hint> {
        let (mut taken, mut bytes) = (Vec::new(), 0);
        for hint in hints {
            let more = hint.bytes() + if taken.is_empty() { hint::FRAME_BYTES } else { 0 };
            if state.tokens + text::tokens(more) <= self.settings.session_budget && bytes + more <= MAX_ANSWER_BYTES {
                (state.tokens, bytes) = (state.tokens + text::tokens(more), bytes + more);
                state.said.insert(hint.item.id, state.tool_calls);
                taken.push(hint);
            }
        }
        taken
    }

    /// The best of `candidates` that may be said, and any other that is nearly as sure.
    fn choose(&self, state: &mut State, mut candidates: Vec<Hint>) -> Vec<Hint> {
        let threshold = self.settings.threshold;
        candidates.retain(|hint| hint.item.score >= threshold && state.may_say(hint.item.id, self.settings));
        candidates.sort_by(|a, b| b.item.score.total_cmp(&a.item.score).then(a.item.id.cmp(&b.item.id)));
        let mut chosen: Vec<Hint> = Vec::new();
        for hint in candidates {
            let is_sure = chosen.is_empty() || hint.item.score >= threshold + SECOND_HINT_MARGIN;
            if is_sure
                && chosen.len() < self.settings.max_items
                && chosen.iter().all(|other| other.item.id != hint.item.id)
            {
                chosen.push(hint);
            }
        }
        self.spend(state, chosen)
    }

    /// Whether a task is known, and not already in the agent's context.
    fn is_news(&self, state: &State, task: &IndexedTask) -> bool {
        let task = &task.stored.task;
        task.ended < self.horizon && (task.session != self.session || task.ended < state.context_since)
    }

    /// The tasks that are news to the agent, latest first.
    fn news<'a>(&'a self, state: &'a State) -> impl Iterator<Item = &'a IndexedTask> + Clone {
        self.tasks.tasks.iter().map(|task| &**task).filter(|task| self.is_news(state, task))
    }

    /// Whether a learning is known, and the agent does not have it from its own conversation.
    fn is_new_to_agent(&self, state: &State, learning: &Learning) -> bool {
        let is_in_context = |source: &backstory_schemas::learning::Source| {
            source.session.as_deref() == Some(self.session)
                && (state.context_since..self.horizon).contains(&source.time)
        };
        learning.sources.first().is_none_or(|first| first.time < self.horizon)
            && (self.is_subagent || !learning.sources.iter().any(is_in_context))
    }

    fn is_planning(&self, state: &State) -> bool {
        self.settings.planning && (self.planning || state.planning)
    }

    /// A learning with its bonuses, if it scores enough and is new to the agent.
    fn learning(&self, state: &State, at: usize, score: f32, reason: impl FnOnce() -> Reason) -> Option<Hint> {
        let (learning, planning) = (&self.learnings.learnings[at], self.is_planning(state));
        let golden = learning.lesson.golden;
        let score = score
            * if golden { GOLDEN_BONUS } else { 1.0 }
            * if planning && plan::is_about_planning(learning) { PLANNING_BONUS } else { 1.0 };
        let hint = (score >= self.settings.threshold && self.is_new_to_agent(state, learning))
            .then(|| Hint::learning(learning, score, reason()))?;
        Some(if golden && planning { hint.under(Heading::Golden) } else { hint })
    }

    /// The learnings that a prompt or some thinking brings to mind by its words or its meaning.
    fn learnings_for(&self, state: &State, text: &str, cosines: &Cosines, ground: Ground) -> Vec<Hint> {
        let mut scores = self.learnings.for_words(text, self.tasks);
        for &(at, cosine) in cosines.iter().filter(|(_, cosine)| *cosine >= 0.35) {
            // Between sentences on the same matter, MiniLM's cosine is around 0.5. Shared words make it surer.
            let score = scores.entry(at).or_default();
            *score = score.max((cosine + 0.15 + 0.15 * *score).min(1.0));
        }
        let words = if ground == Ground::Prompt { "it bears on the prompt" } else { "it bears on the latest thinking" };
        scores
            .into_iter()
            .filter_map(|(at, score)| self.learning(state, at, score, || Reason::new(ground, words)))
            .collect()
    }

    /// `Files: a, b (gone) and 3 more; committed, still in the tree.`
    fn changes_sentence(&self, task: &IndexedTask, count: usize, held: Option<&Held>) -> Option<String> {
        let files = &task.stored.task.files;
        let labelled = Task { stale: self.world.stale(&task.stored, count), ..Task::default() };
        let labels: Vec<String> =
            files.iter().take(count).map(|file| text::line(&labelled.file_label(file), 200)).collect();
        let more = if files.len() > count { format!(" and {} more", files.len() - count) } else { String::new() };
        let fate = held.map(Held::to_string).filter(|fate| !fate.is_empty()).map(|fate| format!("; {fate}"));
        (!files.is_empty()).then(|| format!("Files: {}{more}{}.", labels.join(", "), fate.unwrap_or_default()))
    }
}
