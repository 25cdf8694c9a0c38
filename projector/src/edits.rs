//! What each edit wrote, as hashes of its lines.

use std::path::Path;

use anyhow::Result;
use backstory_schemas::event::{Body, Effect, Outcome};
use backstory_schemas::record::{Action, EditPrint, SharedItem};
use backstory_schemas::text::file_name;
use backstory_schemas::{Id, Time, hash};
use rusqlite::{Params, Row};
use rustc_hash::FxHashSet;

use crate::batch::Batch;
use crate::lines::line_hashes;
use crate::projection::{Projection, Store};
use crate::sessions::shared_owner;
use crate::table::{self, Table, Writer};

const SCHEMA: &str = "
    CREATE TABLE edits(id INTEGER, owner TEXT, call INTEGER, name TEXT, path TEXT, time INTEGER, lines BLOB,
        added BLOB, whole INTEGER);
    CREATE INDEX edits_by_name ON edits(name);
    CREATE INDEX edits_by_time ON edits(time);
    CREATE INDEX shared_edits ON edits(id) WHERE call IS NULL;
    CREATE TABLE undone(call INTEGER PRIMARY KEY)";

pub struct Edit {
    /// The block of the tool call; for a colleague's edit, the task.
    pub id: Id,
    /// A session, or a [`shared_owner`].
    pub owner: String,
    pub print: EditPrint,
}

pub struct Edits {
    table: Table,
}

impl Edits {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA) }
    }

    /// The edits of files with this name, in any folder.
    pub fn of_file_name(&self, name: &str) -> Result<Vec<Edit>> {
        self.select("name = ?", [name])
    }

    pub fn between(&self, first: Time, last: Time) -> Result<Vec<Edit>> {
        self.select("time BETWEEN ? AND ?", [first.0, last.0])
    }

    /// Edits that failed or were refused wrote nothing, and are left out.
    fn select(&self, condition: &str, params: impl Params) -> Result<Vec<Edit>> {
        let sql = format!(
            "SELECT id, owner, path, time, lines, added, whole FROM edits WHERE {condition}
             AND NOT EXISTS (SELECT 1 FROM undone WHERE undone.call = edits.call) ORDER BY time, id"
        );
        let read = |row: &Row| {
            let (lines, added) = (table::unpack(row, 4)?, table::unpack(row, 5)?);
            let print = EditPrint { path: row.get(2)?, time: Time(row.get(3)?), lines, added, whole: row.get(6)? };
            Ok(Edit { id: table::id_column(row, 0)?, owner: row.get(1)?, print })
        };
        self.table.rows(&sql, params, read)
    }
}

fn insert(table: &Writer, id: Id, owner: &str, call: Option<i64>, edit: &EditPrint) -> Result<()> {
    let (lines, added) = (table::pack(edit.lines.iter().copied()), table::pack(edit.added.iter().copied()));
    let row = (id.bits() as i64, owner, call, file_name(&edit.path), &edit.path, edit.time.0, lines, added, edit.whole);
    table.run("INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row).map(drop)
}

fn print(path: &str, time: Time, old: &str, new: &str) -> EditPrint {
    let (lines, mut before) = (line_hashes(new), rustc_hash::FxHashMap::<u32, usize>::default());
    line_hashes(old).into_iter().for_each(|line| *before.entry(line).or_default() += 1);
    let mut seen = FxHashSet::default();
    let mut is_new = |line: &u32| match before.get_mut(line).filter(|left| **left > 0) {
        Some(left) => {
            *left -= 1;
            false
        }
        None => seen.insert(*line),
    };
    EditPrint {
        path: path.into(),
        time,
        added: lines.iter().copied().filter(&mut is_new).collect(),
        lines,
        whole: old.is_empty(),
    }
}

impl Projection for Edits {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        1
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM edits WHERE owner IN (SELECT id FROM erased_sessions) OR id IN (SELECT id FROM erased_actions)"
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        self.table.write(batch.end, |table| {
            for (origin, _, event) in batch.events() {
                let key = |call: &str| hash([&origin.session, call]) as i64;
                match &event.body {
                    Body::ToolCall(call) => {
                        for effect in &call.effects {
                            if let Effect::Edit { path, old, new } = effect {
                                insert(
                                    table,
                                    event.id,
                                    &origin.session,
                                    Some(key(&call.id)),
                                    &print(path, event.time, old, new),
                                )?;
                            }
                        }
                    }
                    Body::ToolResult {
                        call, outcome: Outcome::Failed | Outcome::Refused | Outcome::Invalid, ..
                    } => {
                        table.run("INSERT OR IGNORE INTO undone VALUES (?)", [key(call)])?;
                    }
                    _ => {}
                }
            }
            for (_, _, action) in batch.actions() {
                if let Action::Shared(shared) = action
                    && let SharedItem::Task { edits, .. } = &shared.item
                {
                    table.run("DELETE FROM edits WHERE id = ? AND call IS NULL", [shared.id.bits() as i64])?;
                    edits
                        .iter()
                        .try_for_each(|edit| insert(table, shared.id, &shared_owner(&shared.repository), None, edit))?;
                }
            }
            Ok(())
        })
    }
}
