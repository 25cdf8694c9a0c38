//! What to say at each moment: right, or silent. It is the same for every agent, and for the backtest.

mod prompt;
mod start;
mod step;
#[cfg(test)]
mod tests;
mod tools;

use backstory_projector::story::prose::pattern;
use backstory_projector::tasks::StoredTask;
use backstory_schemas::config::{Recall, Tools};
use backstory_schemas::event::ToolCall;
use backstory_schemas::learning::{Learning, Voice};
use backstory_schemas::moment::{Answer, ItemKind};
use backstory_schemas::task::{Stale, Task, TaskStatus};
use backstory_schemas::tool::Tool;
use backstory_schemas::{Time, text};

use super::files::Votes;
use super::item::{self, Heading, Item};
use super::lore::Lore;
use super::past::{Card, Past};
use super::state::State;
use crate::tools::suggest::Toolbox;

const LIKELY_FILES: usize = 5;
const GOLDEN_BONUS: f32 = 1.2;
const PLANNING_BONUS: f32 = 1.15;
/// After the best item, another must score this much above the threshold.
const SECOND_ITEM_MARGIN: f32 = 0.15;

/// The cosine between some text and each learning that has a vector, by the learning's place in the [`Lore`].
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

    /// The hashes of the lines that a task added to `file`.
    fn lines_written(&self, _task: &StoredTask, _file: &str) -> Vec<u32> {
        Vec::new()
    }

    /// What `CLAUDE.md` and `AGENTS.md` already tell the agent.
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
    pub past: &'a Past,
    pub lore: &'a Lore,
    pub toolbox: &'a Toolbox,
    pub world: &'a dyn World,
    pub session: &'a str,
    pub is_subagent: bool,
    pub branch: &'a str,
    /// The agent says that it is in a planning mode.
    pub planning: bool,
    pub now: Time,
    /// Nothing from this time on is known.
    pub horizon: Time,
}

/// A moment, with its tool call understood.
pub enum Cue<'a> {
    Start {
        resumed: bool,
    },
    /// `heeded` is false for a prompt that the agent's settings skip.
    Prompt {
        text: &'a str,
        heeded: bool,
        cosines: Cosines,
    },
    Before {
        call: &'a ToolCall,
        heeded: bool,
    },
    After {
        call: &'a ToolCall,
        heeded: bool,
        output: &'a str,
        failed: bool,
    },
}

