//! Keeps every projection up with the log, and rebuilds one that is missing, damaged or outdated.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use backstory_ingest::log::{Log, Packed, Snapshot};
use backstory_schemas::status::ProjectionStatus;
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::batch::{Batch, ReadFrame};
use crate::edits::Edits;
use crate::learnings::{Learnings, Rules};
use crate::offers::Offers;
use crate::sessions::Sessions;
use crate::story::{Stories, Story};
use crate::tasks::Tasks;
use crate::text::Text;
use crate::tools::Tools;
use crate::usage::Usage;
use crate::vectors::Vectors;

/// Raise it when a change to parsing or to a projection should reach old history. Every projection is then rebuilt.
const VERSION: u32 = 1;

/// Of rows as they are before compression.
const BATCH_BYTES: usize = 6 << 20;

/// Where a projection keeps its data and its cursor.
pub(crate) trait Store: Sync {
    /// Returns whether what is stored was made under `stamp`.
    fn open(&self, stamp: &str) -> Result<bool>;
    /// Deletes the files and starts empty.
    fn reset(&self, stamp: &str) -> Result<()>;
    /// The offset of the first frame that it has not applied.
    fn cursor(&self) -> u64;
    /// Reads everything, to find damage.
    fn is_whole(&self) -> bool;
    /// Makes all that was applied visible to readers.
    fn flush(&self) -> Result<()>;
    /// Lets go of memory that can be had again.
    fn release(&self);
}

pub(crate) trait Projection: Sync {
    fn store(&self) -> &dyn Store;
    fn apply(&self, batch: Batch) -> Result<()>;

    /// Brings what it keeps in memory in line with a store that has just been opened or reset.
    fn load(&self) -> Result<()> {
        Ok(())
    }

    /// Whatever else its contents depend on.
    fn settings(&self, _rules: &Rules) -> u64 {
        0
    }
}

pub struct Projections {
    pub sessions: Sessions,
    pub text: Text,
    pub tasks: Tasks,
    pub edits: Edits,
    pub usage: Usage,
    pub learnings: Learnings,
    pub tools: Tools,
    pub offers: Offers,
    pub vectors: Vectors,
    /// Held by whoever changes the projections.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stories: Stories,
    /// What each projection was opened under, in the order of [`Projections::all`]; empty if it is not open.
    stamps: [String; 9],
}

impl Projections {
    /// Nothing is opened until [`Self::open`].
    pub fn new(folder: &Path) -> Self {
        Self {
            sessions: Sessions::new(&folder.join("sessions")),
            text: Text::new(&folder.join("text")),
            tasks: Tasks::new(&folder.join("tasks")),
            edits: Edits::new(&folder.join("edits")),
            usage: Usage::new(&folder.join("usage")),
            learnings: Learnings::new(&folder.join("learnings")),
            tools: Tools::new(&folder.join("tools")),
            offers: Offers::new(&folder.join("offers")),
            vectors: Vectors::new(&folder.join("windows")),
            state: Mutex::default(),
        }
    }

