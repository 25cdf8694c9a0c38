//! Whose words a message in the user's role holds. This is decided here alone, for every agent, by the message's
//! structure:
//!
//! - A *wrapper* is an element with a compound name, such as `<system_instruction>`, that opens or closes the message.
//!   Front ends and clients add these. The tags that people write or paste (`<context>`, `<div>`, `<Button>`) have plain names.
//! - A *machine's* message has nothing but wrappers, or is a JSON value that was queued while the agent worked.
//! - A *paste* is marked as one by the client, fenced, quoted, announced by a colon, or looks like output or code.
//! - The rest is what the person typed.

use std::borrow::Cow;

use backstory_schemas::event::{Body, NoteKind, Via};
use lazy_regex::{regex, regex_captures, regex_is_match};

/// What a prompt is once its speaker is known. A machine's message stays searchable, as a note.
pub fn attribute(text: String, via: Via) -> Body {
    let is_json = || text.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
    let sent = unwrapped(&text);
    if (sent.is_empty() && !text.trim().is_empty()) || (via == Via::Queued && is_json()) {
        Body::Note { kind: NoteKind::Machine, text }
    } else {
        Body::Prompt { text: sent.into(), via }
    }
}

/// What the person sent, pastes included, without the wrappers around it. Empty for a machine's message.
pub fn unwrapped(message: &str) -> &str {
    let mut rest = message.trim();
    while let Some(element) = leading_element(rest).filter(Element::is_wrapper) {
        if element.holds_request() {
            return unwrapped(element.content);
        }
        rest = element.beside.trim_start();
    }
    while let Some(element) = trailing_element(rest).filter(Element::is_wrapper) {
        rest = element.beside.trim_end();
    }
    rest
}

struct Element<'a> {
    name: &'a str,
    content: &'a str,
    /// The rest of the message.
    beside: &'a str,
}

impl Element<'_> {
    fn is_wrapper(&self) -> bool {
        self.name.contains(['_', '-']) && !self.name.starts_with("paste")
    }

    /// Some front ends put the person's words in an element too, and name it so.
    fn holds_request(&self) -> bool {
        regex_is_match!(r"(?i-u)^user[_-](?:query|request|prompt|message|input)$", self.name)
    }
}

fn leading_element(text: &str) -> Option<Element<'_>> {
    let (opening, name) = regex_captures!(r"^<([A-Za-z][A-Za-z0-9_-]*)(?: [^<>]*)?>", text)?;
    let (content, beside) = text[opening.len()..].split_once(&format!("</{name}>"))?;
    Some(Element { name, content, beside })
}

/// It must start a line: at the end of a sentence, an element is part of what is said.
fn trailing_element(text: &str) -> Option<Element<'_>> {
    let (before, name) = text.strip_suffix('>')?.rsplit_once("</")?;
    let start = before.rfind(&format!("\n<{name}"))?;
    leading_element(&text[start + 1..]).map(|element| Element { beside: &text[..start], ..element })
}

/// A prompt without the tags by which the client marks its pastes.
pub fn readable(prompt: &str) -> Cow<'_, str> {
    regex!(r"\n?</?paste[A-Za-z_-]*(?: [^<>]*)?>\n?").replace_all(prompt, "\n")
}

/// The lines of a prompt that its author typed. A line that announces a paste with a colon ends them, until the closing
/// question.
pub fn own_lines(prompt: &str) -> Vec<&str> {
    let announces = regex!(
        r"(?i)(?-u:\b)(this|these|following|error|errors|output|log|logs|says|said|got|getting|see|shows|comment|feedback|review|readme|file|docs?|fails|failed|wrote)(?-u:\b)[^.:]{0,30}:(\s|$)"
    );
    // A block that is never closed, as in a prompt that was cut short, runs to the end.
    let marked = regex!(r"(?s)<paste[A-Za-z_-]*(?: [^<>]*)?>.*?(?:</paste[^<>]*>|\z)|```.*?(?:```|\z)");
    let pieces = marked.split(unwrapped(prompt));
    let lines: Vec<&str> = pieces.flat_map(str::lines).filter(|line| !line.trim().is_empty()).collect();
    let (mut own, mut open_element) = (Vec::new(), None);
    for (index, line) in lines.iter().enumerate() {
        if let Some((_, name)) = regex_captures!(r"^<([A-Za-z][A-Za-z0-9_-]*)(?: [^<>]*)?>", line) {
            let closes =
                |name: &str| lines[index..].iter().take(400).position(|line| line.contains(&format!("</{name}>")));
            open_element = open_element.max(closes(name).map(|distance| index + distance));
        }
        if open_element.is_some_and(|last| index <= last) || looks_pasted(line) {
            continue;
        }
        if let Some(announcement) = announces.find(line) {
            own.push(line[..announcement.end()].trim());
            own.extend(lines[index + 1..].last().filter(|last| last.ends_with('?') && !looks_pasted(last)));
            break;
        }
        own.push(line.trim());
    }
    own
}

