//! The append-only log: the only truth.
//!
//! An append writes frames, flushes them, and then commits in the ledger. A row's key makes appending it again
//! harmless, so whatever a crash interrupts can simply be repeated. [`folder`] has the files.

mod catalog;
mod erase;
mod folder;
mod frame;
mod ledger;
mod open;
mod portable;
mod reader;
mod rewrite;
mod secrets;
mod snapshot;
#[cfg(test)]
mod tests;
mod witness;

use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use backstory_schemas::learning::Verdict;
use backstory_schemas::record::{Action, Cause, Checkout, Origin, SELF};
use backstory_schemas::{Time, hash};
use parking_lot::{Mutex, MutexGuard, RwLock};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::catalog::TOMBSTONES;
pub use self::erase::Erasure;
use self::folder::{About, Folder};
pub use self::frame::{Frame, Packed, StoredRow, session_hash};
pub use self::ledger::Advance;
use self::ledger::Ledger;
use self::open::Footprint;
pub use self::portable::read_export;
pub use self::reader::{ErasedFrame, Reader};
pub use self::secrets::Revealed;
use self::secrets::Secrets;
pub use self::snapshot::Snapshot;
use self::witness::{FrameMark, Note, Witness};
use crate::Policy;
use crate::redact::Masked;

#[derive(Clone, Debug)]
pub struct Row {
    /// Derived from the source. Rows with equal keys are the same row.
    pub key: u64,
    pub time: Time,
    pub json: Masked,
}

impl From<StoredRow<'_>> for Row {
    fn from(StoredRow { key, time, json }: StoredRow) -> Self {
        Self { key, time, json: Masked::already(json.into()) }
    }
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

/// What a step of capture has read.
#[derive(Default)]
pub(crate) struct Captured {
    pub runs: Vec<Run>,
    pub advances: Vec<Advance>,
    /// By a row's key, the other keys under which it may have been stored or erased.
    pub aliases: FxHashMap<u64, Vec<u64>>,
    /// Secrets from earlier in the rows' sessions.
    pub revealed: Revealed,
}

pub struct Log {
    folder: Folder,
    current: RwLock<Reader>,
    /// Held for the whole of an append or a rewrite.
    appender: Mutex<Appender>,
}

/// What only the log's writer needs.
struct Appender {
    ledger: Ledger,
    witness: Witness,
    note: Note,
    about: About,
    footprint: Footprint,
    secrets: Secrets,
    /// Generations that someone has copied in beside the current one.
    others: Vec<String>,
}

impl Log {
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = Folder(folder.into());
        let (appender, reader) = Appender::open(&folder, false)?;
        Ok(Self { folder, current: reader.into(), appender: appender.into() })
    }

    fn appender(&self) -> Result<MutexGuard<'_, Appender>> {
        let mut appender = self.appender.lock();
        self.reopen_if_replaced(&mut appender)?;
        Ok(appender)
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
        let _appending = self.appender.lock();
        self.reader().forget_catalog();
    }

    pub fn is_erased(&self, session: &str) -> bool {
        self.reader().catalog().is_erased(session_hash(session))
    }

    pub fn positions(&self) -> Result<Vec<(String, Vec<u8>)>> {
        self.appender.lock().ledger.positions()
    }

    /// Appends the rows that are new and that `policy` admits, and moves the read positions, all or nothing.
    /// Returns how many rows were added.
    pub fn append(&self, policy: &Policy, runs: Vec<Run>, advances: &[Advance]) -> Result<usize> {
        self.append_captured(policy, None, Captured { runs, advances: advances.into(), ..Captured::default() })
    }

    /// Read positions hold only for the `generation` in which the earlier part of their files is stored.
    pub(crate) fn append_captured(
        &self,
        policy: &Policy,
        generation: Option<&str>,
        captured: Captured,
    ) -> Result<usize> {
        let Captured { mut runs, advances, aliases, revealed } = captured;
        runs.retain(|run| !policy.excludes(&run.origin.cwd));
        runs.par_iter_mut().for_each(|run| policy.finish_masking(run));
        let (mut appender, current) = (self.appender()?, self.reader());
        ensure!(generation.is_none_or(|known| known == current.generation()), "the log has just been replaced");
        let tombstones = drop_known_by_alias(&current, &mut runs, &aliases)?;
        runs.retain(|run| !current.catalog().is_erased(session_hash(&run.origin.session)));
        appender.secrets.mask(&current, &mut runs, revealed);
        let added = appender.add_new(&current, runs, &advances)?;
        if !tombstones.is_empty() {
            appender.add_new(&current, tombstones, &[])?;
            current.forget_catalog();
        }
        Ok(added)
    }
}

