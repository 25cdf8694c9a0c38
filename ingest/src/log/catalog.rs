//! What the log holds, in memory: which rows, which frames for each session, and what has been erased.

use backstory_schemas::record::{Action, Tombstone, parse_key};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Snapshot;
use super::frame::session_hash;

/// The session under which tombstones are stored, so that they are found without unpacking anything else.
pub const TOMBSTONES: &str = "backstory-tombstones";

#[derive(Default)]
pub struct Catalog {
    /// Rows that are stored or were erased: neither may be added.
    pub keys: FxHashSet<u64>,
    pub erased_sessions: FxHashSet<u64>,
    pub frames_of_session: FxHashMap<u64, Vec<u64>>,
}

impl Catalog {
    pub fn read(log: &Snapshot) -> Self {
        let mut catalog = Self::default();
        for frame in log.scan(0) {
            catalog.keys.extend(frame.keys());
            catalog.frames_of_session.entry(frame.session_hash()).or_default().push(frame.offset);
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

    pub fn bury(&mut self, tombstone: &Tombstone) {
        self.keys.extend(tombstone.rows.iter().filter_map(|key| parse_key(key)));
        self.erased_sessions.extend(tombstone.sessions.iter().filter_map(|session| parse_key(session)));
    }
}
