//! From a stored row to events.

use backstory_schemas::Id;
use backstory_schemas::event::{Body, Mark, NoteKind, Via};
use backstory_schemas::record::Origin;
use backstory_schemas::usage::{Billing, Tokens};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::Codex;
use crate::sources::{
    Parsed, Source, WITHDRAWAL, count, exited, failed, flatten, invalid, items, refused, request, running, string,
    withdrawal,
};

/// How the client's own messages in the user's role open, where it does not label them.
const FROM_THE_CLIENT: &[&str] = &[
    "# AGENTS.md instructions",
    "<environment_context>",
    "<goal_context>",
    "<hook_prompt",
    "<image>",
    "<image name=",
    "</image>",
    "<recommended_plugins>",
    "<skill>",
    "<subagent_notification>",
    "<turn_aborted>",
    "<user_action>",
    "<user_instructions>",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec",
];
const REFUSALS: &[&str] = &["rejected by user", "aborted by user", "blocked by PreToolUse hook"];
const SLIPS: &[&str] = &["apply_patch verification failed", "failed to parse function arguments", "unsupported call"];
const FAILURES: &[&str] = &["exec_command failed", "execution error", "failed ", "write_stdin failed"];

/// Follows the model's name in an origin.
pub const IN_FAST_MODE: &str = " (fast)";
/// The type of the row that is stored after a prompt that `codex exec` was given.
pub const PROGRAMMATIC: &str = "programmatic";

/// Tools whose input the user is shown as the model's own words.
const MESSAGES_TO_THE_USER: &[&str] = &["send_message_to_user_async", "send_user_message_async"];

/// Kinds of row that hold nothing to read.
const SILENT: &[&str] = &[
    "additional_tools",
    "agent_message",
    "compaction",
    "context_compaction",
    "image_generation_call",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
    "tool_search_call",
];

pub fn parse(origin: &Origin, row: &Value) -> Parsed {
    let payload = &row["payload"];
    let wrapped = row["type"] == "response_item" || row["type"] == "event_msg";
    let kind = string(if wrapped { &payload["type"] } else { &row["type"] });
    let id = payload["call_id"].as_str().unwrap_or(string(&payload["id"]));
    let call = |name: &str, input: &Value| vec![Body::ToolCall(Codex.call(id.into(), name.into(), input))];
    let note =
        |kind, text: &Value| text.as_str().map(|text| Body::Note { kind, text: text.into() }).into_iter().collect();
    let bodies = match kind {
        "message" if payload["role"] == "assistant" => vec![Body::Reply { text: text(&payload["content"]) }],
        "message" if payload["role"] == "user" => user(origin, payload).into_iter().collect(),
        "message" => Vec::new(),
        "reasoning" => {
            let whole = text(&payload["content"]);
            vec![Body::Thinking { text: if whole.is_empty() { text(&payload["summary"]) } else { whole } }]
        }
        "function_call" if MESSAGES_TO_THE_USER.contains(&string(&payload["name"])) => {
            vec![Body::Reply { text: text(&payload["arguments"]) }]
        }
        "function_call" => call(&tool_name(payload), &payload["arguments"]),
        "custom_tool_call" => call(&tool_name(payload), &payload["input"]),
        "local_shell_call" => call("local_shell", &payload["action"]),
        "web_search_call" => call("web_search", &payload["action"]),
        "function_call_output" | "custom_tool_call_output" => result(id, &payload["output"]),
        "item_completed" => {
            scripted(string(&payload["item"]["id"]), string(&payload["item"]["type"]), &payload["item"])
        }
        "patch_apply_end" => scripted(id, "FileChange", payload),
        "token_count" => {
            vec![usage(origin, payload, &payload["info"]["last_token_usage"], &payload["info"]["total_token_usage"])]
        }
        "token_usage_record" => vec![usage(origin, payload, &payload["usage"], &payload["thread_token_usage"])],
        "turn_aborted" => vec![Body::Mark { mark: Mark::Interrupted }],
        "error" => vec![Body::Mark { mark: Mark::ApiError }],
        "compacted" => note(NoteKind::Compaction, &payload["message"]),
        "thread_name_updated" => note(NoteKind::Title, &payload["thread_name"]),
        PROGRAMMATIC => vec![Body::Mark { mark: Mark::Programmatic }],
        WITHDRAWAL => Vec::from_iter(withdrawal(row)),
        _ if SILENT.contains(&kind) => Vec::new(),
        _ => return Parsed { unknown: Some(kind.into()), ..Parsed::default() },
    };
    bodies.into()
}

/// The text of a string, of a list of blocks, or of JSON that was decoded.
fn text(content: &Value) -> String {
    let mut text = String::new();
    match content {
        Value::Array(blocks) => blocks.iter().for_each(|block| {
            flatten(if block["type"].is_string() { &block["text"] } else { block }, &mut text);
        }),
        other => flatten(other, &mut text),
    }
    text.pop();
    text
}

fn tool_name(call: &Value) -> String {
    match string(&call["namespace"]) {
        server if server.starts_with("mcp__") => format!("{}__{}", server.trim_end_matches('_'), string(&call["name"])),
        _ => string(&call["name"]).into(),
    }
}

