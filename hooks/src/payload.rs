//! Claude Code's hook payloads and output, which Codex shares.

use backstory_schemas::moment::{Answer, Moment, Stage};
use backstory_schemas::text::{head, tail};
use serde::Deserialize;
use serde_json::{Value, json};

/// Errors show at the start or the end of a tool's output.
const OUTPUT_END_BYTES: usize = 4000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    hook_event_name: String,
    session_id: String,
    cwd: String,
    transcript_path: Option<String>,
    agent_id: Option<String>,
    permission_mode: Option<String>,
    source: Option<String>,
    prompt: String,
    tool_name: String,
    tool_input: Value,
    tool_response: Value,
    error: Value,
}

/// The event's name and its moment; none for an event at which memory has nothing to do.
pub fn read(agent: &str, input: &str) -> serde_json::Result<Option<(String, Moment)>> {
    let payload: Payload = serde_json::from_str(input)?;
    let (tool, input) = (payload.tool_name, payload.tool_input);
    let stage = match payload.hook_event_name.as_str() {
        "SessionStart" | "SubagentStart" => {
            Stage::SessionStart { resumed: matches!(payload.source.as_deref(), Some("resume" | "fork")) }
        }
        // A background task reports through this hook too.
        "UserPromptSubmit" if !payload.prompt.trim_start().starts_with("<task-notification") => {
            Stage::Prompt { prompt: payload.prompt }
        }
        "PreToolUse" => Stage::BeforeTool { tool, input, thinking: None },
        "PostToolUse" => Stage::AfterTool { tool, input, output: output(&payload.tool_response), failed: false },
        "PostToolUseFailure" => Stage::AfterTool { tool, input, output: output(&payload.error), failed: true },
        "SessionEnd" => Stage::SessionEnd,
        _ => return Ok(None),
    };
    let moment = Moment {
        subagent: payload.agent_id,
        transcript: payload.transcript_path,
        planning: payload.permission_mode.as_deref() == Some("plan"),
        ..Moment::new(agent, &payload.session_id, &payload.cwd, stage)
    };
    Ok(Some((payload.hook_event_name, moment)))
}

fn output(response: &Value) -> String {
    let parts = [response, &response["stdout"], &response["stderr"]];
    let text = parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join("\n");
    if text.len() <= 2 * OUTPUT_END_BYTES {
        return text;
    }
    format!("{}\n{}", head(&text, OUTPUT_END_BYTES), tail(&text, OUTPUT_END_BYTES))
}

/// It never holds an approval, which would skip the user's permission prompt, nor a null, which voids it all.
pub fn write(event: &str, answer: Answer) -> Option<Value> {
    let mut output = json!({});
    if let Some(reason) = answer.deny.filter(|_| event == "PreToolUse") {
        output["hookSpecificOutput"] =
            json!({"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": reason});
    } else if let Some(context) = answer.context {
        output["hookSpecificOutput"] = json!({"hookEventName": event, "additionalContext": context});
    }
    if let Some(notice) = answer.notice {
        output["systemMessage"] = notice.into();
    }
    Some(output).filter(|output| *output != json!({}))
}
