//! From messages and their parts to the rows that are stored, and from those to events.

use backstory_schemas::Id;
use backstory_schemas::event::{Body, Effect, Mark, NoteKind, ToolCall, Via};
use backstory_schemas::record::Origin;
use backstory_schemas::text::within;
use backstory_schemas::usage::Tokens;
use serde_json::{Value, json};

use super::OpenCode;
use crate::redact::Trim::{self, Drop, Except, Keep, Only};
use crate::sources::{Parsed, Source, count, exited, failed, flatten, refused, request, running, string, usage};

/// A tool's metadata repeats its output, often with whole files.
const STATE: Trim = Except(&[
    ("metadata", Only(&[("exit", Keep), ("status", Keep), ("answers", Keep)])),
    ("attachments", Drop),
    ("raw", Drop),
]);
const PART: Trim = Except(&[("state", STATE), ("metadata", Drop)]);
const MESSAGE: Trim = Except(&[("parentID", Drop), ("path", Drop), ("error", Only(&[("name", Keep)]))]);
pub const ROW: Trim = Except(&[("part", PART), ("message", MESSAGE)]);

/// Parts that report on the client's own machinery, or hold a copy of a file.
const BULK: &[&str] = &["", "agent", "compaction", "file", "patch", "retry", "snapshot", "step-finish", "step-start"];

/// How a call's error opens when the user, a permission rule or our plugin did not let it run.
const REFUSALS: &[&str] = &[
    "The user rejected",
    "The user dismissed",
    "The user has specified a rule",
    "Tool execution aborted",
    "Denied by a rule",
];

pub struct Piece {
    pub row: Value,
    /// What tells it from the other pieces of its message, if the row itself can still change.
    pub identity: Option<String>,
    pub time: Option<i64>,
}

pub fn is_complete(message: &Value) -> bool {
    message["role"] != "assistant" || message["time"]["completed"].is_number() || message["error"].is_object()
}

/// The usage and the error of a response that has ended.
pub fn of_message(message: &Value) -> Option<Piece> {
    let piece =
        || Piece { row: json!({"message": message}), identity: None, time: message["time"]["completed"].as_i64() };
    (message["role"] == "assistant" && is_complete(message)).then(piece)
}

/// What is final of a part: a text once it has ended, a call once it runs, and its result once there is one.
pub fn of_part(message: &Value, mut part: Value) -> Vec<Piece> {
    let piece = |part: &Value, identity, time: &Value| Piece {
        row: json!({"role": message["role"], "summary": message["summary"] == true, "part": part}),
        identity,
        time: time.as_i64(),
    };
    if part["type"] != "tool" {
        let ended = is_complete(message) || part["time"]["end"].is_number();
        let is_noise = BULK.contains(&string(&part["type"])) || part["synthetic"] == true || part["ignored"] == true;
        return Vec::from_iter((ended && !is_noise).then(|| piece(&part, None, &part["time"]["start"])));
    }
    let Some(input) = part["state"].as_object_mut().and_then(|state| state.shift_remove("input")) else {
        return Vec::new();
    };
    let (id, state) = (&part["callID"], &part["state"]);
    let call =
        json!({"type": "tool", "tool": part["tool"], "callID": id, "state": {"status": "running", "input": input}});
    let mut call = piece(&call, Some(format!("call {id} {}", part["tool"])), &state["time"]["start"]);
    call.row["path"] = message["path"].clone();
    match string(&state["status"]) {
        "pending" => Vec::new(),
        "running" => vec![call],
        _ => vec![call, piece(&part, Some(format!("result {id} {}", part["tool"])), &state["time"]["end"])],
    }
}

pub fn parse(origin: &Origin, row: &Value) -> Parsed {
    let part = &row["part"];
    let text = string(&part["text"]).to_owned();
    let bodies = match string(&part["type"]) {
        _ if row["title"].is_string() => vec![Body::Note { kind: NoteKind::Title, text: string(&row["title"]).into() }],
        _ if row["message"].is_object() => ending(origin, &row["message"]),
        "text" if row["role"] == "user" => Vec::from_iter(request(origin, &text, Via::Typed)),
        "text" if row["summary"] == true => vec![Body::Note { kind: NoteKind::Compaction, text }],
        "text" => vec![Body::Reply { text }],
        "reasoning" => vec![Body::Thinking { text }],
        "shell" => vec![Body::Note { kind: NoteKind::Shell, text }],
        "subtask" => Vec::from_iter(request(origin, &format!("/{}", string(&part["command"])), Via::Command)),
        "tool" if part["state"]["status"] == "running" => vec![Body::ToolCall(call(origin, part, &row["path"]))],
        "tool" => result(string(&part["callID"]), string(&part["tool"]), &part["state"]),
        unknown => return Parsed { unknown: Some(unknown.into()), ..Parsed::default() },
    };
    bodies.into()
}

/// Importing moves a session to another directory, while its calls still name files where it took `place`.
fn call(origin: &Origin, part: &Value, place: &Value) -> ToolCall {
    let mut call = OpenCode.call(string(&part["callID"]).into(), string(&part["tool"]).into(), &part["state"]["input"]);
    let has_moved = within(&origin.cwd, string(&place["root"])).is_none();
    for effect in &mut call.effects {
        if let Effect::Read { path } | Effect::Edit { path, .. } = effect
            && let Some(relative) = within(path, string(&place["cwd"])).filter(|_| has_moved)
        {
            *path = relative.into();
        }
    }
    call
}

fn result(id: &str, name: &str, state: &Value) -> Vec<Body> {
    let error = string(&state["error"]);
    let (result, said) = match string(&state["status"]) {
        "error" if REFUSALS.iter().any(|opening| error.trim_start_matches("Error: ").starts_with(opening)) => (
            refused(id),
            error.split_once("with the following feedback: ").map(|(_, said)| (said.into(), Via::Refusal)),
        ),
        "error" => (failed(id, error), None),
        _ if name == "shell" && state["metadata"]["status"] == "running" => {
            (running(id, string(&state["output"])), None)
        }
        _ => {
            let mut answers = String::new();
            flatten(&state["metadata"]["answers"], &mut answers);
            let said = (name == "question" && answers.pop().is_some()).then_some((answers, Via::Answer));
            (exited(id, state["metadata"]["exit"].as_i64().unwrap_or(0), string(&state["output"])), said)
        }
    };
    std::iter::once(result).chain(said.map(|(text, via)| Body::Prompt { text, via })).collect()
}

fn ending(origin: &Origin, message: &Value) -> Vec<Body> {
    let used = &message["tokens"];
    let [input, output, reasoning, cache_read, cache_write] =
        [&used["input"], &used["output"], &used["reasoning"], &used["cache"]["read"], &used["cache"]["write"]]
            .map(count);
    // Older clients count reasoning within the output. The total tells.
    let sum = [input, output, cache_read, cache_write].into_iter().fold(0, u64::saturating_add);
    let output = output.saturating_add(reasoning.min(count(&used["total"]).saturating_sub(sum)));
    let usage = (sum > 0).then(|| {
        let response = Id::of([&origin.session, &origin.thread, &message["time"]["created"].to_string()]);
        let tokens = Tokens { input, output, cache_read, cache_write, ..Tokens::default() };
        usage(response.to_string(), string(&message["modelID"]), tokens)
    });
    let mark = |name| if name == "MessageAbortedError" { Mark::Interrupted } else { Mark::ApiError };
    usage.into_iter().chain(message["error"]["name"].as_str().map(|name| Body::Mark { mark: mark(name) })).collect()
}
