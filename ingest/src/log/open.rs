//! Opening the log: as this home left it, after a crash, or from a copy.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use backstory_schemas::Time;
use backstory_schemas::record::{Action, SELF};
use backstory_schemas::status::Problem;

use super::catalog::Catalog;
use super::folder::{About, Folder};
use super::ledger::Ledger;
use super::secrets::Secrets;
use super::witness::{FrameMark, Note, Witness};
use super::{Appender, Log, Reader, Row, Run, Snapshot};
use crate::files;

/// A copy into the log's place is taken to be over once no file has changed for this long.
const COPY_QUIET: Duration = Duration::from_millis(500);
const COPY_PATIENCE: Duration = Duration::from_secs(3);

/// What tells whether anyone else has touched the log's files.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Footprint {
    frames_inode: u64,
    frames_length: u64,
    manifest_modified: (i64, i64),
}

impl Footprint {
    pub fn on_disk(folder: &Folder, generation: &str) -> Self {
        let (frames, manifest) = (folder.frames(generation).metadata().ok(), folder.manifest().metadata().ok());
        Self {
            frames_inode: frames.as_ref().map_or(0, Metadata::ino),
            frames_length: frames.as_ref().map_or(0, Metadata::len),
            manifest_modified: manifest.map(|file| (file.mtime(), file.mtime_nsec())).unwrap_or_default(),
        }
    }

    /// After writing to `frames`, which may meanwhile have lost its place.
    pub fn note_length(&mut self, frames: &File) {
        self.frames_length = frames.metadata().map_or(0, |frames| frames.len());
    }
}

fn whole_file(folder: &Folder, generation: &str) -> Result<Snapshot> {
    Snapshot::of_file(generation, files::open_private(&folder.frames(generation))?)
}

/// Of several generations, the one that has forgotten most, since an older one would bring that back.
fn latest(folder: &Folder, generations: &[String]) -> Result<String> {
    let (named, mut ranked) = (folder.named(), Vec::new());
    for generation in generations {
        let erased =
            if generations.len() > 1 { Catalog::read(&whole_file(folder, generation)?).erased.len() } else { 0 };
        ranked.push((erased, folder.about(generation).number, named.as_ref() == Some(generation), generation));
    }
    Ok(ranked.into_iter().max().context("the log has no generation")?.3.clone())
}

/// How far the ledger says that the frames reach. None if it is damaged.
fn committed(ledger: &mut Ledger) -> Result<Option<u64>> {
    match ledger.positions().and_then(|_| ledger.head()) {
        Ok(head) => Ok(Some(head)),
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|cause| !is_corruption(cause)) => Err(error),
        Err(_) => Ok(None),
    }
}

fn is_corruption(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData)
}

impl Appender {
    /// `is_replaced` says that the files are known not to be the ones that were open until now.
    pub(super) fn open(folder: &Folder, is_replaced: bool) -> Result<(Self, Reader)> {
        let mut others = folder.settle()?;
        let generation = latest(folder, &others)?;
        others.retain(|other| *other != generation);
        folder.name_current(&generation)?;

        let (witness, file) = (Witness::beside(&folder.0)?, files::open_private(&folder.frames(&generation))?);
        let (note, length) = (witness.read(), file.metadata()?.len());
        let is_replaced = is_replaced || note.as_ref().is_some_and(|note| !note.fits(&generation, &file));
        let mut ledger = Ledger::at(&folder.ledger(&generation));
        let committed = if is_replaced { None } else { committed(&mut ledger)? };
        let trusted = committed.filter(|&committed| committed <= length);
        let has_other_frames = is_replaced || committed != trusted;
        if trusted.is_none() {
            // The frames describe themselves, and reading the transcripts again adds nothing twice.
            tracing::warn!("the log's ledger does not fit its frames, so every transcript is read again");
            ledger = Ledger::at(&folder.ledger(&generation));
            files::remove_dir(&folder.ledger(&generation))?;
        }
        let mut note = match note {
            _ if has_other_frames => Note::fresh(&generation, &uuid::Uuid::new_v4().to_string()),
            note => note.unwrap_or_else(|| Note::fresh(&generation, &generation)),
        };

        // Whole frames past the commit are kept. What follows them is the torn end of an append.
        let mut snapshot = Snapshot::of_file(&note.identity, file)?;
        let last = snapshot.scan(trusted.unwrap_or(0)).last();
        snapshot.head = last.as_ref().map_or(trusted.unwrap_or(0), |frame| frame.end());
        snapshot.frames.damage.lock().retain(|start, _| *start < snapshot.head);
        note.last_frame =
            last.map(|frame| FrameMark { offset: frame.offset, checksum: frame.checksum() }).or(note.last_frame);
        witness.write(&note);

        let (about, footprint) = (folder.about(&generation), Footprint::on_disk(folder, &generation));
        let secrets = Secrets::resuming(ledger.repeats()?);
        let (mut appender, reader) = (
            Self { ledger, witness, note, about, footprint, secrets, others },
            Reader::new(snapshot, about.remaskings),
        );
        for other in appender.others.clone() {
            appender.absorb(folder, &reader, &other)?;
        }
        Ok((appender, reader))
    }

