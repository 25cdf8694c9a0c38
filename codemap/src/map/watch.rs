//! Turns the system's events into the changes that matter to a map.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use notify::event::{EventKindMask, ModifyKind};
use notify::{Config, Event, EventHandler, EventKind, RecommendedWatcher, RecursiveMode, Watcher, WatcherKind};

use super::tree::{Tree, is_mapped};

#[derive(Default)]
struct Changes {
    /// Files of the map that were written, replaced or removed.
    files: BTreeSet<String>,
    /// Whether the set of files may differ, which only a walk with the ignore rules can tell.
    walk: bool,
}

pub struct Watch {
    /// `None` once the system has refused, as it does past its limit of watches.
    watcher: Option<RecommendedWatcher>,
    folders: BTreeSet<PathBuf>,
    changes: Changes,
}

impl Watch {
    pub fn new(handler: impl EventHandler) -> Self {
        let config = Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(handler, config).ok();
        Self { watcher, folders: BTreeSet::new(), changes: Changes::default() }
    }

    pub fn is_working(&self) -> bool {
        self.watcher.is_some()
    }

    /// Notes an event, and returns whether it matters.
    pub fn note(&mut self, tree: &Tree, event: notify::Result<Event>) -> bool {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            self.folders.clear();
            self.changes.walk = true;
            return true;
        };
        let moves = matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
        let mut matters = false;
        for path in &event.paths {
            let Some(relative) = tree.relative(path) else { continue };
            if tree.holds(relative) {
                self.changes.files.insert(relative.to_owned());
            } else if moves && self.folders.contains(path) {
                // Its watch went with it, and a new folder of the same name needs another.
                self.folders.retain(|folder| !folder.starts_with(path));
                self.changes.walk = true;
            } else if path.parent().is_some_and(|parent| self.folders.contains(parent))
                && (is_mapped(relative)
                    || [".gitignore", ".ignore"].iter().any(|name| path.ends_with(name))
                    || ((moves || event.kind.is_create()) && path.is_dir()))
            {
                self.changes.walk = true;
            } else {
                continue;
            }
            matters = true;
        }
        matters
    }

    /// Brings `tree` up to date with what was noted, and returns whether it changed.
    pub fn apply(&mut self, tree: &mut Tree) -> bool {
        let Changes { files, walk } = std::mem::take(&mut self.changes);
        let has_files = !files.is_empty();
        tree.read(files.into_iter().collect());
        (walk && self.scan(tree)) || has_files
    }

    /// Checks every file of `tree`, and watches its folders. Returns whether it changed.
    pub fn scan(&mut self, tree: &mut Tree) -> bool {
        let (mut folders, root) = (BTreeSet::new(), tree.root.clone());
        let changed = tree.scan(|folder| {
            if !self.folders.remove(folder) {
                self.add(folder, &root);
            }
            folders.insert(folder.to_owned());
        });
        for ignored in std::mem::replace(&mut self.folders, folders) {
            let _ = self.watcher.as_mut().map(|watcher| watcher.unwatch(&ignored));
        }
        changed
    }

    fn add(&mut self, folder: &Path, root: &Path) {
        // inotify pays for each folder, so the ignored ones are left out. FSEvents pays for each watch.
        let mode = match RecommendedWatcher::kind() {
            WatcherKind::Inotify => RecursiveMode::NonRecursive,
            _ if folder == root => RecursiveMode::Recursive,
            _ => return,
        };
        if let Some(Err(error)) = self.watcher.as_mut().map(|watcher| watcher.watch(folder, mode))
            && folder.read_dir().is_ok()
        {
            tracing::warn!("cannot watch {}, so its map is checked at each query: {error}", folder.display());
            self.watcher = None;
        }
    }
}
