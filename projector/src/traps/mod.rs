//! Traps: ways of calling something that fail here, and what works instead. They are learned from structure alone: an
//! error, and a changed command that passed before anything else had changed.
//!
//! What worked is a learning, so that the user can curate it. This projection keeps each session's failures and
//! passes, from which a reader tells how often a trap recurs, what it has cost and whether it has lapsed.

mod change;
mod failure;
mod red;
mod stumble;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use backstory_schemas::Time;
use backstory_schemas::learning::Lesson;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::change::{Change, shapes};
pub use self::failure::{Failure, forms};
pub use self::red::{Ending, TestFailure};
use self::stumble::Attempt;
pub use self::stumble::{Fix, Stumble};
use crate::batch::Batch;
use crate::projection::{Projection, Store};
use crate::story::{Step, Story};
use crate::table::{self, Table};

const SCHEMA: &str = "CREATE TABLE shell_use(session TEXT PRIMARY KEY, json TEXT, passed BLOB)";

/// How one session's shell commands went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShellUse {
    pub session: String,
    /// Of its first command.
    pub started: Time,
    pub stumbles: Vec<Stumble>,
    pub tests: Vec<TestFailure>,
    /// Sorted hashes of what passed: the [`forms`] of all commands, and each whole check.
    #[serde(skip)]
    passed: Vec<u32>,
}

impl ShellUse {
    /// What a story adds to what is `known` of it: only the turns that have changed are read. None for a session that
    /// ran no command.
    pub fn of(story: &Story, known: Option<&Self>) -> Option<Self> {
        let first = known.and_then(|_| story.starts_before_change(0).next()).unwrap_or(0);
        let mut used = known.filter(|_| first > 0).cloned().unwrap_or_default();
        let (steps, from) = (&story.steps[first..], story.steps.get(first)?.time);
        let attempts = Attempt::all(steps);
        if first == 0 {
            (used.session, used.started) = (story.session.clone(), attempts.first()?.step.time);
        }
        used.stumbles.retain(|stumble| stumble.time < from);
        for turn in story.turns_from(first) {
            used.stumbles.extend(stumble::find(&Attempt::all(turn.steps)).into_iter().map(|(stumble, _)| stumble));
        }
        used.tests.retain(|failure| failure.time < from);
        used.tests = red::find(&attempts, used.tests);
        let hashes = |command| forms(command).chain(command.is_check().then(|| red::check_form(command)));
        used.passed.extend(attempts.iter().flat_map(Attempt::passed).flat_map(hashes));
        used.passed.sort_unstable();
        used.passed.dedup();
        Some(used)
    }

    pub fn has_passed(&self, form: u32) -> bool {
        self.passed.binary_search(&form).is_ok()
    }
}

/// What worked instead, at the call that failed, for each trap that the steps of one turn got past.
pub fn lessons(steps: &[Step]) -> Vec<(&Step, Lesson)> {
    stumble::find(&Attempt::all(steps)).into_iter().filter_map(|(_, lesson)| lesson).collect()
}

pub struct Traps {
    table: Table,
    /// What readers have asked for, by session. A session that changes gets a new `Arc`.
    read: RwLock<FxHashMap<String, Option<Arc<ShellUse>>>>,
}

impl Traps {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA), read: RwLock::default() }
    }

    /// The shell use of those of `sessions` that had any, oldest first.
    pub fn of_sessions(&self, sessions: &[String]) -> Result<Vec<Arc<ShellUse>>> {
        let (mut read, mut found) = (self.read.write(), Vec::new());
        for session in sessions {
            if !read.contains_key(session) {
                read.insert(session.clone(), self.stored(session)?.map(Arc::new));
            }
            found.extend(read[session].clone());
        }
        found.sort_by_key(|used| used.started);
        Ok(found)
    }

    fn stored(&self, session: &str) -> Result<Option<ShellUse>> {
        self.table.row("SELECT json, passed FROM shell_use WHERE session = ?", [session], |row| {
            Ok(ShellUse { passed: table::unpack(row, 1)?, ..table::json(row, 0)? })
        })
    }
}

impl Projection for Traps {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        1
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM shell_use WHERE session IN (SELECT id FROM erased_sessions)"
    }

    fn release(&self) {
        self.read.write().clear();
        self.table.release();
    }

    fn load(&self) -> Result<()> {
        self.read.write().clear();
        Ok(())
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        let mut known = FxHashMap::default();
        for story in batch.stories {
            known.extend(self.stored(&story.session)?.map(|used| (&story.session, used)));
        }
        let derived = batch.derived(|story| Vec::from_iter(ShellUse::of(story, known.get(&story.session))));
        let mut changed: Vec<(&String, Option<ShellUse>)> =
            derived.into_iter().map(|(session, mut used)| (session, used.pop())).collect();
        changed.retain(|(session, used)| used.as_ref() != known.get(session));
        self.table.write(batch.end, |table| {
            for (session, used) in &changed {
                table.run("DELETE FROM shell_use WHERE session = ?", [session])?;
                if let Some(used) = used {
                    let row = (session, serde_json::to_string(used)?, table::pack(used.passed.iter().copied()));
                    table.run("INSERT INTO shell_use VALUES (?, ?, ?)", row)?;
                }
            }
            Ok(())
        })?;
        let mut read = self.read.write();
        changed.into_iter().for_each(|(session, _)| drop(read.remove(session)));
        Ok(())
    }
}
