//! A projection's SQLite file, which holds its cursor in the same transaction as its rows.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use backstory_ingest::files;
use backstory_ingest::log::session_hash;
use parking_lot::Mutex;
use rusqlite::{Connection, Params, Row, Transaction};
use serde::de::DeserializeOwned;

use crate::projection::{Erased, Store, damaged};

const MAX_IDLE_CONNECTIONS: usize = 2;

pub(crate) struct Table {
    folder: PathBuf,
    schema: &'static str,
    idle_connections: Mutex<Vec<Connection>>,
    cursor: AtomicU64,
}

impl Table {
    pub fn new(folder: &Path, schema: &'static str) -> Self {
        Self { folder: folder.into(), schema, idle_connections: Mutex::default(), cursor: AtomicU64::new(0) }
    }

    fn connect(&self) -> Result<Connection> {
        let connection = Connection::open(self.folder.join("table.db"))?;
        connection.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 512",
        )?;
        Ok(connection)
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let idle = self.idle_connections.lock().pop();
        let mut connection = idle.map_or_else(|| self.connect(), Ok).map_err(damaged)?;
        let result = work(&mut connection).map_err(damaged)?;
        let mut idle = self.idle_connections.lock();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok(result)
    }

    /// Runs `change` and moves the cursor to `end`, all or nothing.
    pub fn write<T>(&self, end: u64, change: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        let result = self.with(|connection| {
            let writer = Writer(connection.transaction()?);
            let result = change(&writer)?;
            writer.run("UPDATE progress SET cursor = ?", [end as i64])?;
            writer.0.commit()?;
            Ok(result)
        })?;
        self.cursor.store(end, Ordering::Release);
        Ok(result)
    }

    pub fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.with(|connection| connection.prepare_cached(sql)?.query_and_then(params, read)?.collect())
    }

    pub fn row<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.rows(sql, params, read)?.pop())
    }
}

pub(crate) struct Writer<'a>(Transaction<'a>);

impl Writer<'_> {
    /// Returns how many rows it changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params)?)
    }

    /// For a statement that runs many times in a row.
    pub fn prepare(&self, sql: &str) -> Result<rusqlite::CachedStatement<'_>> {
        Ok(self.0.prepare_cached(sql)?)
    }
}

impl Store for Table {
    fn open(&self, stamp: &str) -> Result<bool> {
        let read = |row: &Row| Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)?));
        let (stored, cursor) = self.row("SELECT stamp, cursor FROM progress", [], read)?.unwrap_or_default();
        self.cursor.store(cursor as u64, Ordering::Release);
        Ok(stored == stamp)
    }

    fn create(&self, stamp: &str) -> Result<()> {
        files::create_private_dir(&self.folder)?;
        let connection = self.connect()?;
        // An empty table is not worth a flush: one that a crash tears is made again.
        connection.execute_batch(&format!(
            "PRAGMA synchronous = OFF; PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN;
             CREATE TABLE progress(stamp TEXT, cursor INTEGER); {}",
            self.schema
        ))?;
        connection.execute("INSERT INTO progress VALUES (?, 0)", [stamp])?;
        Ok(connection.execute_batch("COMMIT")?)
    }

    fn cursor(&self) -> u64 {
        self.cursor.load(Ordering::Acquire)
    }

    fn is_whole(&self) -> bool {
        // A connection that is already open would answer from its cache, or from a file that has been deleted.
        let check = |fresh: Connection| {
            let sql = "SELECT quick_check = 'ok' AND (SELECT cursor FROM progress) = ? FROM pragma_quick_check(1)";
            Ok(fresh.query_row(sql, [self.cursor() as i64], |row| row.get(0))?)
        };
        self.connect().and_then(check).unwrap_or(false)
    }

    fn flush(&self) -> Result<()> {
        // After bulk work the journal is as large as the table.
        if self.folder.join("table.db-wal").metadata().is_ok_and(|journal| journal.len() > 1 << 20) {
            self.rows("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        }
        Ok(())
    }

    fn hide(&self, erased: &Erased, sql: &str) -> Result<()> {
        // The temporary tables go with this connection.
        let mut connection = self.connect()?;
        let table = Writer(connection.transaction()?);
        table.0.execute_batch(
            "CREATE TEMP TABLE erased_sessions(id TEXT, hash INTEGER);
             CREATE TEMP TABLE erased_actions(id INTEGER, time INTEGER)",
        )?;
        for session in &erased.sessions {
            table.run("INSERT INTO erased_sessions VALUES (?, ?)", (session, session_hash(session) as i64))?;
        }
        for (id, time) in &erased.actions {
            table.run("INSERT INTO erased_actions VALUES (?, ?)", (id.bits() as i64, time.0))?;
        }
        table.0.execute_batch(sql)?;
        Ok(table.0.commit()?)
    }

    fn release(&self) {
        self.idle_connections.lock().clear();
    }
}

/// A column of JSON.
pub(crate) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(column)?.as_str()?)?)
}

pub(crate) fn pack(numbers: impl IntoIterator<Item = u32>) -> Vec<u8> {
    numbers.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// A column that [`pack`] wrote.
pub(crate) fn unpack(row: &Row, column: usize) -> Result<Vec<u32>> {
    Ok(row.get_ref(column)?.as_blob()?.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

/// SQLite's integers are signed.
pub(crate) fn id_column(row: &Row, column: usize) -> Result<backstory_schemas::Id> {
    Ok(backstory_schemas::Id::from_bits(row.get::<_, i64>(column)? as u64))
}
