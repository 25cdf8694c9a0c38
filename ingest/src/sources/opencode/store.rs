//! Finding what is new in the database. Its rows change in place, and no index orders them by when they did.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use backstory_schemas::{Time, hash, text};
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::rows::{self, Piece};
use super::version_2;
use crate::capture::{Intake, Stamp};
use crate::sources::note_branch;

const TURN_BYTES: usize = 8 << 20;

/// A row's time is taken before it is committed, by this much at most.
const COMMIT_LAG: i64 = 5000;

/// The tables of one major version. After an upgrade a database has both, and both can be written to.
#[derive(Clone, Copy, PartialEq)]
enum Version {
    One,
    Two,
}

impl Version {
    fn messages(self) -> &'static str {
        if self == Self::One { "message" } else { "session_message" }
    }

    fn sessions(self) -> &'static str {
        if self == Self::One { "session" } else { "session_v2" }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Cursors {
    inode: u64,
    by_version: [Cursor; 2],
}

/// Messages are numbered by their `rowid`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Cursor {
    /// The first message that may still change.
    unsettled: i64,
    /// The last message that was read, and its id. Once it is deleted its number is used again.
    last: i64,
    last_id: String,
    /// What changed before this time has been read, up to `last`.
    since: i64,
}

struct Message {
    version: Version,
    session: String,
    updated: i64,
    /// In version 1's shape.
    data: Value,
}

/// One turn at a database.
struct Reading<'a> {
    store: &'a Connection,
    now: i64,
    bytes: usize,
    /// When each of version 1's messages was made, once that has been needed.
    old_times: Option<FxHashSet<i64>>,
}

pub fn read(path: &Path, intake: &mut Intake) -> Result<bool> {
    let (now, file) = (Time::now().0, Stamp::from(&path.metadata()?));
    let mut cursors = Cursors::deserialize(&intake.position.state).unwrap_or_default();
    if cursors.inode != file.inode {
        intake.start_over();
        cursors = Cursors { inode: file.inode, ..Cursors::default() };
    }
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    database.busy_timeout(Duration::from_secs(1))?;
    let store = database.unchecked_transaction()?;
    let (mut reading, mut finished) = (Reading { store: &store, now, bytes: 0, old_times: None }, true);
    for (version, cursor) in [Version::One, Version::Two].into_iter().zip(&mut cursors.by_version) {
        if store.table_exists(None, version.messages())? && store.table_exists(None, version.sessions())? {
            finished &= reading.advance(version, cursor, intake)?;
        }
    }
    intake.position.unknown_part = unknown_table(&store)?.map(|table| format!("the table {table}"));
    let read = intake.position.offset + reading.bytes as u64;
    intake.position.offset = if finished { file.size } else { file.size.min(read) };
    intake.position.state = serde_json::to_value(cursors)?;
    Ok(finished)
}

/// A table in which a later version of OpenCode seems to keep sessions: by its name, or since no known table exists.
fn unknown_table(store: &Connection) -> Result<Option<String>> {
    let mut unknown = store.prepare(
        "WITH known(name) AS (VALUES ('message'), ('session_message'), ('session_v2'))
         SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN known AND name NOT GLOB '*migration*'
         AND (name GLOB '*message*' OR name GLOB 'session_v*' OR NOT EXISTS (SELECT 1 FROM sqlite_master WHERE name IN known))",
    )?;
    for table in unknown.query_map([], |row| row.get::<_, String>(0))? {
        let table = table?;
        if store.prepare(&format!("SELECT 1 FROM \"{}\"", table.replace('"', "\"\"")))?.exists([])? {
            return Ok(Some(table));
        }
    }
    Ok(None)
}

