//! Keeps every projection up with the log. One that is outdated, damaged or to be rebuilt is never emptied: its
//! replacement is built beside it, and readers keep the old set until the caller hands them the new.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use backstory_ingest::files;
use backstory_ingest::log::{Packed, Reader, Snapshot};
use rayon::prelude::*;

use crate::frame::ReadFrame;
use crate::learnings::Rules;
use crate::projection::{Erased, Projection, guarded};
use crate::projections::{Projections, Supplier};
use crate::slot::Slot;
use crate::story::Stories;

/// Of rows as they are before compression.
const BATCH_BYTES: usize = 6 << 20;

/// The one writer of the projections.
pub struct Projector {
    folder: PathBuf,
    log: Reader,
    rules: Arc<Rules>,
    projections: Projections,
    /// The same projections, in the order of [`Projections::NAMES`].
    slots: Vec<Slot>,
    /// Those that readers still use, while their replacements are built.
    replaced: Vec<Slot>,
    stories: Stories,
}

/// Fills a set of projections with those that are kept, those on disk, and empty ones, in that order.
struct Gathering<'a> {
    folder: &'a Path,
    log: Snapshot,
    /// The slots of the current set that may stay.
    kept: Vec<Slot>,
    slots: Vec<Slot>,
}

impl Supplier for Gathering<'_> {
    fn supply<P: Projection + 'static>(
        &mut self,
        name: &'static str,
        current: Option<&Arc<P>>,
        new: impl Fn(&Path) -> P,
    ) -> Result<Arc<P>> {
        let found = match current {
            Some(current) => {
                let has_same_settings = current.settings() == new(self.folder).settings();
                let slot = self.kept.iter().find(|slot| slot.name == name && has_same_settings);
                slot.map(|slot| (slot.clone(), current.clone()))
            }
            None => Slot::open(self.folder, name, &self.log, &new),
        };
        let (slot, projection) = found.map_or_else(|| Slot::create(self.folder, name, &self.log, &new), Ok)?;
        self.slots.push(slot);
        Ok(projection)
    }
}

impl Projector {
    /// Opens the projections in `folder`. Those that do not fit `log`, this release or `rules` start empty.
    pub fn open(folder: &Path, log: Reader, rules: Arc<Rules>) -> Result<Self> {
        let mut gathering = Gathering { folder, log: log.snapshot(), kept: Vec::new(), slots: Vec::new() };
        let projections = Projections::gather(&mut gathering, None, &rules)?;
        let (slots, replaced) = (gathering.slots, Vec::new());
        let mut projector =
            Self { folder: folder.into(), log, rules, projections, slots, replaced, stories: Stories::default() };
        projector.remove_replaced()?;
        Ok(projector)
    }

    /// The generation of the log that it follows.
    pub fn log(&self) -> &Reader {
        &self.log
    }

    /// The set that it writes to, which has only a part of history while it [`Self::is_replacing`].
    pub fn projections(&self) -> &Projections {
        &self.projections
    }

    pub fn is_replacing(&self) -> bool {
        !self.replaced.is_empty()
    }

    /// Begins to replace the projections that do not fit `log` or `rules`.
    pub fn follow(&mut self, log: Reader, rules: &Arc<Rules>) -> Result<()> {
        let is_same_log = log.generation() == self.log.generation();
        if is_same_log && rules.fingerprint == self.rules.fingerprint {
            return Ok(());
        }
        self.replace(log, rules.clone(), |_| !is_same_log)
    }

    /// Begins to replace the projection called `only`, or all of them.
    pub fn rebuild(&mut self, only: Option<&str>) -> Result<()> {
        let names = Projections::NAMES;
        ensure!(only.is_none_or(|only| names.contains(&only)), "no such projection: name one of {}", names.join(", "));
        self.replace(self.log.clone(), self.rules.clone(), |slot| only.is_none_or(|only| only == slot.name))
    }

    /// Reads all of every projection, and begins to replace those that are damaged.
    pub fn heal(&mut self) -> Result<()> {
        self.slots.iter_mut().for_each(|slot| slot.is_checked = false);
        while self.check_next()? {}
        Ok(())
    }

    /// Reads all of one projection that has not been checked, and begins to replace it if it is damaged. Returns
    /// false if none was left to check.
    pub fn check_next(&mut self) -> Result<bool> {
        let Some(slot) = self.slots.iter_mut().find(|slot| !slot.is_checked) else { return Ok(false) };
        let name = slot.name;
        slot.is_checked = slot.is_whole();
        if !slot.is_checked {
            tracing::warn!("the projection {name} is damaged, and is rebuilt");
            self.rebuild(Some(name))?;
        }
        Ok(true)
    }

    /// After a step has failed: drops what was half done, and begins to replace what cannot be opened again.
    pub fn recover(&mut self) -> Result<()> {
        let log = self.log.snapshot();
        self.replace(self.log.clone(), self.rules.clone(), |slot| !slot.reopen(&log))
    }

