//! Meaning, as vectors over windows of thinking, prompts and replies.
//!
//! The projection proper only lists the windows, which is quick. Embedding them is a hundred times slower than
//! everything else, so it lags behind, and its results live in a cache that a rebuild does not touch.

mod cache;
mod graph;
mod hub;
mod model;
mod space;
mod windows;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_schemas::search::Kind;
use backstory_schemas::status::VectorStatus;
use backstory_schemas::{Time, hash};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashSet;

pub use self::cache::VectorCache;
pub use self::hub::ModelSource;
pub use self::model::{Threads, Vector};
pub use self::space::{Space, Window};
use crate::batch::Batch;
use crate::frame::Address;
use crate::projection::{Projection, Store};
use crate::table::{self, Table};

const SCHEMA: &str = "CREATE TABLE windows(block INTEGER, text INTEGER, address INTEGER, start INTEGER, end INTEGER,
    owner INTEGER, kind INTEGER, time INTEGER)";

#[derive(Clone, PartialEq)]
pub struct Settings {
    pub model: ModelSource,
    /// The folder of the cache.
    pub cache: PathBuf,
    pub graph_from: usize,
}

pub struct Vectors {
    table: Table,
    /// Held while the model loads, so that it loads once.
    loading: Mutex<()>,
    space: RwLock<Option<Arc<Space>>>,
    /// How many windows had a vector when the space was last loaded.
    embedded: AtomicUsize,
}

impl Vectors {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA), loading: ().into(), space: None.into(), embedded: 0.into() }
    }

    /// The model and the vectors, if they are in memory now.
    pub fn loaded(&self) -> Option<Arc<Space>> {
        self.space.read().clone()
    }

    /// The model and the vectors, up to date with the windows; none if the model's files are not on disk.
    pub fn space(&self, settings: &Settings) -> Result<Option<Arc<Space>>> {
        let _loading = self.loading.lock();
        let space = match self.loaded().filter(|space| space.settings == *settings) {
            Some(space) => space,
            None => match settings.model.files()? {
                Some(files) => Arc::new(Space::load(&files, settings.clone())?),
                None => return Ok(None),
            },
        };
        let sql =
            "SELECT block, text, address, start, end, owner, kind, time FROM windows WHERE rowid > ? ORDER BY rowid";
        space.add_windows(self.table.rows(sql, [space.counts().0 as i64], |row| {
            let number = |column| row.get::<_, i64>(column).map(|number| number as u64);
            Ok(Window {
                block: table::id_column(row, 0)?,
                text: number(1)?,
                address: Address(number(2)?),
                span: number(3)? as u32..number(4)? as u32,
                owner: number(5)?,
                kind: Kind::ALL[number(6)? as usize],
                time: Time(row.get(7)?),
            })
        })?);
        *self.space.write() = Some(space.clone());
        Ok(Some(space))
    }

    pub fn window_count(&self) -> Result<usize> {
        let count =
            self.table.row("SELECT coalesce(max(rowid), 0) FROM windows", [], |row| Ok(row.get::<_, i64>(0)?))?;
        Ok(count.unwrap_or(0) as usize)
    }

    /// The caller knows the state of the model.
    pub fn status(&self) -> Result<VectorStatus> {
        let embedded = self.loaded().map_or(self.embedded.load(Ordering::Relaxed), |space| space.counts().1);
        let windows = self.window_count()?;
        let in_graph = self.loaded().map_or(0, |space| space.in_graph());
        Ok(VectorStatus { windows, embedded: embedded.min(windows), in_graph, ..VectorStatus::default() })
    }

    pub fn unload(&self) {
        let _loading = self.loading.lock();
        if let Some(space) = self.space.write().take() {
            self.embedded.store(space.counts().1, Ordering::Relaxed);
        }
    }

    /// The hashes of the windows' texts, which are the keys of their vectors.
    pub fn texts(&self) -> Result<FxHashSet<u64>> {
        let texts = self.table.rows("SELECT text FROM windows", [], |row| Ok(row.get::<_, i64>(0)? as u64))?;
        Ok(texts.into_iter().collect())
    }
}

impl Projection for Vectors {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        1
    }

    /// It holds addresses, and the log withholds what was erased.
    fn hiding(&self) -> &'static str {
        ""
    }

    fn load(&self) -> Result<()> {
        self.unload();
        Ok(())
    }

    fn release(&self) {
        self.table.release();
        self.unload();
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        self.table.write(batch.end, |table| {
            let mut insert = table.prepare("INSERT INTO windows VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
            for (origin, address, event) in batch.events() {
                let Some((kind, text)) = event.body.block() else { continue };
                for span in windows::of(kind, text) {
                    let (text, owner) = (hash([&text[span.clone()]]), session_hash(&origin.session));
                    let place = [address.0, span.start as u64, span.end as u64];
                    let row =
                        [event.id.bits(), text, place[0], place[1], place[2], owner, kind as u64, event.time.0 as u64];
                    insert.execute(row.map(|number| number as i64))?;
                }
            }
            Ok(())
        })
    }
}