    fn all(&self) -> [(&'static str, &dyn Projection); 9] {
        [
            ("sessions", &self.sessions),
            ("text", &self.text),
            ("tasks", &self.tasks),
            ("edits", &self.edits),
            ("usage", &self.usage),
            ("learnings", &self.learnings),
            ("tools", &self.tools),
            ("offers", &self.offers),
            ("vectors", &self.vectors),
        ]
    }

    /// Opens what is not open, and empties what does not fit `log`, this release or `rules`.
    pub fn open(&self, log: &Snapshot, rules: &Rules) -> Result<()> {
        self.open_locked(&mut self.state.lock(), log, rules)
    }

    fn open_locked(&self, state: &mut State, log: &Snapshot, rules: &Rules) -> Result<()> {
        for ((name, projection), opened) in self.all().into_iter().zip(&mut state.stamps) {
            let stamp = format!("{VERSION} {} {}", log.generation(), projection.settings(rules));
            if *opened == stamp {
                continue;
            }
            let store = projection.store();
            let fits = guarded(|| Ok(store.open(&stamp)? && store.cursor() <= log.head && projection.load().is_ok()));
            if !fits.unwrap_or(false) {
                store
                    .reset(&stamp)
                    .and_then(|()| projection.load())
                    .with_context(|| format!("cannot create {name}"))?;
            }
            state.stories = Stories::default();
            *opened = stamp;
        }
        Ok(())
    }

    /// Empties the projection called `only`, or all of them. Catching up then replays the log.
    pub fn reset(&self, only: Option<&str>) -> Result<()> {
        let names = self.all().map(|(name, _)| name);
        ensure!(only.is_none_or(|only| names.contains(&only)), "no such projection: name one of {}", names.join(", "));
        self.reset_where(|name, _| only.is_none_or(|only| only == name)).map(drop)
    }

    /// Empties those that are damaged, and returns whether any was.
    pub fn heal(&self) -> Result<bool> {
        self.reset_where(|name, store| {
            let whole = guarded(|| Ok(store.is_whole())).unwrap_or(false);
            if !whole {
                tracing::warn!("the projection {name} is damaged, and is rebuilt");
            }
            !whole
        })
    }

    fn reset_where(&self, chosen: impl Fn(&str, &dyn Store) -> bool) -> Result<bool> {
        let (mut state, mut any) = (self.state.lock(), false);
        for ((name, projection), opened) in self.all().into_iter().zip(&mut state.stamps) {
            if chosen(name, projection.store()) {
                let stamp = std::mem::take(opened);
                projection.store().reset(&stamp)?;
                projection.load()?;
                (*opened, any) = (stamp, true);
            }
        }
        if any {
            state.stories = Stories::default();
        }
        Ok(any)
    }

    /// The offset up to which every projection has applied the log.
    pub fn cursor(&self) -> u64 {
        self.all().iter().map(|(_, projection)| projection.store().cursor()).min().unwrap_or(0)
    }

    /// Applies the next few megabytes of the log. With `flush`, or at the log's end unless `more_coming`, it also
    /// makes them visible, and then returns true.
    pub fn step(&self, log: &Log, rules: &Rules, flush: bool, more_coming: bool) -> Result<bool> {
        let mut state = self.state.lock();
        let mut snapshot = log.snapshot();
        self.open_locked(&mut state, &snapshot, rules)?;
        let (start, mut bytes) = (self.cursor(), 0);
        let fits = |frame: &Packed| {
            let had_room = bytes < BATCH_BYTES;
            bytes += frame.plain_bytes();
            had_room
        };
        let packed: Vec<Packed> = snapshot.scan(start).take_while(fits).collect();
        let end = packed.last().filter(|_| bytes >= BATCH_BYTES).map_or(snapshot.head, Packed::end);
        let flush = flush || (end == snapshot.head && !more_coming);
        snapshot.head = end;
        let frames: Vec<ReadFrame> =
            packed.into_par_iter().filter_map(|frame| Some(frame.unpack().ok()?.into())).collect();
        let applied = self.apply(&mut state.stories, log, &snapshot, frames, rules, flush);
        if applied.is_err() {
            // Whatever was half done is dropped by opening everything again, at its last cursor.
            *state = State::default();
        }
        applied.map(|()| flush)
    }

    fn apply(
        &self,
        stories: &mut Stories,
        log: &Log,
        snapshot: &Snapshot,
        mut frames: Vec<ReadFrame>,
        rules: &Rules,
        flush: bool,
    ) -> Result<()> {
        let apply = |(name, projection): &(&str, &dyn Projection), frames: &[ReadFrame], stories: &[Arc<Story>]| {
            let (store, end) = (projection.store(), snapshot.head);
            let frames = &frames[frames.partition_point(|frame| frame.offset < store.cursor())..];
            let work = || {
                if store.cursor() < end {
                    projection.apply(Batch { frames, end, stories, rules })?;
                }
                if flush { store.flush() } else { Ok(()) }
            };
            guarded(work).with_context(|| format!("cannot update the projection {name}"))
        };
        let [sessions, text, others @ ..] = self.all();
        // Sessions go first: they tell which tool results are backstory's own output.
        apply(&sessions, &frames, &[])?;
        frames.iter_mut().for_each(|frame| self.sessions.mute_echoes(frame));
        let derive = || {
            let earlier = |session: &str, before| self.frames_of(log, snapshot, session, before);
            let stories = guarded(|| Ok(stories.extend(&frames, earlier)))?;
            others.par_iter().with_max_len(1).try_for_each(|projection| apply(projection, &frames, &stories))
        };
        let (indexed, derived) = rayon::join(|| apply(&text, &frames, &[]), derive);
        indexed.and(derived)
    }

    /// A session's frames before the offset `before`, as projections see them.
    pub fn frames_of<'a>(
        &'a self,
        log: &Log,
        snapshot: &'a Snapshot,
        session: &str,
        before: u64,
    ) -> impl IndexedParallelIterator<Item = Option<ReadFrame>> + use<'a> {
        let mut offsets = log.frames_of(session);
        offsets.retain(|&offset| offset < before);
        offsets.into_par_iter().map(|offset| {
            let mut frame = snapshot.frame(offset)?.into();
            self.sessions.mute_echoes(&mut frame);
            Some(frame)
        })
    }

    pub fn status(&self, log: &Snapshot) -> Vec<ProjectionStatus> {
        let lag = |projection: &dyn Projection| log.head.saturating_sub(projection.store().cursor());
        self.all().map(|(name, projection)| ProjectionStatus { name: name.into(), lag: lag(projection) }).into()
    }

    /// Lets go of caches, the index writer, the model and the vectors.
    pub fn release(&self) {
        let mut state = self.state.lock();
        state.stories = Stories::default();
        self.all().iter().for_each(|(_, projection)| projection.store().release());
        self.vectors.unload();
        rayon::broadcast(|_| crate::words::Lexicon::forget());
    }
}

/// Libraries panic on damaged files.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("it panicked")))
}
