//! The part that a block plays in its conversation, as far as the block alone shows it.

use backstory_schemas::event::{Body, Effect, NoteKind, ToolCall, Via};
use backstory_schemas::text::head;
use backstory_schemas::words;

words! {
    pub enum Role {
        /// The user's words, which open a turn.
        Prompt = "prompt",
        /// The user's words in the middle of a turn: typed ahead, an answer or a refusal.
        Remark = "remark",
        Reply = "reply",
        Thinking = "thinking",
        Plan = "plan",
        /// The client's title, recap or compaction of the conversation.
        Summary = "summary",
        /// What a subagent was told, and any other note.
        Note = "note",
        /// A command that carries the message of a commit or a pull request.
        Commit = "commit",
        Shared = "shared",
        Command = "command",
        Edit = "edit",
        /// An edit of a Markdown file.
        Document = "document",
        /// Any other tool call.
        Call = "call",
        Output = "output",
        /// A file as a viewer prints it, with numbered lines.
        Listing = "listing",
    }
}

impl Role {
    pub fn of(body: &Body) -> Self {
        match body {
            Body::Prompt { via: Via::Plan, .. } => Self::Plan,
            Body::Prompt { via: Via::Typed | Via::Command, .. } => Self::Prompt,
            Body::Prompt { .. } => Self::Remark,
            Body::Reply { .. } => Self::Reply,
            Body::Thinking { .. } => Self::Thinking,
            Body::Note { kind: NoteKind::Title | NoteKind::Recap | NoteKind::Compaction, .. } => Self::Summary,
            Body::Note { kind: NoteKind::Shell | NoteKind::Machine, .. } => Self::Output,
            Body::ToolCall(call) => Self::of_call(call),
            Body::ToolResult { text, .. } if head(text, 300).lines().any(|line| line_number(line) > 0) => Self::Listing,
            Body::ToolResult { .. } => Self::Output,
            Body::Action(_) => Self::Shared,
            _ => Self::Note,
        }
    }

    fn of_call(call: &ToolCall) -> Self {
        let role = |effect: &Effect| match effect {
            Effect::Plan { .. } => Some(Self::Plan),
            Effect::Edit { path, .. } if path.ends_with(".md") => Some(Self::Document),
            Effect::Edit { .. } => Some(Self::Edit),
            Effect::Run { command } if command.contains("git commit") || command.contains("gh pr create") => {
                Some(Self::Commit)
            }
            Effect::Run { .. } => Some(Self::Command),
            _ => None,
        };
        call.effects.iter().find_map(role).unwrap_or(Self::Call)
    }

    /// Whether someone wrote it to be read, unlike code and what programs print.
    pub fn is_prose(self) -> bool {
        self <= Self::Shared
    }

    /// Whether the index holds its text. These are a seventh of all text, and most of what a search reads.
    pub(super) fn is_stored(self) -> bool {
        self <= Self::Command
    }
}

/// How many bytes at the start of `line` are the number that a file viewer puts there.
pub fn line_number(line: &str) -> usize {
    let number = line.trim_ascii_start();
    let rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(['→', '\t']).filter(|_| rest.len() < number.len()).map_or(0, |text| line.len() - text.len())
}
