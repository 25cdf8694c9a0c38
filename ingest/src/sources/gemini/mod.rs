//! Gemini CLI: `~/.gemini/tmp/<project>/chats/session-*`, with subagents in a folder named after their parent.
//!
//! A `.json` chat is rewritten whole, and a `.jsonl` chat repeats a message whenever it grows. So a message is kept in
//! pieces, each once it is final.

mod directory;
mod rows;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use backstory_schemas::event::{Applied, Body, Detail, Effect};
use backstory_schemas::record::Origin;
use backstory_schemas::{Time, hash, text};
use serde_json::{Value, json};

use super::{Environment, Parsed, Source, items, keep_withdrawal, note_branch, string};
use crate::capture::Intake;
use crate::capture::lines::MAX_LINE_BYTES;

pub struct Gemini;

const REPEATING: &str = "repeating";

impl Source for Gemini {
    fn agent(&self) -> &'static str {
        "gemini"
    }

    fn roots(&self, home: &Path, variable: Environment) -> Vec<PathBuf> {
        vec![variable("GEMINI_CLI_HOME").as_deref().unwrap_or(home).join(".gemini/tmp")]
    }

    fn root_of(&self, transcript: &Path) -> Option<PathBuf> {
        transcript.ancestors().find(|root| root.is_absolute() && root.ends_with(".gemini/tmp")).map(Into::into)
    }

    fn revision(&self) -> u32 {
        1
    }

    fn depth(&self) -> usize {
        4
    }

    fn is_transcript(&self, path: &Path) -> bool {
        directory::chats(path).is_some() && path.extension().is_some_and(|form| form == "json" || form == "jsonl")
    }

    fn read(&self, path: &Path, intake: &mut Intake) -> Result<bool> {
        if path.extension().is_some_and(|form| form == "jsonl") {
            return intake.read_lines(&|record, intake| self.keep(record, intake), path);
        }
        intake.start_over();
        intake.position.offset = path.metadata()?.len();
        if intake.position.offset > MAX_LINE_BYTES {
            intake.skip("the chat is larger than 64 MB".into());
            return Ok(true);
        }
        let bytes = fs::read(path)?;
        let chat = String::from_utf8_lossy(&bytes);
        // A chat that is caught half written is read again when it is whole.
        if let Err(error) = self.keep(&text::mend_surrogates(chat.trim_start_matches('\u{feff}')), intake) {
            intake.skip(error.to_string());
        }
        Ok(true)
    }

    fn keep(&self, record: &str, intake: &mut Intake) -> Result<()> {
        let record: Value = serde_json::from_str(record)?;
        let is_message = record["id"].is_string() && record["type"].is_string();
        let is_change = record.as_object().is_some_and(|fields| fields.keys().any(|name| name.starts_with('$')));
        ensure!(is_message || is_change || record["sessionId"].is_string(), "it is not a record of a chat");
        let origin = &mut intake.position.origin;
        if origin.session.is_empty() {
            open(&record, origin);
        }
        if origin.cwd.is_empty() {
            origin.cwd = directory::shown_by(&record).unwrap_or_default();
        }
        // The messages under `$set` and `$patch` are the history as the model is next given it, and nothing new.
        for message in items(&record["messages"]).iter().chain(is_message.then_some(&record)) {
            intake.position.time = string(&message["timestamp"]).parse().ok().or(intake.position.time);
            note_branch(&mut intake.position.origin, intake.position.time.unwrap_or_default());
            // After a compression the turns that it spared are written again, under new ids.
            let repeating = intake.position.state == REPEATING;
            if repeating && message["model"].is_null() {
                continue;
            }
            intake.position.state = Value::Null;
            for (identity, piece) in rows::pieces(message) {
                if rows::is_compression(&piece) {
                    intake.position.state = REPEATING.into();
                }
                intake.keep(hash(["gemini", &identity]), intake.redactor.value(&piece)?);
            }
        }
        if record["$patch"].is_object() || record["$set"]["messages"].is_array() {
            intake.position.state = Value::Null;
        }
        if let Some(since) = record["$rewindTo"].as_str().and_then(|id| time_of(id, &intake.position.origin)) {
            keep_withdrawal(since, intake)?;
        }
        if let Some(title) = record["summary"].as_str().or(record["$set"]["summary"].as_str()) {
            let json = intake.redactor.value(&json!({"type": "summary", "content": title}))?;
            let session = intake.position.origin.session.clone();
            intake.keep_by_content(|json| hash([&session, json]), json);
        }
        Ok(())
    }

    fn parse(&self, origin: &Origin, row: &str) -> Result<Parsed> {
        Ok(rows::parse(origin, &serde_json::from_str(row)?))
    }

    fn effects(&self, tool: &str, input: &Value) -> Vec<Effect> {
        let text = |field: &str| string(&input[field]).to_owned();
        let path = input["file_path"].as_str().or(input["absolute_path"].as_str()).map(str::to_owned);
        let effect = match tool {
            "read_file" => path.map(|path| Effect::Read { path }),
            "replace" => path.map(|path| Effect::Edit { path, old: text("old_string"), new: text("new_string") }),
            "write_file" => path.map(|path| Effect::Edit { path, old: String::new(), new: text("content") }),
            "run_shell_command" => Some(Effect::Run { command: text("command") }),
            "glob" | "grep_search" | "search_file_content" => Some(Effect::Search { pattern: text("pattern") }),
            "ask_user" => Some(Effect::Ask),
            _ => None,
        };
        effect.into_iter().collect()
    }

    fn detail(&self, row: &Value, body: &Body) -> Detail {
        let arguments = &row["toolCalls"][0]["args"];
        let applied = match body {
            Body::ToolResult { text, .. } if text.starts_with("Successfully created") => Some(Applied::Created),
            _ if arguments["allow_multiple"] == true || arguments["expected_replacements"].as_u64() > Some(1) => {
                Some(Applied::EveryOccurrence)
            }
            _ => None,
        };
        Detail { applied, ..Detail::default() }
    }

    fn resume(&self, session: &str) -> Vec<String> {
        ["gemini", "--resume", session].map(Into::into).into()
    }
}

/// When a message of the chat was written. Rewinding is rare, so the file is searched rather than every id kept.
fn time_of(id: &str, origin: &Origin) -> Option<Time> {
    let lines = BufReader::new(File::open(&origin.transcript).ok()?).lines().map_while(Result::ok);
    let mut records = lines.filter(|line| line.contains(id)).filter_map(|line| line.parse::<Value>().ok());
    records.find(|record| record["id"] == id)?["timestamp"].as_str()?.parse().ok()
}

fn open(header: &Value, origin: &mut Origin) {
    let path = Path::new(&origin.transcript);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let parent =
        path.parent().and_then(Path::file_name).filter(|folder| *folder != "chats").map(|name| name.to_string_lossy());
    origin.session = parent.as_deref().or(header["sessionId"].as_str()).unwrap_or(&stem).into();
    if parent.is_some() || header["kind"] == "subagent" {
        origin.thread = stem.into();
    }
    origin.cwd = directory::of(path).unwrap_or_default();
}
