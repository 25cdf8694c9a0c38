//! Copilot CLI's hooks. Registered under Claude Code's names for events, they get nearly its payloads.

use backstory_schemas::moment::{Answer, Moment, Stage};
use serde_json::{Value, json};

use super::{Payload, output};

pub(super) fn moment(mut payload: Payload) -> Option<Moment> {
    let stage = match payload.hook_event_name.as_str() {
        // A subagent's first prompt is its parent's words, and the one moment at which it starts.
        "UserPromptSubmit" if payload.agent_id.is_some() => Stage::SessionStart { resumed: false },
        "PostToolUse" => {
            let output = output(&payload.tool_result["text_result_for_llm"]);
            // A command that failed is a call that succeeded.
            let code = output.strip_suffix('>').and_then(|output| output.rsplit_once(" with exit code "));
            let failed = code.is_some_and(|(_, code)| code != "0");
            Stage::AfterTool {
                tool: std::mem::take(&mut payload.tool_name),
                input: payload.tool_input.take(),
                output,
                failed,
            }
        }
        _ => payload.stage()?,
    };
    if let Some(parent) = payload.parent_agent_id.take() {
        payload.session_id = parent;
    }
    Some(payload.moment("copilot", stage))
}

pub(super) fn write(event: &str, answer: Answer) -> Option<Value> {
    match answer.deny.filter(|_| event == "PreToolUse") {
        Some(reason) => Some(json!({"permissionDecision": "deny", "permissionDecisionReason": reason})),
        None => answer.context.map(|context| json!({"additionalContext": context})),
    }
}
