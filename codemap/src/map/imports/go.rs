//! Go imports a package, which is a folder. The import leads to those of its files that declare what is used.

use tree_sitter::Node;

use super::{Index, Link, aliased, bindings, field};
use crate::map::model::{Import, Module, ancestors, join};

pub fn read(node: Node, source: &str) -> Option<Vec<Import>> {
    let from = field(node, "path", source)?.trim_matches(['"', '`']).to_owned();
    let names = field(node, "name", source).map(|alias| aliased("*", Some(alias).filter(|alias| *alias != ".")));
    Some(vec![Import { from, names: names.into_iter().collect() }])
}

pub fn resolve(index: &Index, importer: &Module, import: &Import) -> Option<Vec<Link>> {
    let folder = ancestors(&import.from).find_map(|name| {
        let (root, _) = index.named("go.mod", name, importer)?;
        Some(join(root, &import.from[name.len()..]))
    })?;
    let main = main_file(index, &folder)?;
    let local = bindings(import).next().map_or(index.modules[main].package.as_str(), |(_, local)| local);
    let used = importer.mentions.iter().filter_map(|mention| match local {
        "*" => Some(mention.as_str()),
        _ => mention.strip_prefix(local)?.strip_prefix('.'),
    });
    let mut files: Vec<usize> = used.filter_map(|name| index.declaring(&folder, name, importer)).collect();
    files.sort_unstable();
    files.dedup();
    files.extend(files.is_empty().then_some(main));
    Some(files.into_iter().map(|file| Link::new(file, "*", local)).collect())
}

/// The file named after the package, or else its first.
fn main_file(index: &Index, folder: &str) -> Option<usize> {
    let namesake = format!("{}.go", backstory_schemas::text::file_name(folder));
    index.file(&join(folder, &namesake)).or_else(|| {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let start = index.modules.partition_point(|module| module.path < prefix);
        let mut below = index.modules[start..].iter().take_while(|module| module.path.starts_with(&prefix));
        let is_importable = |module: &Module| {
            module.path.ends_with(".go") && !module.path.ends_with("_test.go") && module.package != "main"
        };
        below.position(|module| module.folder() == folder && is_importable(module)).map(|offset| start + offset)
    })
}
