//! The maps in use. Each has a thread, which sleeps until a file changes or the map has been idle for long enough.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use backstory_schemas::Time;
use backstory_schemas::codemap::{Freshness, MapStatus};
use parking_lot::{Condvar, Mutex};

use super::cache::Cache;
use super::graph::Graph;
use super::model::Module;
use super::tree::{Mask, Tree};
use super::watch::Watch;

const DEBOUNCE: Duration = Duration::from_millis(200);

/// Files that never stop changing still show after this long.
const MAX_DELAY: Duration = Duration::from_secs(2);
const SAVE_DELAY: Duration = Duration::from_secs(2);
const IDLE: Duration = Duration::from_secs(270);
const MAX_LIVE: usize = 8;
const FIRST_MAP_WAIT: Duration = Duration::from_secs(60);
const SAVED_MAP_WAIT: Duration = Duration::from_secs(1);

/// The modules of a tree at one moment.
#[derive(Default)]
pub struct Snapshot {
    /// Source files and manifests, in the order of their paths.
    pub files: Vec<Arc<Module>>,
    graph: OnceLock<Graph>,
}

impl Snapshot {
    pub fn new(files: Vec<Arc<Module>>) -> Self {
        Self { files, graph: OnceLock::new() }
    }

    pub fn graph(&self) -> &Graph {
        self.graph.get_or_init(|| Graph::new(&self.files))
    }
}

type Registry<T> = Mutex<HashMap<PathBuf, Arc<LiveMap<T>>>>;

/// The live maps. `T` is what the caller keeps beside each, and is dropped when that map is let go.
pub struct Maps<T> {
    state: PathBuf,
    home: Option<PathBuf>,
    mask: Arc<Mask>,
    pub(super) idle: Duration,
    live: Arc<Registry<T>>,
}

pub struct LiveMap<T> {
    pub root: PathBuf,
    pub companion: T,
    used: Mutex<Instant>,
    messages: Sender<Message>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    /// Whether the map is saved. It is locked while that happens.
    saved: Mutex<bool>,
}

#[derive(Default)]
struct State {
    snapshot: Arc<Snapshot>,
    status: MapStatus,
    /// Whether the saved map has been looked for.
    restored: bool,
    /// Whether the files have been checked against the map since a check was last asked for.
    checked: bool,
}

enum Message {
    Event(notify::Result<notify::Event>),
    Check,
    Stop,
}

impl<T: Default + Send + Sync + 'static> Maps<T> {
    /// Maps are saved in the folder `state`. Neither the user's `home` nor a folder above it is ever mapped.
    pub fn new(state: PathBuf, home: Option<PathBuf>, mask: Arc<Mask>) -> Self {
        let home = home.map(|home| home.canonicalize().unwrap_or(home));
        Self { state, home, mask, idle: IDLE, live: Arc::default() }
    }

    /// The map of the working tree at `root`, which is started if it is not live. This does not wait for it.
    /// Unless `saved`, nothing of it stays on disk.
    pub fn open(&self, root: &Path, saved: bool) -> Result<Arc<LiveMap<T>>> {
        let root = root.canonicalize().with_context(|| format!("cannot map {}", root.display()))?;
        let is_too_wide = root.parent().is_none() || self.home.as_ref().is_some_and(|home| home.starts_with(&root));
        ensure!(root.is_dir() && !is_too_wide, "{} is not a project: change to a project's folder", root.display());
        let mut live = self.live.lock();
        if let Some(map) = live.get(&root) {
            *map.used.lock() = Instant::now();
            return Ok(map.clone());
        }
        let oldest = live.values().min_by_key(|map| *map.used.lock()).map(|map| map.root.clone());
        if let Some(oldest) = oldest.filter(|_| live.len() >= MAX_LIVE) {
            live.remove(&oldest);
        }
        let (messages, inbox) = mpsc::channel();
        let (events, shared) = (messages.clone(), Arc::new(Shared { saved: saved.into(), ..Shared::default() }));
        let keeper = Keeper {
            tree: Tree::new(root.clone(), self.mask.clone()),
            cache: Cache::new(&self.state, &root),
            watch: Watch::new(move |event| drop(events.send(Message::Event(event)))),
            shared: shared.clone(),
            registry: Arc::downgrade(&self.live),
            idle: self.idle,
            save_at: None,
        };
        std::thread::Builder::new().name("map".into()).spawn(move || keeper.run(&inbox))?;
        let used = Mutex::new(Instant::now());
        let map = Arc::new(LiveMap { root: root.clone(), companion: T::default(), used, messages, shared });
        live.insert(root, map.clone());
        Ok(map)
    }

    /// Lets every map go. None is saved once this has returned.
    pub fn discard(&self) {
        let live = std::mem::take(&mut *self.live.lock());
        live.values().for_each(|map| *map.shared.saved.lock() = false);
    }

    #[cfg(test)]
    pub(super) fn live(&self) -> usize {
        self.live.lock().len()
    }
}

