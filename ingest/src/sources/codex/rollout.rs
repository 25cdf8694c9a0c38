//! Which rows of a rollout are kept, and under which keys.

use std::path::Path;

use anyhow::{Result, ensure};
use backstory_schemas::event::{Body, Via};
use backstory_schemas::record::Origin;
use backstory_schemas::{Time, hash};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{files, rows};
use crate::capture::Intake;
use crate::redact::Trim::{self, Drop, Except, Keep, Only};
use crate::sources::{between, count, items, keep_withdrawal, string};

const BLOCK: Trim = Except(&[("image_url", Drop), ("data", Drop), ("encrypted_content", Drop)]);
const PAYLOAD: Trim = Except(&[
    ("content", BLOCK),
    ("output", BLOCK),
    ("encrypted_content", Drop),
    ("replacement_history", Drop),
    ("guardian_history", Drop),
    ("retained_context", Drop),
    ("rate_limits", Drop),
    ("turn_token_usage", Drop),
    ("item", Except(&[("formatted_output", Drop), ("parsed_cmd", Drop), ("result", Except(&[("content", BLOCK)]))])),
    ("internal_chat_message_metadata_passthrough", Only(&[("content_item_kinds", Keep)])),
]);
/// A fork stamps the rows that it copies anew, so their time and number stay out of what their keys are made from.
const ROW: Trim = Except(&[("timestamp", Drop), ("ordinal", Drop), ("metadata", Drop), ("payload", PAYLOAD)]);

/// How many turns one rollback can take back. A deeper one takes back this many.
const REMEMBERED_TURNS: usize = 32;

/// In milliseconds. No person asks and takes it back sooner.
const COPYING_TIME: i64 = 500;

/// What the rows so far have said.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Thread {
    id: String,
    /// The thread that began this history. It is the same in a fork that copied it.
    family: String,
    /// Stands for the place in the conversation, and tells equal rows without ids apart.
    place: u64,
    /// These rows are a copy: a subagent's of its parent's history, or Codex's of another agent's session.
    inherited: bool,
    /// The running total of tokens, which is repeated whenever the rate limits are reported.
    total: u64,
    /// Until the model has answered here, a total is that of the thread that this one continues.
    answered: bool,
    /// This client records each response's usage, so the running totals add nothing.
    has_usage_records: bool,
    /// A script's tool calls have been kept since the script began.
    script_told: bool,
    /// Responses run in the provider's priority mode.
    fast: bool,
    /// `codex exec` began the thread, and its prompt is yet to come.
    is_scripted: bool,
    /// When each of the latest turns began, in milliseconds.
    turns: Vec<i64>,
}

/// Just enough of a row to tell that it will be dropped.
#[derive(Deserialize)]
struct Heading<'a> {
    r#type: &'a str,
    timestamp: &'a str,
    #[serde(borrow)]
    payload: Subheading<'a>,
}

#[derive(Deserialize)]
struct Subheading<'a> {
    r#type: Option<&'a str>,
    #[serde(borrow)]
    item: Option<Item<'a>>,
}

#[derive(Deserialize)]
struct Item<'a> {
    id: &'a str,
}

/// Rows that repeat others or describe the client, by the type of the row or of its payload.
const BULK: &[&str] = &[
    "additional_tools",
    "agent_reasoning",
    "exec_command_end",
    "ghost_snapshot",
    "mcp_tool_call_end",
    "task_complete",
    "tool_search_output",
    "user_message",
    "world_state",
];

