//! Tasks: a story is cut into turns, turns are grouped into tasks, and each task is written up.

mod boundaries;
mod request;
mod status;
#[cfg(test)]
mod tests;
mod turns;
mod write_up;

use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use backstory_schemas::record::{Action, Shared, SharedItem};
use backstory_schemas::task::{Task, TaskFilter};
use backstory_schemas::{Id, Time};
use rayon::prelude::*;
use rusqlite::{Params, Row};
use serde::{Deserialize, Serialize};

pub use self::request::tickets;
use crate::batch::Batch;
use crate::projection::{Projection, Store};
use crate::sessions::shared_owner;
use crate::story::Story;
use crate::table::{self, Table, Writer};
use crate::words::Term;

const SCHEMA: &str = "
    CREATE TABLE tasks(id INTEGER UNIQUE, owner TEXT, started INTEGER, ended INTEGER, revision INTEGER, plan INTEGER,
        title TEXT, terms BLOB, json TEXT);
    CREATE INDEX tasks_of_owner ON tasks(owner, started, ended, revision, id);
    CREATE INDEX tasks_by_end ON tasks(ended);
    CREATE INDEX tasks_by_plan ON tasks(plan) WHERE plan IS NOT NULL;
    CREATE TABLE revision(latest INTEGER);
    INSERT INTO revision VALUES (0)";

/// A task as it is derived: its paths are as the session wrote them, and it has no project, author or cost yet.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StoredTask {
    pub task: Task,
    /// A session, or a [`shared_owner`].
    #[serde(skip)]
    pub owner: String,
    /// The block of its first prompt.
    pub opening: Id,
    /// For each of `task.files`, when it was last edited.
    pub edited_at: Vec<Time>,
    /// A hash of the plan that it put before the user.
    pub wrote_plan: Option<u64>,
    /// A hash of the plan that it was handed.
    pub follows_plan: Option<u64>,
    /// The session that its plan names.
    pub follows_session: Option<String>,
    /// What it is about: sorted terms, each with a weight.
    #[serde(skip)]
    pub terms: Vec<(Term, u8)>,
}

/// The tasks of a story, in order.
pub fn derive(story: &Story) -> Vec<StoredTask> {
    let turns = turns::split(story);
    let results = story.results();
    boundaries::group(&turns).into_iter().map(|turns| write_up::write(story, turns, &results)).collect()
}

pub struct Tasks {
    table: Table,
    revision: AtomicI64,
}

/// The ids of the latest tasks of some owners, each with the revision at which it last changed.
pub type Listing = Vec<(Id, i64)>;

impl Tasks {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA), revision: 0.into() }
    }

    /// Changes whenever a task does.
    pub fn revision(&self) -> i64 {
        self.revision.load(Ordering::Acquire)
    }

    pub fn count(&self) -> Result<usize> {
        Ok(self.table.row("SELECT count(*) FROM tasks", [], |row| Ok(row.get::<_, i64>(0)?))?.unwrap_or(0) as usize)
    }

    fn select(&self, rest: &str, params: impl Params) -> Result<Vec<StoredTask>> {
        let read = |row: &Row| {
            let terms =
                table::unpack(row, 1)?.as_chunks().0.iter().map(|&[term, weight]| (term, weight as u8)).collect();
            Ok(StoredTask { owner: row.get(0)?, terms, ..table::json(row, 2)? })
        };
        self.table.rows(&format!("SELECT owner, terms, json FROM tasks WHERE {rest}"), params, read)
    }

    pub fn get(&self, id: Id) -> Result<Option<StoredTask>> {
        Ok(self.select("id = ?", [id.bits() as i64])?.pop())
    }

    /// Oldest first.
    pub fn of_session(&self, session: &str) -> Result<Vec<StoredTask>> {
        self.select("owner = ? ORDER BY started, rowid", [session])
    }

    /// The id and title of the task that a session was on at `time`.
    pub fn at(&self, session: &str, time: Time) -> Result<Option<(Id, String)>> {
        let sql =
            "SELECT id, title FROM tasks WHERE owner = ?1 ORDER BY started > ?2, abs(started - ?2), rowid DESC LIMIT 1";
        self.table.row(sql, (session, time.0), |row| Ok((table::id_column(row, 0)?, row.get(1)?)))
    }

    /// When the session's first task after `time` began.
    pub fn next_start(&self, session: &str, time: Time) -> Result<Option<Time>> {
        let sql = "SELECT started FROM tasks WHERE owner = ? AND started > ? ORDER BY started LIMIT 1";
        self.table.row(sql, (session, time.0), |row| Ok(Time(row.get(0)?)))
    }

    /// The tasks of `owners`, or of all, that overlap the filter's times, latest first.
    pub fn list(&self, owners: Option<&[String]>, filter: &TaskFilter, limit: usize) -> Result<Listing> {
        let among = if owners.is_some() { "owner IN (SELECT value FROM json_each(?1))" } else { "?1 IS NOT NULL" };
        let sql = format!(
            "SELECT id, revision FROM tasks WHERE {among} AND ended >= ?2 AND started < ?3 ORDER BY ended DESC, id LIMIT ?4"
        );
        let (since, until) =
            (filter.since.map_or(i64::MIN, |time| time.0), filter.until.map_or(i64::MAX, |time| time.0));
        let params = (serde_json::to_string(&owners)?, since, until, i64::try_from(limit).unwrap_or(-1));
        self.table.rows(&sql, params, |row| Ok((table::id_column(row, 0)?, row.get(1)?)))
    }

    /// The task that wrote the plan that `task` was handed.
    pub fn parent(&self, task: &StoredTask) -> Result<Option<Id>> {
        let (id, started) = (task.task.id.bits() as i64, task.task.started.0);
        let latest = "AND id != ?2 AND started <= ?3 ORDER BY started DESC LIMIT 1";
        let mut found = Vec::new();
        if let Some(plan) = task.follows_plan {
            found = self.select(&format!("plan = ?1 {latest}"), (plan as i64, id, started))?;
        }
        if let Some(session) = task.follows_session.as_ref().filter(|_| found.is_empty()) {
            found = self.select(&format!("owner = ?1 {latest}"), (session, id, started))?;
        }
        Ok(found.pop().map(|parent| parent.task.id))
    }
}

