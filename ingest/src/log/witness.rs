//! A note beside the log of how this home last left it. A backup that is put in the log's place does not match the
//! note, and so is not taken for the log that the projections and the read positions were made from.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::frame;
use crate::files;

/// The note is overwritten in place, so it always has one length.
const NOTE_BYTES: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Note {
    /// The generation's folder.
    pub folder: String,
    /// What the generation is called outside the log. It is the folder's name until the log has been replaced.
    pub identity: String,
    pub last_frame: Option<FrameMark>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FrameMark {
    pub offset: u64,
    pub checksum: u64,
}

impl Note {
    pub fn fresh(folder: &str, identity: &str) -> Self {
        Self { folder: folder.into(), identity: identity.into(), last_frame: None }
    }

    /// Whether the generation in `folder` still has the frame that was written last.
    pub fn fits(&self, folder: &str, frames: &File) -> bool {
        let is_there = |mark: FrameMark| frame::checksum_stated_at(frames, mark.offset) == Some(mark.checksum);
        self.folder == folder && self.last_frame.is_none_or(is_there)
    }
}

pub struct Witness(File);

impl Witness {
    pub fn beside(log: &Path) -> Result<Self> {
        Ok(Self(files::open_private(&log.with_extension("witness"))?))
    }

    pub fn read(&self) -> Option<Note> {
        let mut note = [0; NOTE_BYTES];
        self.0.read_exact_at(&mut note, 0).ok()?;
        serde_json::from_slice(&note).ok()
    }

    /// It is not flushed: after a crash an earlier note is still true.
    pub fn write(&self, note: &Note) {
        let text = format!("{:NOTE_BYTES$}", serde_json::to_string(note).unwrap_or_default());
        if let Err(error) = self.0.write_all_at(text.as_bytes(), 0) {
            tracing::warn!("cannot note the log's end: {error}");
        }
    }
}
