//! GitHub Copilot CLI: `<home>/session-state/<session>/events.jsonl`, with its subagents' events among them.

mod rows;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use backstory_schemas::event::Effect;
use backstory_schemas::hash;
use backstory_schemas::record::Origin;
use serde::Deserialize;
use serde_json::Value;

use super::codex::patch;
use super::{Environment, Parsed, Source, string};
use crate::capture::Intake;
use crate::redact::Trim::{self, Drop, Except, Keep, Only};

pub struct Copilot;

/// What tells an event from others, and where it belongs.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    r#type: &'a str,
    id: &'a str,
    timestamp: Option<&'a str>,
    agent_id: Option<&'a str>,
    #[serde(borrow)]
    data: &'a serde_json::value::RawValue,
}

/// Older clients tell a subagent's events only by the call that started it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Delegation {
    parent_tool_call_id: Option<String>,
}

const USAGE: Trim = Only(&[
    ("model", Keep),
    ("apiCallId", Keep),
    ("inputTokens", Keep),
    ("outputTokens", Keep),
    ("cacheReadTokens", Keep),
    ("cacheWriteTokens", Keep),
]);
const DATA: Trim = Except(&[
    // The prompt again, with what the client and hooks add to it.
    ("transformedContent", Drop),
    ("attachments", Drop),
    ("encryptedContent", Drop),
    ("reasoningOpaque", Drop),
    ("reasoningBlocks", Drop),
    ("responsesReasoning", Drop),
    ("toolTelemetry", Only(&[("properties", Only(&[("outcome", Keep)]))])),
    ("result", Only(&[("content", Keep)])),
    ("usage", USAGE),
]);
const EVENT: Trim = Only(&[("type", Keep), ("timestamp", Keep), ("data", DATA)]);
const COUNTED_MESSAGE: Trim =
    Only(&[("type", Keep), ("data", Only(&[("content", Keep), ("reasoningText", Keep), ("toolRequests", Keep)]))]);
const SHUTDOWN: Trim = Only(&[("type", Keep), ("data", Only(&[("modelMetrics", Keep)]))]);

/// How the types of events open that repeat others or report on the client's own machinery.
const BULK: &[&str] = &[
    "assistant.fusion",
    "assistant.turn_",
    "external_tool.",
    "hook.",
    "human_response.",
    "mcp.",
    "permission.",
    "session.",
    "skill.",
    "subagent.",
    "system.",
    "tool.execution_start",
    "tool_search.",
];

impl Source for Copilot {
    fn agent(&self) -> &'static str {
        "copilot"
    }

    fn roots(&self, home: &Path, variable: Environment) -> Vec<PathBuf> {
        vec![variable("COPILOT_HOME").unwrap_or_else(|| home.join(".copilot")).join("session-state")]
    }

    fn place_of(&self, root: &Path, session: &str) -> Option<PathBuf> {
        Some(root.join(backstory_schemas::text::file_name(session)).join("events.jsonl"))
    }

    fn depth(&self) -> usize {
        2
    }

    /// The first clients wrote `session-state/<session>.jsonl`.
    fn is_transcript(&self, path: &Path) -> bool {
        let is_flat = path.parent().is_some_and(|folder| folder.ends_with("session-state"));
        path.ends_with("events.jsonl") || (is_flat && path.extension().is_some_and(|form| form == "jsonl"))
    }

    fn keep(&self, record: &str, intake: &mut Intake) -> Result<()> {
        let event: Envelope = serde_json::from_str(record).ok().context("it is not an event of a session")?;
        let position = &mut intake.position;
        position.time = event.timestamp.and_then(|time| time.parse().ok()).or(position.time);
        if position.origin.session.is_empty() {
            let path = Path::new(&position.origin.transcript);
            let name =
                if path.ends_with("events.jsonl") { path.parent().and_then(Path::file_name) } else { path.file_stem() };
            position.origin.session = name.unwrap_or_default().to_string_lossy().into();
        }
        let has_usage_records = position.state == true;
        let trim = match event.r#type {
            "session.start" | "session.resume" | "session.context_changed" => {
                let data: Value = serde_json::from_str(event.data.get())?;
                let context = data.get("context").unwrap_or(&data);
                if let Some(cwd) = context["cwd"].as_str() {
                    (position.origin.cwd, position.origin.branch) = (cwd.into(), string(&context["branch"]).into());
                }
                return Ok(());
            }
            "session.usage_record" => {
                position.state = true.into();
                &EVENT
            }
            "session.shutdown" if !has_usage_records => &SHUTDOWN,
            "assistant.message" if has_usage_records => &COUNTED_MESSAGE,
            kind if rows::OF_THE_SESSION.contains(&kind) => &EVENT,
            kind if BULK.iter().any(|opening| kind.starts_with(opening)) => return Ok(()),
            _ => &EVENT,
        };
        let delegation = || serde_json::from_str::<Delegation>(event.data.get()).ok()?.parent_tool_call_id;
        position.origin.thread = event.agent_id.map(Into::into).or_else(delegation).unwrap_or_default();
        // A fork copies events with their ids.
        intake.keep(
            hash(["copilot", event.id, event.timestamp.unwrap_or_default()]),
            intake.redactor.json(record, trim)?.0,
        );
        Ok(())
    }

    fn parse(&self, origin: &Origin, row: &str) -> Result<Parsed> {
        Ok(rows::parse(origin, &serde_json::from_str(row)?))
    }

    /// Hooks give the tools Claude Code's names, but their own input.
    fn effects(&self, tool: &str, input: &Value) -> Vec<Effect> {
        let text = |field: &str| string(&input[field]).to_owned();
        let path = input["path"].as_str().map(str::to_owned);
        let patch_text = input.as_str().or(input["input"].as_str()).or(input["patch"].as_str());
        let tool = if tool == "str_replace_editor" { string(&input["command"]) } else { tool };
        let effect = match tool {
            "apply_patch" | "Edit" if patch_text.is_some() => return patch::edits(patch_text.unwrap_or_default()),
            "view" | "Read" => path.map(|path| Effect::Read { path }),
            "create" | "Write" => path.map(|path| Effect::Edit { path, old: String::new(), new: text("file_text") }),
            "edit" | "str_replace" | "Edit" => {
                path.map(|path| Effect::Edit { path, old: text("old_str"), new: text("new_str") })
            }
            "bash" | "powershell" | "Bash" => Some(Effect::Run { command: text("command") }),
            "grep" | "rg" | "glob" | "Grep" | "Glob" => Some(Effect::Search { pattern: text("pattern") }),
            "ask_user" | "AskUserQuestion" => Some(Effect::Ask),
            "exit_plan_mode" => Some(Effect::Plan { text: text("summary") }),
            _ => None,
        };
        effect.into_iter().collect()
    }

    fn resume(&self, session: &str) -> Vec<String> {
        vec!["copilot".into(), format!("--resume={session}")]
    }
}
