//! The model, the windows and their vectors, in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use backstory_ingest::log::Snapshot;
use backstory_ingest::sources;
use backstory_schemas::search::Kind;
use backstory_schemas::{Id, Time, hash};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::Settings;
use super::cache::{self, VectorCache};
use super::graph::Graph;
use super::hub::ModelFiles;
use super::model::{Model, Threads, Vector};
use crate::frame::Address;

#[derive(Clone)]
pub struct Window {
    pub block: Id,
    /// The hash of its text, which is the key of its vector.
    pub text: u64,
    pub address: Address,
    /// Its place in the block's text.
    pub span: Range<u32>,
    pub owner: u64,
    pub kind: Kind,
    pub time: Time,
}

/// A distinct text.
#[derive(Default)]
struct Entry {
    vector: Option<Arc<Vector>>,
    windows: Vec<u32>,
}

#[derive(Default)]
struct Contents {
    entries: Vec<Entry>,
    entry_of_text: FxHashMap<u64, u32>,
    /// Each with its entry.
    windows: Vec<(Window, u32)>,
    /// A block's windows are consecutive.
    first_window_of_block: FxHashMap<Id, u32>,
    windows_of_owner: FxHashMap<u64, Vec<u32>>,
    /// The entries that have a vector, in the order in which they got it. The graph holds a prefix of these.
    embedded: Vec<u32>,
    embedded_windows: usize,
    /// Windows to embed. Requests help search most for their cost, and thinking least; the newest go first.
    waiting: BinaryHeap<(Reverse<u8>, Time, u32)>,
}

impl Contents {
    fn entry(&mut self, text: u64) -> u32 {
        *self.entry_of_text.entry(text).or_insert_with(|| {
            self.entries.push(Entry::default());
            self.entries.len() as u32 - 1
        })
    }

    fn set(&mut self, text: u64, vector: Vector) {
        let number = self.entry(text);
        let entry = &mut self.entries[number as usize];
        if entry.vector.replace(vector.into()).is_none() {
            self.embedded_windows += entry.windows.len();
            self.embedded.push(number);
        }
    }

    fn score(&self, window: u32, query: &Vector) -> Option<(f32, &Window)> {
        let (window, entry) = &self.windows[window as usize];
        Some((self.entries[*entry as usize].vector.as_ref()?.cosine(query), window))
    }
}

pub struct Space {
    pub(super) settings: Settings,
    model: Model,
    contents: RwLock<Contents>,
    graph: OnceLock<Graph>,
    growing: Mutex<()>,
    /// A search has been made that the graph would have served. Hooks never make one.
    graph_is_wanted: AtomicBool,
    query_threads: OnceLock<Threads>,
}

impl Space {
    pub(super) fn load(files: &ModelFiles, settings: Settings) -> Result<Self> {
        let (model, mut contents) = (Model::load(files)?, Contents::default());
        cache::load(&settings.cache, model.id, |text, vector| contents.set(text, vector));
        Ok(Self {
            settings,
            model,
            contents: contents.into(),
            graph: OnceLock::new(),
            growing: Mutex::new(()),
            graph_is_wanted: false.into(),
            query_threads: OnceLock::new(),
        })
    }

    pub(super) fn add_windows(&self, windows: Vec<Window>) {
        if windows.is_empty() {
            return;
        }
        let contents = &mut *self.contents.write();
        for window in windows {
            let (number, entry) = (contents.windows.len() as u32, contents.entry(window.text));
            let Entry { vector, windows } = &mut contents.entries[entry as usize];
            let order = [Kind::Prompt, Kind::Reply].iter().position(|kind| *kind == window.kind).unwrap_or(2) as u8;
            contents.waiting.extend((vector.is_none() && windows.is_empty()).then_some((
                Reverse(order),
                window.time,
                number,
            )));
            contents.embedded_windows += usize::from(vector.is_some());
            windows.push(number);
            contents.first_window_of_block.entry(window.block).or_insert(number);
            contents.windows_of_owner.entry(window.owner).or_default().push(number);
            contents.windows.push((window, entry));
        }
    }

    /// How many windows there are, and how many of them have a vector.
    pub fn counts(&self) -> (usize, usize) {
        let contents = self.contents.read();
        (contents.windows.len(), contents.embedded_windows)
    }

    pub fn has_waiting(&self) -> bool {
        !self.contents.read().waiting.is_empty()
    }

