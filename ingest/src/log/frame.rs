//! The unit in which rows are compressed, checked and read.
//!
//! ```text
//! magic: 4   rows: u32   packed: u32   plain: u32   session: u64   checksum: u64   (little-endian)
//! a u64 key for each row
//! zstd of: the origin as JSON, then for each row its time in milliseconds, a space and its JSON, a line each
//! ```

use std::cell::RefCell;
use std::fmt::Write;
use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use backstory_schemas::record::Origin;
use backstory_schemas::{Time, hash};

use super::Row;

pub const MAGIC: &[u8; 4] = b"BSF1";
const HEADER: usize = 32;
const CHECKSUM_AT: usize = 24;

/// Larger frames compress better, and make each search hit slower to fetch.
pub const TARGET_BYTES: usize = 64 << 10;
/// A row's time and separators. It also keeps the rows of a frame few enough to number with 16 bits.
pub const ROW_OVERHEAD: usize = 16;

pub fn session_hash(session: &str) -> u64 {
    hash([session])
}

pub fn encode(origin: &Origin, rows: &[Row]) -> Result<Vec<u8>> {
    thread_local!(static ZSTD: RefCell<zstd::bulk::Compressor<'static>> = {
        RefCell::new(zstd::bulk::Compressor::new(1).expect("1 is a zstd level"))
    });
    let mut plain = serde_json::to_string(origin)?;
    plain.reserve(rows.iter().map(|row| row.json.as_str().len() + ROW_OVERHEAD).sum());
    for row in rows {
        write!(plain, "\n{} {}", row.time.0, row.json.as_str())?;
    }
    let packed = ZSTD.with_borrow_mut(|zstd| zstd.compress(plain.as_bytes()))?;
    let mut frame = MAGIC.to_vec();
    for length in [rows.len(), packed.len(), plain.len()] {
        frame.extend(u32::try_from(length)?.to_le_bytes());
    }
    frame.extend(session_hash(&origin.session).to_le_bytes());
    frame.extend([0; 8]);
    frame.extend(rows.iter().flat_map(|row| row.key.to_le_bytes()));
    frame.extend(packed);
    let checksum = checksum(&frame);
    frame[CHECKSUM_AT..HEADER].copy_from_slice(&checksum.to_le_bytes());
    Ok(frame)
}

fn checksum(frame: &[u8]) -> u64 {
    hash([&frame[..CHECKSUM_AT], &frame[HEADER..]])
}

/// The checksum in the header of `frame`.
pub fn stated_checksum(frame: &[u8]) -> u64 {
    number::<8>(frame, CHECKSUM_AT)
}

pub fn checksum_stated_at(file: &File, offset: u64) -> Option<u64> {
    let mut header = [0; HEADER];
    file.read_exact_at(&mut header, offset).ok().map(|()| stated_checksum(&header))
}

/// Whether `frame` has too few rows to compress well.
pub fn is_small(frame: &[u8]) -> bool {
    (number::<4>(frame, 12) as usize) < TARGET_BYTES / 4
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> u64 {
    let mut wide = [0; 8];
    wide[..N].copy_from_slice(&bytes[at..at + N]);
    u64::from_le_bytes(wide)
}

/// A frame that has passed its checksum and is still compressed.
pub struct Packed {
    pub offset: u64,
    bytes: Vec<u8>,
}

impl Packed {
    /// The frame that starts at `offset` and ends by `limit`, if a whole one does.
    pub fn read(file: &File, offset: u64, limit: u64) -> Option<Self> {
        let mut bytes = vec![0; HEADER];
        file.read_exact_at(&mut bytes, offset).ok()?;
        let length = HEADER as u64 + 8 * number::<4>(&bytes, 4) + number::<4>(&bytes, 8);
        if !bytes.starts_with(MAGIC) || offset + length > limit {
            return None;
        }
        bytes.resize(length as usize, 0);
        file.read_exact_at(&mut bytes[HEADER..], offset + HEADER as u64).ok()?;
        (checksum(&bytes) == stated_checksum(&bytes)).then_some(Self { offset, bytes })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    pub fn plain_bytes(&self) -> usize {
        number::<4>(&self.bytes, 12) as usize
    }

    pub(super) fn checksum(&self) -> u64 {
        stated_checksum(&self.bytes)
    }

    pub(super) fn is_small(&self) -> bool {
        is_small(&self.bytes)
    }

    pub fn session_hash(&self) -> u64 {
        number::<8>(&self.bytes, 16)
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = u64> {
        (0..number::<4>(&self.bytes, 4) as usize).map(|row| number::<8>(&self.bytes, HEADER + 8 * row))
    }

    pub fn unpack(&self) -> Result<Frame> {
        thread_local!(static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default());
        let packed = &self.bytes[HEADER + 8 * self.keys().len()..];
        let plain = ZSTD.with_borrow_mut(|zstd| zstd.decompress(packed, self.plain_bytes()))?;
        let text = String::from_utf8(plain)?;
        let mut ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
        let mut start = ends.next().unwrap_or_default();
        let origin = serde_json::from_str(&text[..start])?;
        let mut rows = Vec::with_capacity(self.keys().len());
        for (key, end) in self.keys().zip(ends) {
            let (time, json) = text[start + 1..end].split_once(' ').context("a row has no time")?;
            rows.push((key, Time(time.parse()?), end - json.len()..end));
            start = end;
        }
        Ok(Frame { offset: self.offset, origin, text, rows })
    }
}

/// Rows of one origin, in the order in which they were written.
pub struct Frame {
    pub offset: u64,
    pub origin: Origin,
    text: String,
    rows: Vec<(u64, Time, std::ops::Range<usize>)>,
}

#[derive(Clone, Copy)]
pub struct StoredRow<'a> {
    pub key: u64,
    pub time: Time,
    pub json: &'a str,
}

impl Frame {
    pub fn row(&self, index: usize) -> Option<StoredRow<'_>> {
        let (key, time, span) = self.rows.get(index)?;
        Some(StoredRow { key: *key, time: *time, json: &self.text[span.clone()] })
    }

    pub fn rows(&self) -> impl Iterator<Item = StoredRow<'_>> {
        (0..self.rows.len()).filter_map(|index| self.row(index))
    }
}
