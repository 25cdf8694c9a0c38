//! One generation of the log, for those who only read it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::catalog::Catalog;
use super::frame::{Frame, Packed, session_hash};
use super::snapshot::{Frames, Snapshot};

/// Sees what is appended to its generation. Once an erasure has replaced that, it goes on reading the old file, but
/// for the frames that lost rows.
#[derive(Clone)]
pub struct Reader(Arc<Generation>);

struct Generation {
    frames: Arc<Frames>,
    head: AtomicU64,
    remaskings: u64,
    /// Read from the frames when first needed.
    catalog: Mutex<Option<Catalog>>,
}

/// A frame from which an erasure took rows.
pub struct ErasedFrame {
    pub frame: Frame,
    /// The keys of those rows.
    pub keys: Vec<u64>,
}

impl Reader {
    pub(super) fn new(Snapshot { frames, head }: Snapshot, remaskings: u64) -> Self {
        Self(Generation { frames, head: head.into(), remaskings, catalog: None.into() }.into())
    }

    pub fn generation(&self) -> &str {
        &self.0.frames.generation
    }

    /// How many times rows were masked after they had been stored.
    pub fn remaskings(&self) -> u64 {
        self.0.remaskings
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot { frames: self.0.frames.clone(), head: self.0.head.load(Ordering::Acquire) }
    }

    /// The offsets of a session's frames, in order.
    pub fn frames_of(&self, session: &str) -> Vec<u64> {
        self.catalog().frames_of_session.get(&session_hash(session)).cloned().unwrap_or_default()
    }

    pub fn last_frame_of(&self, session: &str) -> Option<u64> {
        self.catalog().frames_of_session.get(&session_hash(session))?.last().copied()
    }

    /// What the erasure that replaced this generation took from it.
    pub fn erased_frames(&self) -> impl Iterator<Item = ErasedFrame> {
        let Snapshot { frames, head } = self.snapshot();
        self.0.frames.erased.get().into_iter().flatten().filter_map(move |(&offset, keys)| {
            Some(ErasedFrame { frame: Packed::read(&frames.file, offset, head)?.unpack().ok()?, keys: keys.clone() })
        })
    }

    pub(super) fn catalog(&self) -> MappedMutexGuard<'_, Catalog> {
        MutexGuard::map(self.0.catalog.lock(), |catalog| catalog.get_or_insert_with(|| Catalog::read(&self.snapshot())))
    }

    pub(super) fn forget_catalog(&self) {
        *self.0.catalog.lock() = None;
    }

    pub(super) fn move_head(&self, head: u64) {
        self.0.head.store(head, Ordering::Release);
    }
}
