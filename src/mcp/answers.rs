//! Answers as an agent reads them: what the command line prints, kept short and marked as backstory's own.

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
pub const BLOCKS: usize = 7;
const DETAIL: usize = 400;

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

/// In a task or session `offset` counts blocks, and in one block it counts bytes.
pub fn shown(mut shown: Shown, offset: usize) -> String {
    match &mut shown {
        Shown::Task { conversation, .. } | Shown::Session { conversation, .. } if offset > 0 => {
            return render::conversation(conversation, DETAIL, "offset");
        }
        Shown::Task { session, .. } => *session = None,
        Shown::Session { session, tasks, .. } => {
            session.resume = None;
            tasks.truncate(MAX_TASKS);
        }
        Shown::Block { session, focus, .. } => (session.resume, focus.at) = (None, focus.at.max(offset)),
        Shown::Learning { .. } | Shown::Tool { .. } => {}
    }
    render::shown(&shown, DETAIL, "offset")
}
