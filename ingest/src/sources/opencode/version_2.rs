//! OpenCode 2 keeps a message and its parts in one row. They are stored in version 1's shape, so one parser reads both.

use serde_json::{Value, json};

use super::rows::{self, Piece};
use crate::sources::{items, string};

/// Kinds of message that the client, or a plugin, wrote for the model or for itself.
const BULK: &[&str] =
    &["agent-switched", "idle", "location-switched", "model-switched", "skill", "synthetic", "system"];

/// What version 1 would say of the message itself.
pub fn message(kind: &str, data: &Value) -> Value {
    let created = &data["time"]["created"];
    let time = match kind {
        "assistant" => json!({"created": created, "completed": data["time"]["completed"]}),
        "compaction" | "shell" if data["status"] == "running" => json!({"created": created}),
        "compaction" => json!({"created": created, "completed": created}),
        _ => return json!({"role": "user", "time": {"created": created}}),
    };
    let mut message = json!({"role": "assistant", "modelID": data["model"]["id"], "time": time});
    message["summary"] = (kind == "compaction").into();
    // The output does not include the reasoning, which version 1 tells by the total.
    if let Some(mut tokens) = data["tokens"].as_object().cloned() {
        tokens.insert("total".into(), u32::MAX.into());
        message["tokens"] = tokens.into();
    }
    if let Some(error) = data["error"]["type"].as_str() {
        message["error"] = json!({"name": if error == "aborted" { "MessageAbortedError" } else { error }});
    }
    message
}

/// The final pieces of a message's parts.
pub fn pieces(kind: &str, data: &Value, message: &Value) -> Vec<Piece> {
    let parts = match kind {
        "user" => vec![json!({"type": "text", "text": data["text"]})],
        "assistant" => response(data, rows::is_complete(message)),
        "compaction" => vec![json!({"type": "text", "text": string(&data["summary"])})],
        "shell" => vec![json!({"type": "shell", "text": data["command"]})],
        _ if BULK.contains(&kind) => Vec::new(),
        unknown => vec![json!({"type": unknown, "text": data["text"]})],
    };
    parts.into_iter().flat_map(|part| rows::of_part(message, part)).collect()
}

fn response(data: &Value, is_complete: bool) -> Vec<Value> {
    let (content, mut time, mut parts) = (items(&data["content"]), &data["time"]["created"], Vec::new());
    for (index, item) in content.iter().enumerate() {
        // A text has no time of its own, and has ended once anything follows it.
        time = Some(&item["time"]["created"]).filter(|own| own.is_number()).unwrap_or(time);
        if item["type"] == "tool" {
            parts.push(tool(item));
        } else if is_complete || index + 1 < content.len() {
            parts.push(json!({"type": item["type"], "text": item["text"], "time": {"start": time, "end": time}}));
        }
    }
    parts
}

fn tool(item: &Value) -> Value {
    let (state, exit) = (&item["state"], &item["state"]["metadata"]["exit"]);
    let exit_line = format!("Exited with code {exit}");
    let texts = items(&state["content"]).iter().filter_map(|block| block["text"].as_str());
    let output = texts.filter(|text| *text != exit_line).collect::<Vec<_>>().join("\n");
    let error = match (string(&state["error"]["type"]), string(&state["error"]["message"])) {
        ("aborted", _) => "Tool execution aborted".to_owned(),
        ("permission.rejected", rule) if rule.starts_with("Permission denied") => "The user rejected it".into(),
        ("permission.rejected", said) => format!("The user rejected it with the following feedback: {said}"),
        (_, message) => message.into(),
    };
    let status = if state["status"] == "streaming" { "pending" } else { string(&state["status"]) };
    let time = json!({"start": item["time"]["created"], "end": item["time"]["completed"]});
    json!({"type": "tool", "tool": item["name"], "callID": item["id"], "state": {
        "status": status, "input": state["input"], "output": output, "error": error, "metadata": state["metadata"], "time": time,
    }})
}
