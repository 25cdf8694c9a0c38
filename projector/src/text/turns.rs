//! A session cut into turns: a prompt, and all that follows until the next.

use backstory_schemas::Time;
use backstory_schemas::search::Kind;

use super::block::{Block, Doc};
use super::role::Role;

#[derive(Default)]
pub struct Turn {
    start: Time,
    /// None before the session's first prompt.
    pub prompt: Option<Doc>,
    /// The reply after which the main agent did nothing more.
    pub closing_reply: Option<Doc>,
    pub prose_bytes: u32,
}

/// In time order, and never empty.
pub struct Turns {
    pub turns: Vec<Turn>,
    /// Whether the agent used any tool. If not, the session is only talk.
    pub has_calls: bool,
}

impl Turns {
    /// `blocks` are all those of one session, in time order.
    pub(super) fn of(blocks: impl Iterator<Item = (Time, Doc, Block)>) -> Self {
        let (mut turns, mut has_calls) = (Vec::new(), false);
        let mut turn = Turn { start: Time(i64::MIN), ..Turn::default() };
        for (time, doc, block) in blocks {
            match (block.kind, block.role) {
                _ if block.delegated => {}
                (Kind::Prompt, Role::Prompt | Role::Plan) => {
                    turns
                        .push(std::mem::replace(&mut turn, Turn { start: time, prompt: Some(doc), ..Turn::default() }));
                }
                (Kind::Reply, _) => turn.closing_reply = Some(doc),
                (Kind::ToolInput, _) => (turn.closing_reply, has_calls) = (None, true),
                _ => {}
            }
            turn.prose_bytes = turn.prose_bytes.saturating_add(if block.role.is_prose() { block.length } else { 0 });
        }
        turns.push(turn);
        Self { turns, has_calls }
    }

    /// The number of the turn that was under way at `time`.
    pub fn number_at(&self, time: Time) -> usize {
        self.turns.partition_point(|turn| turn.start <= time) - 1
    }
}
