//! Java's imports go by the package that each file declares, wherever the file lies.

use tree_sitter::Node;

use super::{Index, Link, bindings, children};
use crate::map::extract::text;
use crate::map::model::{Import, Module};

pub fn read(node: Node, source: &str) -> Option<Vec<Import>> {
    let parts = children(node);
    let path = text(*parts.first()?, source);
    let (from, name) = if parts.last()?.kind() == "asterisk" { (path, "*") } else { path.rsplit_once('.')? };
    Some(vec![Import { from: from.into(), names: vec![name.into()] }])
}

pub fn resolve(index: &Index, importer: &Module, import: &Import) -> Option<Vec<Link>> {
    // A static or nested import starts from a class and not from a package.
    let mut splits = import.from.match_indices('.').map(|(at, _)| (&import.from[..at], &import.from[at + 1..]));
    let outer = splits.find_map(|(package, rest)| index.declaring(package, rest.split('.').next()?, importer));
    let link =
        |name: &str| Some(Link::new(outer.or_else(|| index.declaring(&import.from, name, importer))?, name, name));
    let links = bindings(import).flat_map(|(name, _)| match name {
        "*" if outer.is_none() => importer.mentions.iter().filter_map(|mention| link(mention)).collect(),
        name => Vec::from_iter(link(name)),
    });
    Some(links.collect())
}
