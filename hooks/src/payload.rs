//! Claude Code's hook payloads and output, which Codex shares, and Gemini CLI but for some names.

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
        // Run without a terminal, Gemini CLI puts the answer to the session's start before the prompt.
        "BeforeAgent" => {
            let ours =
                payload.prompt.strip_prefix("<hook_context>").and_then(|rest| rest.split_once("</hook_context>"));
            Stage::Prompt { prompt: ours.map_or(payload.prompt.as_str(), |(_, typed)| typed.trim_start()).into() }
        }
        "AfterTool" => {
            let output = output(&payload.tool_response["llmContent"]);
            // A command that failed is a call that succeeded.
            let exited =
                tool == "run_shell_command" && output.contains("\nExit Code: ") && !output.contains("\nExit Code: 0");
            Stage::AfterTool { failed: exited || payload.tool_response["error"].is_object(), tool, input, output }
        }
        "PreToolUse" | "BeforeTool" => Stage::BeforeTool { tool, input, thinking: None },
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
    if let Some(reason) = answer.deny.as_ref().filter(|_| event == "BeforeTool") {
        output = json!({"decision": "deny", "reason": reason});
    } else if let Some(reason) = answer.deny.filter(|_| event == "PreToolUse") {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn geminis_events_are_the_same_moments() {
        let after = |output: &str, failed| Stage::AfterTool {
            tool: "run_shell_command".into(),
            input: Value::Null,
            output: output.into(),
            failed,
        };
        let ran = |response| json!({"hook_event_name": "AfterTool", "tool_name": "run_shell_command", "tool_response": response});
        for (payload, expected) in [
            (
                json!({"hook_event_name": "BeforeAgent", "prompt": "<hook_context>memory</hook_context>\n\nfix it"}),
                Stage::Prompt { prompt: "fix it".into() },
            ),
            (ran(json!({"llmContent": "Output: fine"})), after("Output: fine", false)),
            (ran(json!({"llmContent": "Output: no\nExit Code: 2"})), after("Output: no\nExit Code: 2", true)),
            (ran(json!({"llmContent": "no", "error": {}})), after("no", true)),
        ] {
            assert_eq!(read("gemini", &payload.to_string()).unwrap().unwrap().1.stage, expected, "{payload}");
        }
    }

    #[test]
    fn a_call_is_denied_in_each_clients_words_and_only_before_it_runs() {
        let denial = |event| write(event, Answer { deny: Some("no".into()), ..Answer::default() });
        assert_eq!(denial("BeforeTool"), Some(json!({"decision": "deny", "reason": "no"})));
        assert_eq!(denial("PreToolUse").unwrap()["hookSpecificOutput"]["permissionDecision"], "deny");
        assert_eq!(denial("AfterTool"), None);
    }
}