    /// Embeds the window that is most wanted. Returns false if none was waiting.
    pub fn embed_next(&self, log: &Snapshot, threads: &Threads, cache: &Mutex<VectorCache>) -> Result<bool> {
        let mut contents = self.contents.write();
        let Some((_, _, number)) = contents.waiting.pop() else { return Ok(false) };
        let window = contents.windows[number as usize].0.clone();
        drop(contents);
        let text = log.frame(window.address.frame()).and_then(|frame| {
            let (events, _) = sources::events(&frame.origin, frame.row(window.address.row())?).ok()?;
            let (_, text) = events.iter().find(|event| event.id == window.block)?.body.block()?;
            text.get(window.span.start as usize..window.span.end as usize).map(str::to_owned)
        });
        text.map_or(Ok(()), |text| self.store(&text, threads, cache))?;
        Ok(true)
    }

    /// Embeds `text` and keeps its vector, unless it has one.
    pub fn store(&self, text: &str, threads: &Threads, cache: &Mutex<VectorCache>) -> Result<()> {
        if self.stored(text).is_none() {
            let vector = self.model.embed(text, threads)?;
            cache.lock().add(self.model.id, hash([text]), &vector)?;
            self.contents.write().set(hash([text]), vector);
        }
        Ok(())
    }

    pub fn stored(&self, text: &str) -> Option<Arc<Vector>> {
        let contents = self.contents.read();
        contents.entries[*contents.entry_of_text.get(&hash([text]))? as usize].vector.clone()
    }

    /// Embeds `text` for a caller who waits.
    pub fn embed(&self, text: &str) -> Result<Vector> {
        // For a short text, handing work between threads costs more than it gains.
        self.model.embed(text, self.query_threads.get_or_init(|| Threads::new(1)))
    }

    /// The cosine of the block's closest window.
    pub fn similarity(&self, block: Id, query: &Vector) -> Option<f32> {
        let contents = self.contents.read();
        let numbers = *contents.first_window_of_block.get(&block)?..contents.windows.len() as u32;
        let own = numbers.take_while(|&number| contents.windows[number as usize].0.block == block);
        own.filter_map(|number| Some(contents.score(number, query)?.0)).reduce(f32::max)
    }

    /// The `count` closest windows that `accept` takes, closest first. With `owners` or `accept` the scan is
    /// exact, since a graph is slow under a narrow filter.
    pub fn nearest(
        &self,
        query: &Vector,
        count: usize,
        owners: Option<&[u64]>,
        accept: Option<&dyn Fn(&Window) -> bool>,
    ) -> Vec<(f32, Window)> {
        self.graph_is_wanted.fetch_or(owners.is_none() && accept.is_none(), Ordering::Relaxed);
        let contents = self.contents.read();
        let of_entry = |&entry: &u32| contents.entries[entry as usize].windows.iter().copied();
        let numbers: Vec<u32> = match (owners, self.graph.get().filter(|_| accept.is_none())) {
            (Some(owners), _) => {
                owners.iter().filter_map(|owner| contents.windows_of_owner.get(owner)).flatten().copied().collect()
            }
            (None, Some(graph)) => {
                let newer = &contents.embedded[graph.size().min(contents.embedded.len())..];
                graph
                    .nearest(query, count)
                    .map(|point| &contents.embedded[point])
                    .chain(newer)
                    .flat_map(of_entry)
                    .collect()
            }
            (None, None) => (0..contents.windows.len() as u32).collect(),
        };
        let accepted = numbers
            .into_iter()
            .filter(|&number| accept.is_none_or(|accept| accept(&contents.windows[number as usize].0)));
        let mut scored: Vec<(f32, &Window)> = accepted.filter_map(|number| contents.score(number, query)).collect();
        let closer = |a: &(f32, &Window), b: &(f32, &Window)| b.0.total_cmp(&a.0).then(a.1.block.cmp(&b.1.block));
        if scored.len() > count {
            scored.select_nth_unstable_by(count, closer);
            scored.truncate(count);
        }
        scored.sort_by(closer);
        scored.into_iter().map(|(cosine, window)| (cosine, window.clone())).collect()
    }

    pub fn in_graph(&self) -> usize {
        self.graph.get().map_or(0, Graph::size)
    }

    /// Whether there are enough vectors for a graph, and it lacks some.
    pub fn graph_lags(&self) -> bool {
        let embedded = self.contents.read().embedded.len();
        embedded >= self.settings.graph_from
            && self.graph_is_wanted.load(Ordering::Relaxed)
            && self.in_graph() < embedded
    }

    /// Adds one vector to the graph if it lags. Returns whether it did.
    pub fn grow_graph(&self) -> bool {
        let Some(_growing) = self.growing.try_lock().filter(|_| self.graph_lags()) else { return false };
        let contents = self.contents.read();
        let graph = self.graph.get_or_init(|| Graph::new(contents.embedded.len()));
        let next = contents.entries[contents.embedded[graph.size()] as usize].vector.clone();
        drop(contents);
        next.map(|vector| graph.insert(vector)).is_some()
    }
}