fn colleagues(action: &Action) -> Option<StoredTask> {
    let Action::Shared(Shared { id, author, repository, item: SharedItem::Task { task, .. } }) = action else {
        return None;
    };
    let task = Task { id: *id, author: author.clone(), shared: true, ..Task::clone(task) };
    Some(StoredTask {
        owner: shared_owner(repository),
        terms: write_up::terms(&task, []),
        task,
        ..StoredTask::default()
    })
}

/// A task with its columns made ready, which can be done on every core.
struct Packed {
    stored: StoredTask,
    terms: Vec<u8>,
    json: String,
}

impl From<StoredTask> for Packed {
    fn from(stored: StoredTask) -> Self {
        let terms = table::pack(stored.terms.iter().flat_map(|&(term, weight)| [term, weight.into()]));
        Self { terms, json: serde_json::to_string(&stored).expect("a task has only string keys"), stored }
    }
}

/// Leaves a task that has not changed, and its revision, as they are.
fn put(table: &Writer, Packed { stored, terms, json }: &Packed, revision: i64) -> Result<usize> {
    let (StoredTask { task, owner, .. }, plan) = (stored, stored.wrote_plan.map(|plan| plan as i64));
    table.run(
        "INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE SET
         (owner, started, ended, revision, plan, title, terms, json) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) WHERE json != ?9 OR terms != ?8",
        (task.id.bits() as i64, owner, task.started.0, task.ended.0, revision, plan, &task.title, terms, json),
    )
}

impl Projection for Tasks {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        1
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM tasks WHERE owner IN (SELECT id FROM erased_sessions) OR id IN (SELECT id FROM erased_actions)"
    }

    fn load(&self) -> Result<()> {
        // Readers keep tasks by their revision, so revisions go on rising when it is opened again.
        let stored = self.table.row("SELECT latest FROM revision", [], |row| Ok(row.get(0)?))?;
        self.revision.store(self.revision().max(stored.unwrap_or(0)) + 1, Ordering::Release);
        Ok(())
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        let derived = batch.derived(|story| derive(story).into_iter().map(Packed::from).collect());
        let shared: Vec<&Action> = batch.actions().map(|(_, _, action)| action).collect();
        let shared: Vec<Packed> = shared.into_par_iter().filter_map(colleagues).map(Packed::from).collect();
        let revision = self.revision() + 1;
        let changed = self.table.write(batch.end, |table| {
            let mut changed = 0;
            for (session, tasks) in &derived {
                let ids =
                    serde_json::to_string(&tasks.iter().map(|row| row.stored.task.id.bits()).collect::<Vec<_>>())?;
                changed += table.run(
                    "DELETE FROM tasks WHERE owner = ? AND id NOT IN (SELECT value FROM json_each(?))",
                    (session, ids),
                )?;
                changed += tasks.iter().map(|task| put(table, task, revision)).sum::<Result<usize>>()?;
            }
            changed += shared.iter().map(|row| put(table, row, revision)).sum::<Result<usize>>()?;
            table.run("UPDATE revision SET latest = ?", [revision])?;
            Ok(changed)
        })?;
        if changed > 0 {
            self.revision.store(revision, Ordering::Release);
        }
        Ok(())
    }
}
