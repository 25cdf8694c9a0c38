//! Each language's imports: how they are written, and which of the project's files they lead to.

mod go;
mod java;
mod python;
mod rust;
mod script;

use std::sync::Arc;

use backstory_schemas::text::file_name;
use rustc_hash::FxHashMap;
use tree_sitter::Node;

use super::extract::text;
use super::language::Language;
use super::manifest::Manifest;
use super::model::{Import, Module};

/// Adds what the syntax `node` imports.
pub fn read(language: Language, node: Node, source: &str, imports: &mut Vec<Import>) {
    let found = match language {
        Language::Rust => rust::read(node, source),
        Language::TypeScript | Language::JavaScript => script::read(node, source),
        Language::Python => python::read(node, source),
        Language::Go => go::read(node, source),
        Language::Java => java::read(node, source),
    };
    for import in found.into_iter().flatten() {
        match imports.last_mut() {
            Some(last) if last.from == import.from => last.names.extend(import.names),
            _ => imports.push(import),
        }
    }
}

fn field<'a>(node: Node, name: &str, source: &'a str) -> Option<&'a str> {
    node.child_by_field_name(name).map(|child| text(child, source))
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// An entry of [`Import::names`].
fn aliased(name: &str, alias: Option<&str>) -> String {
    alias.filter(|alias| *alias != name).map_or_else(|| name.to_owned(), |alias| format!("{name} as {alias}"))
}

/// The name in the imported module and the name in the importing one, for each of `import`'s names.
fn bindings(import: &Import) -> impl Iterator<Item = (&str, &str)> {
    import.names.iter().map(|name| name.split_once(" as ").unwrap_or((name, name)))
}

/// An import that leads to one of the project's files.
#[derive(Debug)]
pub struct Link {
    pub target: usize,
    /// The name in the target, or `*` for the target itself or all its names.
    pub name: Box<str>,
    /// The name in the importer, or `*` if all the target's names come into scope.
    pub local: Box<str>,
}

impl Link {
    fn new(target: usize, name: &str, local: &str) -> Self {
        Self { target, name: name.into(), local: local.into() }
    }
}

/// The project's files, by what imports call them. A module is named by its place in `modules`.
#[derive(Default)]
pub struct Index {
    pub modules: Vec<Arc<Module>>,
    paths: FxHashMap<String, usize>,
    manifests: FxHashMap<String, Arc<Module>>,
    /// The manifests that give their folder a name, by the manifest's file name and that name.
    named: FxHashMap<String, FxHashMap<String, Vec<Arc<Module>>>>,
    /// The files that declare each name, by Go's folder or Java's package.
    packages: FxHashMap<String, FxHashMap<String, Vec<usize>>>,
    python_roots: Vec<String>,
}

impl Index {
    pub fn new(files: &[Arc<Module>]) -> Self {
        let mut index = Self::default();
        for file in files {
            if let Some(manifest) = &file.manifest {
                index.manifests.insert(file.path.clone(), file.clone());
                let of_kind = index.named.entry(file_name(&file.path).into()).or_default();
                of_kind.entry(manifest.name.clone()).or_default().push(file.clone());
            } else if let Some(language) = file.language() {
                index.add(file, language);
            }
        }
        index.python_roots = python::roots(&index);
        index
    }

    fn add(&mut self, module: &Arc<Module>, language: Language) {
        let id = self.modules.len();
        self.modules.push(module.clone());
        self.paths.insert(module.path.clone(), id);
        if language.shares_package() {
            let declared = self.packages.entry(package_key(module).into()).or_default();
            let classes = module.classes.iter().map(|class| &class.name);
            for name in classes.chain(module.functions.iter().map(|function| &function.name)).chain(&module.values) {
                declared.entry(name.clone()).or_default().push(id);
            }
        }
    }

    pub fn file(&self, path: &str) -> Option<usize> {
        self.paths.get(path).copied()
    }

    pub fn manifest(&self, path: &str) -> Option<&Manifest> {
        self.manifests.get(path)?.manifest.as_ref()
    }

    /// The folder and content of the manifest `file` that has this `name`. Of several, the nearest to `importer`.
    fn named(&self, file: &str, name: &str, importer: &Module) -> Option<(&str, &Manifest)> {
        let found = self.named.get(file)?.get(name)?.iter().max_by_key(|found| nearness(found, importer))?;
        Some((found.folder(), found.manifest.as_ref()?))
    }

    /// The file of `package` that declares `name`. Of several, the nearest to `importer`.
    fn declaring(&self, package: &str, name: &str, importer: &Module) -> Option<usize> {
        let files = self.packages.get(package)?.get(name)?.iter().rev().copied();
        files.max_by_key(|&id| {
            let module = &self.modules[id];
            (nearness(module, importer), !module.path.ends_with("_test.go"), !is_nested(module, name))
        })
    }

    /// The links that `import` makes; none if it leads out of the project.
    pub fn resolve(&self, importer: usize, import: &Import) -> Vec<Link> {
        let module = &self.modules[importer];
        let links = match module.language() {
            Some(Language::Rust) => rust::resolve(self, importer, import),
            Some(Language::TypeScript | Language::JavaScript) => script::resolve(self, module, import),
            Some(Language::Python) => python::resolve(self, module, import),
            Some(Language::Go) => go::resolve(self, module, import),
            Some(Language::Java) => java::resolve(self, module, import),
            None => None,
        };
        links.unwrap_or_default()
    }

    /// The file in which `user` finds `qualifier.name`, or a bare `name`, with no import at all.
    pub fn in_reach(&self, user: usize, qualifier: Option<&str>, name: &str) -> Option<usize> {
        let module = &self.modules[user];
        match (module.language()?, qualifier) {
            (Language::Go | Language::Java, None) => self.declaring(package_key(module), name, module),
            (Language::Java, Some(package)) => self.declaring(package, name, module),
            (Language::Rust, Some(path)) => rust::follow(self, user, path.split('.')).map(|(file, _)| file),
            _ => None,
        }
    }
}

fn package_key(module: &Module) -> &str {
    if module.path.ends_with(".go") { module.folder() } else { &module.package }
}

fn is_nested(module: &Module, name: &str) -> bool {
    module.path.ends_with(".java") && file_name(&module.path).strip_suffix(".java") != Some(name)
}

/// How many leading folders two files share.
fn nearness(one: &Module, other: &Module) -> usize {
    one.folder().split('/').zip(other.folder().split('/')).take_while(|(a, b)| a == b).count()
}
