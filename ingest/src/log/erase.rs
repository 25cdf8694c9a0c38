//! The one exception to append-only. The log is copied without the erased rows, and the copy takes its place in one
//! rename, so a crash leaves either the old log or the new.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};
use backstory_schemas::record::{Action, Origin, SELF, Tombstone, key_text, parse_key};
use backstory_schemas::{Time, hash};
use rustc_hash::FxHashSet;

use super::catalog::TOMBSTONES;
use super::{Advance, Log, Packed, Reader, Row, Snapshot, frame, open_generation, write_manifest};
use crate::redact::Masked;

const KEYS_PER_TOMBSTONE: usize = 4096;

/// What to erase, by row key and by session hash.
#[derive(Default)]
pub struct Erasure {
    pub rows: FxHashSet<u64>,
    pub sessions: FxHashSet<u64>,
    /// Rows among `rows` that get no tombstone: facts that later sessions must be able to state again.
    pub repeatable: FxHashSet<u64>,
}

impl Erasure {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.sessions.is_empty()
    }

    pub fn add(&mut self, tombstone: &Tombstone) {
        self.rows.extend(tombstone.rows.iter().filter_map(|key| parse_key(key)));
        self.sessions.extend(tombstone.sessions.iter().filter_map(|session| parse_key(session)));
    }

    /// The keys of the rows that it takes from `frame`.
    pub fn takes(&self, frame: &Packed) -> Vec<u64> {
        let whole = self.sessions.contains(&frame.session_hash());
        frame.keys().filter(|key| whole || self.rows.contains(key)).collect()
    }

    pub(super) fn tombstones(&self) -> Result<Vec<(Origin, Row)>> {
        let sorted = |keys: &FxHashSet<u64>| {
            let mut keys: Vec<String> = keys.iter().copied().map(key_text).collect();
            keys.sort();
            keys
        };
        let (rows, sessions) = (sorted(&(&self.rows - &self.repeatable)), sorted(&self.sessions));
        let of_rows = rows.chunks(KEYS_PER_TOMBSTONE).map(|keys| Tombstone { rows: keys.into(), sessions: vec![] });
        let of_sessions =
            sessions.chunks(KEYS_PER_TOMBSTONE).map(|keys| Tombstone { rows: vec![], sessions: keys.into() });
        let origin = Origin { agent: SELF.into(), session: TOMBSTONES.into(), ..Origin::default() };
        let rows = of_rows.chain(of_sessions).map(|tombstone| {
            let json = serde_json::to_string(&Action::Erased(tombstone))?;
            Ok((origin.clone(), Row { key: hash([&json]), time: Time::now(), json: Masked::already(json) }))
        });
        rows.collect()
    }
}

impl Log {
    /// Removes the rows from disk and keeps them from coming back. `positions` replace all read positions.
    /// Returns how many rows went.
    pub fn erase(&self, mut erasure: Erasure, positions: &[Advance]) -> Result<usize> {
        let mut ledger = self.ledger.lock();
        let generation = uuid::Uuid::new_v4().to_string();
        let copied = open_generation(&self.folder, &generation).and_then(|(frames, mut new_ledger)| {
            let old = self.snapshot();
            let erased = copy_without(&old, &mut erasure, BufWriter::new(&frames.file))?;
            frames.file.sync_all()?;
            let head = frames.file.metadata()?.len();
            new_ledger.commit(head, positions)?;
            write_manifest(&self.folder, &generation)?;
            *ledger = new_ledger;
            let removed = erased.values().map(Vec::len).sum();
            old.frames.erased.get_or_init(|| erased);
            *self.current.write() = Reader::new(Snapshot { frames, head });
            Ok(removed)
        });
        // After a failure the manifest may name either generation, and the next `open` removes the other.
        if copied.is_ok() || super::read_manifest(&self.folder)? != generation {
            self.remove_other_generations()?;
        }
        copied
    }
}

/// Returns the keys of the rows that it left out, by their frame's offset.
fn copy_without(old: &Snapshot, erasure: &mut Erasure, mut new: impl Write) -> Result<BTreeMap<u64, Vec<u64>>> {
    let mut erased = BTreeMap::new();
    for packed in old.scan(0) {
        let taken = erasure.takes(&packed);
        // A fork repeats these rows under another session, so each needs its own tombstone.
        erasure.rows.extend(&taken);
        if taken.is_empty() {
            new.write_all(packed.bytes())?;
            continue;
        }
        if taken.len() < packed.keys().len() {
            let frame = packed.unpack()?;
            let kept = frame.rows().filter(|row| !erasure.rows.contains(&row.key));
            let kept = kept.map(|row| Row { key: row.key, time: row.time, json: Masked::already(row.json.into()) });
            new.write_all(&frame::encode(&frame.origin, &kept.collect::<Vec<_>>())?)?;
        }
        erased.insert(packed.offset, taken);
    }
    ensure!(
        old.damaged_bytes() == 0,
        "the log is damaged, and a damaged log is never rewritten. \
         Run `backstory export`, `import` the result into a new BACKSTORY_HOME, and forget there"
    );
    for (origin, row) in erasure.tombstones()? {
        new.write_all(&frame::encode(&origin, &[row])?)?;
    }
    new.flush()?;
    Ok(erased)
}
