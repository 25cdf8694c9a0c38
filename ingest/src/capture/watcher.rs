//! Hints that a transcript has changed. They only make capture prompt: the rescan finds whatever they miss.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use backstory_schemas::status::{Problem, Root};
use notify::{ErrorKind, Event, RecommendedWatcher, RecursiveMode, Watcher as _};

pub struct Watcher {
    hint: Arc<dyn Fn(Option<PathBuf>) + Send + Sync>,
    /// By root, with the inode that is watched: a folder that was replaced needs a new watch.
    watches: BTreeMap<String, (u64, RecommendedWatcher)>,
}

impl Watcher {
    /// `hint` is called with a path that changed, or with none if anything may have.
    pub fn new(hint: impl Fn(Option<PathBuf>) + Send + Sync + 'static) -> Self {
        Self { hint: Arc::new(hint), watches: BTreeMap::new() }
    }

    /// Watches those of `roots` that exist. Returns those that were not watched until now, and what stands in the way.
    pub fn watch(&mut self, roots: &[Root]) -> (Vec<PathBuf>, Vec<Problem>) {
        let inode = |path: &str| Path::new(path).metadata().ok().map(|folder| folder.ino());
        self.watches
            .retain(|path, (watched, _)| roots.iter().any(|root| root.path == *path) && inode(path) == Some(*watched));
        let (mut unwatched, mut problems) = (Vec::new(), Vec::new());
        for Root { path, .. } in roots {
            let Some(inode) = inode(path).filter(|_| !self.watches.contains_key(path)) else { continue };
            unwatched.push(path.into());
            match self.start(Path::new(path)) {
                Ok(watcher) => drop(self.watches.insert(path.clone(), (inode, watcher))),
                Err(error) => problems.push(Problem::new(
                    format!("{path} cannot be watched ({error}), so it is polled and new lines are found later"),
                    match error.kind {
                        ErrorKind::MaxFilesWatch => "raise fs.inotify.max_user_watches with sysctl",
                        _ => "raise fs.inotify.max_user_instances with sysctl, or check the folder's permissions",
                    },
                )),
            }
        }
        (unwatched, problems)
    }

    fn start(&self, root: &Path) -> notify::Result<RecommendedWatcher> {
        let hint = self.hint.clone();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| match event {
            Ok(event) if event.kind.is_access() => {}
            Ok(event) if !event.need_rescan() => event.paths.into_iter().for_each(|path| hint(Some(path))),
            _ => hint(None),
        })?;
        watcher.watch(root, RecursiveMode::Recursive)?;
        Ok(watcher)
    }
}
