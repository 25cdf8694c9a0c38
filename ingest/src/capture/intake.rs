//! One turn at reading one transcript.

use std::fs::{File, Metadata};
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use anyhow::Result;
use backstory_schemas::record::Origin;
use backstory_schemas::{Time, hash, text};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::lines::{self, Line, Lines};
use super::silence::Silence;
use crate::log::{Row, Run};
use crate::redact::{Masked, Redactor};
use crate::sources;

/// How much of one file is read in a turn. It bounds memory, and keeps a large file from starving the others.
pub const TURN_BYTES: u64 = 8 << 20;

const MAX_EXAMPLES: usize = 3;
const MAX_SECRET_LINES: usize = 256;
const READ_BYTES: u64 = 256 << 10;

/// What tells, without opening a file, that it may have changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    /// In nanoseconds.
    pub modified: i64,
    /// The status change time, which a copy that restores the modification time cannot hide.
    pub changed: i64,
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        let nanoseconds = |seconds: i64, part: i64| seconds.saturating_mul(1_000_000_000).saturating_add(part);
        let modified = nanoseconds(file.mtime(), file.mtime_nsec());
        Self { inode: file.ino(), size: file.len(), modified, changed: nanoseconds(file.ctime(), file.ctime_nsec()) }
    }
}

/// How far a transcript has been read, and what its rows have said so far. It must hold no conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// The file as it was when this turn began.
    pub stamp: Stamp,
    /// Whether the last turn reached its end.
    pub finished: bool,
    pub offset: u64,
    /// How much of a packed file's contents has been read.
    unpacked: u64,
    /// Of the bytes at the start and just before `offset`. If it differs, this is no longer the file that was read.
    fingerprint: u64,
    /// `offset` is inside a line that is too long.
    skipping: bool,
    /// The origin of the next row, unless the row says otherwise.
    pub origin: Origin,
    /// The time of the next row, likewise.
    pub time: Option<Time>,
    /// Whatever else the source must carry from one turn to the next.
    pub state: serde_json::Value,
    pub skipped: u64,
    pub examples: Vec<String>,
    /// The [`sources::Source::revision`] that read it.
    pub revision: u32,
    pub(super) silence: Silence,
    /// Names a part of the file that seems to hold sessions, and that the source does not know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_part: Option<String>,
    /// The offsets of the lines that showed distinctive secrets, from which a later process learns those again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret_lines: Vec<u64>,
}

impl Position {
    /// Leaves only what is needed to go on reading without storing: nothing that names a project.
    pub(super) fn forget_places(&mut self) {
        let Origin { transcript, cwd, branch, .. } = &mut self.origin;
        [transcript, cwd, branch].into_iter().for_each(String::clear);
        (self.examples, self.secret_lines) = Default::default();
    }
}

/// What one turn has read.
pub struct Turn {
    pub position: Position,
    pub runs: Vec<Run>,
    /// Keys of rows, each with the other keys under which the log may know that row.
    pub aliases: Vec<(u64, Vec<u64>)>,
}

/// Takes one record of a transcript, as [`crate::sources::Source::keep`] does.
pub type KeepRecord<'a> = &'a dyn Fn(&str, &mut Intake) -> Result<()>;

/// Collects what a source keeps.
pub struct Intake<'a> {
    pub redactor: &'a Redactor,
    pub position: Position,
    /// Whether the record in hand came from a damaged line, and so may be a fragment of a row.
    pub salvaged: bool,
    runs: Vec<Run>,
    aliases: Vec<(u64, Vec<u64>)>,
    /// The distinctive secrets of this turn's rows.
    secrets: FxHashSet<String>,
    /// The file as it is now.
    stamp: Stamp,
    /// The position's `offset` and `skipped` when this reading began.
    began_at: u64,
    skipped_before: u64,
}

impl<'a> Intake<'a> {
    pub fn new(redactor: &'a Redactor, position: Position, stamp: Stamp) -> Self {
        Self {
            redactor,
            began_at: position.offset,
            skipped_before: position.skipped,
            position,
            salvaged: false,
            runs: Vec::new(),
            aliases: Vec::new(),
            secrets: FxHashSet::default(),
            stamp,
        }
    }

    /// Keeps a row, with the position's origin and time.
    pub fn keep(&mut self, key: u64, json: Masked) {
        self.keep_as(key, Vec::new(), json);
    }

    /// Keeps a row that has no id, under the key that `key_of` makes from its text. The row is still recognised if
    /// a release that missed its secrets has stored or erased it.
    pub fn keep_by_content(&mut self, key_of: impl Fn(&str) -> u64, json: Masked) {
        self.keep_as(key_of(json.as_str()), Vec::from_iter(json.original().map(key_of)), json);
    }

    /// Keeps a row that the log may hold, or have erased, under one of `aliases`.
    pub fn keep_as(&mut self, key: u64, mut aliases: Vec<u64>, json: Masked) {
        sources::mend_origin(&mut self.position.origin);
        let row = Row { key, time: self.position.time.unwrap_or_default(), json };
        aliases.extend(sources::instant_key(&self.position.origin, row.time));
        self.aliases.extend((!aliases.is_empty()).then_some((key, aliases)));
        self.secrets.extend(row.json.distinctive_secrets().iter().cloned());
        match self.runs.last_mut().filter(|run| run.origin == self.position.origin) {
            Some(run) => run.rows.push(row),
            None => self.runs.push(Run { origin: self.position.origin.clone(), rows: vec![row] }),
        }
    }

    /// Counts something that could not be read. `why` must not quote it.
    pub fn skip(&mut self, why: String) {
        self.position.skipped += 1;
        if self.position.examples.len() < MAX_EXAMPLES {
            self.position.examples.push(why);
        }
    }

