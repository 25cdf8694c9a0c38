//! The distinctive secrets of each session, so that they are masked wherever it repeats them. They are held in memory
//! only: not even a hash of one is stored, since a password can be guessed from its hash.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Reader, Run};
use crate::redact::{Masked, Repeats, mask_ranges};

/// Beyond this, a session's earliest secrets are no longer looked for.
const MAX_SECRETS_PER_SESSION: usize = 1024;

/// Where stored rows hold secrets that were recognised only later, by the row's key. The next rewrite masks them.
pub type StoredRepeats = BTreeMap<u64, Vec<Range<usize>>>;

/// Secrets that have come to light, by session.
pub type Revealed = FxHashMap<String, Vec<String>>;

#[derive(Default)]
pub struct Secrets {
    sessions: FxHashMap<String, Known>,
    pub stored: StoredRepeats,
    /// Whether the ledger has yet to hear of `stored`.
    pub is_unsaved: bool,
}

struct Known {
    secrets: Vec<String>,
    repeats: Repeats,
}

impl Secrets {
    pub fn resuming(stored: StoredRepeats) -> Self {
        Self { stored, ..Self::default() }
    }

    /// Takes note of `revealed`, and of where `log` already holds those that are new.
    pub fn learn(&mut self, log: &Reader, revealed: Revealed) {
        for (session, mut new) in revealed {
            let known = self.sessions.get(&session).map_or(&[][..], |known| &known.secrets);
            new.sort();
            new.dedup();
            new.retain(|secret| !known.contains(secret));
            if new.is_empty() {
                continue;
            }
            let mut secrets = [known, &new].concat();
            secrets.drain(..secrets.len().saturating_sub(MAX_SECRETS_PER_SESSION));
            let (repeats, snapshot) = (Repeats::of(&secrets), log.snapshot());
            let frames = log.frames_of(&session).into_par_iter().filter_map(|offset| snapshot.frame(offset));
            let found: Vec<(u64, Vec<Range<usize>>)> = frames
                .flat_map_iter(|frame| frame.rows().map(|row| (row.key, repeats.find(row.json))).collect::<Vec<_>>())
                .filter(|(_, ranges)| !ranges.is_empty())
                .collect();
            for (key, ranges) in found {
                let all = self.stored.entry(key).or_default();
                all.extend(ranges);
                all.sort_by_key(|range| (range.start, range.end));
                all.dedup();
                self.is_unsaved = true;
            }
            self.sessions.insert(session, Known { secrets, repeats });
        }
    }

    /// `json` without the secrets of `session`, if it holds any.
    pub fn masked(&self, session: &str, json: &str) -> Option<String> {
        masked(&self.sessions.get(session)?.repeats, json)
    }

    /// Learns the secrets of `runs`, and masks them and all that are known.
    pub fn mask(&mut self, log: &Reader, runs: &mut [Run], mut revealed: Revealed) {
        for run in runs.iter_mut() {
            let mut secrets = run.rows.iter().flat_map(|row| row.json.distinctive_secrets()).cloned().peekable();
            if secrets.peek().is_none() {
                continue;
            }
            let secrets: Vec<String> = secrets.collect();
            if run.origin.session.is_empty() {
                // Rows outside any session have only each other.
                let repeats = Repeats::of(&secrets);
                mask_rows(run, |json| masked(&repeats, json));
            } else {
                revealed.entry(run.origin.session.clone()).or_default().extend(secrets);
            }
        }
        self.learn(log, revealed);
        runs.par_iter_mut().for_each(|run| {
            if let Some(known) = self.sessions.get(&run.origin.session) {
                mask_rows(run, |json| masked(&known.repeats, json));
            }
        });
    }
}

fn masked(repeats: &Repeats, json: &str) -> Option<String> {
    let ranges = repeats.find(json);
    (!ranges.is_empty()).then(|| mask_ranges(json, &ranges))
}

fn mask_rows(run: &mut Run, mask: impl Fn(&str) -> Option<String>) {
    for row in &mut run.rows {
        if let Some(json) = mask(row.json.as_str()) {
            row.json = Masked::already(json);
        }
    }
}