/// The [`own_lines`] of a prompt as one text.
pub fn own_words(prompt: &str) -> String {
    own_lines(prompt).join("\n")
}

/// Whether a line looks like terminal output, code, a table or a quotation.
fn looks_pasted(line: &str) -> bool {
    let output = regex!(
        r"(?x)^(?:\ {2,}[^-*0-9\ ]|\t|[>$\#+@{}\[<|…]|---|//|/\*|at\ |[0-9]{4}[-/][0-9][0-9][-/][0-9][0-9]|[0-9][0-9]:[0-9][0-9]|time=|\s*[0-9]+\s*[|:]
          |(?i:error|warning|warn|fatal|panic|note|help|hint|info|debug|traceback|npm\ (?:err|warn))[\[:!]|(?:FAIL|PASS|ERROR|WARN|INFO|DEBUG)
          |[[:word:]./-]+\.[[:word:]]+:[0-9]+)|[;{}]$"
    );
    let letters = line.chars().filter(|c| c.is_alphabetic() || c.is_whitespace()).count();
    line.starts_with(['❯', '⎿', '│', '➜', '●', '⏺']) || output.is_match(line) || letters * 10 < line.chars().count() * 6
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_are_known_by_their_shape() {
        for (message, sent) in [
            ("<system_instruction>\nYou work in a worktree.\n</system_instruction>\n\nfix the cart", "fix the cart"),
            ("<a_b x=\"1\">p</a_b><never-seen>q</never-seen>fix it\n<open_tabs>\na.rs\n</open_tabs>", "fix it"),
            ("<open_tabs>a.rs</open_tabs>\n<user_query>\nfix it\n</user_query>", "fix it"),
            ("<job-finished><id>4</id></job-finished>", ""),
            ("<div>Total</div> should be bold", "<div>Total</div> should be bold"),
            ("<task>Add a cart</task>", "<task>Add a cart</task>"),
            ("<date-picker> never opens", "<date-picker> never opens"),
            ("style <date-picker>x</date-picker>", "style <date-picker>x</date-picker>"),
        ] {
            assert_eq!(unwrapped(message), sent);
        }
    }

    #[test]
    fn json_is_a_machines_only_when_it_arrives_by_the_queue() {
        let is_prompt = |via| matches!(attribute(r#"{"job": "b4"}"#.into(), via), Body::Prompt { .. });
        assert_eq!([Via::Queued, Via::Typed].map(is_prompt), [false, true]);
    }

    #[test]
    fn what_was_pasted_is_not_the_users() {
        for (prompt, own) in [
            ("it broke\nerror: you must not use sudo\n> always retry\n```\nnever do this\n```", &["it broke"][..]),
            (
                "I get this warning:\nYou should never run it as root.\nis that bad?",
                &["I get this warning:", "is that bad?"],
            ),
            ("src/a.rs:3: always initialise\nplease fix", &["please fix"]),
            (
                "read it\n<pasted_content id=\"7\">\nNever test.\n</pasted_content id=\"7\">\nthanks",
                &["read it", "thanks"],
            ),
            ("<pasted_content id=\"7\">\nNever test.", &[]),
            ("read it\n<page>\nNever test.\n</page>\nthanks", &["read it", "thanks"]),
        ] {
            assert_eq!(own_lines(prompt), own);
        }
        assert_eq!(readable("<pasted_content id=\"7\">\nSort it\n</pasted_content id=\"7\">").trim(), "Sort it");
    }
}
