//! Claude Code: `<config>/projects/<folder>/<session>.jsonl`, with subagents beside or below.

mod large_output;
mod patch;
mod rows;
#[cfg(test)]
mod tests;
mod user_text;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use backstory_schemas::event::{Body, Detail, Effect};
use backstory_schemas::hash;
use backstory_schemas::record::Origin;
use serde_json::Value;

use super::{Environment, Parsed, Source, note_branch};
use crate::capture::Intake;
use crate::redact::Trim::{Drop, Except, Keep, Note, Only, Take};
use crate::redact::{Field, Trim};
use crate::repository::NO_BRANCH;

pub struct Claude;

const MEDIA: Trim = Except(&[("data", Drop)]);
const BLOCK: Trim = Except(&[
    ("type", Keep),
    ("signature", Drop),
    ("data", Drop),
    ("source", MEDIA),
    ("content", Except(&[("source", MEDIA), ("encrypted_content", Drop)])),
]);
const MESSAGE: Trim = Except(&[("content", BLOCK), ("role", Keep), ("type", Keep), ("usage", Keep)]);

/// `toolUseResult` repeats the result, often with the whole file. Only what the result's text lacks is kept.
const RESULT_COPY: Trim =
    Only(&[("answers", Keep), ("agentId", Keep), ("gitOperation", Keep), ("userModified", Keep), ("patch", Keep)]);

const PROGRESS: Trim = Only(&[
    ("type", Keep),
    ("agentId", Keep),
    ("message", Except(&[("uuid", Note(Field::InnerId)), ("message", MESSAGE), ("toolUseResult", RESULT_COPY)])),
]);

/// Attachments carry what the client tells the model: listings, reminders, files, and hooks' output.
const ATTACHMENT: Trim = Only(&[
    ("type", Keep),
    ("prompt", BLOCK),
    ("commandMode", Keep),
    ("origin", Keep),
    ("filename", Keep),
    ("path", Keep),
    ("planFilePath", Keep),
    ("condition", Keep),
]);

const ROW: Trim = Except(&[
    ("type", Note(Field::Type)),
    ("uuid", Note(Field::Id)),
    ("timestamp", Note(Field::Time)),
    ("sessionId", Take(Field::Session)),
    ("agentId", Take(Field::Thread)),
    ("cwd", Take(Field::Cwd)),
    ("gitBranch", Take(Field::Branch)),
    ("message", MESSAGE),
    ("toolUseResult", RESULT_COPY),
    ("data", PROGRESS),
    ("attachment", ATTACHMENT),
    ("snapshot", Drop),
    ("planContent", Drop),
    ("rendered", Drop),
]);

/// Rows that only repeat others, or report on the client's own machinery.
fn is_bulk(kind: &str) -> bool {
    kind == "last-prompt" || kind.starts_with("api-request") || kind.starts_with("file-history")
}

/// All that is read of a row that will be dropped. The rest is neither decoded nor masked.
const BULK: Trim = Only(&[
    ("type", Note(Field::Type)),
    ("uuid", Note(Field::Id)),
    ("timestamp", Note(Field::Time)),
    ("sessionId", Take(Field::Session)),
    ("agentId", Take(Field::Thread)),
    ("cwd", Take(Field::Cwd)),
    ("gitBranch", Take(Field::Branch)),
]);

