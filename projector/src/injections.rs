//! What memory said to each session, and what was spent on an LLM.

use std::path::Path;

use anyhow::Result;
use backstory_schemas::Time;
use backstory_schemas::moment::{Injection, InjectionRecord, ItemKind};
use backstory_schemas::record::Action;
use rusqlite::Params;

use crate::batch::Batch;
use crate::projection::{Projection, Store};
use crate::table::{self, Table};

const SCHEMA: &str = "
    CREATE TABLE injections(session TEXT, time INTEGER, names_tool INTEGER, json TEXT);
    CREATE INDEX injections_of_session ON injections(session);
    CREATE INDEX tool_injections ON injections(time) WHERE names_tool;
    CREATE TABLE llm_calls(task INTEGER, through INTEGER, time INTEGER, tokens INTEGER);
    CREATE INDEX llm_calls_of_task ON llm_calls(task)";

pub struct Injections {
    table: Table,
}

impl Injections {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA) }
    }

    pub fn all(&self) -> Result<Vec<Injection>> {
        self.select("1", [])
    }

    pub fn of_session(&self, session: &str) -> Result<Vec<Injection>> {
        self.select("session = ?", [session])
    }

    pub fn of_tools(&self) -> Result<Vec<Injection>> {
        self.select("names_tool", [])
    }

    fn select(&self, condition: &str, params: impl Params) -> Result<Vec<Injection>> {
        let sql = format!("SELECT session, time, json FROM injections WHERE {condition} ORDER BY time");
        self.table.rows(&sql, params, |row| {
            Ok(Injection {
                session: row.get(0)?,
                time: Time(row.get(1)?),
                record: table::json::<InjectionRecord>(row, 2)?.with_markers(),
            })
        })
    }

    pub fn llm_tokens_since(&self, since: Time) -> Result<u64> {
        let sql = "SELECT coalesce(sum(tokens), 0) FROM llm_calls WHERE time >= ?";
        Ok(self.table.row(sql, [since.0], |row| Ok(row.get::<_, i64>(0)? as u64))?.unwrap_or(0))
    }

    /// Whether an LLM has been asked about the task as it stood at `through`.
    pub fn was_summarized(&self, task: backstory_schemas::Id, through: Time) -> Result<bool> {
        let sql = "SELECT 1 FROM llm_calls WHERE task = ? AND through = ?";
        Ok(self.table.row(sql, [task.bits() as i64, through.0], |_| Ok(()))?.is_some())
    }
}

impl Projection for Injections {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        1
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM injections WHERE session IN (SELECT id FROM erased_sessions) OR time IN (SELECT time FROM erased_actions)"
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        self.table.write(batch.end, |table| {
            for (origin, event, action) in batch.actions() {
                match action {
                    Action::Injected(record) => {
                        let names_tool = record.items.iter().any(|item| item.kind == ItemKind::Tool);
                        let row = (&origin.session, event.time.0, names_tool, serde_json::to_string(record)?);
                        table.run("INSERT INTO injections VALUES (?, ?, ?, ?)", row)?;
                    }
                    Action::Summarized { task, through, tokens, .. } => {
                        let row =
                            [task.bits() as i64, through.0, event.time.0, *tokens.min(&u64::from(u32::MAX)) as i64];
                        table.run("INSERT INTO llm_calls VALUES (?, ?, ?, ?)", row)?;
                    }
                    _ => {}
                }
            }
            Ok(())
        })
    }
}
