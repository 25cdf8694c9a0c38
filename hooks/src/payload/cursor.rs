//! Cursor's hooks. It also runs those in Claude Code's settings, with these same payloads.

use backstory_schemas::moment::{Answer, Moment, Stage};
use serde_json::{Value, json};

use super::{Payload, output};

pub(super) fn moment(mut payload: Payload) -> Option<Moment> {
    let (tool, input) = (std::mem::take(&mut payload.tool_name), payload.tool_input.take());
    let stage = match payload.hook_event_name.as_str() {
        "sessionStart" => Stage::SessionStart { resumed: false },
        "preToolUse" => Stage::BeforeTool { tool, input, thinking: None },
        "postToolUse" => {
            // The result is JSON in a string.
            let result: Value = payload.tool_output.as_str().and_then(|json| json.parse().ok()).unwrap_or_default();
            let text = result.get("output").unwrap_or(if result.is_object() { &result } else { &payload.tool_output });
            let failed = result["exitCode"].as_i64().is_some_and(|code| code != 0);
            Stage::AfterTool { tool, input, output: output(text), failed }
        }
        "sessionEnd" => Stage::SessionEnd,
        _ => return None,
    };
    payload.session_id = std::mem::take(&mut payload.conversation_id);
    if payload.cwd.is_empty() {
        payload.cwd = payload.workspace_roots.first()?.clone();
    }
    Some(payload.moment("cursor", stage))
}

pub(super) fn write(event: &str, answer: Answer) -> Option<Value> {
    if event == "preToolUse" {
        return answer
            .deny
            .map(|reason| json!({"permission": "deny", "user_message": reason, "agent_message": reason}));
    }
    Some(answer.context.map_or(json!({}), |context| json!({"additional_context": context})))
}