impl Reading<'_> {
    /// Keeps what is new in one version's tables. Returns whether their end was reached.
    fn advance(&mut self, version: Version, cursor: &mut Cursor, intake: &mut Intake) -> Result<bool> {
        let (store, table) = (self.store, version.messages());
        let last_id = format!("SELECT id FROM {table} WHERE rowid = ?");
        let last_id: Option<String> = store.query_row(&last_id, [cursor.last], |row| row.get(0)).optional()?;
        let start = if last_id.as_ref() == Some(&cursor.last_id) { cursor.unsettled } else { 0 };
        let (known, since, mut unsettled, mut finished) = (cursor.last, cursor.since, None, true);
        let kind = if version == Version::One { "''" } else { "type" };
        let mut messages = store.prepare(&format!(
            "SELECT rowid, id, session_id, time_updated, data, {kind} FROM {table} WHERE rowid >= ? ORDER BY rowid"
        ))?;
        let mut messages = messages.query([start])?;
        while let Some(row) = messages.next()? {
            let (number, id, session, updated): (i64, String, _, _) =
                (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            let first_reading = number > known;
            if first_reading && self.bytes >= TURN_BYTES {
                finished = false;
                break;
            }
            let since = if first_reading || updated >= since { i64::MIN } else { since };
            let json = row.get_ref(4)?.as_bytes().unwrap_or_default();
            let mut message = Message { version, session, updated, data: decode(json, first_reading, intake) };
            let pieces = match version {
                Version::One => self.parts(&id, &message.data, since, first_reading, intake)?,
                Version::Two => {
                    self.bytes += json.len();
                    let (kind, mut whole) = (row.get_ref(5)?.as_str()?, message.data.take());
                    let is_streaming = kind == "assistant" && self.add_streamed_parts(&id, &mut whole, intake)?;
                    let is_copy = whole.is_null() || self.is_migrated(&whole)?;
                    message.data = if is_copy { Value::Null } else { version_2::message(kind, &whole) };
                    let has_news = !is_copy && (is_streaming || updated >= since);
                    if has_news { version_2::pieces(kind, &whole, &message.data) } else { Vec::new() }
                }
            };
            message.keep(store, pieces, since, intake)?;
            unsettled = unsettled.or(message.may_change(self.now).then_some(number));
            (cursor.last, cursor.last_id) = (number, id);
        }
        (cursor.unsettled, cursor.since) = (unsettled.unwrap_or(cursor.last + 1), self.now - COMMIT_LAG);
        Ok(finished)
    }

    /// The final pieces of those of a version 1 message's parts that have changed since `since`.
    fn parts(&mut self, id: &str, message: &Value, since: i64, first: bool, intake: &mut Intake) -> Result<Vec<Piece>> {
        let sql = "SELECT data FROM part WHERE message_id = ? AND time_updated >= ? ORDER BY id";
        let (mut parts, mut pieces) = (self.store.prepare_cached(sql)?, Vec::new());
        let mut parts = parts.query((id, since))?;
        while let Some(part) = parts.next()? {
            let data = part.get_ref(0)?.as_bytes().unwrap_or_default();
            self.bytes += data.len();
            pieces.extend(rows::of_part(message, decode(data, first, intake)));
        }
        Ok(pieces)
    }

    /// Until a response has ended, version 2 keeps its parts in a table of their own. Returns whether it had any there.
    fn add_streamed_parts(&self, id: &str, message: &mut Value, intake: &mut Intake) -> Result<bool> {
        let has_ended = !message.is_object() || message["time"]["completed"].is_number();
        if has_ended || !self.store.table_exists(None, "session_part")? {
            return Ok(false);
        }
        let mut parts =
            self.store.prepare_cached("SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal")?;
        let parts = parts.query_map([id], |part| Ok(decode(part.get_ref(0)?.as_bytes()?, false, intake)))?;
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let is_streaming = !parts.is_empty();
        if is_streaming {
            message["content"] = parts.into();
        }
        Ok(is_streaming)
    }

    /// Whether a version 2 message is a copy of one that is read from version 1's tables. A copy keeps its time, in a
    /// fork too, where its id changes.
    fn is_migrated(&mut self, message: &Value) -> Result<bool> {
        if self.old_times.is_none() && self.store.table_exists(None, Version::One.messages())? {
            // An index covers this, so no message is read.
            let mut times = self.store.prepare("SELECT time_created FROM message")?;
            self.old_times = Some(times.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?);
        }
        let old_times = self.old_times.get_or_insert_default();
        Ok(message["time"]["created"].as_i64().is_some_and(|created| old_times.contains(&created)))
    }
}

/// A row that is no JSON costs only itself, and is counted at its first reading.
fn decode(data: &[u8], first_reading: bool, intake: &mut Intake) -> Value {
    serde_json::from_str(&text::mend_surrogates(&String::from_utf8_lossy(data))).unwrap_or_else(|error| {
        if first_reading {
            intake.skip(format!("a message or a part of one: {error}"));
        }
        Value::Null
    })
}

impl Message {
    /// Parts are written after their message. A response that is a day old was cut off by a crash.
    fn may_change(&self, now: i64) -> bool {
        now.saturating_sub(self.updated) < if rows::is_complete(&self.data) { Time::MINUTE } else { Time::DAY }
    }

    /// Keeps `pieces`, and the message's ending if it has changed since `since`.
    fn keep(&self, store: &Connection, pieces: Vec<Piece>, since: i64, intake: &mut Intake) -> Result<()> {
        let created = self.data["time"]["created"].as_i64().unwrap_or(self.updated);
        let ending = rows::of_message(&self.data).filter(|_| self.updated >= since);
        if pieces.is_empty() && ending.is_none() {
            return Ok(());
        }
        let title = self.enter(store, intake)?.filter(|_| ending.is_some());
        note_branch(&mut intake.position.origin, Time(created));
        for piece in pieces.into_iter().chain(ending) {
            let (json, _) = intake.redactor.json(&piece.row.to_string(), &rows::ROW)?;
            intake.position.time = Some(Time(piece.time.unwrap_or(created)));
            // A fork copies messages under new ids, and with their times.
            let key_of =
                |json: &str| hash(["opencode", &created.to_string(), piece.identity.as_deref().unwrap_or(json)]);
            intake.keep_by_content(key_of, json);
        }
        if let Some((title, began)) = title {
            let json = intake.redactor.value(&json!({"title": title}))?;
            intake.position.time = intake.position.time.max(Some(Time(began)));
            intake.keep_by_content(|json| hash([&self.session, json]), json);
        }
        Ok(())
    }

    /// Sets the origin, and returns the session's title, if it has one of its own, and when the session began.
    fn enter(&self, store: &Connection, intake: &mut Intake) -> Result<Option<(String, i64)>> {
        let table = self.version.sessions();
        let mut root = store.prepare_cached(&format!(
            "WITH RECURSIVE line(id, depth) AS (
                 SELECT ?, 0 UNION ALL
                 SELECT parent_id, depth + 1 FROM {table} JOIN line USING (id) WHERE parent_id IS NOT NULL AND depth < 32
             ) SELECT id FROM line ORDER BY depth DESC",
        ))?;
        let mut session = store.prepare_cached(&format!(
            "SELECT directory, coalesce(title, ''), time_created FROM {table} WHERE id = ?"
        ))?;
        let found = session.query_row([&self.session], |row| <(String, String, i64)>::try_from(row));
        let (directory, title, began) = found.optional()?.unwrap_or_default();
        let origin = &mut intake.position.origin;
        origin.session = root.query_row([&self.session], |row| row.get(0))?;
        origin.thread = if origin.session == self.session { String::new() } else { self.session.clone() };
        origin.cwd = directory;
        Ok((origin.thread.is_empty() && !title.is_empty() && !title.starts_with("New session - "))
            .then_some((title, began)))
    }
}
