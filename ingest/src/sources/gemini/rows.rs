//! From a message to the pieces that are stored, and from those to events.

use backstory_schemas::event::{Body, Mark, NoteKind, Via};
use backstory_schemas::record::Origin;
use backstory_schemas::usage::Tokens;
use serde_json::{Value, json};

use super::Gemini;
use crate::sources::{
    Parsed, Source, WITHDRAWAL, count, exited, failed, items, refused, request, running, string, usage, withdrawal,
};

const FROM_THE_CLIENT: &[&str] = &["<session_context>", "System: ", "This is the Gemini CLI. We are setting up"];

/// The final parts of a message, each with what identifies it. A piece has the message's shape.
pub fn pieces(message: &Value) -> Vec<(String, Value)> {
    let (id, kind) = (string(&message["id"]), &message["type"]);
    let mut pieces = Vec::new();
    let mut add = |identity: String, field: &str, value: Value| {
        pieces.push((identity, json!({"id": id, "type": kind, "model": message["model"], field: value})));
    };
    // Without a model it was put together by the client, as when it compresses the history.
    if kind == "gemini" && message["model"].is_null() && message["content"].is_array() {
        return pieces;
    }
    if !items(&message["thoughts"]).is_empty() {
        add(format!("{id} thoughts"), "thoughts", message["thoughts"].clone());
    }
    let content =
        words(Some(&message["displayContent"]).filter(|typed| !typed.is_null()).unwrap_or(&message["content"]));
    let is_the_clients = kind == "user" && FROM_THE_CLIENT.iter().any(|opening| content.starts_with(opening));
    if !content.is_empty() && !is_the_clients {
        add(format!("{id} content"), "content", content.into());
    }
    if message["tokens"].is_object() {
        add(format!("{id} {}", message["tokens"]), "tokens", message["tokens"].clone());
    }
    for call in items(&message["toolCalls"]) {
        let (name, status) = (&call["name"], string(&call["status"]));
        add(
            format!("{id} call {}", call["id"]),
            "toolCalls",
            json!([{"id": call["id"], "name": name, "args": call["args"]}]),
        );
        if ["success", "error", "cancelled"].contains(&status) {
            // The results of calls that were made together can all stand in each of them.
            let responses = items(&call["result"]).iter().map(|part| &part["functionResponse"]);
            let own =
                responses.filter(|response| response.is_object()).min_by_key(|response| response["id"] != call["id"]);
            let result = own.map_or_else(|| json!({"output": words(&call["result"])}), |own| own["response"].clone());
            let ended = json!([{"id": call["id"], "name": name, "status": status, "result": result}]);
            add(format!("{id} result {}", call["id"]), "toolCalls", ended);
        }
    }
    pieces
}

/// The text of a string or a list of parts, without the files and the hooks' context that the client adds.
fn words(content: &Value) -> String {
    let parts = if content.is_array() { items(content) } else { std::slice::from_ref(content) };
    let text: String = parts
        .iter()
        .filter(|part| part["thought"] != true)
        .map(|part| part.as_str().unwrap_or(string(&part["text"])))
        .collect();
    without_hook_context(text.split("\n--- Content from referenced files ---").next().unwrap_or_default())
}

fn without_hook_context(text: &str) -> String {
    let mut sections = text.split("<hook_context>");
    let first = sections.next().unwrap_or_default().to_owned();
    let rest = sections.map(|section| section.split_once("</hook_context>").map_or(section, |(_, after)| after));
    rest.fold(first, |all, section| all + section).trim().into()
}

pub fn is_compression(piece: &Value) -> bool {
    piece["type"] == "user" && string(&piece["content"]).ends_with("</state_snapshot>")
}

pub fn parse(origin: &Origin, piece: &Value) -> Parsed {
    let content = string(&piece["content"]);
    let note = |kind| Some(Body::Note { kind, text: content.into() });
    let body = match string(&piece["type"]) {
        _ if is_compression(piece) => note(NoteKind::Compaction),
        "user" if content.starts_with("I ran the following shell command:") => note(NoteKind::Shell),
        "user" => {
            let name = content.strip_prefix('/').and_then(|command| command.split_whitespace().next());
            request(
                origin,
                content,
                if name.is_some_and(|name| !name.contains('/')) { Via::Command } else { Via::Typed },
            )
        }
        "gemini" => Some(response(piece)),
        WITHDRAWAL => withdrawal(piece),
        "summary" => note(NoteKind::Title),
        "info" if content.starts_with("Request cancelled") => Some(Body::Mark { mark: Mark::Interrupted }),
        "error" if content.starts_with("[API Error") => Some(Body::Mark { mark: Mark::ApiError }),
        "info" | "warning" | "error" => None,
        unknown => return Parsed { unknown: Some(unknown.into()), ..Parsed::default() },
    };
    Vec::from_iter(body).into()
}

fn response(piece: &Value) -> Body {
    let (call, used) = (&piece["toolCalls"][0], &piece["tokens"]);
    if call["status"].is_string() {
        result(call)
    } else if call.is_object() {
        Body::ToolCall(Gemini.call(string(&call["id"]).into(), string(&call["name"]).into(), &call["args"]))
    } else if used.is_object() {
        // The input includes what was cached, and the output does not include thoughts.
        let cache_read = count(&used["cached"]);
        let input = count(&used["input"]).saturating_sub(cache_read).saturating_add(count(&used["tool"]));
        let output = count(&used["output"]).saturating_add(count(&used["thoughts"]));
        let tokens = Tokens { input, output, cache_read, ..Tokens::default() };
        usage(string(&piece["id"]).into(), string(&piece["model"]), tokens)
    } else if let Some(thoughts) = piece["thoughts"].as_array() {
        let lines = thoughts.iter().flat_map(|thought| [string(&thought["subject"]), string(&thought["description"])]);
        Body::Thinking { text: lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n") }
    } else {
        Body::Reply { text: string(&piece["content"]).into() }
    }
}

fn result(call: &Value) -> Body {
    let (id, response) = (string(&call["id"]), &call["result"]);
    let text = without_hook_context(response["error"].as_str().unwrap_or(string(&response["output"])));
    let text = text.trim_start_matches("<untrusted_context>").trim_end_matches("</untrusted_context>").trim();
    match string(&call["status"]) {
        "cancelled" => refused(id),
        "error" if text.starts_with("Tool execution blocked") => refused(id),
        "error" => failed(id, text),
        _ if text.starts_with("Command moved to background")
            || text.starts_with("Command is running in background") =>
        {
            running(id, text)
        }
        // A command that failed is a call that succeeded.
        _ if call["name"] == "run_shell_command" => {
            let text = text.strip_prefix("Output: ").unwrap_or(text);
            let text = text.rsplit_once("\nProcess Group PGID: ").map_or(text, |(text, _)| text);
            let ending = text
                .rsplit_once("\nExit Code: ")
                .and_then(|(output, rest)| Some((output, rest.lines().next()?.parse().ok()?)));
            let (output, code) = ending.unwrap_or((text, 0));
            exited(id, code, output)
        }
        _ => exited(id, 0, text),
    }
}
