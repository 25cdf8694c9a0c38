//! Sessions, the repositories that their directories belonged to, and how well their rows could be read.

mod itinerary;
mod projects;
mod repeats;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::{shell, sources};
use backstory_schemas::event::{Body, Event, ToolCall};
use backstory_schemas::record::{Action, Checkout, Origin, SELF};
use backstory_schemas::text::file_name;
use backstory_schemas::{Id, MARKER, Time, hash};
use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::itinerary::Itinerary;
pub use self::projects::{Project, Projects, shared_owner};
use crate::batch::Batch;
use crate::frame::ReadFrame;
use crate::projection::{Projection, Store};
use crate::table::{self, Table};

const SCHEMA: &str = "
    CREATE TABLE sessions(id TEXT PRIMARY KEY, json TEXT) WITHOUT ROWID;
    CREATE TABLE facts(json TEXT);
    CREATE TABLE contents(hash INTEGER PRIMARY KEY);
    CREATE TABLE read_until(transcript INTEGER PRIMARY KEY, time INTEGER);
    CREATE TABLE repeats(event INTEGER PRIMARY KEY);
    CREATE TABLE odd_rows(type TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID";

/// The `type` under which rows of the wrong shape are counted.
const UNREADABLE: &str = "";
const MAX_DIRECTORIES: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: String,
    pub agent: String,
    pub transcript: String,
    /// In the order in which it entered them.
    pub directories: Vec<Directory>,
    pub branch: String,
    pub started: Time,
    pub ended: Time,
    pub thinking_blocks: u32,
    pub thinking_with_text: u32,
    /// Until it has, its times are those of a note.
    has_conversation: bool,
    itinerary: Itinerary,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Directory {
    delegated: bool,
    entered: Time,
    pub path: String,
    /// The rows named a branch, so it was in a repository.
    in_git: bool,
}

/// Something that bears on which project a directory is, or on what is an echo.
#[derive(Clone, Serialize, Deserialize)]
enum Fact {
    Located(Time, Checkout),
    Merged {
        time: Time,
        from: String,
        into: String,
    },
    /// A command made the worktree `tree` from the directory `from`.
    Worktree {
        tree: String,
        from: String,
    },
    /// A colleague shared something of this repository.
    Shared(String),
    /// A tool call that ran backstory.
    OwnCall(u64),
}

#[derive(Default)]
struct State {
    sessions: FxHashMap<String, Arc<SessionInfo>>,
    facts: Vec<Fact>,
    own_calls: FxHashSet<u64>,
    repeats: FxHashSet<Id>,
    shared: FxHashSet<String>,
    /// Made when first asked for after a change.
    projects: Option<Arc<Projects>>,
}

pub struct Sessions {
    table: Table,
    state: RwLock<State>,
}

impl Sessions {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA), state: RwLock::default() }
    }

    pub fn get(&self, id: &str) -> Option<Arc<SessionInfo>> {
        self.state.read().sessions.get(id).cloned()
    }

    /// Newest first.
    pub fn all(&self) -> Vec<Arc<SessionInfo>> {
        let mut all: Vec<_> = self.state.read().sessions.values().cloned().collect();
        all.sort_by(|a, b| (b.ended, &b.id).cmp(&(a.ended, &a.id)));
        all
    }

    pub fn projects(&self) -> Arc<Projects> {
        if let Some(projects) = &self.state.read().projects {
            return projects.clone();
        }
        let State { sessions, facts, projects, .. } = &mut *self.state.write();
        projects.get_or_insert_with(|| Projects::new(sessions.values().map(|session| &**session), facts).into()).clone()
    }

    /// How many rows had the wrong shape, and how many there were of each unknown type.
    pub fn odd_rows(&self) -> Result<(u64, BTreeMap<String, u64>)> {
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64));
        let mut counts = BTreeMap::from_iter(self.table.rows("SELECT type, count FROM odd_rows", [], read)?);
        Ok((counts.remove(UNREADABLE).unwrap_or(0), counts))
    }

    /// Empties what backstory itself said, and the questions put to it, so that memory never cites itself.
    /// Drops the events that an agent wrote twice.
    pub fn mute_echoes(&self, frame: &mut ReadFrame) {
        let state = self.state.read();
        let is_own =
            |call: &str| !state.own_calls.is_empty() && state.own_calls.contains(&hash([&frame.origin.session, call]));
        let is_marked = |text: &str| text.trim_start().starts_with(MARKER);
        if !state.repeats.is_empty() {
            frame.events.retain(|(_, event)| !state.repeats.contains(&event.id));
        }
        for (_, event) in &mut frame.events {
            match &mut event.body {
                Body::ToolCall(call) if is_own(&call.id) => call.text.clear(),
                Body::ToolResult { call, text, .. } if is_own(call) || is_marked(text) => text.clear(),
                Body::Note { text, .. } if is_marked(text) || text.starts_with("backstory ") => text.clear(),
                _ => {}
            }
        }
    }
}

