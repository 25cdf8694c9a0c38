//! Answers as an agent reads them: what the command line prints, kept short and marked as backstory's own.

use backstory_schemas::event::Body;
use backstory_schemas::learning::{Analysis, Lesson};
use backstory_schemas::search::Shown;
use backstory_schemas::text::{head, inert, line};
use serde_json::json;

use crate::render;

/// What an answer aims at: about 2,000 tokens.
pub const BYTES: usize = 8000;

/// What no answer passes.
const MAX_BYTES: usize = 2 * BYTES;

/// How many blocks of a conversation are shown at once, and how many characters of each.
pub const BLOCKS: usize = 9;
const DETAIL: usize = 400;

/// How many characters of the block that was asked for are shown at once.
const PART: usize = 3500;

const MAX_TASKS: usize = 25;
const MAX_LESSONS: usize = 16;

pub fn framed(text: &str) -> String {
    let text = inert(text);
    let cut = if text.len() > MAX_BYTES { "… (cut: ask for less)" } else { "" };
    render::marked(&format!("{}{cut}", head(text.trim_end(), MAX_BYTES)))
}

pub fn analysis(analysis: &Analysis) -> String {
    let brief = |lessons: &[Lesson]| {
        let entry = |lesson: &Lesson| {
            let confidence = (f64::from(lesson.confidence) * 100.0).round() / 100.0;
            json!({"kind": lesson.kind, "text": line(&lesson.text, 300), "confidence": confidence})
        };
        lessons.iter().take(MAX_LESSONS).map(entry).collect::<Vec<_>>()
    };
    json!({"facts": brief(&analysis.facts), "episodes": brief(&analysis.episodes), "stored": analysis.stored})
        .to_string()
}

/// In a task or session `offset` counts blocks, and in one block it counts characters.
pub fn shown(mut shown: Shown, offset: usize) -> String {
    let mut more = String::new();
    match &mut shown {
        Shown::Task { conversation, .. } | Shown::Session { conversation, .. } if offset > 0 => {
            return render::conversation(conversation, None, DETAIL, "offset");
        }
        Shown::Task { session, .. } => *session = None,
        Shown::Session { session, tasks, .. } => {
            session.resume = None;
            tasks.truncate(MAX_TASKS);
        }
        Shown::Block { id, session, conversation, .. } => {
            session.resume = None;
            conversation.events.retain(|event| offset == 0 || event.id == *id);
            let block = conversation.events.iter_mut().find(|event| event.id == *id);
            if let Some(text) = block.and_then(|event| text_of(&mut event.body)) {
                if text.chars().nth(offset.saturating_add(PART)).is_some() {
                    more = format!("The block goes on at offset {}", offset + PART);
                }
                *text = text.chars().skip(offset).take(PART).collect();
            }
        }
        Shown::Learning { .. } | Shown::Tool { .. } => {}
    }
    render::shown(&shown, DETAIL, "offset") + &more
}

fn text_of(body: &mut Body) -> Option<&mut String> {
    match body {
        Body::Prompt { text, .. } | Body::Thinking { text } | Body::Reply { text } => Some(text),
        Body::ToolResult { text, .. } | Body::Note { text, .. } => Some(text),
        Body::ToolCall(call) => Some(&mut call.text),
        _ => None,
    }
}
