//! Rust's `use` and `mod`, followed through the usual layout of modules in files.

use backstory_schemas::text::file_name;
use tree_sitter::Node;

use super::{Index, Link, aliased, bindings, children, field};
use crate::map::extract::text;
use crate::map::model::{Import, ancestors, folder, join};

const MAX_NESTING: usize = 32;

pub fn read(node: Node, source: &str) -> Option<Vec<Import>> {
    let around = std::iter::successors(node.parent(), Node::parent).filter(|node| node.kind() == "mod_item");
    let mut inline: Vec<&str> = around.filter_map(|module| field(module, "name", source)).collect();
    inline.reverse();
    let mut paths = Vec::new();
    match node.child_by_field_name("argument") {
        Some(tree) => flatten(tree, source, Vec::new(), 0, &mut paths),
        None => paths.push((vec!["self", field(node, "name", source)?], None)),
    }
    let import = |(mut path, alias): (Vec<&str>, Option<&str>)| {
        // Within `mod tests { … }`, `super` is this file.
        if matches!(path.first(), Some(&("self" | "super"))) {
            let ups = path.iter().take_while(|part| **part == "super").count();
            if ups <= inline.len() {
                path.splice(..ups.max(1), ["self"].into_iter().chain(inline[..inline.len() - ups].iter().copied()));
            } else {
                path.drain(..inline.len());
            }
        }
        path.pop_if(|last| *last == "self");
        let name = path.pop()?;
        Some(match path.is_empty() {
            true => Import { from: name.into(), names: vec![aliased("*", alias.or(Some(name)))] },
            false => Import { from: path.join("::"), names: vec![aliased(name, alias)] },
        })
    };
    Some(paths.into_iter().filter_map(import).collect())
}

/// Adds each path of a `use` tree, with its alias.
fn flatten<'a>(
    tree: Node,
    source: &'a str,
    mut path: Vec<&'a str>,
    depth: usize,
    paths: &mut Vec<(Vec<&'a str>, Option<&'a str>)>,
) {
    let parts = |written: &'a str| written.split("::").map(str::trim).filter(|part| !part.is_empty());
    match tree.kind() {
        _ if depth > MAX_NESTING => {}
        "use_list" => children(tree).into_iter().for_each(|item| flatten(item, source, path.clone(), depth + 1, paths)),
        "scoped_use_list" | "use_as_clause" => {
            path.extend(parts(field(tree, "path", source).unwrap_or_default()));
            match tree.child_by_field_name("list") {
                Some(list) => flatten(list, source, path, depth + 1, paths),
                None => paths.push((path, field(tree, "alias", source))),
            }
        }
        _ => {
            path.extend(parts(text(tree, source)));
            paths.push((path, None));
        }
    }
}

pub fn resolve(index: &Index, importer: usize, import: &Import) -> Option<Vec<Link>> {
    let (file, is_whole) = follow(index, importer, import.from.split("::"))?;
    let links = bindings(import).map(|(name, local)| match child(index, file, name).filter(|_| is_whole) {
        Some(module) => Link::new(module, "*", local),
        None => Link::new(file, name, local),
    });
    Some(links.collect())
}

/// The last file that `path` reaches from the file `start`, and whether the whole path names that file.
pub fn follow<'a>(index: &Index, start: usize, mut path: impl Iterator<Item = &'a str>) -> Option<(usize, bool)> {
    let mut file = match path.next()? {
        "crate" => std::iter::successors(Some(start), |&file| parent(index, file)).take(MAX_NESTING).last()?,
        "self" => start,
        "super" => parent(index, start)?,
        name => child(index, start, name).or_else(|| {
            let (folder, manifest) = index.named("Cargo.toml", name, &index.modules[start])?;
            index.file(&join(folder, manifest.entries.first()?))
        })?,
    };
    for part in path {
        match if part == "super" { parent(index, file) } else { child(index, file, part) } {
            Some(next) => file = next,
            None => return Some((file, false)),
        }
    }
    Some((file, true))
}

/// The file of the module `name`, if `file` declares one.
fn child(index: &Index, file: usize, name: &str) -> Option<usize> {
    let (module, name) = (&index.modules[file], name.trim_start_matches("r#"));
    if !name.starts_with(|c: char| c.is_lowercase() || c == '_') {
        return None;
    }
    let within = |folder: &str| module_at(index, &join(folder, name)).filter(|&found| found != file);
    match file_name(&module.path) {
        "lib.rs" | "main.rs" | "mod.rs" => within(module.folder()),
        // Any file may be the root of a crate, such as a test's. Its modules then lie beside it.
        _ => within(module.path.strip_suffix(".rs")?)
            .or_else(|| declares(index, file, name).then(|| within(module.folder()))?),
    }
}

fn module_at(index: &Index, path: &str) -> Option<usize> {
    index.file(&format!("{path}.rs")).or_else(|| index.file(&format!("{path}/mod.rs")))
}

fn declares(index: &Index, file: usize, name: &str) -> bool {
    let own = index.modules[file].imports.iter().filter(|import| import.from == "self");
    own.flat_map(|import| &import.names).any(|declared| declared == name)
}

fn parent(index: &Index, file: usize) -> Option<usize> {
    let path = index.modules[file].path.strip_suffix(".rs")?;
    let path = path.strip_suffix("/mod").unwrap_or(path);
    let (above, name) = (folder(path), file_name(path));
    if matches!(name, "lib" | "main") {
        return None;
    }
    // A folder may have no file of its own, when its module is written inline further up.
    let within_crate = ancestors(above).take_while(|folder| index.manifest(&join(folder, "Cargo.toml")).is_none());
    within_crate.chain([above]).find_map(|folder| {
        let beside = ["lib.rs", "main.rs", "tests.rs"].map(|root| index.file(&join(folder, root)));
        let roots = beside.into_iter().flatten().filter(|&root| root != file);
        let is_own_crate = matches!(file_name(above), "bin" | "tests" | "examples" | "benches");
        module_at(index, folder)
            .or_else(|| roots.clone().find(|&root| declares(index, root, name)))
            .or_else(|| roots.clone().next().filter(|_| !is_own_crate))
    })
}
