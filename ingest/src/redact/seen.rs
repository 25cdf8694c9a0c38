//! Texts that were found clean. Agents read the same files again and again, and hashing is far quicker than scanning.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use backstory_schemas::hash;

/// A shorter text is scanned sooner than looked up.
const MIN_BYTES: usize = 96;
const SLOTS: usize = 1 << 15;

/// Each slot has the hash of the last clean text that fell into it.
static CLEAN: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; SLOTS];
/// Without it, a text could be made to have the hash of a clean one.
static SALT: LazyLock<[u8; 16]> = LazyLock::new(|| uuid::Uuid::new_v4().into_bytes());

/// What `find` finds in `text`, unless it found nothing there before.
pub fn unless_clean<T>(text: &str, find: impl FnOnce() -> Vec<T>) -> Vec<T> {
    if text.len() < MIN_BYTES {
        return find();
    }
    let hash = hash([&SALT[..], text.as_bytes()]);
    let slot = &CLEAN[hash as usize % SLOTS];
    if slot.load(Ordering::Relaxed) == hash {
        return Vec::new();
    }
    let finds = find();
    if finds.is_empty() {
        slot.store(hash, Ordering::Relaxed);
    }
    finds
}