impl State {
    fn learn(&mut self, fact: Fact) {
        match &fact {
            Fact::OwnCall(call) => return self.own_calls.extend([*call]),
            Fact::Shared(repository) => self.shared.extend([repository.clone()]),
            _ => {}
        }
        self.facts.push(fact);
        self.projects = None;
    }
}

impl SessionInfo {
    pub fn cwd(&self) -> &str {
        self.directories.first().map_or("", |directory| &directory.path)
    }

    fn note(&mut self, origin: &Origin, event: &Event) {
        // Titles carry no time of their own.
        let is_note = matches!(event.body, Body::Note { .. });
        if is_note && self.started != Time::default() {
            return;
        }
        if !is_note && !std::mem::replace(&mut self.has_conversation, true) {
            (self.started, self.ended) = Default::default();
        }
        if self.transcript.is_empty() || (!event.delegated && event.time >= self.ended) {
            self.transcript.clone_from(&origin.transcript);
            self.branch.clone_from(&origin.branch);
        }
        self.started = if self.started == Time::default() { event.time } else { self.started.min(event.time) };
        self.ended = self.ended.max(event.time);
        if let (Body::Thinking { text }, false) = (&event.body, event.delegated) {
            self.thinking_blocks += 1;
            self.thinking_with_text += u32::from(!text.is_empty());
        }
        let known = self.directories.iter().position(|directory| directory.path == origin.cwd);
        let earlier =
            |at: usize| (event.delegated, event.time) < (self.directories[at].delegated, self.directories[at].entered);
        if !origin.cwd.is_empty() && known.is_none_or(earlier) {
            known.map(|at| self.directories.remove(at));
            let (path, in_git) = (origin.cwd.clone(), !matches!(origin.branch.as_str(), "" | "HEAD"));
            self.directories.push(Directory { delegated: event.delegated, entered: event.time, path, in_git });
            self.directories.sort_by_key(|directory| (directory.delegated, directory.entered));
            self.directories.truncate(MAX_DIRECTORIES);
        }
        if !event.delegated {
            let home = self.directories.first().filter(|first| first.in_git).map(|first| first.path.as_str());
            self.itinerary.note(event, &origin.cwd, home);
        }
    }
}

fn facts_of_call(origin: &Origin, call: &ToolCall) -> Vec<Fact> {
    let telling = |command: &&str| command.contains("backstory") || command.contains("worktree add");
    let commands = call.command().filter(telling).map(shell::commands).unwrap_or_default();
    let runs_backstory = commands.iter().any(|words| matches!(file_name(&words[0]), "backstory" | "backstory-hook"));
    let own =
        (runs_backstory || call.name.contains("backstory")).then(|| Fact::OwnCall(hash([&origin.session, &call.id])));
    let worktree = |words: &Vec<String>| {
        let arguments = words.strip_prefix(&["git", "worktree", "add"].map(String::from)[..])?;
        let after_option = |at: usize| at > 0 && ["-b", "-B", "--reason"].contains(&arguments[at - 1].as_str());
        let at = (0..arguments.len()).find(|&at| !arguments[at].starts_with('-') && !after_option(at))?;
        let certain = !arguments[at].contains(['$', '~'])
            && commands.iter().take_while(|other| *other != words).all(|other| other[0] != "cd");
        certain
            .then(|| Fact::Worktree { tree: sources::absolute(&origin.cwd, &arguments[at]), from: origin.cwd.clone() })
    };
    commands.iter().filter_map(worktree).chain(own).collect()
}