    fn replace(&mut self, log: Reader, rules: Arc<Rules>, is_replaced: impl Fn(&Slot) -> bool) -> Result<()> {
        let kept = self.slots.iter().filter(|slot| !is_replaced(slot)).cloned().collect();
        let mut gathering = Gathering { folder: &self.folder, log: log.snapshot(), kept, slots: Vec::new() };
        let gathered = Projections::gather(&mut gathering, Some(&self.projections), &rules);
        let is_among = |slot: &Slot, slots: &[Slot]| slots.iter().any(|other| other.folder == slot.folder);
        if gathered.is_err() {
            // Trying again on a full disk must not heap up folders.
            let created = gathering.slots.iter().filter(|slot| !is_among(slot, &self.slots));
            created.for_each(|slot| drop(files::remove_dir(&slot.folder)));
        }
        self.projections = gathered?;
        let before = std::mem::replace(&mut self.slots, gathering.slots);
        for slot in before.into_iter().filter(|slot| !is_among(slot, &self.slots)) {
            if self.replaced.iter().any(|in_use| in_use.name == slot.name) {
                // An unfinished replacement has no readers.
                slot.projection.store().close();
                drop(files::remove_dir(&slot.folder));
            } else {
                self.replaced.push(slot);
            }
        }
        (self.log, self.rules, self.stories) = (log, rules, Stories::default());
        Ok(())
    }

    /// Deletes what came from erased rows from the projections that readers use.
    pub fn hide(&self, erased: &Erased) {
        let is_in_use = |slot: &&Slot| self.replaced.iter().all(|replaced| replaced.name != slot.name);
        for Slot { name, projection, .. } in self.replaced.iter().chain(self.slots.iter().filter(is_in_use)) {
            let hide = || projection.store().hide(erased, projection.hiding()).and_then(|()| projection.load());
            if !projection.hiding().is_empty()
                && let Err(error) = guarded(hide)
            {
                tracing::warn!("the projection {name} shows what was erased until it is replaced: {error:#}");
            }
        }
    }

    /// Deletes all that is not the current set. Readers must have been handed that set first.
    pub fn remove_replaced(&mut self) -> Result<()> {
        self.replaced.drain(..).for_each(|slot| slot.projection.store().close());
        for entry in std::fs::read_dir(&self.folder)? {
            let path = entry?.path();
            match self.slots.iter().find(|slot| path.ends_with(slot.name)) {
                Some(slot) => slot.remove_others()?,
                None if path.is_dir() => files::remove_dir(&path)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Applies the next few megabytes of the log. With `flush`, or at the log's end unless `more_coming`, it also
    /// makes them visible, and then returns true.
    pub fn step(&mut self, flush: bool, more_coming: bool) -> Result<bool> {
        let (mut snapshot, mut bytes) = (self.log.snapshot(), 0);
        let fits = |frame: &Packed| {
            let had_room = bytes < BATCH_BYTES;
            bytes += frame.plain_bytes();
            had_room
        };
        let packed: Vec<Packed> = snapshot.scan(self.projections.cursor()).take_while(fits).collect();
        let end = packed.last().filter(|_| bytes >= BATCH_BYTES).map_or(snapshot.head, Packed::end);
        let flush = flush || (end == snapshot.head && !more_coming);
        snapshot.head = end;
        let frames = packed.into_par_iter().filter_map(|frame| Some(frame.unpack().ok()?.into())).collect();
        self.apply(&snapshot, frames, flush).map(|()| flush)
    }

    fn apply(&mut self, snapshot: &Snapshot, mut frames: Vec<ReadFrame>, flush: bool) -> Result<()> {
        let Self { log, projections, slots, stories, .. } = self;
        let [sessions, text, others @ ..] = &mut slots[..] else { unreachable!("the list begins with these two") };
        // Sessions go first: they tell which tool results are backstory's own output.
        sessions.apply(&frames, &[], snapshot.head, flush)?;
        frames.iter_mut().for_each(|frame| projections.sessions.mute_echoes(frame));
        let derive = || {
            let earlier = |session: &str, before| projections.frames_of(log, snapshot, session, before);
            let stories = guarded(|| Ok(stories.extend(&frames, earlier)))?;
            let others = others.par_iter_mut().with_max_len(1);
            others.try_for_each(|slot| slot.apply(&frames, &stories, snapshot.head, flush))
        };
        let (indexed, derived) = rayon::join(|| text.apply(&frames, &[], snapshot.head, flush), derive);
        indexed.and(derived)
    }

    /// For each projection whose derivation has panicked, the sessions that it lacks.
    pub fn failures(&self) -> impl Iterator<Item = (&'static str, Vec<&str>)> {
        let failing = self.slots.iter().filter(|slot| !slot.failed.is_empty());
        failing.map(|slot| (slot.name, slot.failed.iter().map(String::as_str).collect()))
    }

    /// Lets go of caches, the index writer, the model and the vectors.
    pub fn release(&mut self) {
        self.stories = Stories::default();
        self.slots.iter().for_each(|slot| slot.projection.release());
        rayon::broadcast(|_| crate::words::Lexicon::forget());
    }
}
