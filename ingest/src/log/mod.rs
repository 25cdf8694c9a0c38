//! The append-only log: the only truth.
//!
//! ```text
//! log/manifest.json           the format, and the current generation
//! log/<generation>/frames     the rows
//! log/<generation>/ledger/    sled: the commit record and the read positions
//! ```
//! An append writes frames, flushes them, and then commits in the ledger. A row's key makes appending it again
//! harmless, so whatever a crash interrupts can simply be repeated.

mod catalog;
mod erase;
mod frame;
mod ledger;
mod portable;
mod reader;
mod snapshot;
#[cfg(test)]
mod tests;

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use backstory_schemas::learning::Verdict;
use backstory_schemas::record::{Action, Checkout, LOG_FORMAT, Origin, SELF};
use backstory_schemas::{Time, hash};
use parking_lot::{Mutex, RwLock};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::catalog::TOMBSTONES;
pub use self::erase::Erasure;
pub use self::frame::{Frame, Packed, StoredRow, session_hash};
pub use self::ledger::Advance;
use self::ledger::Ledger;
pub use self::reader::{ErasedFrame, Reader};
use self::snapshot::Frames;
pub use self::snapshot::Snapshot;
use crate::redact::Masked;
use crate::{Policy, files};

#[derive(Clone, Debug)]
pub struct Row {
    /// Derived from the source. Rows with equal keys are the same row.
    pub key: u64,
    pub time: Time,
    pub json: Masked,
}

/// Consecutive rows of one origin.
#[derive(Clone, Debug)]
pub struct Run {
    pub origin: Origin,
    pub rows: Vec<Row>,
}

impl Run {
    /// The row for an action that happened at `time`, in `session` and `cwd` if those are not empty.
    pub fn action(policy: &Policy, session: &str, cwd: &str, time: Time, action: &Action) -> Result<Self> {
        let json = policy.redactor.value(action)?;
        let key = hash([session, cwd, &time.to_string(), json.as_str()]);
        let origin = Origin { agent: SELF.into(), session: session.into(), cwd: cwd.into(), ..Origin::default() };
        Ok(Self { origin, rows: vec![Row { key, time, json }] })
    }

    /// A verdict is filed under its project. Once that is excluded it is filed under none, so that it can still be given.
    pub fn verdict(policy: &Policy, time: Time, verdict: Verdict) -> Result<Self> {
        let cwd = verdict.project.clone().filter(|project| !policy.excludes(project)).unwrap_or_default();
        Self::action(policy, "", &cwd, time, &Action::Decided(verdict.into()))
    }

    /// Where a checkout belongs is one fact, however often it is seen.
    pub fn located(policy: &Policy, checkout: Checkout) -> Result<Self> {
        let mut run = Self::action(policy, "", &checkout.path.clone(), Time::default(), &Action::Located(checkout))?;
        run.rows.iter_mut().for_each(|row| row.time = Time::now());
        Ok(run)
    }
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    #[serde(default)]
    generation: String,
}

pub struct Log {
    folder: PathBuf,
    current: RwLock<Reader>,
    /// Held for the whole of an append or an erasure.
    ledger: Mutex<Ledger>,
}

impl Log {
    pub fn open(folder: &Path) -> Result<Self> {
        let generation = read_manifest(folder)?;
        let (frames, mut ledger) = open_generation(folder, &generation)?;
        let committed = ledger.head().or_else(|error| {
            if error.is::<io::Error>() {
                return Err(error);
            }
            // The frames describe themselves, and reading the transcripts again adds nothing twice.
            let damaged = folder.join(&generation).join("ledger");
            tracing::error!("the log's ledger is damaged ({error:#}); it is kept aside and started anew");
            fs::rename(&damaged, damaged.with_extension(format!("damaged-{}", Time::now().0)))?;
            ledger = Ledger::at(&damaged);
            ledger.head()
        })?;
        // Whole frames past the commit are kept. What follows them is the torn end of an append.
        let length = frames.file.metadata()?.len();
        let mut current = Snapshot { frames, head: length };
        current.head = current.scan(committed).last().map_or(committed, |frame| frame.end());
        let mut damage = current.frames.damage.lock();
        damage.retain(|start, _| *start < current.head);
        damage.extend((length < committed).then_some((length, committed)));
        drop(damage);
        let log = Self { folder: folder.into(), current: Reader::new(current).into(), ledger: ledger.into() };
        log.remove_other_generations()?;
        Ok(log)
    }

    /// The current generation.
    pub fn reader(&self) -> Reader {
        self.current.read().clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.current.read().snapshot()
    }

    /// Has the frames read again for what they hold, so that rows lost to damage can be added anew.
    pub fn forget_catalog(&self) {
        let _appending = self.ledger.lock();
        self.reader().forget_catalog();
    }

    pub fn is_erased(&self, session: &str) -> bool {
        self.reader().catalog().erased_sessions.contains(&session_hash(session))
    }

    pub fn positions(&self) -> Result<Vec<(String, Vec<u8>)>> {
        self.ledger.lock().positions()
    }

