//! A stretch of a conversation.

use backstory_schemas::Id;
use backstory_schemas::event::{Body, Event, Outcome};
use backstory_schemas::search::{Conversation, Focus};
use backstory_schemas::text::{clip, inert};

use super::{BOLD, DIM, ID, MATCH, indent, paint};

/// How much is shown of the block that was asked for, and how much of that comes before the place that was.
const FOCUS_BYTES: usize = 2400;
const LEAD_BYTES: usize = 400;

fn speaker(event: &Event) -> String {
    let label = match &event.body {
        Body::Prompt { .. } => "user".into(),
        Body::ToolCall(call) => call.name.clone(),
        Body::ToolResult { outcome: Outcome::Ok | Outcome::Running, .. } => "result".into(),
        Body::ToolResult { outcome, .. } => outcome.to_string(),
        Body::Note { kind, .. } => kind.to_string(),
        Body::Mark { mark } => mark.to_string(),
        Body::Withdrawn { since } => format!("the user took back the turns since {}", since.minute()),
        other => other.block().map(|(kind, _)| kind.to_string()).unwrap_or_default(),
    };
    if event.delegated { format!("{label} (subagent)") } else { label }
}

fn heading(event: &Event, style: anstyle::Style) -> String {
    format!("{}  {}  {}\n", paint(style, speaker(event)), paint(DIM, event.time.minute()), paint(ID, event.id))
}

/// `detail` characters of what was said, or a quarter as many of a tool's input or output.
fn abridged(event: &Event, detail: usize) -> String {
    let limit = if matches!(event.body, Body::ToolCall(_) | Body::ToolResult { .. }) { detail / 4 } else { detail };
    let body = event.body.block().map(|(_, body)| indent(&inert(&clip(body.trim(), limit))));
    heading(event, BOLD) + &body.unwrap_or_default()
}

/// The lines of `text` around the byte `at`, and how to get at the rest.
fn part(id: Id, text: &str, at: usize) -> String {
    let at = if text.len() <= FOCUS_BYTES { 0 } else { text.floor_char_boundary(at) };
    let earliest = text.ceil_char_boundary(at.saturating_sub(LEAD_BYTES));
    let start = if earliest == 0 { 0 } else { text[earliest..at].find('\n').map_or(at, |end| earliest + end + 1) };
    let latest = text.floor_char_boundary(start + FOCUS_BYTES);
    let gap = ['\n', ' '].into_iter().find_map(|gap| text[at..latest].rfind(gap).filter(|end| *end > FOCUS_BYTES / 2));
    let end = gap.filter(|_| latest < text.len()).map_or(latest, |gap| at + gap + 1);
    let mut shown = indent(&inert(text[start..end].trim_matches('\n')));
    if start > 0 {
        shown = format!("  {}\n{shown}", paint(DIM, format!("… {start} bytes before this: show {id}")));
    }
    if end < text.len() {
        shown += &format!("  {}\n", paint(DIM, format!("… {} bytes more: show {id}:{end}", text.len() - end)));
    }
    shown
}

/// A block among its neighbours, between the prompt that led to it and the reply that closed its turn.
pub fn block(conversation: &Conversation, id: Id, focus: &Focus, detail: usize) -> String {
    let gap = || paint(DIM, "…") + "\n";
    let mut text = focus.prompt.as_ref().map(|prompt| abridged(prompt, detail) + &gap()).unwrap_or_default();
    text += &with_injections(conversation, |event| match event.body.block().filter(|_| event.id == id) {
        Some((_, body)) if detail == usize::MAX => heading(event, MATCH) + &indent(&inert(body.trim())),
        Some((_, body)) => heading(event, MATCH) + &part(id, body, focus.at),
        None => abridged(event, detail),
    });
    text.extend(focus.closing_reply.as_ref().map(|reply| gap() + &abridged(reply, detail.saturating_mul(2))));
    text
}

/// `option` is what the reader calls the offset.
pub fn conversation(conversation: &Conversation, detail: usize, option: &str) -> String {
    let mut text = with_injections(conversation, |event| abridged(event, detail));
    let (end, total) = (conversation.offset + conversation.events.len(), conversation.total);
    if !conversation.events.is_empty() && end < total {
        text += &paint(DIM, format!("\n{end} of {total} blocks; the next start at {option} {end}\n"));
    }
    text
}

fn with_injections(conversation: &Conversation, render: impl Fn(&Event) -> String) -> String {
    let (mut text, mut injections) = (String::new(), conversation.injections.iter().peekable());
    for event in &conversation.events {
        while let Some(injection) = injections.next_if(|injection| injection.time <= event.time) {
            let ids = injection.record.items.iter().map(|item| format!("{} {} ({})", item.kind, item.id, item.reason));
            text += &format!("{}\n", paint(DIM, format!("memory said: {}", ids.collect::<Vec<_>>().join(", "))));
        }
        text += &render(event);
    }
    text
}
