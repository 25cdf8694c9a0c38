//! A projection's folders: `<name>/<number>/`. There are two only while one is built to replace the other.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use backstory_ingest::files;
use backstory_ingest::log::Snapshot;
use parking_lot::Mutex;

use crate::batch::Batch;
use crate::frame::ReadFrame;
use crate::projection::{PARSER_VERSION, Projection, guarded};
use crate::story::Story;

const FAILED_FILE: &str = "failed-sessions.json";

/// An open projection, as its writer holds it.
#[derive(Clone)]
pub(crate) struct Slot {
    pub name: &'static str,
    pub projection: Arc<dyn Projection>,
    pub folder: PathBuf,
    stamp: String,
    /// The sessions on which its derivation has panicked.
    pub failed: BTreeSet<String>,
    /// Whether this process has made it, or has read all of it and found no damage.
    pub is_checked: bool,
}

/// All that a projection's contents depend on.
fn stamp(projection: &dyn Projection, log: &Snapshot) -> String {
    format!("{PARSER_VERSION}.{} {} {}", projection.version(), log.generation(), projection.settings())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn number_of(folder: &Path) -> Option<u64> {
    folder.file_name()?.to_str()?.parse().ok()
}

impl Slot {
    /// Opens the stored projection that fits `log` and has come furthest, if there is one.
    pub fn open<P: Projection + 'static>(
        root: &Path,
        name: &'static str,
        log: &Snapshot,
        new: impl Fn(&Path) -> P,
    ) -> Option<(Self, Arc<P>)> {
        let open = |folder: PathBuf| {
            let projection = Arc::new(new(&folder));
            let failed = fs::read(folder.join(FAILED_FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok());
            let slot = Self {
                name,
                projection: projection.clone(),
                stamp: stamp(&*projection, log),
                folder,
                failed: failed.unwrap_or_default(),
                is_checked: false,
            };
            slot.reopen(log).then_some((slot, projection))
        };
        let numbered = entries(&root.join(name)).filter(|folder| number_of(folder).is_some());
        numbered.filter_map(open).max_by_key(|(slot, _)| (slot.cursor(), number_of(&slot.folder)))
    }

    /// Starts an empty projection beside any other of its name.
    pub fn create<P: Projection + 'static>(
        root: &Path,
        name: &'static str,
        log: &Snapshot,
        new: impl Fn(&Path) -> P,
    ) -> Result<(Self, Arc<P>)> {
        let last = entries(&root.join(name)).filter_map(|folder| number_of(&folder)).max();
        let next = last.unwrap_or(0).checked_add(1).with_context(|| format!("cannot create {name}"))?;
        let folder = root.join(name).join(next.to_string());
        let projection = Arc::new(new(&folder));
        let stamp = stamp(&*projection, log);
        let created = projection.store().create(&stamp).and_then(|()| projection.load());
        created.inspect_err(|_| drop(files::remove_dir(&folder))).with_context(|| format!("cannot create {name}"))?;
        let slot =
            Self { name, projection: projection.clone(), folder, stamp, failed: BTreeSet::new(), is_checked: true };
        Ok((slot, projection))
    }

    /// Goes back to the store's last commit. Returns whether it can be used.
    pub fn reopen(&self, log: &Snapshot) -> bool {
        let open = || {
            let fits = self.projection.store().open(&self.stamp)? && self.cursor() <= log.head;
            Ok(fits && self.projection.load().is_ok())
        };
        guarded(open).unwrap_or(false)
    }

    pub fn cursor(&self) -> u64 {
        self.projection.store().cursor()
    }

    pub fn is_whole(&self) -> bool {
        guarded(|| Ok(self.projection.store().is_whole())).unwrap_or(false)
    }

    /// Applies those of `frames` that it lacks, and moves its cursor to `end`.
    pub fn apply(&mut self, frames: &[ReadFrame], stories: &[Arc<Story>], end: u64, flush: bool) -> Result<()> {
        let frames = &frames[frames.partition_point(|frame| frame.offset < self.cursor())..];
        let failed = Mutex::new(self.failed.clone());
        let work = || {
            if self.cursor() < end {
                self.projection.apply(Batch { frames, end, stories, failed: &failed })?;
            }
            if flush { self.projection.store().flush() } else { Ok(()) }
        };
        guarded(work).with_context(|| format!("cannot update the projection {}", self.name))?;
        let failed = failed.into_inner();
        if failed != self.failed {
            files::write_atomically(&self.folder.join(FAILED_FILE), &serde_json::to_vec(&failed)?)?;
            self.failed = failed;
        }
        Ok(())
    }

    /// Deletes whatever else is stored under its name.
    pub fn remove_others(&self) -> Result<()> {
        for path in self.folder.parent().into_iter().flat_map(entries).filter(|path| *path != self.folder) {
            if path.is_dir() { files::remove_dir(&path)? } else { fs::remove_file(&path)? }
        }
        Ok(())
    }
}
