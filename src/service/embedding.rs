//! The worker that computes vectors behind everything else: on one quiet thread, or on every core while a user waits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use backstory_projector::vectors::{self, Space, Threads, VectorCache};
use backstory_query::{Memory, Settings};
use parking_lot::Mutex;

use super::projecting::Projecting;
use super::shared::Shared;
use super::worker::{Turn, Work, Worker};
use super::{platform, settings};

/// Between turns, new windows and new learnings get their place in the queue.
const TURN: Duration = Duration::from_millis(500);
/// While nobody waits, this much rest after each turn keeps a laptop cool and quiet.
const REST: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(600);

#[derive(Clone, Default, PartialEq)]
pub struct Embedded {
    /// Why the model cannot be used.
    failure: Option<String>,
}

pub struct Embedding {
    shared: Arc<Shared>,
    projecting: Worker<Projecting>,
    /// A session has begun, and will soon want the model.
    is_warming: bool,
    is_awaited: bool,
    /// The generation of the log and the count of windows when the last of them got its vector.
    done_with: Option<(String, usize)>,
    resting_until: Instant,
    /// Since when the model cannot be used, and why.
    failure: Option<(Instant, String)>,
}

/// Whether the model can be used, or why not.
pub fn model_state(settings: &Settings, embedded: &Embedded) -> Result<(), String> {
    let vectors = settings.vectors.as_ref().ok_or("turned off")?;
    embedded.failure.clone().map_or(Ok(()), Err)?;
    match vectors.model.files().map_err(|error| error.to_string())? {
        Some(_) => Ok(()),
        None if vectors.model.is_offline() => Err("the model cannot be downloaded: HF_HUB_OFFLINE is set".into()),
        None => Err("the model is not downloaded yet".into()),
    }
}

/// The model and the vectors, fetched and loaded if need be.
fn space(memory: &Memory, settings: &vectors::Settings) -> Result<Arc<Space>> {
    if let Some(space) = memory.projections.vectors.space(settings)? {
        return Ok(space);
    }
    settings.model.download().context("the model cannot be downloaded")?;
    memory.projections.vectors.space(settings)?.context("the model's files are incomplete")
}

/// Embeds for one [`TURN`], on `threads` low-priority threads. Returns whether anything is left.
fn embed(memory: &Memory, settings: &vectors::Settings, threads: usize) -> Result<bool> {
    let space = space(memory, settings)?;
    let learnings = Mutex::new(memory.texts_in_use(|text| space.stored(text).is_none()));
    let is_anything_left = || !learnings.lock().is_empty() || space.has_waiting() || space.graph_lags();
    if !is_anything_left() {
        return Ok(false);
    }
    let (cache, log) = (Mutex::new(VectorCache::new(settings.cache.clone())), memory.log.snapshot());
    let began = Instant::now();
    let work = || {
        platform::yield_to_others();
        let threads = Threads::new(1);
        while began.elapsed() < TURN {
            let learning = learnings.lock().pop();
            match learning {
                Some(text) => space.store(&text, &threads, &cache)?,
                None if space.embed_next(&log, &threads, &cache)? || space.grow_graph() => {}
                None => break,
            }
        }
        anyhow::Ok(())
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        running.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|_| Err(anyhow!("the model failed"))))
    })?;
    Ok(is_anything_left())
}

impl Embedding {
    pub fn new(shared: &Arc<Shared>, projecting: &Worker<Projecting>) -> Self {
        Self {
            shared: shared.clone(),
            projecting: projecting.clone(),
            is_warming: false,
            is_awaited: false,
            done_with: None,
            resting_until: Instant::now(),
            failure: None,
        }
    }

    pub fn warm_up(&mut self) {
        self.is_warming = true;
    }

    /// Removes from the cache the vectors of all text that is in no window now. The projections must be whole.
    pub fn purge(&mut self) -> Result<()> {
        let memory = self.shared.memory();
        let cache = VectorCache::new(settings::vector_cache(&self.shared.home, &memory.settings().config));
        cache.keep_only(&memory.projections.vectors.texts()?)?;
        memory.projections.vectors.unload();
        self.done_with = None;
        Ok(())
    }

    fn is_wanted(&mut self, memory: &Memory, windows: &(String, usize)) -> bool {
        let has_windows = windows.1 > 0;
        if self.is_awaited {
            return has_windows;
        }
        let has_failed = self.failure.as_ref().is_some_and(|(since, _)| since.elapsed() < RETRY);
        // Words come first: the model would take memory and a core from the first index.
        if has_failed || self.projecting.state().is_far_behind {
            return false;
        }
        (std::mem::take(&mut self.is_warming) && memory.needs_model())
            || memory.projections.vectors.loaded().is_some()
            || (has_windows && self.done_with.as_ref() != Some(windows))
    }
}

impl Work for Embedding {
    type State = Embedded;

    fn turn(&mut self) -> Turn {
        if let Some(pause) = self.resting_until.checked_duration_since(Instant::now()).filter(|_| !self.is_awaited) {
            return Turn::Continue { pause };
        }
        let memory = self.shared.memory();
        let windows = (memory.log.generation().to_owned(), memory.projections.vectors.window_count().unwrap_or(0));
        if let Some(settings) = &memory.settings().vectors
            && self.is_wanted(&memory, &windows)
        {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let is_left = embed(&memory, settings, if self.is_awaited { cores } else { 1 });
            self.failure = is_left.as_ref().err().map(|error| (Instant::now(), format!("{error:#}")));
            match is_left {
                Ok(true) => {
                    self.shared.health.note_activity();
                    self.resting_until = Instant::now() + REST;
                    return Turn::AT_ONCE;
                }
                Ok(false) => self.done_with = Some(windows),
                Err(_) => {}
            }
        }
        self.is_awaited = false;
        Turn::done(RETRY)
    }

    fn state(&self) -> Embedded {
        Embedded { failure: self.failure.as_ref().map(|(_, why)| why.clone()) }
    }
}

impl Worker<Embedding> {
    /// Returns once every window has its vector, or the model has turned out to be unusable.
    pub fn embed_everything(&self) -> Result<()> {
        self.round(|embedding| {
            embedding.is_awaited = true;
            Ok(())
        })
    }
}