    /// Adds the rows that only the generation `other` has, unless they were forgotten.
    fn absorb(&mut self, folder: &Folder, current: &Reader, other: &str) -> Result<()> {
        let (theirs, snapshot) = (folder.about(other), whole_file(folder, other)?);
        let is_new = |key: u64| !current.catalog().keys.contains(&key);
        let is_older =
            theirs.number < self.about.number || Catalog::read(&snapshot).erased.len() < current.catalog().erased.len();
        let mut frames = snapshot
            .scan(0)
            .filter(|frame| frame.keys().any(is_new) && !current.catalog().is_erased(frame.session_hash()))
            .filter_map(|frame| frame.unpack().ok());
        loop {
            let mut runs = Vec::new();
            for frame in frames.by_ref().take(256) {
                // These are erased without a tombstone, so their absence is the only sign.
                let was_dropped = |json: &str| {
                    let action = (is_older && frame.origin.agent == SELF).then(|| serde_json::from_str(json).ok());
                    matches!(action.flatten(), Some(Action::Located(_) | Action::Shared(_)))
                };
                let rows = frame.rows().filter(|row| !was_dropped(row.json)).map(Row::from).collect();
                runs.push(Run { origin: frame.origin.clone(), rows });
            }
            if runs.is_empty() {
                current.forget_catalog();
                return Ok(());
            }
            // Its rows have yet to go through whatever upgrade it has not had.
            let (format, masking) = (self.about.format.min(theirs.format), self.about.masking.min(theirs.masking));
            if (format, masking) != (self.about.format, self.about.masking)
                && runs.iter().any(|run| !run.rows.is_empty())
            {
                self.about = About { format, masking, ..self.about };
                folder.describe(&self.note.folder, self.about)?;
            }
            self.add_new(current, runs, &[])?;
        }
    }
}

impl Log {
    /// Opens the log anew if other files have taken its place, as when a backup is restored. Fails while they are
    /// missing or still being copied, since rows that went to the old files would be lost.
    pub fn follow_replacement(&self) -> Result<()> {
        self.appender().map(drop)
    }

    pub(super) fn reopen_if_replaced(&self, appender: &mut Appender) -> Result<()> {
        if Footprint::on_disk(&self.folder, &appender.note.folder) == appender.footprint {
            return Ok(());
        }
        let (place, began) = (self.folder.0.display(), Instant::now());
        while !self.folder.generations().is_empty() && self.last_change() < COPY_QUIET {
            if began.elapsed() > COPY_PATIENCE {
                bail!("files are being copied into {place}, and nothing is stored until that is over");
            }
            std::thread::sleep(COPY_QUIET / 10);
        }
        if self.folder.generations().is_empty() {
            bail!("the log in {place} is gone. Put it back, or run `backstory service stop` to start an empty one");
        }
        appender.ledger.close();
        let reader;
        (*appender, reader) = Appender::open(&self.folder, true)?;
        *self.current.write() = reader;
        Ok(())
    }

    /// How long ago a file in the log's folder last changed.
    fn last_change(&self) -> Duration {
        let files = walkdir::WalkDir::new(&self.folder.0).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
        let latest = files.map(|file| file.ctime() * 1000 + file.ctime_nsec() / 1_000_000).max().unwrap_or(0);
        Duration::from_millis(Time::now().0.abs_diff(latest))
    }

    /// Names the generations that lie beside the current one.
    pub fn problems(&self) -> Vec<Problem> {
        let folders = self.appender.lock().others.iter().map(|other| self.folder.0.join(other)).collect::<Vec<_>>();
        let problem = |folder: &std::path::PathBuf| {
            Problem::new(
                format!(
                    "{} is another copy of the log. Its rows have been taken in, but for those that were forgotten",
                    folder.display()
                ),
                "delete that folder; to go back to a backup and undo a `forget`, remove `log` before you copy it there",
            )
        };
        folders.iter().filter(|folder| fs::exists(folder).unwrap_or(false)).map(problem).collect()
    }
}