/// The time of a row that will be dropped, found without decoding the row.
fn time_of_bulk(record: &str) -> Option<Time> {
    let opening = backstory_schemas::text::head(record, 160);
    BULK.iter().chain(&["item_completed", "agent_message"]).find(|kind| opening.contains(*kind))?;
    let Heading { r#type, timestamp, payload } = serde_json::from_str(record).ok()?;
    let is_bulk = match (r#type, payload.r#type.unwrap_or(r#type)) {
        ("event_msg", "item_completed") => !rows::is_from_a_script(payload.item?.id),
        ("event_msg", "agent_message") => true,
        (_, kind) => BULK.contains(&kind),
    };
    timestamp.parse().ok().filter(|_| is_bulk)
}

/// The thread that began the history in a rollout with this header. Migration takes from a fork the copy of its
/// original's header, but leaves the copied rows.
pub fn family(header: &Value) -> &str {
    let is_migrated = header["history_mode"] == "paginated"
        && header["history_base"].is_null()
        && header["source"]["subagent"].is_null();
    header["forked_from_id"].as_str().filter(|_| is_migrated).unwrap_or(string(&header["id"]))
}

pub fn keep(record: &str, intake: &mut Intake) -> Result<()> {
    if let Some(time) = time_of_bulk(record) {
        intake.position.time = Some(time);
        return Ok(());
    }
    let mut row: Value = serde_json::from_str(record)?;
    let time = string(&row["timestamp"]).parse().ok();
    // The first clients wrote the header and the items bare.
    if row["payload"].is_null() {
        if row["record_type"].is_string() {
            return Ok(());
        }
        let is_header = row["id"].is_string() && time.is_some();
        ensure!(!intake.salvaged && (is_header || row["type"].is_string()), "it is not a row of a rollout");
        row = json!({"type": if is_header { "session_meta" } else { "response_item" }, "payload": row});
    }
    ensure!(row["type"].is_string() && row["payload"].is_object(), "it is not a row of a rollout");
    intake.position.time = time.or(intake.position.time);
    let mut thread = Thread::deserialize(&intake.position.state).unwrap_or_default();
    let is_worth_keeping = thread.follow(&mut row, &mut intake.position.origin) && !thread.inherited;
    thread.note_mode(&mut intake.position.origin.model);
    if let Some(since) = thread.withdrawn_since(&row, &intake.position.origin, time) {
        keep_withdrawal(since, intake)?;
    }
    if is_worth_keeping {
        let (json, _) = intake.redactor.json(&row.to_string(), &ROW)?;
        let payload = &row["payload"];
        let id = [&payload["id"], &payload["call_id"], &payload["item"]["id"]].into_iter().find_map(Value::as_str);
        let place = if id.is_some() { 0 } else { thread.place };
        let key_of = |family: &str, json: &str| hash([family.as_bytes(), &place.to_le_bytes(), json.as_bytes()]);
        // The first release took a migrated fork for a family of its own.
        let families = [&thread.family].into_iter().chain(Some(&thread.id).filter(|id| **id != thread.family));
        let keys = families
            .flat_map(|family| json.original().into_iter().chain([json.as_str()]).map(|json| key_of(family, json)));
        let key = key_of(&thread.family, json.as_str());
        let aliases = keys.filter(|alias| *alias != key).collect();
        intake.keep_as(key, aliases, json);
        thread.place = id.map_or(thread.place, |id| hash([id]));
        if payload["role"] == "user" && std::mem::take(&mut thread.is_scripted) {
            let key = hash([&thread.id, rows::PROGRAMMATIC]);
            intake.keep(key, intake.redactor.value(&json!({"type": rows::PROGRAMMATIC}))?);
        }
    }
    intake.position.state = serde_json::to_value(thread)?;
    Ok(())
}

impl Thread {
    /// Notes what the row says of the thread, and returns whether it is worth keeping.
    fn follow(&mut self, row: &mut Value, origin: &mut Origin) -> bool {
        if origin.session.is_empty() {
            // The file's name ends with the thread's id, should the header be damaged.
            let stem = files::stem(Path::new(&origin.transcript)).unwrap_or_default();
            origin.session = backstory_schemas::text::tail(stem, 36).into();
            self.family.clone_from(&origin.session);
        }
        let payload = &row["payload"];
        match (string(&row["type"]), string(&payload["type"])) {
            ("session_meta", _) => self.open(payload, origin),
            ("turn_context", _) => {
                for (field, value) in [(&mut origin.cwd, &payload["cwd"]), (&mut origin.model, &payload["model"])] {
                    value.as_str().unwrap_or(&field.clone()).clone_into(field);
                }
            }
            ("event_msg", "task_started") => {
                let turn = string(&payload["turn_id"]);
                // Both ids are UUIDs that sort by time.
                let is_parents = !origin.thread.is_empty() && turn.len() == self.id.len() && *turn < *self.id;
                self.inherited = is_parents || turn.starts_with("external-import-turn-");
                self.place = if turn.is_empty() { self.place } else { hash([turn]) };
            }
            ("event_msg", "thread_settings_applied") => {
                self.fast = ["priority", "fast"].contains(&string(&payload["thread_settings"]["service_tier"]));
            }
            ("event_msg", "token_count") if payload["info"].is_object() => {
                let total = count(&payload["info"]["total_token_usage"]["total_tokens"]);
                let is_new = std::mem::replace(&mut self.total, total) != total;
                self.place = if is_new { total } else { self.place };
                return is_new && self.answered && !self.has_usage_records;
            }
            ("event_msg", "item_completed" | "patch_apply_end") => {
                let told = !rows::parse(origin, row).bodies.is_empty();
                self.script_told |= told;
                return told;
            }
            ("event_msg", kind) => return ["turn_aborted", "error", "thread_name_updated"].contains(&kind),
            ("token_usage_record", _) => {
                self.has_usage_records = true;
                return true;
            }
            ("response_item", "message") if payload["role"] != "assistant" => {
                let texts = items(&payload["content"]).iter().map(|block| string(&block["text"]));
                let mut environments = texts.filter(|text| text.starts_with("<environment_context>"));
                if let Some(cwd) = environments.find_map(|text| between(text, "<cwd>", "</cwd>")) {
                    origin.cwd = cwd.into();
                }
                return !rows::parse(origin, row).bodies.is_empty();
            }
            (outer, inner) if BULK.contains(&outer) || BULK.contains(&inner) => {}
            ("response_item", _) => {
                self.answered = true;
                self.unpack(&mut row["payload"]);
                return true;
            }
            _ => return true,
        }
        false
    }

    /// The mode stands only in a row of settings, so it goes with the model's name.
    fn note_mode(&self, model: &mut String) {
        model.truncate(model.trim_end_matches(rows::IN_FAST_MODE).len());
        model.extend(self.fast.then_some(rows::IN_FAST_MODE));
    }

    /// Notes when a turn begins. If the row takes turns back, returns when the first of them began.
    fn withdrawn_since(&mut self, row: &Value, origin: &Origin, time: Option<Time>) -> Option<Time> {
        let payload = &row["payload"];
        if row["type"] == "session_meta" && payload["id"] == self.id.as_str() {
            return files::reverted_since(Path::new(&origin.transcript), payload);
        }
        if payload["type"] == "thread_rolled_back" {
            let left = self.turns.len().saturating_sub(count(&payload["num_turns"]) as usize);
            let since = Time(*self.turns.split_off(left).first()?);
            // A fork stamps all that it copies with one moment, which tells no turn from another.
            return (time?.since(since) >= COPYING_TIME).then_some(since);
        }
        let is_prompt = |body: &Body| matches!(body, Body::Prompt { via: Via::Typed, .. });
        if payload["role"] == "user" && rows::parse(origin, row).bodies.iter().any(is_prompt) {
            self.turns.push(time?.0);
            self.turns.drain(..self.turns.len().saturating_sub(REMEMBERED_TURNS));
        }
        None
    }

    fn open(&mut self, header: &Value, origin: &mut Origin) {
        self.family = family(header).into();
        if !self.id.is_empty() {
            return;
        }
        self.id = string(&header["id"]).into();
        self.is_scripted = header["source"] == "exec";
        // Only a fork can open with another thread's total.
        self.answered = header["history_base"].is_null();
        let spawner = &header["source"]["subagent"]["thread_spawn"]["parent_thread_id"];
        let parents = [&header["session_id"], &header["parent_thread_id"], spawner];
        let parent = parents.into_iter().filter_map(Value::as_str).find(|parent| *parent != self.id);
        let parent =
            parent.filter(|_| !header["source"]["subagent"].is_null() || header["parent_thread_id"].is_string());
        origin.session = parent.unwrap_or(&self.id).into();
        origin.thread = parent.map(|_| self.id.clone()).unwrap_or_default();
        origin.cwd = string(&header["cwd"]).into();
        origin.branch = string(&header["git"]["branch"]).into();
    }

    /// Decodes the JSON that Codex puts in strings, since secrets and our own output are only recognised as plain text.
    fn unpack(&mut self, item: &mut Value) {
        if item["name"] == "exec" {
            self.script_told = false;
        }
        if let Some(arguments) = item.get_mut("arguments") {
            decode(arguments);
        }
        let Some(output) = item.get_mut("output") else { return };
        // An MCP tool's blocks follow a heading.
        if let Some((heading, blocks)) = string(output).split_once("\nOutput:\n")
            && !heading.contains('\n')
            && blocks.starts_with(r#"[{"type":"#)
        {
            *output = blocks.into();
        }
        decode(output);
        if let Value::Array(blocks) = output {
            // A script prints what its calls returned, and those are kept on their own.
            if self.script_told
                && blocks.first().is_some_and(|first| string(&first["text"]).starts_with("Script completed"))
            {
                blocks.truncate(1);
            }
            blocks.iter_mut().filter_map(|block| block.get_mut("text")).for_each(decode);
        }
    }
}

fn decode(value: &mut Value) {
    if string(value).starts_with(['{', '['])
        && let Ok(decoded) = serde_json::from_str(string(value))
    {
        *value = decoded;
    }
}
