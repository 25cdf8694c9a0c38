//! From a stored event to ours.

use backstory_schemas::event::{Body, Mark, NoteKind, Via};
use backstory_schemas::record::Origin;
use backstory_schemas::usage::{Billing, Tokens};
use serde_json::Value;

use super::Copilot;
use crate::sources::{Parsed, Source, count, exited, failed, items, refused, request, running, string, usage};

/// The `session.` events that tell of the conversation.
pub const OF_THE_SESSION: &[&str] =
    &["session.compaction_complete", "session.context_cleared", "session.error", "session.title_changed"];

/// How the client announces what a hook has added to a result.
const FROM_A_HOOK: &[&str] = &["\n\nTool \"", "\" succeeded. Additional guidance from postToolUse hooks:"];

pub fn parse(origin: &Origin, event: &Value) -> Parsed {
    let data = &event["data"];
    let note = |kind, text: &Value| Vec::from_iter(text.as_str().map(|text| Body::Note { kind, text: text.into() }));
    let bodies = match string(&event["type"]) {
        "user.message" => Vec::from_iter(prompt(origin, data)),
        "assistant.message" => response(data).into_iter().chain(least_total(origin, data)).collect(),
        "assistant.reasoning" => vec![Body::Thinking { text: string(&data["content"]).into() }],
        "tool.execution_complete" => result(data),
        "tool.user_requested" => note(NoteKind::Shell, &data["arguments"]["command"]),
        "abort" => vec![Body::Mark { mark: Mark::Interrupted }],
        "session.error" => vec![Body::Mark { mark: Mark::ApiError }],
        "session.context_cleared" => vec![Body::Mark { mark: Mark::Cleared }],
        "session.compaction_complete" => note(NoteKind::Compaction, &data["summaryContent"]),
        "session.title_changed" => note(NoteKind::Title, &data["title"]),
        "session.usage_record" => {
            let used = &data["usage"];
            let response = format!("{} {}", string(&used["apiCallId"]), string(&event["timestamp"]));
            vec![usage(response, string(&used["model"]), tokens(used))]
        }
        "session.shutdown" => totals(origin, &data["modelMetrics"]),
        unknown => return Parsed { unknown: Some(unknown.into()), ..Parsed::default() },
    };
    bodies.into()
}

/// A message with a source comes from a skill, a schedule or another agent.
fn prompt(origin: &Origin, message: &Value) -> Option<Body> {
    let is_typed = message["source"].as_str().is_none_or(|source| source == "user");
    let via =
        if message["delivery"].as_str().is_none_or(|delivery| delivery == "idle") { Via::Typed } else { Via::Queued };
    let is_said = (is_typed || !origin.thread.is_empty()) && message["isAutopilotContinuation"] != true;
    request(origin, string(&message["content"]), via).filter(|_| is_said)
}

fn response(message: &Value) -> Vec<Body> {
    let text = |field: &str| message[field].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let call = |call: &Value| {
        let name = match (call["mcpServerName"].as_str(), call["mcpToolName"].as_str()) {
            (Some(server), Some(tool)) => format!("mcp__{server}__{tool}"),
            _ => string(&call["name"]).into(),
        };
        Body::ToolCall(Copilot.call(string(&call["toolCallId"]).into(), name, &call["arguments"]))
    };
    let said =
        [text("reasoningText").map(|text| Body::Thinking { text }), text("content").map(|text| Body::Reply { text })];
    said.into_iter().flatten().chain(items(&message["toolRequests"]).iter().map(call)).collect()
}

fn result(result: &Value) -> Vec<Body> {
    let (id, error) = (string(&result["toolCallId"]), &result["error"]);
    if result["success"] == false {
        let message = string(&error["message"]);
        if !["denied", "rejected"].contains(&string(&error["code"])) {
            return vec![failed(id, message)];
        }
        let said = message
            .split_once("User feedback: ")
            .map(|(_, said)| Body::Prompt { text: said.into(), via: Via::Refusal });
        return std::iter::once(refused(id)).chain(said).collect();
    }
    let text = string(&result["result"]["content"]);
    let before_hook = text.rsplit_once(FROM_A_HOOK[1]).and_then(|(before, _)| before.rsplit_once(FROM_A_HOOK[0]));
    let text = before_hook.map_or(text, |(output, _)| output);
    if result["toolTelemetry"]["properties"]["outcome"] == "answered"
        && let Some(answer) = text.strip_prefix("User selected: ").or(text.strip_prefix("User responded: "))
    {
        return vec![exited(id, 0, ""), Body::Prompt { text: answer.into(), via: Via::Answer }];
    }
    // A command that failed is a call that succeeded. Its last line is like `<exited with exit code 3>`.
    let (output, last) = text.rsplit_once('\n').unwrap_or(("", text));
    if last.starts_with("<command started") || (last.starts_with("<command with") && last.contains("still running")) {
        return vec![running(id, output)];
    }
    let code =
        last.strip_prefix('<').and_then(|last| last.strip_suffix('>')?.rsplit_once(" with exit code ")?.1.parse().ok());
    vec![code.map_or_else(|| exited(id, 0, text), |code| exited(id, code, output))]
}

/// The input includes the cache.
fn tokens(used: &Value) -> Tokens {
    let (cache_read, cache_write) = (count(&used["cacheReadTokens"]), count(&used["cacheWriteTokens"]));
    let input = count(&used["inputTokens"]).saturating_sub(cache_read).saturating_sub(cache_write);
    Tokens { input, output: count(&used["outputTokens"]), cache_read, cache_write, ..Tokens::default() }
}

/// Stands for the total until the client exits, so that a session that never did is shown as incomplete and not as free.
fn least_total(origin: &Origin, message: &Value) -> Option<Body> {
    let (model, output) = (message["model"].as_str()?, message["outputTokens"].as_u64()?);
    Some(Body::Usage {
        response: format!("{} {model}", origin.session),
        model: model.into(),
        tokens: Tokens { output, ..Tokens::default() },
        billing: Billing { partial: true, ..Billing::default() },
    })
}

/// Older clients record usage only as they exit, as each model's total so far.
fn totals(origin: &Origin, by_model: &Value) -> Vec<Body> {
    let total = |(model, metrics): (&String, &Value)| Body::Usage {
        response: format!("{} {model}", origin.session),
        model: model.clone(),
        tokens: tokens(&metrics["usage"]),
        billing: Billing { sum_of: Some(count(&metrics["requests"]["count"])), ..Billing::default() },
    };
    by_model.as_object().into_iter().flatten().map(total).collect()
}
