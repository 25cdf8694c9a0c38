//! `session_index.jsonl`, to which Codex adds a line whenever a thread is named.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use backstory_schemas::hash;
use backstory_schemas::record::Origin;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::files;
use crate::capture::Intake;
use crate::sources::string;

pub const FILE: &str = "session_index.jsonl";

/// Reads the index for one turn. A title is stored with its session's directory, so that `privacy.exclude` holds for
/// it, and that takes a listing of the rollouts.
pub fn read(path: &Path, intake: &mut Intake) -> Result<bool> {
    let rollouts = LazyCell::new(|| files::all(path.parent().unwrap_or(path)).collect());
    intake.read_lines(&|record: &str, intake: &mut Intake| keep(record, &rollouts, intake), path)
}

fn keep(record: &str, rollouts: &FxHashMap<String, PathBuf>, intake: &mut Intake) -> Result<()> {
    let entry: Value = serde_json::from_str(record)?;
    ensure!(entry["id"].is_string(), "it is not an entry of the index");
    let (session, title) = (string(&entry["id"]), string(&entry["thread_name"]));
    let Some(header) = rollouts.get(session).and_then(|rollout| files::rows(rollout).next()) else { return Ok(()) };
    let header = &header["payload"];
    if title.is_empty() || !header["source"]["subagent"].is_null() {
        return Ok(());
    }
    let Origin { session: current, cwd, .. } = &mut intake.position.origin;
    (*current, *cwd) = (session.into(), string(&header["cwd"]).into());
    intake.position.time = string(&entry["updated_at"]).parse().ok();
    let row = json!({"type": "event_msg", "payload": {"type": "thread_name_updated", "thread_name": title}});
    intake.keep(hash([FILE, session, string(&entry["updated_at"])]), intake.redactor.value(&row)?);
    Ok(())
}
