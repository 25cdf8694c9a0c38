//! Finding what is new in the database. Its rows change in place, and no index orders them by when they did.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use backstory_schemas::{Time, hash, text};
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::rows;
use crate::capture::{Intake, Stamp};
use crate::sources::note_branch;

const TURN_BYTES: usize = 8 << 20;

/// A row's time is taken before it is committed, by this much at most.
const COMMIT_LAG: i64 = 5000;

/// Messages are numbered by their `rowid`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Cursor {
    inode: u64,
    /// The first message that may still change.
    unsettled: i64,
    /// The last message that was read, and its id. Once it is deleted its number is used again.
    last: i64,
    last_id: String,
    /// What changed before this time has been read, up to `last`.
    since: i64,
}

struct Message {
    number: i64,
    id: String,
    session: String,
    updated: i64,
    data: Value,
}

pub fn read(path: &Path, intake: &mut Intake) -> Result<bool> {
    let (now, file) = (Time::now().0, Stamp::from(&path.metadata()?));
    let mut cursor = Cursor::deserialize(&intake.position.state).unwrap_or_default();
    if cursor.inode != file.inode {
        intake.start_over();
        cursor = Cursor { inode: file.inode, ..Cursor::default() };
    }
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    database.busy_timeout(Duration::from_secs(1))?;
    let store = database.unchecked_transaction()?;
    if !store.table_exists(None, "part")? {
        return Ok(true);
    }
    let last_id =
        store.query_row("SELECT id FROM message WHERE rowid = ?", [cursor.last], |row| row.get::<_, String>(0));
    let start = if last_id.optional()?.as_ref() == Some(&cursor.last_id) { cursor.unsettled } else { 0 };
    let (known, since) = (cursor.last, cursor.since);
    let (mut bytes, mut unsettled, mut finished) = (0, None, true);
    let mut messages = store
        .prepare("SELECT rowid, id, session_id, time_updated, data FROM message WHERE rowid >= ? ORDER BY rowid")?;
    let mut messages = messages.query([start])?;
    while let Some(row) = messages.next()? {
        let (number, id, session, updated) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
        if number > known && bytes >= TURN_BYTES {
            finished = false;
            break;
        }
        let is_new = number > known || updated >= since;
        let data = decode(row.get_ref(4)?.as_bytes().unwrap_or_default(), number > known, intake);
        let message = Message { number, id, session, updated, data };
        bytes += message.keep(&store, if is_new { i64::MIN } else { since }, number > known, intake)?;
        unsettled = unsettled.or(message.may_change(now).then_some(message.number));
        (cursor.last, cursor.last_id) = (message.number, message.id);
    }
    (cursor.unsettled, cursor.since) = (unsettled.unwrap_or(cursor.last + 1), now - COMMIT_LAG);
    intake.position.offset = if finished { file.size } else { file.size.min(intake.position.offset + bytes as u64) };
    intake.position.state = serde_json::to_value(cursor)?;
    Ok(finished)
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

    /// Keeps what is final and has changed since `since`, and returns how many bytes that took.
    fn keep(&self, store: &Connection, since: i64, first_reading: bool, intake: &mut Intake) -> Result<usize> {
        let created = self.data["time"]["created"].as_i64().unwrap_or(self.updated);
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        let mut parts =
            store.prepare_cached("SELECT data FROM part WHERE message_id = ? AND time_updated >= ? ORDER BY id")?;
        let mut parts = parts.query((&self.id, since))?;
        while let Some(part) = parts.next()? {
            let data = part.get_ref(0)?.as_bytes().unwrap_or_default();
            bytes += data.len();
            pieces.extend(rows::of_part(&self.data, decode(data, first_reading, intake)));
        }
        let ending = rows::of_message(&self.data).filter(|_| self.updated >= since);
        if pieces.is_empty() && ending.is_none() {
            return Ok(bytes);
        }
        let title = self.enter(store, intake)?.filter(|_| ending.is_some());
        note_branch(&mut intake.position.origin, Time(created));
        for piece in pieces.into_iter().chain(ending) {
            let (json, _) = intake.redactor.json(&piece.row.to_string(), &rows::ROW)?;
            intake.position.time = Some(Time(piece.time.unwrap_or(created)));
            // A fork copies messages under new ids, and with their times.
            intake.keep(
                hash(["opencode", &created.to_string(), piece.identity.as_deref().unwrap_or(json.as_str())]),
                json,
            );
        }
        if let Some((title, began)) = title {
            let json = intake.redactor.value(&json!({"title": title}))?;
            intake.position.time = intake.position.time.max(Some(Time(began)));
            intake.keep(hash([&self.session, json.as_str()]), json);
        }
        Ok(bytes)
    }

    /// Sets the origin, and returns the session's title, if it has one of its own, and when the session began.
    fn enter(&self, store: &Connection, intake: &mut Intake) -> Result<Option<(String, i64)>> {
        let mut root = store.prepare_cached(
            "WITH RECURSIVE line(id, depth) AS (
                 SELECT ?, 0 UNION ALL
                 SELECT parent_id, depth + 1 FROM session JOIN line USING (id) WHERE parent_id IS NOT NULL AND depth < 32
             ) SELECT id FROM line ORDER BY depth DESC",
        )?;
        let mut session = store.prepare_cached("SELECT directory, title, time_created FROM session WHERE id = ?")?;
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
