//! The one exception to append-only. The log is copied, without some rows or with more of them masked, and the copy
//! takes its place in one rename, so a crash leaves either the old log or the new. Keys are kept, and so are the ids
//! that derive from them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};
use backstory_schemas::record::{LOG_FORMAT, Origin};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::catalog::TOMBSTONES;
use super::folder::About;
use super::ledger::Ledger;
use super::open::Footprint;
use super::secrets::Revealed;
use super::witness::{FrameMark, Note};
use super::{Advance, Appender, Erasure, Log, Packed, Reader, Row, Snapshot, frame, session_hash};
use crate::redact::{MASKING_VERSION, Masked, Redactor, Trim, mask_ranges};
use crate::sources;

/// Compacting has every projection made again, so it waits until this many bytes are in loose frames, and a fifth of
/// the log.
const MIN_LOOSE_BYTES: u64 = 128 << 10;
const LOOSE_SHARE: u64 = 5;

/// What differs in the copy.
#[derive(Default)]
struct Changes {
    erasure: Erasure,
    /// The new text of rows, by key.
    masked: FxHashMap<u64, String>,
    /// Whether small frames are joined, which changes the order of rows between transcripts.
    compacts: bool,
}

impl Log {
    /// The format that all rows are known to have. It is [`LOG_FORMAT`] once the log has been upgraded.
    pub fn format(&self) -> u32 {
        self.appender.lock().about.format
    }

    /// Whether an earlier release wrote it.
    pub fn is_outdated(&self) -> bool {
        let About { format, masking, .. } = self.appender.lock().about;
        format < LOG_FORMAT || masking < MASKING_VERSION
    }

    /// Whether stored rows repeat a secret that came to light after them.
    pub fn holds_repeats(&self) -> bool {
        !self.appender.lock().secrets.stored.is_empty()
    }

    /// Whether enough of it is in the small frames of lines that were captured one by one.
    pub fn is_loose(&self) -> bool {
        let (compacted, snapshot) = (self.appender.lock().about.compacted, self.snapshot());
        let loose = self.reader().catalog().loose_bytes_from(compacted);
        loose >= MIN_LOOSE_BYTES.max(snapshot.head / LOOSE_SHARE)
    }

    /// Removes the rows from disk and keeps them from coming back. It also masks stored repeats and compacts a loose
    /// log, and does only that for an empty erasure. `positions` replace all read positions.
    /// Returns how many rows went.
    pub fn erase(&self, erasure: Erasure, positions: &[Advance]) -> Result<usize> {
        let compacts = self.is_loose();
        let mut appender = self.appender()?;
        let about = appender.about;
        self.rewrite(&mut appender, Changes { erasure, compacts, ..Changes::default() }, about, positions)
    }

    /// Masks every row as this release would, and marks the log as this release's. The user's own patterns are left
    /// out, since they apply only from when they were set. `revealed` has the secrets that are already masked where
    /// they were first seen. Returns how many rows changed.
    pub fn mask_again(&self, mut revealed: Revealed, positions: &[Advance]) -> Result<usize> {
        let mut appender = self.appender()?;
        let (reader, redactor, stored) = (self.reader(), Redactor::default(), &appender.secrets.stored);
        let mask_frame = |packed: Packed| {
            let Ok(frame) = packed.unpack() else { return Vec::new() };
            let changed = frame.rows().filter_map(|row| {
                let unrepeated = stored.get(&row.key).map(|ranges| mask_ranges(row.json, ranges));
                let (json, _) = redactor.json(unrepeated.as_deref().unwrap_or(row.json), &Trim::Keep).ok()?;
                (json.as_str() != row.json).then(|| (frame.origin.session.clone(), row.key, json))
            });
            changed.collect()
        };
        let changed: Vec<(String, u64, Masked)> =
            reader.snapshot().scan(0).par_bridge().flat_map_iter(mask_frame).collect();
        for (session, _, json) in changed.iter().filter(|(session, ..)| !session.is_empty()) {
            revealed.entry(session.clone()).or_default().extend_from_slice(json.distinctive_secrets());
        }
        appender.secrets.learn(&reader, revealed);
        let finished = changed.into_iter().map(|(session, key, json)| {
            (key, appender.secrets.masked(&session, json.as_str()).unwrap_or_else(|| json.as_str().into()))
        });
        let masked: FxHashMap<u64, String> = finished.collect();
        let count = masked.len() + appender.secrets.stored.keys().filter(|key| !masked.contains_key(key)).count();
        let about = About { format: LOG_FORMAT, masking: MASKING_VERSION, ..appender.about };
        self.rewrite(&mut appender, Changes { masked, ..Changes::default() }, about, positions).map(|_| count)
    }

    fn rewrite(&self, appender: &mut Appender, changes: Changes, about: About, positions: &[Advance]) -> Result<usize> {
        let (old, replaced) =
            (self.reader(), [&appender.others[..], std::slice::from_ref(&appender.note.folder)].concat());
        let (generation, file) = self.folder.begin_rewrite(&replaced)?;
        let mut ledger = Ledger::at(&self.folder.ledger(&generation));
        let remaskings =
            about.remaskings + u64::from(!changes.masked.is_empty() || !appender.secrets.stored.is_empty());
        let committed = copy(&old, appender, changes, &file).and_then(|copied| {
            file.sync_all()?;
            let about = About {
                number: about.number + 1,
                remaskings,
                length: file.metadata()?.len(),
                compacted: copied.compacted,
                ..about
            };
            ledger.commit(about.length, positions, None)?;
            self.folder.commit_rewrite(&generation, about)?;
            Ok((copied, about))
        });
        let (Copied { erased, last_frame, .. }, about) = committed.inspect_err(|_| {
            ledger.close();
            drop(self.folder.abandon_rewrite(&generation));
        })?;

        let removed = erased.values().map(Vec::len).sum();
        old.snapshot().frames.erased.get_or_init(|| erased);
        *self.current.write() = Reader::new(Snapshot::of_file(&generation, file)?, about.remaskings);
        (appender.ledger, appender.about, appender.others) = (ledger, about, Vec::new());
        appender.note = Note { last_frame, ..Note::fresh(&generation, &generation) };
        appender.witness.write(&appender.note);
        appender.secrets.stored.clear();
        let finished = self.folder.finish_rewrite(&generation);
        appender.footprint = Footprint::on_disk(&self.folder, &generation);
        finished.map(|()| removed)
    }
}

