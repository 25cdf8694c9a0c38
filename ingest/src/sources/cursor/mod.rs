//! Cursor, the editor and the command line: `~/.cursor/projects/<folder>/agent-transcripts/<id>/<id>.jsonl`, with
//! subagents in `subagents/` beside it.
//!
//! Its rows have no ids, no tool results and no usage, and only a prompt has a time, to the minute.

mod clock;
mod directory;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use backstory_schemas::event::{Body, Effect, Mark, Via};
use backstory_schemas::record::Origin;
use backstory_schemas::{Id, hash};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::codex::patch;
use super::{Environment, Parsed, Source, between, items, note_branch, request, string};
use crate::capture::Intake;
use crate::redact::Trim::{self, Drop, Except};

pub struct Cursor;

const TRANSCRIPTS: &str = "agent-transcripts";
const ROW: Trim = Except(&[("message", Except(&[("content", Except(&[("source", Drop), ("data", Drop)]))]))]);

/// What Cursor leaves in the place of the model's reasoning.
const WITHHELD: &str = "[REDACTED]";

/// Where in the conversation the next row stands. Cursor writes the file anew as it grows, so that names a row.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Place {
    /// A hash of the prompts so far. It changes when the user edits one and the conversation goes on from there.
    prompts: u64,
    rows_in_turn: u64,
}

impl Source for Cursor {
    fn agent(&self) -> &'static str {
        "cursor"
    }

    fn roots(&self, home: &Path, variable: Environment) -> Vec<PathBuf> {
        vec![variable("CURSOR_DATA_DIR").unwrap_or_else(|| home.join(".cursor")).join("projects")]
    }

    fn root_of(&self, transcript: &Path) -> Option<PathBuf> {
        Some(directory::project_folder(transcript)?.parent().filter(|root| root.is_absolute())?.into())
    }

    fn depth(&self) -> usize {
        5
    }

    fn is_transcript(&self, path: &Path) -> bool {
        path.extension().is_some_and(|form| form == "jsonl") && directory::project_folder(path).is_some()
    }

    /// Its first releases with transcripts wrote them as plain text.
    fn resembles_transcript(&self, path: &Path) -> bool {
        directory::project_folder(path).is_some() && !path.ends_with(".DS_Store")
    }

    fn keep(&self, record: &str, intake: &mut Intake) -> Result<()> {
        let mut row: Value = serde_json::from_str(record)?;
        ensure!(row["role"].is_string() || (row["type"].is_string() && !intake.salvaged), "it is not a row of a chat");
        let position = &mut intake.position;
        if position.origin.session.is_empty() {
            open(&mut position.origin);
        }
        // The end of a turn stands last in the file, and is taken out again when the next turn begins.
        if row["type"] == "turn_ended" && row["status"] == "success" {
            return Ok(());
        }
        let mut place = Place::deserialize(&position.state).unwrap_or_default();
        let text = text(&row);
        if row["role"] == "user" {
            place = Place { prompts: hash([&place.prompts.to_le_bytes(), text.as_bytes()]), rows_in_turn: 0 };
        }
        let stated = between(&text, "<timestamp>", "</timestamp>").filter(|_| row["role"] == "user");
        let time = clock::next(position.time, stated, Path::new(&position.origin.transcript));
        position.time = Some(time);
        note_branch(&mut position.origin, time);
        let Origin { session, thread, .. } = &position.origin;
        let slot = format!("{} {} {}", place.prompts, place.rows_in_turn, row["role"].is_string());
        let key = hash(["cursor", session, thread, &slot]);
        place.rows_in_turn += u64::from(row["role"].is_string());
        position.state = serde_json::to_value(place)?;
        row["id"] = Id::from_bits(key).to_string().into();
        intake.keep(key, intake.redactor.json(&row.to_string(), &ROW)?.0);
        Ok(())
    }

    fn parse(&self, origin: &Origin, row: &str) -> Result<Parsed> {
        let row: Value = serde_json::from_str(row)?;
        let bodies = match row["role"].as_str().unwrap_or(string(&row["type"])) {
            "user" => Vec::from_iter(request(origin, typed(&text(&row)), Via::Typed)),
            "assistant" => response(&row),
            "turn_ended" if row["status"] == "aborted" => vec![Body::Mark { mark: Mark::Interrupted }],
            "turn_ended" => vec![Body::Mark { mark: Mark::ApiError }],
            unknown => return Ok(Parsed { unknown: Some(unknown.into()), ..Parsed::default() }),
        };
        Ok(bodies.into())
    }

    /// Hooks give a file as `file_path`, and call every edit `Write`.
    fn effects(&self, tool: &str, input: &Value) -> Vec<Effect> {
        let text = |fields: &[&str]| fields.iter().find_map(|field| input[field].as_str()).map(str::to_owned);
        let path = text(&["path", "file_path", "target_notebook"]);
        let effect = match tool {
            "Read" | "ReadFile" => path.map(|path| Effect::Read { path }),
            "Write" | "StrReplace" | "EditNotebook" | "Delete" => path.map(|path| Effect::Edit {
                path,
                old: text(&["old_string"]).unwrap_or_default(),
                new: text(&["new_string", "contents", "content"]).unwrap_or_default(),
            }),
            "ApplyPatch" => return patch::edits(input.as_str().unwrap_or(string(&input["patch"]))),
            "Shell" => text(&["command"]).map(|command| Effect::Run { command }),
            "Grep" | "Glob" | "rg" => text(&["pattern", "glob_pattern"]).map(|pattern| Effect::Search { pattern }),
            "AskQuestion" => Some(Effect::Ask),
            "CreatePlan" => text(&["plan"]).map(|text| Effect::Plan { text }),
            _ => None,
        };
        effect.into_iter().collect()
    }

    fn resume(&self, session: &str) -> Vec<String> {
        ["cursor-agent", "--resume", session].map(Into::into).into()
    }
}

fn open(origin: &mut Origin) {
    let path = Path::new(&origin.transcript);
    let name = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let parent = path.parent().filter(|folder| folder.ends_with("subagents")).and_then(Path::parent);
    (origin.session, origin.thread) = parent.map_or((name(path), String::new()), |parent| (name(parent), name(path)));
    origin.cwd = directory::of(path).unwrap_or_default();
}

fn text(row: &Value) -> String {
    let content = &row["message"]["content"];
    let blocks = items(content).iter().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

/// Cursor puts open files, rules and the time around what the user typed.
fn typed(message: &str) -> &str {
    let query = message.split_once("<user_query>").and_then(|(_, rest)| rest.rsplit_once("</user_query>"));
    query.map_or(if message.trim_start().starts_with('<') { "" } else { message }, |(typed, _)| typed)
}

fn response(row: &Value) -> Vec<Body> {
    let body = |(index, block): (usize, &Value)| match string(&block["type"]) {
        "text" => {
            let text = string(&block["text"]).trim_end().trim_end_matches(WITHHELD).trim();
            (!text.is_empty()).then(|| Body::Reply { text: text.into() })
        }
        "thinking" => Some(Body::Thinking { text: string(&block["thinking"]).into() }),
        "tool_use" => {
            let (tool, input) = (string(&block["name"]), &block["input"]);
            let name = match (input["server"].as_str(), input["toolName"].as_str()) {
                (Some(server), Some(tool)) => format!("mcp__{server}__{tool}"),
                _ => tool.into(),
            };
            Some(Body::ToolCall(Cursor.call(format!("{}/{index}", string(&row["id"])), name, input)))
        }
        _ => None,
    };
    items(&row["message"]["content"]).iter().enumerate().filter_map(body).collect()
}
