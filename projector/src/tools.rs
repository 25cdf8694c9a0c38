//! The tool registry, and the commands that sessions ran. Which run is which tool's is decided when they are read,
//! so a tool that is registered today has its past uses.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use backstory_ingest::shell;
use backstory_schemas::event::{Body, Effect, Outcome};
use backstory_schemas::record::{Action, SharedItem};
use backstory_schemas::text::head;
use backstory_schemas::tool::{Tool, ToolChange};
use backstory_schemas::{Time, hash};
use rusqlite::Row;

use crate::batch::Batch;
use crate::projection::{Projection, Store};
use crate::table::{self, Table, Writer};

const SCHEMA: &str = "
    CREATE TABLE changes(time INTEGER, repository TEXT, json TEXT);
    CREATE TABLE runs(program TEXT, words TEXT, session TEXT, call INTEGER, time INTEGER);
    CREATE INDEX runs_of_program ON runs(program, time);
    CREATE TABLE results(call INTEGER PRIMARY KEY, time INTEGER, outcome TEXT);
    CREATE TABLE scripts(path TEXT, session TEXT, time INTEGER, opening TEXT)";

/// The glue of command lines, which nobody registers.
const GLUE: &[&str] = &["cat", "cd", "done", "echo", "fi", "for", "grep", "head", "ls", "sort", "tail", "true", "wc"];
const SCRIPT_EXTENSIONS: &[&str] = &[".sh", ".bash", ".py", ".rb", ".pl", ".mjs"];

pub struct Run {
    pub words: Vec<String>,
    pub session: String,
    pub time: Time,
    pub failed: bool,
    pub duration: Option<i64>,
}

/// A script that an agent wrote.
pub struct Script {
    pub path: String,
    pub session: String,
    pub time: Time,
    pub opening: String,
}

pub struct Change {
    pub time: Time,
    /// Set if a colleague shared the tool.
    pub repository: Option<String>,
    pub change: ToolChange,
}

pub struct Tools {
    table: Table,
    revision: AtomicU64,
}

impl Tools {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA), revision: 0.into() }
    }

    /// Changes whenever the registry does.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Acquire)
    }

    /// Oldest first.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let read =
            |row: &Row| Ok(Change { time: Time(row.get(0)?), repository: row.get(1)?, change: table::json(row, 2)? });
        self.table.rows("SELECT time, repository, json FROM changes ORDER BY time, rowid", [], read)
    }

    /// The runs whose [`shell::signature`] starts with `program`, oldest first. A call that was refused did not run.
    pub fn runs(&self, program: &str) -> Result<Vec<Run>> {
        self.runs_between(program, Time(i64::MIN), Time(i64::MAX))
    }

    pub fn runs_between(&self, program: &str, first: Time, last: Time) -> Result<Vec<Run>> {
        let sql = "SELECT words, session, runs.time, results.time - runs.time, outcome IS 'failed' FROM runs
                   LEFT JOIN results USING (call) WHERE program = ? AND runs.time BETWEEN ? AND ?
                   AND outcome IS NOT 'refused' ORDER BY runs.time";
        self.table.rows(sql, (program, first.0, last.0), |row| {
            let duration = row.get::<_, Option<i64>>(3)?.filter(|duration| *duration >= 0);
            Ok(Run {
                words: table::json(row, 0)?,
                session: row.get(1)?,
                time: Time(row.get(2)?),
                duration,
                failed: row.get(4)?,
            })
        })
    }

    /// Calls `visit` with the signature, session and time of each run after the first `seen`. Returns the new `seen`.
    pub fn each_run_after(&self, seen: i64, mut visit: impl FnMut(&[String], &str, Time)) -> Result<i64> {
        let sql = "SELECT rowid, words, session, time FROM runs WHERE rowid > ? ORDER BY rowid";
        let last = self.table.row(sql, [seen], |row| {
            visit(&table::json::<Vec<String>>(row, 1)?, row.get_ref(2)?.as_str()?, Time(row.get(3)?));
            Ok(row.get(0)?)
        })?;
        Ok(last.unwrap_or(seen))
    }

    /// Oldest first.
    pub fn scripts(&self) -> Result<Vec<Script>> {
        let read = |row: &Row| {
            Ok(Script { path: row.get(0)?, session: row.get(1)?, time: Time(row.get(2)?), opening: row.get(3)? })
        };
        self.table.rows("SELECT path, session, time, opening FROM scripts ORDER BY time", [], read)
    }
}

fn is_script(path: &str, source: &str) -> bool {
    source.starts_with("#!") || SCRIPT_EXTENSIONS.iter().any(|extension| path.ends_with(extension))
}

fn record_effect(table: &Writer, session: &str, call: i64, time: Time, effect: &Effect) -> Result<()> {
    match effect {
        Effect::Run { command } => {
            for words in shell::commands(command)
                .iter()
                .map(|words| shell::signature(words))
                .filter(|words| !GLUE.contains(&words[0]))
            {
                let row = (words[0], serde_json::to_string(&words)?, session, call, time.0);
                table.run("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", row)?;
            }
        }
        Effect::Edit { path, old, new } if old.is_empty() && is_script(path, new) => {
            table.run("INSERT INTO scripts VALUES (?, ?, ?, ?)", (path, session, time.0, head(new, 1500)))?;
        }
        _ => {}
    }
    Ok(())
}

impl Projection for Tools {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        1
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM changes WHERE time IN (SELECT time FROM erased_actions);
         DELETE FROM runs WHERE session IN (SELECT id FROM erased_sessions);
         DELETE FROM scripts WHERE session IN (SELECT id FROM erased_sessions)"
    }

    fn load(&self) -> Result<()> {
        self.revision.fetch_add(1, Ordering::AcqRel);
        Ok(())
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        let changes = self.table.write(batch.end, |table| {
            let mut not_commands = rustc_hash::FxHashSet::default();
            for (origin, _, event) in batch.events() {
                let key = |call: &str| hash([&origin.session, call]) as i64;
                match &event.body {
                    Body::ToolCall(call) => {
                        not_commands.extend(call.command().is_none().then(|| key(&call.id)));
                        for effect in &call.effects {
                            record_effect(table, &origin.session, key(&call.id), event.time, effect)?;
                        }
                    }
                    Body::ToolResult { call, outcome, .. } if !not_commands.contains(&key(call)) => {
                        table.run(
                            "REPLACE INTO results VALUES (?, ?, ?)",
                            (key(call), event.time.0, Outcome::as_str(*outcome)),
                        )?;
                    }
                    _ => {}
                }
            }
            let mut changes = 0;
            for (_, event, action) in batch.actions() {
                let (repository, change) = match action {
                    Action::Tool(change) => (None, change.clone()),
                    Action::Shared(shared) => match &shared.item {
                        SharedItem::Tool { tool } => (
                            Some(&shared.repository),
                            ToolChange::Propose { tool: Tool::clone(tool), by: shared.author.clone() },
                        ),
                        _ => continue,
                    },
                    _ => continue,
                };
                changes += table.run(
                    "INSERT INTO changes VALUES (?, ?, ?)",
                    (event.time.0, repository, serde_json::to_string(&change)?),
                )?;
            }
            Ok(changes)
        })?;
        if changes > 0 { self.load() } else { Ok(()) }
    }
}
