//! Python's imports, tried from each folder that is likely to be on `sys.path`.

use tree_sitter::Node;

use super::{Index, Link, aliased, bindings, children, field};
use crate::map::extract::text;
use crate::map::model::{Import, Module, ancestors, folder, join};

pub fn read(node: Node, source: &str) -> Option<Vec<Import>> {
    let mut cursor = node.walk();
    let named = node
        .children_by_field_name("name", &mut cursor)
        .map(|name| (field(name, "name", source).unwrap_or(text(name, source)), field(name, "alias", source)));
    let Some(from) = field(node, "module_name", source) else {
        let whole = |(name, alias): (&str, Option<&str>)| Import {
            from: name.into(),
            names: vec![aliased("*", alias.or(Some(name)))],
        };
        return Some(named.map(whole).collect());
    };
    let all = children(node).iter().any(|child| child.kind() == "wildcard_import").then(|| "*".to_owned());
    Some(vec![Import {
        from: from.into(),
        names: named.map(|(name, alias)| aliased(name, alias)).chain(all).collect(),
    }])
}

/// The folders that hold a top-level package.
pub fn roots(index: &Index) -> Vec<String> {
    let packages = index.modules.iter().filter_map(|module| module.path.strip_suffix("/__init__.py"));
    let is_top = |package: &&str| !ancestors(folder(package)).any(|above| is_package(index, above));
    let mut roots: Vec<String> = packages.filter(is_top).map(folder).chain(["src"]).map(String::from).collect();
    roots.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    roots.dedup();
    roots
}

fn is_package(index: &Index, folder: &str) -> bool {
    index.file(&join(folder, "__init__.py")).is_some()
}

fn module_at(index: &Index, path: &str) -> Option<usize> {
    let file = |extension| index.file(&format!("{path}.{extension}"));
    index.file(&join(path, "__init__.py")).or_else(|| file("py")).or_else(|| file("pyi"))
}

pub fn resolve(index: &Index, importer: &Module, import: &Import) -> Option<Vec<Link>> {
    let dotted = import.from.trim_start_matches('.');
    let (levels, relative) = (import.from.len() - dotted.len(), dotted.replace('.', "/"));
    let links_from = |root: &str| {
        let path = join(root, &relative);
        let module = module_at(index, &path);
        let links = bindings(import).filter_map(|(name, local)| match module_at(index, &join(&path, name)) {
            Some(submodule) => Some(Link::new(submodule, "*", local)),
            None => Some(Link::new(module?, name, local)),
        });
        Some(links.collect::<Vec<_>>()).filter(|links| !links.is_empty())
    };
    if levels > 0 {
        return links_from(ancestors(importer.folder()).nth(levels - 1)?);
    }
    // Within a package, a neighbour does not hide the standard library's module of the same name.
    let above = ancestors(importer.folder()).filter(|folder| folder.is_empty() || !is_package(index, folder));
    let top = relative.split('/').next()?;
    let holding = index.python_roots.iter().filter(|root| *root == "src" || is_package(index, &join(root, top)));
    above.chain(holding.map(String::as_str)).find_map(links_from)
}
