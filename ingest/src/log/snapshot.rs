//! Reading the log.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use parking_lot::Mutex;

use super::frame::{Frame, MAGIC, Packed};

/// One generation's file of frames.
pub(super) struct Frames {
    pub generation: String,
    pub file: File,
    /// The stretches that readers found not to be frames: start and end.
    pub damage: Mutex<BTreeMap<u64, u64>>,
    /// Once an erasure has replaced it: the keys of the rows that went, by their frame's offset.
    pub erased: OnceLock<BTreeMap<u64, Vec<u64>>>,
}

/// The log as it was at one moment. Later appends do not change what it reads.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) frames: Arc<Frames>,
    /// The end of the last flushed frame.
    pub head: u64,
}

impl Snapshot {
    pub(super) fn of_file(generation: &str, file: File) -> Result<Self> {
        let head = file.metadata()?.len();
        let frames = Frames { generation: generation.into(), file, damage: Mutex::default(), erased: OnceLock::new() };
        Ok(Self { frames: frames.into(), head })
    }

    pub(super) fn bytes(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.frames.file.read_exact_at(&mut bytes, range.start)?;
        Ok(bytes)
    }

    /// Offsets mean something only within a generation. Each rewrite starts a new one, and so does a restored backup.
    pub fn generation(&self) -> &str {
        &self.frames.generation
    }

    /// Whether rows have since been erased from the frame at `offset`.
    pub fn withholds(&self, offset: u64) -> bool {
        self.frames.erased.get().is_some_and(|erased| erased.contains_key(&offset))
    }

    /// None for a frame that is damaged, or from which rows have since been erased.
    pub fn frame(&self, offset: u64) -> Option<Frame> {
        if self.withholds(offset) {
            return None;
        }
        Packed::read(&self.frames.file, offset, self.head)?.unpack().ok()
    }

    /// Every whole frame from `offset` on. Damage is stepped over, and counted in [`Self::damaged_bytes`].
    pub fn scan(&self, mut offset: u64) -> impl Iterator<Item = Packed> {
        std::iter::from_fn(move || {
            let whole = Packed::read(&self.frames.file, offset, self.head);
            let frame = if whole.is_some() || offset >= self.head { whole } else { self.after_damage(offset) };
            offset = frame.as_ref().map_or(self.head, Packed::end);
            frame
        })
    }

    fn after_damage(&self, start: u64) -> Option<Packed> {
        const STRIDE: usize = 1 << 20;
        let mut window = vec![0; STRIDE + MAGIC.len()];
        let next = (start..self.head).step_by(STRIDE).find_map(|base| {
            let length = self.frames.file.read_at(&mut window, base).ok()?;
            let mut candidates = memchr::memmem::find_iter(&window[..length], MAGIC);
            candidates.find_map(|at| Packed::read(&self.frames.file, base + at as u64, self.head))
        });
        self.frames.damage.lock().insert(start, next.as_ref().map_or(self.head, |frame| frame.offset));
        next
    }

    pub fn damaged_bytes(&self) -> u64 {
        self.frames.damage.lock().iter().map(|(start, end)| end - start).sum()
    }
}
