//! The relations between modules and between their types.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::imports::{Index, Link};
use super::model::{Class, Module};

/// Through how many re-exports a name is followed.
const MAX_HOPS: usize = 8;

/// A module's place in [`Graph::modules`], and a class's place in that module.
pub type ClassId = (usize, usize);

/// Like a [`ClassId`], but counting on from a module's classes through its `impls`.
pub type HolderId = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Relation {
    Extends,
    Implements,
}

/// What a class extends or implements.
#[derive(Debug)]
pub struct Base {
    pub relation: Relation,
    pub name: String,
    /// `None` if it is not the project's own.
    pub class: Option<ClassId>,
}

#[derive(Default)]
pub struct Graph {
    index: Index,
    links: Vec<Vec<Link>>,
    imports: Vec<Vec<usize>>,
    importers: Vec<Vec<usize>>,
    externals: Vec<Vec<usize>>,
    named: FxHashMap<String, Vec<ClassId>>,
    bases: FxHashMap<ClassId, Vec<Base>>,
    subclasses: FxHashMap<ClassId, Vec<ClassId>>,
    impls: FxHashMap<ClassId, Vec<HolderId>>,
    users: OnceLock<FxHashMap<ClassId, Vec<usize>>>,
}

impl Graph {
    /// `files` must be in the order of their paths.
    pub fn new(files: &[Arc<Module>]) -> Self {
        let mut graph = Self { index: Index::new(files), ..Self::default() };
        graph.link_modules();
        graph.link_classes();
        graph
    }

    fn link_modules(&mut self) {
        self.importers = vec![Vec::new(); self.index.modules.len()];
        for (id, module) in self.index.modules.iter().enumerate() {
            let (mut links, mut externals) = (Vec::new(), Vec::new());
            for (place, import) in module.imports.iter().enumerate() {
                let found = self.index.resolve(id, import);
                externals.extend(found.is_empty().then_some(place));
                links.extend(found.into_iter().filter(|link| link.target != id));
            }
            let mut targets: Vec<usize> = links.iter().map(|link| link.target).collect();
            targets.sort_unstable();
            targets.dedup();
            targets.iter().for_each(|&target| self.importers[target].push(id));
            self.imports.push(targets);
            self.links.push(links);
            self.externals.push(externals);
            for (place, class) in module.classes.iter().enumerate() {
                self.named.entry(class.name.clone()).or_default().push((id, place));
            }
        }
    }

    fn link_classes(&mut self) {
        for (id, module) in self.index.modules.iter().enumerate() {
            for (place, holder) in module.classes.iter().chain(&module.impls).enumerate() {
                let is_declaration = place < module.classes.len();
                let owner = if is_declaration { Some((id, place)) } else { self.resolve(id, &holder.name, None) };
                let Some(owner) = owner else { continue };
                if !is_declaration {
                    self.impls.entry(owner).or_default().push((id, place));
                }
                let extended = holder.extends.iter().map(|name| (Relation::Extends, name));
                for (relation, name) in
                    extended.chain(holder.implements.iter().map(|name| (Relation::Implements, name)))
                {
                    let class = self.resolve(id, name, Some(owner));
                    let name = class.map_or(name, |class| &self.class(class).name).clone();
                    let bases = self.bases.entry(owner).or_default();
                    if !bases.iter().any(|known| known.name == name && known.class == class) {
                        bases.push(Base { relation, name, class });
                        class.into_iter().for_each(|base| self.subclasses.entry(base).or_default().push(owner));
                    }
                }
            }
        }
    }

    /// The class that `written` names in `module`. It is never `except`, as in `class Error(Error)`.
    fn resolve(&self, module: usize, written: &str, except: Option<ClassId>) -> Option<ClassId> {
        let mut search = Search { graph: self, except, seen: FxHashSet::default() };
        let Some((qualifier, name)) = written.rsplit_once('.') else {
            let in_package = || search_in(self, self.index.in_reach(module, None, written)?, written, except);
            return search.find(module, written, 0).or_else(in_package);
        };
        self.named.get(name)?;
        let linked = self.links[module].iter().filter(|link| *link.local == *qualifier).map(|link| link.target);
        let outer = std::iter::once_with(|| Some(self.resolve(module, qualifier, None)?.0)).flatten();
        let reached = std::iter::once_with(|| self.index.in_reach(module, Some(qualifier), name)).flatten();
        linked.chain(reached).chain(outer).find_map(|file| search.find(file, name, 0))
    }

    /// Source files, in the order of their paths.
    pub fn modules(&self) -> &[Arc<Module>] {
        &self.index.modules
    }

    pub fn module_at(&self, path: &str) -> Option<usize> {
        self.index.file(path)
    }

