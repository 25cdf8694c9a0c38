//! What the log holds, in memory: which rows, which frames for each session, and what has been erased.

use backstory_schemas::record::{Action, Cause, Tombstone, parse_key};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Snapshot;
use super::frame::{self, session_hash};

/// The session under which tombstones are stored, so that they are found without unpacking anything else.
pub const TOMBSTONES: &str = "backstory-tombstones";

#[derive(Default)]
pub struct Catalog {
    /// Rows that are stored or were erased: neither may be added.
    pub keys: FxHashSet<u64>,
    /// The keys of erased rows, and why they went.
    pub erased: FxHashMap<u64, Cause>,
    erased_sessions: FxHashSet<u64>,
    pub frames_of_session: FxHashMap<u64, Vec<u64>>,
    /// The offset and length of each small frame that follows another of its session.
    loose_frames: Vec<(u64, u32)>,
    /// The sessions whose last frame is small.
    ending_small: FxHashSet<u64>,
}

impl Catalog {
    pub fn read(log: &Snapshot) -> Self {
        let mut catalog = Self::default();
        for frame in log.scan(0) {
            catalog.keys.extend(frame.keys());
            catalog.add_frame(frame.session_hash(), frame.offset, frame.bytes());
            if frame.session_hash() == session_hash(TOMBSTONES) {
                for row in frame.unpack().iter().flat_map(|frame| frame.rows()) {
                    if let Ok(Action::Erased(tombstone)) = serde_json::from_str(row.json) {
                        catalog.bury(&tombstone);
                    }
                }
            }
        }
        catalog
    }

    pub fn add_frame(&mut self, session: u64, offset: u64, frame: &[u8]) {
        self.frames_of_session.entry(session).or_default().push(offset);
        if !frame::is_small(frame) {
            self.ending_small.remove(&session);
        } else if !self.ending_small.insert(session) {
            self.loose_frames.push((offset, frame.len() as u32));
        }
    }

    pub fn loose_bytes_from(&self, start: u64) -> u64 {
        let later = self.loose_frames.iter().rev().take_while(|(offset, _)| *offset >= start);
        later.map(|(_, length)| u64::from(*length)).sum()
    }

    pub fn is_erased(&self, session: u64) -> bool {
        self.erased_sessions.contains(&session)
    }

    pub fn bury(&mut self, tombstone: &Tombstone) {
        let keys = tombstone.rows.iter().filter_map(|key| parse_key(key));
        self.keys.extend(keys.clone());
        self.erased.extend(keys.map(|key| (key, tombstone.cause)));
        self.erased_sessions.extend(tombstone.sessions.iter().filter_map(|session| parse_key(session)));
    }
}