    /// Forgets what was read of the file. Its rows have keys, so reading them again adds nothing twice.
    pub fn start_over(&mut self) {
        (self.began_at, self.skipped_before) = (0, 0);
        let Origin { agent, transcript, .. } = std::mem::take(&mut self.position.origin);
        self.position = Position { origin: Origin { agent, transcript, ..Origin::default() }, ..Position::default() };
    }

    /// Hands each new line of a JSON Lines file to `keep`. Returns whether the end was reached.
    pub fn read_lines(&mut self, keep: KeepRecord, path: &Path) -> Result<bool> {
        let mut file = File::open(path)?;
        let before = self.position.stamp;
        let rewritten = self.position.finished && self.stamp.size <= before.size;
        let moved_on = fingerprint(&file, self.position.offset) == Some(self.position.fingerprint);
        if rewritten || before.inode != self.stamp.inode || !moved_on {
            self.start_over();
        }
        let start = file.seek(SeekFrom::Start(self.position.offset))?;
        let mut lines = Lines::new(BufReader::with_capacity(
            self.stamp.size.saturating_sub(start).clamp(512, READ_BYTES) as usize,
            &file,
        ));
        self.position.skipping = self.position.skipping && !lines.skip_line()?;
        let finished = loop {
            self.position.offset = start + lines.consumed;
            if lines.consumed >= TURN_BYTES {
                break false;
            }
            let secrets = self.secrets.len();
            match lines.next_line()? {
                None => break true,
                Some(Line::Whole(text)) => self.read_line(keep, text),
                // No beginning of an object is itself an object, so this one is whole even without its line end.
                Some(Line::Unfinished(text)) if is_object(text) => self.read_line(keep, text),
                Some(Line::Unfinished(text)) => {
                    // The line is read again once it ends. If it never does, its whole records are not lost.
                    self.read_damaged(keep, &String::from_utf8_lossy(text));
                    break true;
                }
                Some(Line::TooLong { finished }) => {
                    self.skip(format!("byte {}: {}", self.position.offset, Line::TOO_LONG));
                    self.position.skipping = !finished;
                }
            }
            if self.secrets.len() > secrets {
                let Position { secret_lines, offset, .. } = &mut self.position;
                secret_lines.drain(..(secret_lines.len() + 1).saturating_sub(MAX_SECRET_LINES));
                secret_lines.push(*offset);
            }
        };
        self.position.fingerprint = fingerprint(&file, self.position.offset).unwrap_or_default();
        Ok(finished)
    }

    /// As [`Self::read_lines`], for a file that zstd has packed and that is therefore never appended to.
    pub fn read_packed(&mut self, keep: KeepRecord, path: &Path) -> Result<bool> {
        if self.position.finished || self.position.stamp != self.stamp {
            self.start_over();
        }
        let start = self.position.unpacked;
        let mut unpacked = BufReader::with_capacity(READ_BYTES as usize, zstd::Decoder::new(File::open(path)?)?);
        std::io::copy(&mut (&mut unpacked).take(start), &mut std::io::sink())?;
        let mut lines = Lines::new(unpacked);
        // Each turn unpacks again what came before it, so turns grow with the file.
        while lines.consumed < TURN_BYTES.max(start / 8) {
            match lines.next_line()? {
                Some(Line::Whole(text) | Line::Unfinished(text)) => self.read_line(keep, text),
                Some(Line::TooLong { .. }) => self.skip(Line::TOO_LONG.into()),
                None => {
                    self.position.offset = self.stamp.size;
                    return Ok(true);
                }
            }
        }
        self.position.unpacked += lines.consumed;
        Ok(false)
    }

    fn read_line(&mut self, keep: KeepRecord, line: &[u8]) {
        let text = simdutf8::basic::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Into::into);
        if !text.is_empty()
            && let Err(error) = keep(&text, self)
            && !self.read_damaged(keep, &text)
        {
            self.skip(format!("byte {}: {error}", self.position.offset));
        }
    }

    /// Returns whether all of the line was recovered.
    fn read_damaged(&mut self, keep: KeepRecord, line: &str) -> bool {
        let mended = text::mend_surrogates(line);
        let (records, lost) = lines::salvage(&mended);
        self.salvaged = lost;
        let refused = records.iter().filter(|record| keep(record, self).is_err()).count();
        self.salvaged = false;
        !lost && refused == 0
    }

    /// Ends the turn. Rows that came before the file named a directory or a time get the first that it names.
    pub fn finish(mut self, finished: bool) -> Turn {
        let mut next = self.position.origin.clone();
        let mut time = self.position.time.unwrap_or(Time(self.stamp.modified / 1_000_000));
        for run in self.runs.iter_mut().rev() {
            if run.origin.cwd.is_empty() {
                (run.origin.cwd, run.origin.branch) = (next.cwd, next.branch);
            }
            next = run.origin.clone();
            for row in run.rows.iter_mut().rev() {
                row.time = if row.time == Time::default() { time } else { row.time };
                time = row.time;
            }
        }
        let (bytes, skipped) =
            (self.position.offset.saturating_sub(self.began_at), self.position.skipped - self.skipped_before);
        self.position.silence.note(&self.runs, bytes, skipped);
        Turn {
            position: Position { stamp: self.stamp, finished, ..self.position },
            runs: self.runs,
            aliases: self.aliases,
        }
    }
}

fn is_object(text: &[u8]) -> bool {
    text.ends_with(b"}") && serde_json::from_slice::<serde::de::IgnoredAny>(text).is_ok()
}

fn fingerprint(file: &File, offset: u64) -> Option<u64> {
    let length = offset.min(1024);
    let sample = |at: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
    };
    Some(hash([sample(0)?, sample(offset - length)?]))
}