struct Copied {
    /// The keys of the rows that were left out, by their old frame's offset.
    erased: BTreeMap<u64, Vec<u64>>,
    last_frame: Option<FrameMark>,
    compacted: u64,
}

fn copy(old: &Reader, appender: &Appender, changes: Changes, new: &File) -> Result<Copied> {
    let Changes { mut erasure, masked, compacts } = changes;
    let (snapshot, repeats) = (old.snapshot(), &appender.secrets.stored);
    let mut packer = Packer { out: BufWriter::new(new), written: 0, last_frame: None, open: FxHashMap::default() };
    let (mut erased, mut done, mut compacted) = (BTreeMap::new(), 0, 0);
    let mut frames = snapshot.scan(0);
    loop {
        let packed = frames.next();
        let damaged = done..packed.as_ref().map_or(snapshot.head, |packed| packed.offset);
        if !damaged.is_empty() {
            ensure!(
                erasure.is_empty(),
                "the log is damaged, and the damaged part may hold what you want gone. \
                 Run `backstory export`, `import` the result into a new BACKSTORY_HOME, and forget there"
            );
            packer.put(&snapshot.bytes(damaged)?)?;
        }
        let Some(packed) = packed else { break };
        let (session, taken) = (packed.session_hash(), erasure.takes(&packed));
        done = packed.end();
        let is_changed =
            !taken.is_empty() || packed.keys().any(|key| masked.contains_key(&key) || repeats.contains_key(&key));
        let is_loose =
            compacts && packed.is_small() && done > appender.about.compacted && session != session_hash(TOMBSTONES);
        if is_changed || is_loose {
            let frame = packed.unpack()?;
            for row in frame.rows() {
                if taken.contains(&row.key) {
                    // A fork repeats the row under another session, so it needs a tombstone of its own.
                    erasure.rows.insert(row.key);
                    erasure.aliases.extend(sources::instant_key(&frame.origin, row.time));
                    continue;
                }
                let unrepeated = || repeats.get(&row.key).map(|ranges| mask_ranges(row.json, ranges));
                let json = masked.get(&row.key).cloned().or_else(unrepeated).unwrap_or_else(|| row.json.into());
                packer.add(&frame.origin, Row { key: row.key, time: row.time, json: Masked::already(json) })?;
            }
        } else {
            packer.close(session)?;
            packer.put_frame(packed.bytes())?;
        }
        if !compacts
            || old.catalog().frames_of_session.get(&session).and_then(|frames| frames.last()) == Some(&packed.offset)
        {
            packer.close(session)?;
        }
        compacted = if compacts || done <= appender.about.compacted { packer.written } else { compacted };
        erased.extend((!taken.is_empty()).then_some((packed.offset, taken)));
    }
    Vec::from_iter(packer.open.keys().copied()).into_iter().try_for_each(|session| packer.close(session))?;
    for (origin, row) in erasure.tombstones()? {
        packer.put_frame(&frame::encode(&origin, &[row])?)?;
    }
    packer.out.flush()?;
    Ok(Copied { erased, last_frame: packer.last_frame, compacted })
}

/// Gathers rows into full frames. Rows keep their order within each transcript, and among a session's actions.
struct Packer<'a> {
    out: BufWriter<&'a File>,
    written: u64,
    last_frame: Option<FrameMark>,
    /// By session hash.
    open: FxHashMap<u64, Vec<OpenFrame>>,
}

struct OpenFrame {
    origin: Origin,
    rows: Vec<Row>,
    bytes: usize,
}

impl Packer<'_> {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len() as u64;
        Ok(self.out.write_all(bytes)?)
    }

    fn put_frame(&mut self, frame: &[u8]) -> Result<()> {
        self.last_frame = Some(FrameMark { offset: self.written, checksum: frame::stated_checksum(frame) });
        self.put(frame)
    }

    fn add(&mut self, origin: &Origin, row: Row) -> Result<()> {
        let frames = self.open.entry(session_hash(&origin.session)).or_default();
        let is_same_stream =
            |open: &OpenFrame| (&open.origin.agent, &open.origin.transcript) == (&origin.agent, &origin.transcript);
        let fresh = || OpenFrame { origin: origin.clone(), rows: Vec::new(), bytes: 0 };
        let index = frames.iter().position(is_same_stream).unwrap_or_else(|| {
            frames.push(fresh());
            frames.len() - 1
        });
        let open = &mut frames[index];
        let full =
            (open.origin != *origin || open.bytes >= frame::TARGET_BYTES).then(|| std::mem::replace(open, fresh()));
        open.bytes += row.json.as_str().len() + frame::ROW_OVERHEAD;
        open.rows.push(row);
        full.map_or(Ok(()), |full| self.put_frame(&frame::encode(&full.origin, &full.rows)?))
    }

    fn close(&mut self, session: u64) -> Result<()> {
        let frames = self.open.remove(&session).unwrap_or_default();
        frames.iter().try_for_each(|open| self.put_frame(&frame::encode(&open.origin, &open.rows)?))
    }
}