impl Projection for Sessions {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        1
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM sessions WHERE id IN (SELECT id FROM erased_sessions)"
    }

    fn load(&self) -> Result<()> {
        let sessions = self.table.rows("SELECT json FROM sessions", [], |row| table::json::<SessionInfo>(row, 0))?;
        let sessions = sessions.into_iter().map(|session| (session.id.clone(), session.into())).collect();
        let mut state = State { sessions, ..State::default() };
        self.table.rows("SELECT json FROM facts", [], |row| table::json(row, 0).map(|fact| state.learn(fact)))?;
        state.repeats.extend(self.table.rows("SELECT event FROM repeats", [], |row| table::id_column(row, 0))?);
        *self.state.write() = state;
        Ok(())
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        let (mut changed, mut facts) = (FxHashMap::<&str, SessionInfo>::default(), Vec::new());
        for ReadFrame { origin, events, .. } in batch.frames.iter().filter(|frame| frame.origin.agent != SELF) {
            let known = || self.get(&origin.session).map(Arc::unwrap_or_clone);
            let new =
                || SessionInfo { id: origin.session.clone(), agent: origin.agent.clone(), ..SessionInfo::default() };
            for (_, event) in events {
                changed.entry(&origin.session).or_insert_with(|| known().unwrap_or_else(new)).note(origin, event);
                if let Body::ToolCall(call) = &event.body {
                    facts.extend(facts_of_call(origin, call));
                }
            }
        }
        let mut shared = self.state.read().shared.clone();
        facts.extend(batch.actions().filter_map(|(_, event, action)| match action {
            Action::Located(checkout) => Some(Fact::Located(event.time, checkout.clone())),
            Action::Merged { from, into } => {
                Some(Fact::Merged { time: event.time, from: from.clone(), into: into.clone() })
            }
            Action::Shared(item) if shared.insert(item.repository.clone()) => {
                Some(Fact::Shared(item.repository.clone()))
            }
            _ => None,
        }));
        let mut repeats = Vec::new();
        self.table.write(batch.end, |table| {
            for session in changed.values() {
                table.run("REPLACE INTO sessions VALUES (?, ?)", [&session.id, &serde_json::to_string(session)?])?;
            }
            for fact in &facts {
                table.run("INSERT INTO facts VALUES (?)", [serde_json::to_string(fact)?])?;
            }
            for frame in batch.frames {
                repeats.extend(repeats::find(frame, table)?);
                let unknown = frame.unknown.iter().map(|kind| (backstory_schemas::text::head(kind, 80), 1));
                for (kind, count) in unknown.chain([(UNREADABLE, frame.unreadable as i64)]).filter(|odd| odd.1 > 0) {
                    table.run(
                        "INSERT INTO odd_rows VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2",
                        (kind, count),
                    )?;
                }
            }
            Ok(())
        })?;
        let mut state = self.state.write();
        state.repeats.extend(repeats);
        facts.into_iter().for_each(|fact| state.learn(fact));
        for session in changed.into_values().map(Arc::new) {
            let before = state.sessions.insert(session.id.clone(), session.clone());
            if before.is_none_or(|before| {
                before.directories != session.directories || before.itinerary.stops != session.itinerary.stops
            }) {
                state.projects = None;
            }
        }
        Ok(())
    }
}
