//! The files of one working tree, and their modules.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::WalkBuilder;
use rayon::prelude::*;

use super::extract::extract;
use super::language::Grammar;
use super::manifest;
use super::model::Module;

pub const MAX_FILES: usize = 50_000;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// How many files and folders of any kind are looked at.
const MAX_ENTRIES: usize = 500_000;

/// A file whose lines are longer than this on average is minified.
const MAX_MEAN_LINE: usize = 1000;

/// Others' code, even where no ignore file says so.
const NEVER_MAPPED: &[&str] = &["node_modules", "site-packages", "__pycache__"];

/// Replaces the secrets in a text.
pub type Mask = dyn Fn(&str) -> String + Send + Sync;

pub fn is_mapped(path: &str) -> bool {
    Grammar::of(path).is_some() || manifest::reader(path).is_some()
}

/// The module for a file at `path` that holds `source`.
pub fn read_module(path: &str, source: &str, mask: &Mask) -> Module {
    let mut module = Module { path: path.into(), ..Module::default() };
    let source = source.trim_start_matches('\u{feff}');
    if let Some(read) = manifest::reader(path) {
        let mut manifest = read(source).unwrap_or_default();
        manifest.description = backstory_schemas::text::line(&mask(&manifest.description), 300);
        module.manifest = Some(manifest);
    } else if source.contains('\0') {
        module.problem = "not text".into();
    } else if source.len() > MAX_MEAN_LINE * (source.lines().count() + 10) {
        module.problem = "minified".into();
    } else if let Some(grammar) = Grammar::of(path) {
        extract(&mut module, grammar, source, mask);
        // An address may carry a password.
        for import in module.imports.iter_mut().filter(|import| import.from.contains("://")) {
            import.from = mask(&import.from);
        }
    }
    module
}

fn stamp(file: &Metadata) -> (u64, i64) {
    // Unlike the time of modification, this one cannot be set back by a copy or a restore.
    (file.len(), file.ctime().saturating_mul(1_000_000_000).saturating_add(file.ctime_nsec()))
}

pub struct Tree {
    pub root: PathBuf,
    mask: Arc<Mask>,
    modules: BTreeMap<String, Arc<Module>>,
    pub parsed: usize,
    pub truncated: bool,
}

impl Tree {
    pub fn new(root: PathBuf, mask: Arc<Mask>) -> Self {
        Self { root, mask, modules: BTreeMap::new(), parsed: 0, truncated: false }
    }

    /// Takes saved modules, masking them again because what counts as a secret may have changed.
    pub fn restore(&mut self, saved: Vec<Module>) {
        for mut module in saved {
            let purposes = module.classes.iter_mut().map(|class| &mut class.purpose).chain([&mut module.purpose]);
            let description = module.manifest.as_mut().map(|manifest| &mut manifest.description);
            for text in purposes.chain(description).filter(|text| !text.is_empty()) {
                *text = (self.mask)(text);
            }
            self.modules.insert(module.path.clone(), module.into());
        }
    }

    pub fn modules(&self) -> Vec<Arc<Module>> {
        self.modules.values().cloned().collect()
    }

    pub fn holds(&self, path: &str) -> bool {
        self.modules.contains_key(path)
    }

    pub fn relative<'a>(&self, path: &'a Path) -> Option<&'a str> {
        path.strip_prefix(&self.root).ok()?.to_str()
    }

    /// Walks the tree, reads what is new or changed and drops what is gone. Returns whether there was any such file.
    /// `entering` gets each folder before its files are listed.
    pub fn scan(&mut self, mut entering: impl FnMut(&Path)) -> bool {
        let is_repository = self.root.join(".git").exists();
        let mut walk = WalkBuilder::new(&self.root)
            .require_git(is_repository)
            .parents(is_repository)
            .filter_entry(|entry| !NEVER_MAPPED.iter().any(|name| entry.file_name() == *name))
            .build()
            .flatten();
        let (mut kept, mut changed) = (BTreeMap::new(), Vec::new());
        for entry in walk.by_ref().take(MAX_ENTRIES) {
            if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                entering(entry.path());
            } else if let Some(path) = self.relative(entry.path()).filter(|path| is_mapped(path))
                && let Some(file) = entry.metadata().ok().filter(Metadata::is_file)
            {
                match self.modules.get(path).filter(|module| module.stamp == stamp(&file)) {
                    Some(module) => drop(kept.insert(path.to_owned(), module.clone())),
                    None => changed.push(path.to_owned()),
                }
                if kept.len() + changed.len() == MAX_FILES {
                    break;
                }
            }
        }
        self.truncated = walk.next().is_some();
        let differs = kept.len() < self.modules.len() || !changed.is_empty();
        self.modules = kept;
        self.read(changed);
        differs
    }

    /// Reads these files again, and drops those that are gone.
    pub fn read(&mut self, paths: Vec<String>) {
        // A pool of its own, so that a large tree does not hold up the indexing of transcripts.
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(paths.len()).max(1);
        let modules: Vec<_> = match rayon::ThreadPoolBuilder::new().num_threads(threads).build() {
            Ok(pool) => pool.install(|| paths.par_iter().with_max_len(8).map(|path| self.read_file(path)).collect()),
            Err(_) => paths.iter().map(|path| self.read_file(path)).collect(),
        };
        for (path, module) in paths.into_iter().zip(modules) {
            self.parsed += usize::from(module.is_some());
            match module {
                Some(module) => self.modules.insert(path, module.into()),
                None => self.modules.remove(&path),
            };
        }
    }

    fn read_file(&self, path: &str) -> Option<Module> {
        let full = self.root.join(path);
        // A link may lead out of the tree, and opening a pipe would block.
        let file = full.symlink_metadata().ok().filter(Metadata::is_file)?;
        let unread = |problem| Module { path: path.into(), problem, ..Module::default() };
        let module = match (file.len() <= MAX_FILE_BYTES).then(|| fs::read(&full)) {
            Some(Ok(bytes)) => read_module(path, &String::from_utf8_lossy(&bytes), &*self.mask),
            Some(Err(error)) => unread(format!("cannot be read: {}", error.kind())),
            None => unread(format!("larger than {} MB", MAX_FILE_BYTES >> 20)),
        };
        Some(Module { stamp: stamp(&file), ..module })
    }
}