impl Policy<'_> {
    pub fn answer(&self, state: &mut State, cue: Cue) -> Answer {
        let mut answer = Answer::default();
        let items = match cue {
            Cue::Start { resumed } => {
                if !resumed {
                    state.begin_context(self.now);
                }
                self.start(state)
            }
            Cue::Prompt { text, heeded, cosines } => {
                let related = self.prompt(state, text, heeded && self.settings.prompt, &cosines);
                // A service that was cold at the start says now what it could not then.
                let missed = if state.started { Vec::new() } else { self.start(state) };
                related.into_iter().chain(missed).collect()
            }
            Cue::Before { call, heeded } => {
                state.tool_calls += 1;
                if let Some(denial) = guard(self.lore, self.world, call) {
                    return denial;
                }
                self.note_tools_used(state, call);
                if heeded && self.settings.before_tool {
                    self.before(state, call, &mut answer.notice)
                } else {
                    Vec::new()
                }
            }
            Cue::After { call, heeded, output, failed } if heeded && self.settings.after_tool => {
                self.after(state, call, output, failed)
            }
            Cue::After { .. } => Vec::new(),
        };
        answer.context = (!items.is_empty()).then(|| item::render(&items));
        answer.items = items.into_iter().map(|item| item.offered).collect();
        answer
    }

    /// Takes the items, in order, that the session's budget has room for, and notes them as said.
    fn spend(&self, state: &mut State, items: impl IntoIterator<Item = Item>) -> Vec<Item> {
        let mut taken = Vec::new();
        for item in items {
            let tokens = text::tokens(item.bytes() + if taken.is_empty() { item::FRAME_BYTES } else { 3 });
            if state.tokens + tokens <= self.settings.session_budget {
                state.tokens += tokens;
                state.said.insert(item.offered.id, state.tool_calls);
                taken.push(item);
            }
        }
        taken
    }

    /// The best of `candidates` that may be said, and any other that is nearly as sure.
    fn choose(&self, state: &mut State, mut candidates: Vec<Item>) -> Vec<Item> {
        candidates.retain(|item| {
            item.offered.score >= self.settings.threshold && state.may_say(item.offered.id, self.settings)
        });
        candidates.sort_by(|a, b| b.offered.score.total_cmp(&a.offered.score).then(a.offered.id.cmp(&b.offered.id)));
        let mut chosen: Vec<Item> = Vec::new();
        for item in candidates {
            let repeats = |other: &Item| {
                other.offered.id == item.offered.id
                    || [other, &item].iter().all(|item| item.offered.kind == ItemKind::Task)
            };
            let is_sure = chosen.is_empty() || item.offered.score >= self.settings.threshold + SECOND_ITEM_MARGIN;
            if is_sure && chosen.len() < self.settings.max_items && !chosen.iter().any(repeats) {
                chosen.push(item);
            }
        }
        self.spend(state, chosen)
    }

    /// Whether a task is known, and not already in the agent's context.
    fn is_news(&self, state: &State, card: &Card) -> bool {
        let task = &card.stored.task;
        task.ended < self.horizon && (task.session != self.session || task.ended < state.context_since)
    }

    fn is_knowledge(&self, state: &State, card: &Card) -> bool {
        card.stored.task.status == TaskStatus::Complete && self.is_news(state, card)
    }

    fn knows(&self, state: &State, learning: &Learning) -> bool {
        let first = &learning.sources[0];
        first.time < self.horizon
            && (first.session.as_deref() != Some(self.session) || first.time < state.context_since || self.is_subagent)
    }

    fn is_planning(&self, state: &State) -> bool {
        self.settings.planning && (self.planning || state.planning)
    }

    /// A learning with its bonuses; none if the session has it from its own conversation.
    fn learning(&self, state: &State, at: usize, score: f32, reason: impl FnOnce() -> String) -> Option<Item> {
        let (learning, planning) = (&self.lore.learnings[at], self.is_planning(state));
        let golden = learning.lesson.golden;
        let score = score
            * if golden { GOLDEN_BONUS } else { 1.0 }
            * if planning && is_about_planning(learning) { PLANNING_BONUS } else { 1.0 };
        let item = (score >= self.settings.threshold && self.knows(state, learning))
            .then(|| Item::learning(learning, score, reason()))?;
        Some(if golden && planning { item.under(Heading::Golden) } else { item })
    }

    /// The learnings that `text` brings to mind by its words or its meaning.
    fn learnings_for(&self, state: &State, text: &str, cosines: &Cosines, what: &str) -> Vec<Item> {
        let mut scores = self.lore.for_words(text, self.past);
        for &(at, cosine) in cosines.iter().filter(|(_, cosine)| *cosine >= 0.35) {
            // Between sentences on the same matter, MiniLM's cosine is around 0.5. Shared words make it surer.
            let score = scores.entry(at).or_default();
            *score = score.max((cosine + 0.15 + 0.15 * *score).min(1.0));
        }
        let item = |(at, score): (usize, f32)| {
            // An episode is long and particular, so its words match by chance more easily than a rule's.
            let doubt = if self.lore.learnings[at].lesson.voice == Voice::Observed { 0.9 } else { 1.0 };
            self.learning(state, at, score * doubt, || format!("it bears on {what}"))
        };
        scores.into_iter().filter_map(item).collect()
    }

    /// For the files that work here is likely to change, going by recent work and by the name of the branch.
    fn votes(&self, state: &State) -> Votes<'_> {
        let known = self.past.cards.iter().map(|card| &**card).filter(|card| self.is_news(state, card));
        let topic = Past::terms(text::file_name(self.branch));
        let bearings = self.past.bearing_on(&topic, |card| self.is_news(state, card));
        let weight = bearings.first().map_or(0.0, |best| best.shared.min(1.0));
        Votes::recent(known, self.branch, self.now).for_words(&bearings, weight)
    }

    /// The files with most votes. One that is not here may be on a branch that has yet to be merged.
    fn likely_files(&self, votes: Votes) -> Vec<String> {
        let label = |file: &str| if self.world.exists(file) { file.into() } else { format!("{file} (not here)") };
        votes.ranked().take(LIKELY_FILES).map(label).collect()
    }

    /// `Files: a, b (gone).`
    fn files_sentence(&self, card: &Card, count: usize) -> Option<String> {
        let task = Task { stale: self.world.stale(&card.stored, count), ..Task::default() };
        let files = &card.stored.task.files;
        let labels: Vec<String> =
            files.iter().take(count).map(|file| text::line(&task.file_label(file), 200)).collect();
        let more = if files.len() > count { format!(" and {} more", files.len() - count) } else { String::new() };
        (!files.is_empty()).then(|| format!("Files: {}{more}.", labels.join(", ")))
    }
}

fn is_about_planning(learning: &Learning) -> bool {
    pattern!(r"(?i-u)\b(?:plans?|planning|design|designs|designing|architecture|roadmap|phases?|milestones?|rollout)\b")
        .is_match(&learning.lesson.text)
}

/// The learnings whose trigger a call matches, with that trigger.
fn triggered(lore: &Lore, world: &dyn World, call: &ToolCall) -> Vec<(usize, String)> {
    let matches = lore.triggers.of_call(call, |path| world.relative(path)).into_iter();
    matches.map(|(at, trigger)| (at, format!("the call matches its {trigger}"))).collect()
}

pub fn guard(lore: &Lore, world: &dyn World, call: &ToolCall) -> Option<Answer> {
    crate::guards::denial(&lore.learnings, &lore.triggers, call, |path| world.relative(path))
}