impl<T> LiveMap<T> {
    /// The map, once it has been checked against the files.
    pub fn current(&self) -> Result<(Arc<Snapshot>, MapStatus)> {
        let mut state = self.shared.state.lock();
        if state.checked && !state.status.watching {
            state.checked = false;
            let _ = self.messages.send(Message::Check);
        }
        self.shared.changed.wait_while_for(&mut state, |state| !state.checked, FIRST_MAP_WAIT);
        ensure!(state.checked, "the map of {} is still being made: ask again in a moment", self.root.display());
        Ok((state.snapshot.clone(), state.status.clone()))
    }

    /// What is known without waiting for any parsing: the live map, the saved one, or an empty one.
    pub fn at_hand(&self) -> (Arc<Snapshot>, MapStatus) {
        let mut state = self.shared.state.lock();
        self.shared.changed.wait_while_for(&mut state, |state| !state.restored, SAVED_MAP_WAIT);
        (state.snapshot.clone(), state.status.clone())
    }
}

impl<T> Drop for LiveMap<T> {
    fn drop(&mut self) {
        let _ = self.messages.send(Message::Stop);
    }
}

/// The thread's side of a live map.
struct Keeper<T> {
    tree: Tree,
    cache: Cache,
    watch: Watch,
    shared: Arc<Shared>,
    registry: Weak<Registry<T>>,
    idle: Duration,
    save_at: Option<Instant>,
}

impl<T> Keeper<T> {
    fn run(mut self, inbox: &Receiver<Message>) {
        self.restore();
        self.check();
        self.save();
        self.cache.prune_others();
        // When the first and the last change came that the map does not show yet.
        let mut pending: Option<(Instant, Instant)> = None;
        let mut idle_at = Instant::now() + self.idle;
        loop {
            let now = Instant::now();
            let update_at = pending.map(|(first, last)| (last + DEBOUNCE).min(first + MAX_DELAY));
            let due = update_at.or(self.save_at).unwrap_or(idle_at).min(idle_at);
            if idle_at <= now {
                idle_at = self.release_if_idle().unwrap_or(now + self.idle);
            } else if due <= now && pending.take().is_some() {
                let changed = self.watch.apply(&mut self.tree);
                self.publish(changed);
            } else if due <= now {
                self.save();
            } else {
                match inbox.recv_timeout(due - now) {
                    Ok(Message::Event(event)) => {
                        if self.watch.note(&self.tree, event) {
                            let now = Instant::now();
                            pending = Some((pending.map_or(now, |(first, _)| first), now));
                            self.shared.state.lock().status.state = Freshness::Stale;
                        }
                    }
                    Ok(Message::Check) => self.check(),
                    Err(RecvTimeoutError::Timeout) => {}
                    Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return self.save(),
                }
            }
        }
    }

    fn restore(&mut self) {
        if !*self.shared.saved.lock() {
            let _ = std::fs::remove_dir_all(&self.cache.folder);
        }
        let saved_at = self.cache.load().map(|(modules, saved_at)| {
            self.tree.restore(modules);
            saved_at
        });
        let mut state = self.shared.state.lock();
        if let Some(generated) = saved_at {
            state.snapshot = Snapshot::new(self.tree.modules()).into();
            state.status = MapStatus { state: Freshness::Stale, generated, ..MapStatus::default() };
        }
        state.restored = true;
        self.shared.changed.notify_all();
    }

    fn check(&mut self) {
        let changed = self.watch.scan(&mut self.tree);
        self.publish(changed);
    }

    fn publish(&mut self, changed: bool) {
        let mut state = self.shared.state.lock();
        if changed {
            state.snapshot = Snapshot::new(self.tree.modules()).into();
            self.save_at = Some(Instant::now() + SAVE_DELAY);
        }
        state.status = MapStatus {
            state: Freshness::Fresh,
            generated: Time::now(),
            parsed: self.tree.parsed,
            // A root that was removed took its watch along, and may come back.
            watching: self.watch.is_working() && self.tree.root.is_dir(),
            truncated: self.tree.truncated,
        };
        state.checked = true;
        self.shared.changed.notify_all();
    }

    fn save(&mut self) {
        let saved = self.shared.saved.lock();
        if self.save_at.take().is_some()
            && *saved
            && let Err(error) = self.cache.save(&self.tree.modules())
        {
            tracing::warn!("cannot save the map in {}: {error}", self.cache.folder.display());
        }
    }

    /// Lets the map go, which stops this thread, or else returns when it will next be idle.
    fn release_if_idle(&self) -> Option<Instant> {
        let registry = self.registry.upgrade()?;
        let mut live = registry.lock();
        let idle_at = *live.get(&self.tree.root)?.used.lock() + self.idle;
        if idle_at > Instant::now() {
            return Some(idle_at);
        }
        live.remove(&self.tree.root);
        None
    }
}
