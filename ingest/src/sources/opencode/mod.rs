//! OpenCode: the SQLite database `<data>/opencode/opencode.db`, which is read while OpenCode writes to it.

mod rows;
mod store;
#[cfg(test)]
mod tests;
mod version_2;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use backstory_schemas::event::{Applied, Body, Detail, Effect};
use backstory_schemas::record::Origin;
use serde_json::Value;

use super::codex::patch;
use super::{Environment, Parsed, Source, items, string};
use crate::capture::{Intake, Stamp};

pub struct OpenCode;

impl Source for OpenCode {
    fn agent(&self) -> &'static str {
        "opencode"
    }

    fn roots(&self, home: &Path, variable: Environment) -> Vec<PathBuf> {
        vec![variable("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share")).join("opencode")]
    }

    fn revision(&self) -> u32 {
        1
    }

    fn place_of(&self, root: &Path, _session: &str) -> Option<PathBuf> {
        Some(root.into())
    }

    fn depth(&self) -> usize {
        1
    }

    /// Each release channel has a database of its own.
    fn is_transcript(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("opencode") && name.ends_with(".db")
    }

    fn owner_of(&self, path: &Path) -> PathBuf {
        if path.extension().is_some_and(|extension| extension == "db-wal") {
            path.with_extension("db")
        } else {
            path.into()
        }
    }

    /// Changes go to the write-ahead log, and count once its index says so: bytes 16 to 20 of that are the log's
    /// committed length. Reading the database creates both files if they are missing, which must not look like a change.
    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        let mut stamp = Stamp::from(&path.metadata()?);
        if let Some(log) = path.with_extension("db-wal").metadata().ok().filter(|log| log.len() > 0) {
            let mut committed = [0; 4];
            drop(File::open(path.with_extension("db-shm")).and_then(|index| index.read_exact_at(&mut committed, 16)));
            stamp.modified = stamp.modified.max(Stamp::from(&log).modified);
            stamp.changed = stamp.changed.wrapping_add(u32::from_ne_bytes(committed).into());
        }
        Ok(stamp)
    }

    fn read(&self, path: &Path, intake: &mut Intake) -> Result<bool> {
        store::read(path, intake)
    }

    fn keep(&self, _record: &str, _intake: &mut Intake) -> Result<()> {
        bail!("OpenCode's store has no lines")
    }

    fn parse(&self, origin: &Origin, row: &str) -> Result<Parsed> {
        Ok(rows::parse(origin, &serde_json::from_str(row)?))
    }

    fn effects(&self, tool: &str, input: &Value) -> Vec<Effect> {
        let text = |field: &str| string(&input[field]).to_owned();
        // Version 2 has renamed `filePath` and `bash`.
        let path = input["filePath"].as_str().or(input["path"].as_str());
        let edit = |from: &Value, new: &str| {
            let (old, new) = (string(&from["oldString"]).into(), string(&from[new]).into());
            path.map(|path| Effect::Edit { path: path.into(), old, new })
        };
        let effect = match tool {
            "read" => path.map(|path| Effect::Read { path: path.into() }),
            "edit" => edit(input, "newString"),
            "write" => edit(input, "content"),
            "multiedit" => return items(&input["edits"]).iter().filter_map(|one| edit(one, "newString")).collect(),
            "apply_patch" | "patch" => return patch::edits(string(&input["patchText"])),
            "bash" | "shell" => Some(Effect::Run { command: text("command") }),
            "grep" | "glob" => Some(Effect::Search { pattern: text("pattern") }),
            "question" => Some(Effect::Ask),
            _ => None,
        };
        effect.into_iter().collect()
    }

    fn detail(&self, row: &Value, body: &Body) -> Detail {
        let replaces_all = matches!(body, Body::ToolCall(_)) && row.to_string().contains(r#""replaceAll":true"#);
        let applied = replaces_all.then_some(Applied::EveryOccurrence).or_else(|| patch::deletions(row, body));
        Detail { applied, ..Detail::default() }
    }

    fn resume(&self, session: &str) -> Vec<String> {
        ["opencode", "--session", session].map(Into::into).into()
    }
}
