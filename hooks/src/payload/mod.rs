//! Claude Code's hook payloads and output, which Codex shares, and Gemini CLI but for some names.

mod copilot;
mod cursor;

use std::sync::atomic::{AtomicBool, Ordering};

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
    // Copilot CLI's own.
    parent_agent_id: Option<String>,
    tool_result: Value,
    // Cursor's own.
    cursor_version: Option<String>,
    conversation_id: String,
    workspace_roots: Vec<String>,
    tool_output: Value,
}

/// An event, as the agent that must understand the answer names it.
#[derive(Debug)]
pub enum Event {
    Claude(String),
    Copilot(String),
    Cursor(String),
}

/// The status to exit with when there is nothing to print. Cursor blocks a call whose hook succeeds without a verdict,
/// and its only verdict that lets the call run is an approval. It goes on as usual after a hook that fails.
pub fn silent_status() -> i32 {
    let is_registered_with_cursor = std::env::args().next_back().is_some_and(|agent| agent == "cursor");
    (is_registered_with_cursor || IS_CALLED_BY_CURSOR.load(Ordering::Relaxed)).into()
}

static IS_CALLED_BY_CURSOR: AtomicBool = AtomicBool::new(false);

/// The event and its moment; none for an event at which memory has nothing to do.
pub fn read(agent: &str, input: &str) -> serde_json::Result<Option<(Event, Moment)>> {
    let mut payload: Payload = serde_json::from_str(input)?;
    let name = payload.hook_event_name.clone();
    IS_CALLED_BY_CURSOR.store(payload.cursor_version.is_some(), Ordering::Relaxed);
    Ok(match agent {
        "copilot" => copilot::moment(payload).map(|moment| (Event::Copilot(name), moment)),
        "cursor" => cursor::moment(payload).map(|moment| (Event::Cursor(name), moment)),
        // Cursor is running Claude Code's hooks, besides its own.
        _ if payload.cursor_version.is_some() => None,
        _ => payload.stage().map(|stage| (Event::Claude(name), payload.moment(agent, stage))),
    })
}

impl Payload {
    fn stage(&mut self) -> Option<Stage> {
        let (tool, input) = (std::mem::take(&mut self.tool_name), self.tool_input.take());
        Some(match self.hook_event_name.as_str() {
            "SessionStart" | "SubagentStart" => {
                Stage::SessionStart { resumed: matches!(self.source.as_deref(), Some("resume" | "fork")) }
            }
            // A background task reports through this hook too.
            "UserPromptSubmit" if !self.prompt.trim_start().starts_with("<task-notification") => {
                Stage::Prompt { prompt: std::mem::take(&mut self.prompt) }
            }
            // Run without a terminal, Gemini CLI puts the answer to the session's start before the prompt.
            "BeforeAgent" => {
                let ours =
                    self.prompt.strip_prefix("<hook_context>").and_then(|rest| rest.split_once("</hook_context>"));
                Stage::Prompt { prompt: ours.map_or(self.prompt.as_str(), |(_, typed)| typed.trim_start()).into() }
            }
            "AfterTool" => {
                let output = output(&self.tool_response["llmContent"]);
                // A command that failed is a call that succeeded.
                let exited = tool == "run_shell_command"
                    && output.contains("\nExit Code: ")
                    && !output.contains("\nExit Code: 0");
                Stage::AfterTool { failed: exited || self.tool_response["error"].is_object(), tool, input, output }
            }
            "PreToolUse" | "BeforeTool" => Stage::BeforeTool { tool, input, thinking: None },
            "PostToolUse" => Stage::AfterTool { tool, input, output: output(&self.tool_response), failed: false },
            "PostToolUseFailure" => Stage::AfterTool { tool, input, output: output(&self.error), failed: true },
            "SessionEnd" => Stage::SessionEnd,
            _ => return None,
        })
    }

    fn moment(self, agent: &str, stage: Stage) -> Moment {
        Moment {
            subagent: self.agent_id,
            transcript: self.transcript_path,
            planning: self.permission_mode.as_deref() == Some("plan"),
            ..Moment::new(agent, &self.session_id, &self.cwd, stage)
        }
    }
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
pub fn write(event: &Event, answer: Answer) -> Option<Value> {
    let event = match event {
        Event::Claude(event) => event,
        Event::Copilot(event) => return copilot::write(event, answer),
        Event::Cursor(event) => return cursor::write(event, answer),
    };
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
        let denial =
            |event: &str| write(&Event::Claude(event.into()), Answer { deny: Some("no".into()), ..Answer::default() });
        assert_eq!(denial("BeforeTool"), Some(json!({"decision": "deny", "reason": "no"})));
        assert_eq!(denial("PreToolUse").unwrap()["hookSpecificOutput"]["permissionDecision"], "deny");
        assert_eq!(denial("AfterTool"), None);
    }
}
