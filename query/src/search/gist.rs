//! The part of a tool call that is worth showing: a commit's message, or one side of an edit.

use std::ops::Range;

use backstory_ingest::shell;
use backstory_projector::words;
use backstory_schemas::event::{Body, Effect, Event};
use lazy_regex::regex;

use super::parse::Query;

/// One side of an edit.
pub struct Change {
    /// `+` for what it wrote, and `-` for what it took out.
    pub sign: char,
    pub path: String,
    /// Where that is in the block's text.
    pub span: Range<usize>,
}

/// The message in a command that makes a commit or a pull request, if a here-document gives it.
pub fn message_of(command: &str) -> Option<Range<usize>> {
    let documents = shell::parse(command).into_iter().map(|command| command.document);
    let message = documents.max_by_key(String::len).filter(|message| !message.trim().is_empty())?;
    let trailer = regex!(r"(?mi-u)^co-authored-by:").find(&message);
    let message = message[..trailer.map_or(message.len(), |trailer| trailer.start())].trim();
    command.find(message).map(|start| start..start + message.len())
}

/// The side of an edit that matches the query better, or the new one if they match alike. Shown together, the old
/// text would pass for the new. None if neither matches, or if the call makes several edits.
pub fn change_of(event: &Event, text: &str, query: &Query) -> Option<Change> {
    let Body::ToolCall(call) = &event.body else { return None };
    let [Effect::Edit { path, old, new, .. }] = &call.effects[..] else { return None };
    let fit = |side: &str| {
        let exact = query.words.first().and_then(|word| word.exact.as_ref());
        let is_as_spelled = exact.is_some_and(|exact| side.to_lowercase().contains(exact));
        (query.spelled_by(&words::term_set(side)).count_ones(), is_as_spelled)
    };
    let (old_fit, new_fit) = (fit(old), fit(new));
    let (sign, side) = if old_fit > new_fit { ('-', old) } else { ('+', new) };
    let start = text.rfind(side.as_str()).filter(|_| old_fit.max(new_fit).0 > 0)?;
    Some(Change { sign, path: path.clone(), span: start..start + side.len() })
}