/// Drops the rows that the log knows under another key. Returns tombstones for all keys of those that were erased.
fn drop_known_by_alias(log: &Reader, runs: &mut [Run], aliases: &FxHashMap<u64, Vec<u64>>) -> Result<Vec<Run>> {
    let (catalog, mut to_bury) = (log.catalog(), FxHashMap::<Cause, FxHashSet<u64>>::default());
    for run in runs.iter_mut().filter(|_| !aliases.is_empty()) {
        let of_session = catalog.is_erased(session_hash(&run.origin.session)).then_some(Cause::Forgotten);
        run.rows.retain(|row| {
            let Some(aliases) = aliases.get(&row.key) else { return true };
            let keys = aliases.iter().chain([&row.key]);
            let is_stored = catalog.keys.contains(&row.key) && !catalog.erased.contains_key(&row.key);
            let cause = keys.clone().find_map(|key| catalog.erased.get(key).copied()).or(of_session);
            if let Some(cause) = cause.filter(|_| !is_stored) {
                to_bury.entry(cause).or_default().extend(keys.filter(|key| !catalog.keys.contains(key)));
            }
            !aliases.iter().any(|alias| catalog.keys.contains(alias))
        });
    }
    let erasures = to_bury.into_iter().map(|(cause, aliases)| Erasure { aliases, cause, ..Erasure::default() });
    let tombstones = erasures.map(|erasure| erasure.tombstones()).collect::<Result<Vec<_>>>()?;
    Ok(tombstones.into_iter().flatten().map(|(origin, row)| Run { origin, rows: vec![row] }).collect())
}

impl Appender {
    /// Writes the rows whose keys are new, and returns how many those are.
    fn add_new(&mut self, log: &Reader, mut runs: Vec<Run>, advances: &[Advance]) -> Result<usize> {
        let mut catalog = log.catalog();
        runs.iter_mut().for_each(|run| run.rows.retain(|row| catalog.keys.insert(row.key)));
        drop(catalog);
        let added = runs.iter().map(|run| run.rows.len()).sum();
        if added > 0 || !advances.is_empty() || self.secrets.is_unsaved {
            let written = self.write(log, &runs, advances).context("cannot write to the log");
            self.footprint.note_length(&log.snapshot().frames.file);
            written.inspect_err(|_| {
                let mut catalog = log.catalog();
                runs.iter().flat_map(|run| &run.rows).for_each(|row| _ = catalog.keys.remove(&row.key));
            })?;
        }
        Ok(added)
    }

    fn write(&mut self, log: &Reader, runs: &[Run], advances: &[Advance]) -> Result<()> {
        let pieces: Vec<(&Origin, &[Row])> =
            runs.iter().flat_map(|run| frame_sized(&run.rows).map(|rows| (&run.origin, rows))).collect();
        let frames: Vec<Vec<u8>> =
            pieces.par_iter().map(|(origin, rows)| frame::encode(origin, rows)).collect::<Result<_>>()?;
        let Snapshot { frames: stored, head: mut offset } = log.snapshot();
        let bytes = frames.concat();
        if !bytes.is_empty() {
            stored.file.write_all_at(&bytes, offset)?;
            stored.file.sync_data()?;
        }
        let repeats = self.secrets.is_unsaved.then_some(&self.secrets.stored);
        self.ledger.commit(offset + bytes.len() as u64, advances, repeats)?;
        self.secrets.is_unsaved = false;
        let mut catalog = log.catalog();
        for ((origin, _), frame) in pieces.iter().zip(&frames) {
            catalog.add_frame(session_hash(&origin.session), offset, frame);
            self.note.last_frame = Some(FrameMark { offset, checksum: frame::stated_checksum(frame) });
            offset += frame.len() as u64;
        }
        self.witness.write(&self.note);
        log.move_head(offset);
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
