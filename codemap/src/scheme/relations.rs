//! Finding things in the map by name, and following their relations.

use crate::map::{ClassId, Relation};
use regex::RegexBuilder;
use rustc_hash::FxHashSet;

use super::world::{Node, World};

pub const SEARCH_KINDS: &[&str] = &["all", "module", "class", "function", "method"];

/// Whether `name` is `path`, or its end, with or without the extension. A folder stands for its own module.
fn names_path(name: &str, path: &str) -> bool {
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let folder = ["/index", "/mod", "/__init__"].into_iter().find_map(|own| stem.strip_suffix(own));
    let ends_with_name =
        |path: &str| path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
    [path, stem].into_iter().chain(folder).any(ends_with_name)
}

/// Whether `name` is the whole of `written`, or its last part.
fn names_type(name: &str, written: &str) -> bool {
    written.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

impl World {
    /// Of several classes with this name, the one whose module is imported most.
    pub fn find_class(&self, name: &str, within: Option<usize>) -> Option<ClassId> {
        let classes = self.graph().classes_named(name).iter().rev().copied();
        classes
            .filter(|class| within.is_none_or(|module| class.0 == module))
            .max_by_key(|&class| (self.graph().subclasses(class).len(), self.graph().importers(class.0).len()))
    }

    /// Takes a path, the end of one, or a name such as `app.models` or `store::cache`.
    pub fn find_module(&self, name: &str) -> Option<usize> {
        let name = backstory_schemas::text::within(name, &self.root).unwrap_or(name).trim_start_matches("./");
        let best = |name: &str| {
            let named = self.modules().rev().filter(|&id| names_path(name, &self.module(id).path));
            named.max_by_key(|&id| self.graph().importers(id).len())
        };
        self.graph().module_at(name).or_else(|| best(name)).or_else(|| best(&name.replace("::", "/").replace('.', "/")))
    }

    /// Of a class: those that extend or implement it, then the modules that use it. Else the module's importers.
    pub fn dependents(&self, node: Node) -> Vec<Node> {
        let graph = self.graph();
        let (classes, modules) = match node {
            Node::Class(class) => (graph.subclasses(class), graph.users(class)),
            _ => (&[][..], graph.importers(node.module())),
        };
        classes.iter().copied().map(Node::Class).chain(modules.iter().copied().map(Node::Module)).collect()
    }

    /// Of a class: its bases, then what its module imports. Else what the module imports.
    pub fn dependencies(&self, node: Node) -> Vec<Node> {
        let bases = if let Node::Class(class) = node { self.graph().bases(class) } else { &[] };
        let modules = self.graph().imports(node.module()).iter().copied().map(Node::Module);
        bases.iter().filter_map(|base| base.class).map(Node::Class).chain(modules).collect()
    }

    /// Whether `class` extends or implements the base `name`, directly or through others. With `exactly`, only that
    /// class of the name counts.
    pub fn inherits(&self, class: ClassId, relation: Relation, name: &str, exactly: Option<ClassId>) -> bool {
        let (mut open, mut seen) = (vec![(class, Relation::Extends)], FxHashSet::default());
        while let Some((class, so_far)) = open.pop() {
            for base in self.graph().bases(class) {
                let reached_by = so_far.max(base.relation);
                if reached_by == relation
                    && names_type(name, &base.name)
                    && (exactly.is_none() || base.class == exactly)
                {
                    return true;
                }
                open.extend(base.class.map(|base| (base, reached_by)).filter(|step| seen.insert(*step)));
            }
        }
        false
    }

    /// Whether `module` imports a file, an outside package or a single name that is called `name`.
    pub fn imports(&self, module: usize, name: &str) -> bool {
        let is_within = |from: &str| from.strip_prefix(name).is_some_and(|rest| rest.starts_with(['/', '.', ':']));
        self.graph().imports(module).iter().any(|&target| names_path(name, &self.module(target).path))
            || self.module(module).imports.iter().any(|import| {
                import.from == name
                    || is_within(&import.from)
                    || import.names.iter().any(|names| {
                        let qualified = name.strip_suffix(names.as_str()).map(|from| from.trim_end_matches(['.', ':']));
                        qualified == Some(&import.from) || names.split(" as ").any(|one| one == name)
                    })
            })
    }

    /// What has `text` in its name, in any case, with exact names first. Then the modules and classes that have it
    /// in their purpose. `kind` is one of [`SEARCH_KINDS`].
    pub fn search(&self, text: &str, kind: &str) -> Result<Vec<Node>, regex::Error> {
        let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build()?;
        let wants = |kinds: &[&str]| kind == "all" || kinds.contains(&kind);
        let mut ranked: [Vec<Node>; 3] = Default::default();
        let mut consider = |node: Node, name: &str, purpose: &str| match pattern.is_match(name) {
            true => ranked[usize::from(name.len() != text.len())].push(node),
            false => ranked[2].extend(pattern.is_match(purpose).then_some(node)),
        };
        for (id, module) in self.graph().modules().iter().enumerate() {
            if wants(&["module"]) {
                consider(Node::Module(id), &module.path, &module.purpose);
            }
            for (place, class) in module.classes.iter().enumerate().filter(|_| wants(&["class"])) {
                consider(Node::Class((id, place)), &class.name, &class.purpose);
            }
            let holders = (0..module.classes.len() + module.impls.len()).filter(|_| wants(&["function", "method"]));
            let functions = self.functions_in(id).filter(|_| wants(&["function"]));
            for node in functions.chain(holders.flat_map(|place| self.methods_in((id, place)))) {
                consider(node, self.name(node), "");
            }
        }
        Ok(ranked.concat())
    }
}
