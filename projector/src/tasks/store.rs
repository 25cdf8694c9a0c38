//! The table of tasks, and of what each did to its files.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use backstory_schemas::record::{Action, Shared, SharedItem};
use backstory_schemas::task::{Task, TaskFilter};
use backstory_schemas::text::file_name;
use backstory_schemas::{Id, Time};
use parking_lot::Mutex;
use rayon::prelude::*;
use rusqlite::{Params, Row};
use rustc_hash::{FxHashMap, FxHashSet};

use super::stored::{FileChange, StoredTask, task_id};
use super::{topics, write_up};
use crate::batch::Batch;
use crate::projection::{Projection, Store};
use crate::sessions::shared_owner;
use crate::story::Story;
use crate::story::standing::REACH;
use crate::table::{self, Table, Writer};

const SCHEMA: &str = "
    CREATE TABLE tasks(id INTEGER UNIQUE, owner TEXT, started INTEGER, ended INTEGER, revision INTEGER, plan INTEGER,
        template INTEGER, sessions_needed INTEGER, automated INTEGER, title TEXT, terms BLOB, json TEXT);
    CREATE INDEX tasks_of_owner ON tasks(owner, started, ended, revision, id, automated);
    CREATE INDEX tasks_by_end ON tasks(ended);
    CREATE INDEX tasks_by_plan ON tasks(plan) WHERE plan IS NOT NULL;
    CREATE INDEX tasks_by_template ON tasks(template, automated) WHERE template IS NOT NULL;
    CREATE TABLE changes(task INTEGER, path TEXT, name TEXT, time INTEGER, kind TEXT, added BLOB, partial BLOB,
        removed BLOB, UNIQUE(task, path));
    CREATE INDEX changes_by_name ON changes(name);
    CREATE TABLE revision(latest INTEGER);
    INSERT INTO revision VALUES (0)";

/// Stands for all owners, where a change is not known to be of some only.
const EVERY_OWNER: &str = "";
const CACHED_NAMES: usize = 256;

pub struct Tasks {
    table: Table,
    revision: AtomicI64,
    /// The revision at which the tasks of each owner last changed, since the table was opened.
    owner_revisions: Mutex<FxHashMap<String, i64>>,
    cache: Mutex<Cache>,
}

/// What every hit and hint asks for.
#[derive(Default)]
struct Cache {
    program_runs: Option<Arc<FxHashSet<String>>>,
    changes: FxHashMap<String, Arc<[FileChange]>>,
}

/// The ids of the latest tasks of some owners, each with the revision at which it last changed.
pub type Listing = Vec<(Id, i64)>;

impl Tasks {
    pub(crate) fn new(folder: &Path) -> Self {
        Self {
            table: Table::new(folder, SCHEMA),
            revision: 0.into(),
            owner_revisions: Mutex::default(),
            cache: Mutex::default(),
        }
    }

    /// Changes whenever a task does.
    pub fn revision(&self) -> i64 {
        self.revision.load(Ordering::Acquire)
    }

    /// Those of `owners` whose tasks may have changed after `revision`.
    pub fn changed_after(&self, revision: i64, mut owners: Vec<String>) -> Vec<String> {
        let changed = self.owner_revisions.lock();
        let is_later = |owner: &str| changed.get(owner).is_some_and(|at| *at > revision);
        if !is_later(EVERY_OWNER) {
            owners.retain(|owner| is_later(owner));
        }
        owners
    }

    pub fn count(&self) -> Result<usize> {
        Ok(self
            .table
            .row("SELECT count(*) FROM tasks WHERE NOT automated", [], |row| Ok(row.get::<_, i64>(0)?))?
            .unwrap_or(0) as usize)
    }

    fn select(&self, rest: &str, params: impl Params) -> Result<Vec<StoredTask>> {
        let read = |row: &Row| {
            let terms =
                table::unpack(row, 1)?.as_chunks().0.iter().map(|&[term, weight]| (term, weight as u8)).collect();
            let mut stored = StoredTask { owner: row.get(0)?, terms, ..table::json(row, 2)? };
            stored.task.automated = row.get(3)?;
            Ok(stored)
        };
        self.table.rows(&format!("SELECT owner, terms, json, automated FROM tasks WHERE {rest}"), params, read)
    }

    pub fn get(&self, id: Id) -> Result<Option<StoredTask>> {
        Ok(self.select("id = ?", [id.bits() as i64])?.pop())
    }