    /// What a manifest or the README at the root says that the project is.
    pub fn description(&self) -> Option<&str> {
        let manifests = ["package.json", "Cargo.toml", "pyproject.toml", "README.md"]
            .into_iter()
            .filter_map(|path| self.index.manifest(path));
        manifests.map(|manifest| manifest.description.as_str()).find(|description| !description.is_empty())
    }

    pub fn classes(&self) -> impl Iterator<Item = ClassId> + '_ {
        self.modules().iter().enumerate().flat_map(|(id, module)| (0..module.classes.len()).map(move |at| (id, at)))
    }

    /// Takes a [`HolderId`] too.
    pub fn class(&self, (module, place): ClassId) -> &Class {
        let module = &self.modules()[module];
        module.classes.get(place).unwrap_or_else(|| &module.impls[place - module.classes.len()])
    }

    pub fn classes_named(&self, name: &str) -> &[ClassId] {
        self.named.get(name).map_or(&[], Vec::as_slice)
    }

    /// The declaration of a class, and each block that adds methods to it.
    pub fn holders(&self, class: ClassId) -> impl Iterator<Item = HolderId> + '_ {
        std::iter::once(class).chain(self.impls.get(&class).into_iter().flatten().copied())
    }

    pub fn imports(&self, module: usize) -> &[usize] {
        &self.imports[module]
    }

    pub fn importers(&self, module: usize) -> &[usize] {
        &self.importers[module]
    }

    /// What `module` imports that is not one of the project's source files, as written.
    pub fn externals(&self, module: usize) -> impl Iterator<Item = &str> {
        self.externals[module].iter().map(move |&place| self.modules()[module].imports[place].from.as_str())
    }

    pub fn bases(&self, class: ClassId) -> &[Base] {
        self.bases.get(&class).map_or(&[], Vec::as_slice)
    }

    /// The classes that directly extend or implement `class`.
    pub fn subclasses(&self, class: ClassId) -> &[ClassId] {
        self.subclasses.get(&class).map_or(&[], Vec::as_slice)
    }

    /// The other modules that import or name `class`.
    pub fn users(&self, class: ClassId) -> &[usize] {
        self.all_users().get(&class).map_or(&[], Vec::as_slice)
    }

    /// Does ahead of time the work that the first call of [`Self::users`] would.
    pub fn prepare(&self) {
        self.all_users();
    }

    fn all_users(&self) -> &FxHashMap<ClassId, Vec<usize>> {
        self.users.get_or_init(|| {
            let mut users: FxHashMap<ClassId, Vec<usize>> = FxHashMap::default();
            for (id, module) in self.modules().iter().enumerate() {
                let names_class = |link: &&Link| {
                    [&link.name, &link.local].iter().any(|name| self.named.contains_key(&***name))
                        || *link.name == *"default"
                };
                let imported = self.links[id].iter().filter(names_class).map(|link| &*link.local);
                let mentioned = module.mentions.iter().map(String::as_str);
                let mentioned = mentioned.filter(|name| name.contains('.') || self.named.contains_key(*name));
                for class in imported.chain(mentioned).filter_map(|name| self.resolve(id, name, None)) {
                    let known = users.entry(class).or_default();
                    known.extend((class.0 != id && known.last() != Some(&id)).then_some(id));
                }
            }
            users
        })
    }
}

fn search_in(graph: &Graph, module: usize, name: &str, except: Option<ClassId>) -> Option<ClassId> {
    let places = graph.modules()[module].classes.iter().enumerate().filter(|(_, class)| class.name == name);
    places.map(|(place, _)| (module, place)).find(|&class| Some(class) != except)
}

/// Follows a name through imports and re-exports, which may form cycles.
struct Search<'a> {
    graph: &'a Graph,
    except: Option<ClassId>,
    seen: FxHashSet<(usize, &'a str)>,
}

impl<'a> Search<'a> {
    fn find(&mut self, module: usize, name: &'a str, hops: usize) -> Option<ClassId> {
        let graph = self.graph;
        if let Some(class) = search_in(graph, module, name, self.except) {
            return Some(class);
        }
        if hops > MAX_HOPS || (hops > 0 && !self.seen.insert((module, name))) {
            return None;
        }
        let links = &graph.links[module];
        let by_name = links.iter().filter(|link| *link.local == *name).find_map(|link| match &*link.name {
            // The importer chooses the name of a default export: mostly the class's own.
            "default" | "*" => self.find(link.target, name, hops + 1).or_else(|| {
                let only = matches!(&graph.modules()[link.target].classes[..], [class] if class.kind == "class");
                (only && name.starts_with(char::is_uppercase)).then_some((link.target, 0))
            }),
            original => self.find(link.target, original, hops + 1),
        });
        by_name.or_else(|| {
            graph.named.get(name)?;
            links.iter().filter(|link| *link.local == *"*").find_map(|link| self.find(link.target, name, hops + 1))
        })
    }
}
