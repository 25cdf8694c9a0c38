//! What an erasure takes, and the tombstones that it leaves.

use anyhow::Result;
use backstory_schemas::record::{Action, Cause, Origin, SELF, Tombstone, key_text, parse_key};
use backstory_schemas::{Time, hash};
use rustc_hash::FxHashSet;

use super::catalog::TOMBSTONES;
use super::{Packed, Row};
use crate::redact::Masked;

const KEYS_PER_TOMBSTONE: usize = 4096;

/// What to erase, by row key and by session hash.
#[derive(Clone, Default)]
pub struct Erasure {
    pub rows: FxHashSet<u64>,
    pub sessions: FxHashSet<u64>,
    /// Rows among `rows` that get no tombstone: facts that later sessions must be able to state again.
    pub repeatable: FxHashSet<u64>,
    /// Further keys to bury: those under which the rows could come again.
    pub aliases: FxHashSet<u64>,
    pub cause: Cause,
}

impl Erasure {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.sessions.is_empty()
    }

    pub fn add(&mut self, tombstone: &Tombstone) {
        if tombstone.cause == Cause::Unknown {
            self.cause = Cause::Unknown;
        }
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
        let (rows, sessions) = (sorted(&(&(&self.rows - &self.repeatable) | &self.aliases)), sorted(&self.sessions));
        let of_rows = rows.chunks(KEYS_PER_TOMBSTONE).map(|keys| Tombstone {
            rows: keys.into(),
            sessions: vec![],
            cause: self.cause,
        });
        let of_sessions = sessions.chunks(KEYS_PER_TOMBSTONE).map(|keys| Tombstone {
            rows: vec![],
            sessions: keys.into(),
            cause: self.cause,
        });
        let origin = Origin { agent: SELF.into(), session: TOMBSTONES.into(), ..Origin::default() };
        let rows = of_rows.chain(of_sessions).map(|tombstone| {
            let json = serde_json::to_string(&Action::Erased(tombstone))?;
            Ok((origin.clone(), Row { key: hash([&json]), time: Time::now(), json: Masked::already(json) }))
        });
        rows.collect()
    }
}