    /// Appends the rows that are new and that `policy` admits, and moves the read positions, all or nothing.
    /// Returns how many rows were added.
    pub fn append(&self, policy: &Policy, mut runs: Vec<Run>, advances: &[Advance]) -> Result<usize> {
        runs.retain(|run| !policy.excludes(&run.origin.cwd));
        runs.iter_mut().for_each(|run| policy.mask_origin(&mut run.origin));
        let mut ledger = self.ledger.lock();
        let current = self.reader();
        let mut catalog = current.catalog();
        runs.retain(|run| !catalog.erased_sessions.contains(&session_hash(&run.origin.session)));
        runs.iter_mut().for_each(|run| run.rows.retain(|row| catalog.keys.insert(row.key)));
        drop(catalog);
        let added = runs.iter().map(|run| run.rows.len()).sum();
        if added > 0 || !advances.is_empty() {
            self.write(&mut ledger, &runs, advances).context("cannot write to the log").inspect_err(|_| {
                let mut catalog = current.catalog();
                runs.iter().flat_map(|run| &run.rows).for_each(|row| _ = catalog.keys.remove(&row.key));
            })?;
        }
        Ok(added)
    }

    fn write(&self, ledger: &mut Ledger, runs: &[Run], advances: &[Advance]) -> Result<()> {
        let pieces: Vec<(&Origin, &[Row])> =
            runs.iter().flat_map(|run| frame_sized(&run.rows).map(|rows| (&run.origin, rows))).collect();
        let frames: Vec<Vec<u8>> =
            pieces.par_iter().map(|(origin, rows)| frame::encode(origin, rows)).collect::<Result<_>>()?;
        let current = self.reader();
        let Snapshot { frames: stored, head: mut offset } = current.snapshot();
        let bytes = frames.concat();
        if !bytes.is_empty() {
            stored.file.write_all_at(&bytes, offset)?;
            stored.file.sync_data()?;
        }
        ledger.commit(offset + bytes.len() as u64, advances)?;
        let mut catalog = current.catalog();
        for ((origin, _), frame) in pieces.iter().zip(&frames) {
            catalog.frames_of_session.entry(session_hash(&origin.session)).or_default().push(offset);
            offset += frame.len() as u64;
        }
        current.move_head(offset);
        Ok(())
    }

    /// What an interrupted erasure left: its unfinished copy, or the generation that it replaced.
    fn remove_other_generations(&self) -> Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name != self.snapshot().generation() && name.parse::<uuid::Uuid>().is_ok() {
                files::remove_dir(&self.folder.join(name))?;
            }
        }
        Ok(())
    }
}

fn frame_sized(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    let mut bytes = 0;
    rows.split_inclusive(move |row| {
        bytes += row.json.as_str().len() + frame::ROW_OVERHEAD;
        let full = bytes >= frame::TARGET_BYTES;
        bytes = if full { 0 } else { bytes };
        full
    })
}

/// The current generation; a new one if there is no log yet.
fn read_manifest(folder: &Path) -> Result<String> {
    let path = folder.join("manifest.json");
    let holds_rows = |entry: fs::DirEntry| entry.path().join("frames").metadata().is_ok_and(|frames| frames.len() > 0);
    files::create_private_dir(folder)?;
    if !path.exists() && !fs::read_dir(folder)?.flatten().any(holds_rows) {
        let generation = uuid::Uuid::new_v4().to_string();
        open_generation(folder, &generation)?;
        write_manifest(folder, &generation)?;
    }
    let damaged = || {
        format!(
            "the log is damaged: {} is unreadable or names no frames. Nothing was changed. \
             Restore it from a backup, or move {} away to start a new log",
            path.display(),
            folder.display()
        )
    };
    let manifest: Manifest = serde_json::from_slice(&fs::read(&path).with_context(damaged)?).with_context(damaged)?;
    if manifest.format > LOG_FORMAT {
        bail!(
            "the log in {} has format {}, and this backstory reads up to {LOG_FORMAT}. Nothing was changed. \
             Upgrade backstory",
            folder.display(),
            manifest.format
        );
    }
    folder.join(&manifest.generation).join("frames").metadata().with_context(damaged)?;
    Ok(manifest.generation)
}

fn write_manifest(folder: &Path, generation: &str) -> Result<()> {
    let manifest = serde_json::to_vec(&Manifest { format: LOG_FORMAT, generation: generation.into() })?;
    Ok(files::write_atomically(&folder.join("manifest.json"), &manifest)?)
}

fn open_generation(folder: &Path, generation: &str) -> Result<(Arc<Frames>, Ledger)> {
    let folder = folder.join(generation);
    files::create_private_dir(&folder)?;
    let file = files::open_private(&folder.join("frames"))?;
    fs::File::open(&folder)?.sync_all()?;
    let frames = Frames { generation: generation.into(), file, damage: Mutex::default(), erased: Default::default() };
    Ok((frames.into(), Ledger::at(&folder.join("ledger"))))
}