    pub fn title(&self, id: Id) -> Result<Option<String>> {
        self.table.row("SELECT title FROM tasks WHERE id = ?", [id.bits() as i64], |row| Ok(row.get(0)?))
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

    /// The tasks of `owners`, or of all, that overlap the filter's times, latest first. Programs' runs are left out.
    pub fn list(&self, owners: Option<&[String]>, filter: &TaskFilter, limit: usize) -> Result<Listing> {
        let among = if owners.is_some() { "owner IN (SELECT value FROM json_each(?1))" } else { "?1 IS NOT NULL" };
        let sql = format!(
            "SELECT id, revision FROM tasks WHERE {among} AND NOT automated AND ended >= ?2 AND started < ?3 ORDER BY ended DESC, id LIMIT ?4"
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

    /// The sessions that a program ran from a template.
    pub fn program_runs(&self) -> Result<Arc<FxHashSet<String>>> {
        let mut cache = self.cache.lock();
        if let Some(sessions) = &cache.program_runs {
            return Ok(sessions.clone());
        }
        let sql = "SELECT owner FROM tasks WHERE template IS NOT NULL AND automated";
        let sessions = self.table.rows(sql, [], |row| Ok(row.get(0)?))?;
        Ok(cache.program_runs.insert(Arc::new(sessions.into_iter().collect())).clone())
    }

    /// What tasks did to files with this name, in any folder, oldest first.
    pub fn changes_named(&self, name: &str) -> Result<Arc<[FileChange]>> {
        let mut cache = self.cache.lock();
        if let Some(changes) = cache.changes.get(name) {
            return Ok(changes.clone());
        }
        let read = |row: &Row| {
            Ok(FileChange {
                task: table::id_column(row, 0)?,
                path: row.get(1)?,
                time: Time(row.get(2)?),
                kind: table::json(row, 3)?,
                added: table::unpack(row, 4)?,
                partial: table::unpack(row, 5)?,
                removed: table::unpack(row, 6)?,
            })
        };
        let sql = "SELECT task, path, time, kind, added, partial, removed FROM changes WHERE name = ? ORDER BY time";
        let changes: Arc<[FileChange]> = self.table.rows(sql, [name], read)?.into();
        if cache.changes.len() == CACHED_NAMES {
            cache.changes.clear();
        }
        cache.changes.insert(name.into(), changes.clone());
        Ok(changes)
    }

    /// The sorted hashes of the lines that a task added, to any file.
    pub fn lines_written(&self, task: Id) -> Result<Vec<u32>> {
        let sql = "SELECT added FROM changes WHERE task = ?";
        let mut lines = self.table.rows(sql, [task.bits() as i64], |row| table::unpack(row, 0))?.concat();
        lines.sort_unstable();
        Ok(lines)
    }

    /// The step from which a story's tasks must be derived again: the start of the last one that no change can reach.
    fn unsettled_from(&self, story: &Story) -> Result<usize> {
        for start in story.starts_before_change(REACH) {
            let id = task_id(story.steps[start].id).bits() as i64;
            if self
                .table
                .row("SELECT 1 FROM tasks WHERE id = ? AND owner = ?", (id, &story.session), |_| Ok(()))?
                .is_some()
            {
                return Ok(start);
            }
        }
        Ok(0)
    }
}

fn colleagues(action: &Action) -> Option<StoredTask> {
    let Action::Shared(Shared { id, author, repository, item: SharedItem::Task { task, .. } }) = action else {
        return None;
    };
    let task = Task { id: *id, author: author.clone(), shared: true, ..Task::clone(task) };
    Some(StoredTask { owner: shared_owner(repository), terms: topics::terms(&task, []), task, ..StoredTask::default() })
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

/// One transaction's changes, and what they make stale.
struct Update<'a, 'w> {
    table: &'a Writer<'w>,
    revision: i64,
    any_task_changed: bool,
    changed_names: Vec<String>,
    /// Those that a task has gained or lost.
    templates: FxHashSet<i64>,
}

impl Update<'_, '_> {
    /// Puts `tasks` in the place of those of `session` that started at `from` or later.
    fn replace(&mut self, session: &str, from: Time, tasks: &[Packed]) -> Result<()> {
        let sql = "SELECT id, template FROM tasks WHERE owner = ? AND started >= ?";
        let read = |row: &Row| Ok((row.get(0)?, row.get(1)?));
        let known: Vec<(i64, Option<i64>)> =
            self.table.prepare(sql)?.query_map((session, from.0), read)?.collect::<Result<_, _>>()?;
        for (id, template) in known {
            self.templates.extend(template);
            let kept = tasks.iter().find(|packed| packed.stored.task.id.bits() as i64 == id);
            self.remove_changes(id, kept.map_or(&[], |packed| &packed.stored.changes))?;
            if kept.is_none() {
                self.any_task_changed |= self.table.run("DELETE FROM tasks WHERE id = ?", [id])? > 0;
            }
        }
        tasks.iter().try_for_each(|packed| self.put(packed))
    }

    fn remove_changes(&mut self, task: i64, kept: &[FileChange]) -> Result<()> {
        let kept = serde_json::to_string(&kept.iter().map(|change| &change.path).collect::<Vec<_>>())?;
        let sql = "DELETE FROM changes WHERE task = ? AND path NOT IN (SELECT value FROM json_each(?)) RETURNING name";
        for name in self.table.prepare(sql)?.query_map((task, kept), |row| row.get(0))? {
            self.changed_names.push(name?);
        }
        Ok(())
    }

    /// Leaves a task that has not changed, and its revision, as they are.
    fn put(&mut self, Packed { stored, terms, json }: &Packed) -> Result<()> {
        let StoredTask { task, owner, .. } = stored;
        let (id, plan) = (task.id.bits() as i64, stored.wrote_plan.map(|plan| plan as i64));
        let (template, needed) =
            stored.template.map(|template| (i64::from(template.opening), template.sessions_needed)).unzip();
        self.templates.extend(template);
        let sql = "INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, 0, ?9, ?10, ?11) ON CONFLICT DO UPDATE SET
            (owner, started, ended, revision, plan, template, sessions_needed, automated, title, terms, json)
            = (?2, ?3, ?4, ?5, ?6, ?7, ?8, 0, ?9, ?10, ?11) WHERE json != ?11 OR terms != ?10";
        let row =
            (id, owner, task.started.0, task.ended.0, self.revision, plan, template, needed, &task.title, terms, json);
        self.any_task_changed |= self.table.run(sql, row)? > 0;
        for change in &stored.changes {
            let sql = "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET
                (time, kind, added, partial, removed) = (?4, ?5, ?6, ?7, ?8)
                WHERE (time, kind, added, partial, removed) != (?4, ?5, ?6, ?7, ?8)";
            let [added, partial, removed] =
                [&change.added, &change.partial, &change.removed].map(|lines| table::pack(lines.iter().copied()));
            let (name, kind) = (file_name(&change.path), serde_json::to_string(&change.kind)?);
            if self.table.run(sql, (id, &change.path, name, change.time.0, kind, added, partial, removed))? > 0 {
                self.changed_names.push(name.into());
            }
        }
        Ok(())
    }

    /// A task is a program's run once enough sessions have its template, in whatever order they arrived. Returns
    /// the owners of the tasks that this changes.
    fn mark_program_runs(&mut self) -> Result<Vec<String>> {
        let mut owners = Vec::new();
        for template in &self.templates {
            let count = "SELECT count(*) FROM (SELECT 1 FROM tasks WHERE template = ? LIMIT 8)";
            let sessions: i64 = self.table.prepare(count)?.query_row([template], |row| row.get(0))?;
            let sql = "UPDATE tasks SET automated = NOT automated, revision = ?3
                       WHERE template = ?1 AND automated != (sessions_needed <= ?2) RETURNING owner";
            for owner in self.table.prepare(sql)?.query_map((template, sessions, self.revision), |row| row.get(0))? {
                owners.push(owner?);
            }
        }
        self.any_task_changed |= !owners.is_empty();
        Ok(owners)
    }
}

impl Projection for Tasks {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        2
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM tasks WHERE owner IN (SELECT id FROM erased_sessions) OR id IN (SELECT id FROM erased_actions);
         DELETE FROM changes WHERE task NOT IN (SELECT id FROM tasks)"
    }

    fn load(&self) -> Result<()> {
        // Readers keep tasks by their revision, so revisions go on rising when it is opened again.
        let stored = self.table.row("SELECT latest FROM revision", [], |row| Ok(row.get(0)?))?;
        self.revision.store(self.revision().max(stored.unwrap_or(0)) + 1, Ordering::Release);
        self.owner_revisions.lock().insert(EVERY_OWNER.into(), self.revision());
        *self.cache.lock() = Cache::default();
        Ok(())
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        let mut unsettled = FxHashMap::<&str, (usize, Time)>::default();
        for story in batch.stories {
            let first = self.unsettled_from(story)?;
            unsettled
                .insert(&story.session, (first, if first == 0 { Time(i64::MIN) } else { story.steps[first].time }));
        }
        let derived = batch.derived(|story| {
            write_up::derive_from(story, unsettled[&*story.session].0).into_iter().map(Packed::from).collect()
        });
        let shared: Vec<&Action> = batch.actions().map(|(_, _, action)| action).collect();
        let shared: Vec<Packed> = shared.into_par_iter().filter_map(colleagues).map(Packed::from).collect();
        let revision = self.revision() + 1;
        let (any_task_changed, changed_names, has_templates, marked_owners) = self.table.write(batch.end, |table| {
            let mut update = Update {
                table,
                revision,
                any_task_changed: false,
                changed_names: Vec::new(),
                templates: FxHashSet::default(),
            };
            for (session, tasks) in &derived {
                update.replace(session, unsettled[session.as_str()].1, tasks)?;
            }
            shared.iter().try_for_each(|packed| update.put(packed))?;
            let marked_owners = update.mark_program_runs()?;
            table.run("UPDATE revision SET latest = ?", [revision])?;
            Ok((update.any_task_changed, update.changed_names, !update.templates.is_empty(), marked_owners))
        })?;
        let mut cache = self.cache.lock();
        changed_names.iter().for_each(|name| drop(cache.changes.remove(name)));
        cache.program_runs.take_if(|_| has_templates);
        if any_task_changed {
            let owners =
                derived.iter().map(|(session, _)| *session).chain(shared.iter().map(|packed| &packed.stored.owner));
            self.owner_revisions.lock().extend(owners.chain(&marked_owners).map(|owner| (owner.clone(), revision)));
            self.revision.store(revision, Ordering::Release);
        }
        Ok(())
    }
}
