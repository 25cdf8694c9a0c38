//! How far each transcript has been read.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use backstory_schemas::hash;
use backstory_schemas::record::{key_text, parse_key};
use rustc_hash::FxHashMap;

use super::intake::Position;
use super::lines::{Line, Lines};
use crate::log::{Advance, Erasure, Log, Packed, Reader, session_hash};
use crate::redact::{Redactor, Trim};

/// Stands for a transcript's path, which names a project and so must not outlast a `forget` of that project.
pub type FileKey = u64;

pub fn file_key(path: &Path) -> FileKey {
    hash([path.as_os_str().as_encoded_bytes()])
}

#[derive(Default)]
pub struct Positions {
    by_file: FxHashMap<FileKey, Position>,
    pub bytes_read: u64,
    pub skipped_lines: u64,
    with_examples: BTreeSet<FileKey>,
    /// By session, the files that showed secrets to an earlier process, until [`Self::recall_secrets`] reads those.
    unrecalled: FxHashMap<String, Vec<FileKey>>,
}

impl Positions {
    pub fn load(log: &Log) -> Result<Self> {
        let mut positions = Self::default();
        for (name, bytes) in log.positions()? {
            let Ok(position) = serde_json::from_slice::<Position>(&bytes) else { continue };
            // Format 1 named a file by its path.
            let file = parse_key(&name).unwrap_or_else(|| file_key(Path::new(&name)));
            if !position.secret_lines.is_empty() {
                positions.unrecalled.entry(position.origin.session.clone()).or_default().push(file);
            }
            positions.insert(file, position);
        }
        Ok(positions)
    }

    pub fn get(&self, file: FileKey) -> Option<&Position> {
        self.by_file.get(&file)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (FileKey, &Position)> {
        self.by_file.iter().map(|(file, position)| (*file, position))
    }

    pub fn insert(&mut self, file: FileKey, position: Position) {
        self.remove(file);
        self.bytes_read += position.offset;
        self.skipped_lines += position.skipped;
        self.with_examples.extend((!position.examples.is_empty()).then_some(file));
        self.by_file.insert(file, position);
    }

    pub fn remove(&mut self, file: FileKey) {
        if let Some(position) = self.by_file.remove(&file) {
            self.bytes_read -= position.offset;
            self.skipped_lines -= position.skipped;
            self.with_examples.remove(&file);
        }
    }

    /// Lines that were skipped, each with its file.
    pub fn examples(&self) -> impl Iterator<Item = String> {
        let positions = self.with_examples.iter().map(|file| &self.by_file[file]);
        positions.flat_map(|at| at.examples.iter().map(|example| format!("{}, {example}", at.origin.transcript)))
    }

    /// The secrets that `session` showed before this process began. They are read from its transcripts, once.
    pub fn recall_secrets(&mut self, session: &str, redactor: &Redactor) -> Vec<String> {
        let files = self.unrecalled.remove(session).unwrap_or_default();
        let on_line = |path: &str, offset: u64| {
            let mut file = File::open(path).ok()?;
            file.seek(SeekFrom::Start(offset)).ok()?;
            let mut lines = Lines::new(BufReader::new(file));
            let (Line::Whole(line) | Line::Unfinished(line)) = lines.next_line().ok()?? else { return None };
            let (row, _) = redactor.json(&String::from_utf8_lossy(line), &Trim::Keep).ok()?;
            Some(row.distinctive_secrets().to_vec())
        };
        let positions = files.iter().filter_map(|file| self.by_file.get(file));
        let lines = positions.flat_map(|at| at.secret_lines.iter().map(|offset| (&at.origin.transcript, *offset)));
        lines.filter_map(|(path, offset)| on_line(path, offset)).flatten().collect()
    }

    /// Takes the names of what `erasure` removes from `log` out of the positions, and returns all of them to store.
    pub fn after(&mut self, log: &Reader, erasure: &Erasure, is_erased: impl Fn(&str) -> bool) -> Vec<Advance> {
        let snapshot = log.snapshot();
        let survives = |frame: &Packed| erasure.takes(frame).len() < frame.keys().len();
        for position in self.by_file.values_mut() {
            let session = &position.origin.session;
            if is_erased(session) || erasure.sessions.contains(&session_hash(session)) {
                position.forget_places();
            } else if !erasure.rows.is_empty() {
                let frames = log.frames_of(session).into_iter().rev();
                let mut frames = frames.filter_map(|offset| snapshot.scan(offset).next()).peekable();
                if frames.peek().is_none_or(survives) {
                    continue;
                }
                // Only erased rows may have named the directory that it was in last.
                match frames.find(survives).and_then(|frame| frame.unpack().ok()) {
                    Some(last) => (position.origin.cwd, position.origin.branch) = (last.origin.cwd, last.origin.branch),
                    None => position.forget_places(),
                }
            }
        }
        self.iter().map(|(file, position)| advance(file, Some(position))).collect()
    }
}

pub fn advance(file: FileKey, position: Option<&Position>) -> Advance {
    (key_text(file), position.and_then(|position| serde_json::to_vec(position).ok()))
}
