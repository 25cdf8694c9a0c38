//! Computing vectors behind everything else: on one quiet thread, or on every core while a user waits for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use backstory_projector::vectors::{Space, Threads};
use parking_lot::Mutex;

use super::bell::Bell;
use super::{Service, platform};

/// Between turns, new windows and new learnings get their place in the queue.
const TURN: Duration = Duration::from_millis(500);
/// While nobody waits, this much rest after each turn keeps a laptop cool and quiet.
const REST: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Embedding {
    pub bell: Bell,
    /// A session has begun, and will soon want the model.
    warm: AtomicBool,
    busy: AtomicBool,
    /// How many requests are embedding on every core.
    waiting: AtomicUsize,
    /// How many windows there were when the last of them got its vector.
    done_with: AtomicUsize,
    /// Held while the model is fetched.
    fetching: Mutex<()>,
    /// Since when the model cannot be used, and why.
    failure: Mutex<Option<(Instant, String)>>,
}

impl Embedding {
    pub fn is_busy(&self) -> bool {
        self.busy.load(Ordering::Acquire) || self.waiting.load(Ordering::Acquire) > 0
    }

    pub fn warm_up(&self) {
        self.warm.store(true, Ordering::Release);
        self.bell.ring();
    }

    /// After the windows have been listed anew, their count says nothing.
    pub fn start_over(&self) {
        self.done_with.store(0, Ordering::Release);
        self.bell.ring();
    }
}

impl Service {
    /// Whether the model can be used, in a word or with the reason.
    pub(super) fn model_state(&self) -> (bool, String) {
        let words_only = |why: &str| (false, format!("{why}; search and recall work on words alone"));
        let settings = self.memory.settings();
        match (&settings.vectors, self.embedding.failure.lock().as_ref()) {
            (None, _) => words_only("turned off"),
            (_, Some((_, why))) => words_only(why),
            (Some(vectors), None) => match vectors.model.files() {
                Ok(Some(_)) => (true, "ready".into()),
                Ok(None) if vectors.model.is_offline() => {
                    words_only("the model cannot be downloaded: HF_HUB_OFFLINE is set")
                }
                Ok(None) => words_only("the model is not downloaded yet"),
                Err(error) => words_only(&error.to_string()),
            },
        }
    }

    /// The model and the vectors, fetched and loaded if need be.
    fn space(&self) -> Option<Arc<Space>> {
        let (settings, vectors) = (self.memory.settings(), &self.memory.projections.vectors);
        let settings = settings.vectors.as_ref()?;
        let _fetching = self.embedding.fetching.lock();
        let fetch = || {
            settings.model.download().context("the model cannot be downloaded")?;
            vectors.space(settings)?.context("the model's files are incomplete")
        };
        let space = vectors.space(settings).transpose().unwrap_or_else(fetch);
        *self.embedding.failure.lock() = space.as_ref().err().map(|error| (Instant::now(), format!("{error:#}")));
        space.ok()
    }

    /// Embeds on `threads` low-priority threads while `go_on`. Returns whether anything was done.
    fn embed(&self, space: &Space, threads: usize, go_on: impl Fn() -> bool + Sync) -> Result<bool> {
        let learnings = self.memory.texts_in_use(|text| space.stored(text).is_none());
        if learnings.is_empty() && !space.has_waiting() && !space.graph_lags() {
            return Ok(false);
        }
        let (learnings, log) = (Mutex::new(learnings), self.memory.log.snapshot());
        let work = || {
            platform::yield_to_others();
            let threads = Threads::new(1);
            while go_on() {
                let learning = learnings.lock().pop();
                match learning {
                    Some(text) => space.store(&text, &threads)?,
                    None if space.embed_next(&log, &threads)? || space.grow_graph() => {}
                    None => break,
                }
            }
            anyhow::Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|_| Err(anyhow::anyhow!("the model failed"))))
        })?;
        Ok(true)
    }

    /// Returns once every window has its vector, or the model has turned out to be unusable.
    pub(super) fn embed_now(&self) {
        let has_windows = self.memory.projections.vectors.window_count().is_ok_and(|count| count > 0);
        self.embedding.waiting.fetch_add(1, Ordering::AcqRel);
        if let Some(space) = has_windows.then(|| self.space()).flatten() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            self.note_embedding(self.embed(&space, cores, || space.has_waiting()));
            // The quiet thread may be in the middle of a window.
            while self.embedding.busy.load(Ordering::Acquire) {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        self.embedding.waiting.fetch_sub(1, Ordering::AcqRel);
        self.health.note_activity();
        self.embedding.bell.ring();
    }

    /// A search may have shown that the graph is wanted.
    pub(super) fn tend_graph(&self) {
        if self.memory.projections.vectors.loaded().is_some_and(|space| space.graph_lags()) {
            self.embedding.bell.ring();
        }
    }

    fn note_embedding(&self, result: Result<bool>) -> bool {
        result.unwrap_or_else(|error| {
            *self.embedding.failure.lock() = Some((Instant::now(), format!("{error:#}")));
            false
        })
    }
}

pub fn follow(service: &Arc<Service>) {
    let (embedding, vectors) = (&service.embedding, &service.memory.projections.vectors);
    let nobody_waits = || embedding.waiting.load(Ordering::Acquire) == 0;
    let mut worked = false;
    loop {
        if worked {
            std::thread::sleep(REST);
        } else {
            embedding.bell.wait(RETRY);
        }
        let has_failed = embedding.failure.lock().as_ref().is_some_and(|(since, _)| since.elapsed() < RETRY);
        let windows = vectors.window_count().unwrap_or(0);
        let is_warming = embedding.warm.swap(false, Ordering::AcqRel) && service.memory.needs_model();
        let is_wanted =
            is_warming || vectors.loaded().is_some() || windows != embedding.done_with.load(Ordering::Acquire);
        // Words come first: the model would take memory and a core from the first index.
        let is_indexing = service.capture.more_coming.load(Ordering::Acquire)
            || service.memory.projections.cursor() + (1 << 20) < service.memory.log.snapshot().head;
        worked = false;
        if is_wanted
            && !has_failed
            && !is_indexing
            && nobody_waits()
            && let Some(space) = service.space()
        {
            let began = Instant::now();
            embedding.busy.store(true, Ordering::Release);
            worked = service.note_embedding(service.embed(&space, 1, || began.elapsed() < TURN && nobody_waits()));
            embedding.busy.store(false, Ordering::Release);
            if space.has_waiting() || space.graph_lags() {
                service.health.note_activity();
            } else {
                embedding.done_with.store(windows, Ordering::Release);
                worked = false;
            }
        }
    }
}