fn user(origin: &Origin, message: &Value) -> Option<Body> {
    let kinds = &message["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
    let mut typed = Vec::new();
    for (index, block) in items(&message["content"]).iter().enumerate() {
        let text = string(&block["text"]).trim();
        if let Some(command) = text.strip_prefix("<user_shell_command>") {
            let text = command.trim_end_matches("</user_shell_command>").trim().into();
            return Some(Body::Note { kind: NoteKind::Shell, text });
        }
        let labelled = kinds[index].as_str().is_some_and(|kind| kind != "unknown" && !kind.starts_with("user."));
        if !labelled && !text.is_empty() && !FROM_THE_CLIENT.iter().any(|opening| text.starts_with(opening)) {
            // The editor's extension puts the open files first.
            typed.push(text.split_once("## My request for Codex:").map_or(text, |(_, request)| request));
        }
    }
    request(origin, &typed.join("\n"), Via::Typed)
}

fn result(call: &str, output: &Value) -> Vec<Body> {
    if let Some(code) = output["metadata"]["exit_code"].as_i64() {
        return vec![exited(call, code, string(&output["output"]))];
    }
    // All that a message to the user is answered with.
    if *output == json!({"accepted": true}) {
        return Vec::new();
    }
    if let Some(answers) = output["answers"].as_object() {
        let text = answers.values().map(text).collect::<Vec<_>>().join("\n");
        return vec![exited(call, 0, ""), Body::Prompt { text, via: Via::Answer }];
    }
    let text = text(output);
    let heading = text.split_once("\nOutput:\n").filter(|(heading, _)| heading.contains("Wall time"));
    let opening = text.lines().next().unwrap_or_default();
    vec![match heading {
        Some((heading, output)) if heading.starts_with("Script failed") => failed(call, output),
        Some((heading, output)) if heading.starts_with("Script running") || heading.contains("\nProcess running") => {
            running(call, output)
        }
        Some((heading, output)) => {
            let code = |line: &str| {
                line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code "))?.parse().ok()
            };
            exited(call, heading.lines().rev().find_map(code).unwrap_or(0), output)
        }
        None if REFUSALS.iter().any(|refusal| opening.contains(refusal)) => refused(call),
        None if SLIPS.iter().any(|slip| opening.starts_with(slip)) => invalid(call, &text),
        None if FAILURES.iter().any(|failure| opening.starts_with(failure)) => failed(call, &text),
        None => exited(call, 0, &text),
    }]
}

pub fn is_from_a_script(call: &str) -> bool {
    call.starts_with("exec-") || call.starts_with("code-mode")
}

/// Newer models call tools from a script, and such a call is recorded only as the event of its end.
fn scripted(id: &str, kind: &str, item: &Value) -> Vec<Body> {
    if !is_from_a_script(id) {
        return Vec::new();
    }
    let (name, input, output) = match kind {
        "CommandExecution" => {
            let cwd = string(&item["cwd"]);
            let workdir =
                cwd.strip_prefix("file://").map_or(cwd.into(), |path| percent_decode_str(path).decode_utf8_lossy());
            let input = json!({"cmd": super::script(&item["command"]), "workdir": workdir});
            ("exec_command".into(), input, text(&item["aggregated_output"]))
        }
        "FileChange" => {
            ("apply_patch".into(), json!({"changes": item["changes"]}), text(&item["stdout"]) + &text(&item["stderr"]))
        }
        "McpToolCall" => {
            let name = format!("mcp__{}__{}", string(&item["server"]), string(&item["tool"]));
            (name, item["arguments"].clone(), text(&item["result"]["content"]) + &text(&item["error"]))
        }
        _ => return Vec::new(),
    };
    let result = match (string(&item["status"]), item["exit_code"].as_i64()) {
        ("declined", _) => refused(id),
        ("failed", None) => failed(id, &output),
        (_, code) => exited(id, code.unwrap_or(0), &output),
    };
    vec![Body::ToolCall(Codex.call(id.into(), name, &input)), result]
}

/// Codex counts the cache within the input, and reasoning within the output.
fn usage(origin: &Origin, report: &Value, used: &Value, so_far: &Value) -> Body {
    let (cache_read, cache_write) = (count(&used["cached_input_tokens"]), count(&used["cache_write_input_tokens"]));
    let input = count(&used["input_tokens"]).saturating_sub(cache_read).saturating_sub(cache_write);
    // The thread's running totals tell responses apart, and stay the same however the row is spelled.
    let counts =
        [used, so_far].map(|counts| ["input_tokens", "output_tokens", "total_tokens"].map(|of| count(&counts[of])));
    let identity = [&origin.session, &origin.thread, string(&report["response_id"]), string(&report["turn_id"])];
    Body::Usage {
        response: Id::of(identity.into_iter().chain([format!("{counts:?}").as_str()])).to_string(),
        model: report["model"].as_str().unwrap_or(origin.model.trim_end_matches(IN_FAST_MODE)).into(),
        tokens: Tokens { input, output: count(&used["output_tokens"]), cache_read, cache_write, ..Tokens::default() },
        billing: Billing { fast: origin.model.ends_with(IN_FAST_MODE), ..Billing::default() },
    }
}
