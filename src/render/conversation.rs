use backstory_schemas::Id;
use backstory_schemas::event::{Body, Event, Outcome};
use backstory_schemas::search::Conversation;
use backstory_schemas::text::{clip, inert};

use super::{BOLD, DIM, ID, MATCH, indent, paint};

fn speaker(event: &Event) -> String {
    let label = match &event.body {
        Body::Prompt { .. } => "user".into(),
        Body::ToolCall(call) => call.name.clone(),
        Body::ToolResult { outcome: Outcome::Ok | Outcome::Running, .. } => "result".into(),
        Body::ToolResult { outcome, .. } => outcome.to_string(),
        Body::Note { kind, .. } => kind.to_string(),
        Body::Mark { mark } => mark.to_string(),
        other => other.block().map(|(kind, _)| kind.to_string()).unwrap_or_default(),
    };
    if event.delegated { format!("{label} (subagent)") } else { label }
}

/// `option` is what the reader calls the offset.
pub fn conversation(conversation: &Conversation, focus: Option<Id>, detail: usize, option: &str) -> String {
    let Conversation { events, offset, total, injections } = conversation;
    let (mut text, mut injections) = (String::new(), injections.iter().peekable());
    for event in events {
        while let Some(injection) = injections.next_if(|injection| injection.time <= event.time) {
            let ids = injection.record.items.iter().map(|item| format!("{} {} ({})", item.kind, item.id, item.reason));
            text += &format!("{}\n", paint(DIM, format!("memory said: {}", ids.collect::<Vec<_>>().join(", "))));
        }
        let is_focus = focus == Some(event.id);
        let limit = match event.body {
            _ if is_focus => detail.saturating_mul(10),
            Body::ToolCall(_) | Body::ToolResult { .. } => detail / 4,
            _ => detail,
        };
        let body = event.body.block().map(|(_, body)| indent(&inert(&clip(body.trim(), limit)))).unwrap_or_default();
        text += &format!(
            "{}  {}  {}\n{body}",
            paint(if is_focus { MATCH } else { BOLD }, speaker(event)),
            paint(DIM, event.time.minute()),
            paint(ID, event.id)
        );
    }
    let end = offset + events.len();
    if focus.is_none() && !events.is_empty() && end < *total {
        text += &paint(DIM, format!("\n{end} of {total} blocks; the next start at {option} {end}\n"));
    }
    text
}