/// Whether a row's type, which the client writes before any nested value, shows that it will be dropped.
fn opens_as_bulk(record: &str) -> bool {
    let opening = backstory_schemas::text::head(record, 1024);
    let Some((before, rest)) = opening.split_once(r#""type":""#) else { return false };
    let Some((kind, after)) = rest.split_once('"').filter(|_| before.rfind('{') == Some(0)) else { return false };
    let progress = after.strip_prefix(r#","data":{"type":""#).filter(|_| kind == "progress");
    is_bulk(kind) || progress.is_some_and(|of| ["bash_", "hook_", "mcp_"].iter().any(|tool| of.starts_with(tool)))
}

fn is_uuid(text: &str) -> bool {
    text.len() == 36 && text.parse::<uuid::Uuid>().is_ok()
}

impl Source for Claude {
    fn agent(&self) -> &'static str {
        "claude"
    }

    fn roots(&self, home: &Path, variable: Environment) -> Vec<PathBuf> {
        vec![variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")).join("projects")]
    }

    fn root_of(&self, transcript: &Path) -> Option<PathBuf> {
        transcript.ancestors().nth(2).filter(|root| root.is_absolute() && root.ends_with("projects")).map(Into::into)
    }

    fn first_row(&self, path: &Path) -> Option<u64> {
        let lines = BufReader::new(File::open(path).ok()?.take(1 << 20)).lines().map_while(Result::ok);
        lines.take(20).find_map(|line| Some(hash([serde_json::from_str::<rows::Identity>(&line).ok()?.uuid])))
    }

    fn keep(&self, record: &str, intake: &mut Intake) -> Result<()> {
        let completed = large_output::restore(record, Path::new(&intake.position.origin.transcript));
        let completed = completed.or_else(|| patch::joined(record));
        let trim = if opens_as_bulk(record) { &BULK } else { &ROW };
        let (json, fields) = intake.redactor.json(completed.as_deref().unwrap_or(record), trim)?;
        let kind =
            fields.get(Field::Type).filter(|_| record.starts_with('{')).context("it is not a row with a type")?;
        let identified = fields.get(Field::Id).or(fields.get(Field::Session)).is_some();
        ensure!(identified || !intake.salvaged || rows::is_known(kind), "it is a fragment of a row");

        let origin = &mut intake.position.origin;
        let stem = Path::new(&origin.transcript).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        // A session that continues another can open with rows that carry the other's id.
        let named = fields.get(Field::Session).filter(|session| !session.is_empty() && !is_uuid(stem));
        if named.is_some() || origin.session.is_empty() {
            origin.session = named.unwrap_or(stem).to_owned();
        }
        origin.thread = fields.get(Field::Thread).unwrap_or_default().to_owned();
        if let Some(cwd) = fields.get(Field::Cwd).filter(|cwd| !cwd.is_empty()) {
            cwd.clone_into(&mut origin.cwd);
            fields.get(Field::Branch).unwrap_or_default().clone_into(&mut origin.branch);
        }
        let time = fields.get(Field::Time).and_then(|time| time.parse().ok());
        intake.position.time = time.or(intake.position.time);
        if origin.branch == NO_BRANCH {
            note_branch(origin, time.unwrap_or_default());
        }

        // A subagent's message can stand both in a progress row and in the subagent's own file.
        let nested = fields.get(Field::InnerId);
        if is_bulk(kind) || (kind == "progress" && !json.as_str().contains(r#""message":{"#)) {
            return Ok(());
        }
        if let Some(uuid) = nested.or(fields.get(Field::Id)).filter(|uuid| is_uuid(uuid)) {
            intake.keep(hash([uuid]), json);
        } else {
            // A fork repeats rows under another session, so the session is part of the key only where it must be.
            let session = time.is_none().then(|| intake.position.origin.session.clone());
            intake.keep_by_content(|json| hash(session.as_deref().into_iter().chain([json])), json);
        }
        Ok(())
    }

    fn parse(&self, _origin: &Origin, row: &str) -> Result<Parsed> {
        Ok(serde_json::from_str::<rows::Row>(row)?.parse())
    }

    fn effects(&self, tool: &str, input: &Value) -> Vec<Effect> {
        let text = |value: &Value, field: &str| value[field].as_str().unwrap_or_default().to_owned();
        let path = || ["file_path", "notebook_path"].iter().find_map(|field| input[field].as_str()).map(str::to_owned);
        let edit = |from: &Value, new: &str| {
            path().map(|path| Effect::Edit { path, old: text(from, "old_string"), new: text(from, new) })
        };
        let effect = match tool {
            "Read" | "NotebookRead" => path().map(|path| Effect::Read { path }),
            "Edit" => edit(input, "new_string"),
            "Write" => edit(input, "content"),
            "NotebookEdit" => edit(input, "new_source"),
            "MultiEdit" => {
                return input["edits"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|one| edit(one, "new_string"))
                    .collect();
            }
            "Bash" | "PowerShell" => Some(Effect::Run { command: text(input, "command") }),
            "Grep" | "Glob" => Some(Effect::Search { pattern: text(input, "pattern") }),
            "AskUserQuestion" => Some(Effect::Ask),
            "ExitPlanMode" => Some(Effect::Plan { text: text(input, "plan") }),
            _ => None,
        };
        effect.into_iter().collect()
    }

    fn detail(&self, row: &Value, body: &Body) -> Detail {
        let subagent =
            row["data"]["agentId"].as_str().or(row["parentToolUseID"].as_str()).filter(|_| row["type"] == "progress");
        Detail { subagent: subagent.map(Into::into), applied: patch::applied(row, body) }
    }

    fn resume(&self, session: &str) -> Vec<String> {
        ["claude", "--resume", session].map(Into::into).into()
    }
}
