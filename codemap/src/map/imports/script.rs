//! JavaScript's and TypeScript's imports: relative paths, the aliases of `tsconfig.json`, and workspace packages.

use tree_sitter::Node;

use super::{Index, Link, aliased, bindings, children, field};
use crate::map::extract::text;
use crate::map::manifest::Manifest;
use crate::map::model::{Import, Module, ancestors, folder, join};

const EXTENSIONS: &[&str] = &[".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".d.ts"];
const CONFIGS: &[&str] = &["tsconfig.json", "tsconfig.app.json", "jsconfig.json"];
const MAX_EXTENDS: usize = 8;

pub fn read(node: Node, source: &str) -> Option<Vec<Import>> {
    let mut names = Vec::new();
    let from = if let Some(arguments) = node.child_by_field_name("arguments") {
        // `const a = require("a")`, `const { B } = require("a")` or `const B = require("a").B`.
        let member = node.parent().filter(|parent| parent.kind() == "member_expression");
        let declarator = member.unwrap_or(node).parent().filter(|parent| parent.kind() == "variable_declarator");
        match declarator.and_then(|declarator| declarator.child_by_field_name("name")) {
            Some(pattern) if pattern.kind() == "object_pattern" => add_names(pattern, source, &mut names),
            Some(local) if local.kind() == "identifier" => {
                let name = member.and_then(|member| field(member, "property", source));
                names.push(aliased(name.unwrap_or("*"), Some(text(local, source))));
            }
            _ => {}
        }
        text(*children(arguments).first()?, source)
    } else {
        add_names(node, source, &mut names);
        if node.kind() == "export_statement" && names.is_empty() {
            names.push("*".into());
        }
        std::iter::once(node).chain(children(node)).find_map(|holder| field(holder, "source", source))?
    };
    Some(vec![Import { from: from.trim_matches(['"', '\'']).into(), names }])
}

fn add_names(clause: Node, source: &str, names: &mut Vec<String>) {
    for node in children(clause) {
        let pair = |name, alias| Some(aliased(field(node, name, source)?, field(node, alias, source)));
        match node.kind() {
            "import_clause" | "named_imports" | "export_clause" => add_names(node, source, names),
            "import_specifier" | "export_specifier" => names.extend(pair("name", "alias")),
            "pair_pattern" => names.extend(pair("key", "value")),
            "shorthand_property_identifier_pattern" => names.push(text(node, source).into()),
            "identifier" => names.push(aliased("default", Some(text(node, source)))),
            "namespace_import" | "namespace_export" | "import_require_clause" => {
                names.extend(node.named_child(0).map(|local| aliased("*", Some(text(local, source)))));
            }
            _ => {}
        }
    }
}

pub fn resolve(index: &Index, importer: &Module, import: &Import) -> Option<Vec<Link>> {
    let from = import.from.split('?').next()?;
    let target = if from.starts_with('.') {
        let path = join(importer.folder(), from);
        file_at(index, &path).or_else(|| entry(index, &path, index.manifest(&join(&path, "package.json"))?))
    } else {
        by_alias(index, importer, from).or_else(|| by_package(index, importer, from))
    }?;
    let for_effect = import.names.is_empty().then_some(("*", ""));
    Some(bindings(import).chain(for_effect).map(|(name, local)| Link::new(target, name, local)).collect())
}

fn file_at(index: &Index, path: &str) -> Option<usize> {
    // TypeScript is imported by the name of the JavaScript that it becomes.
    let stem = EXTENSIONS.iter().rev().find_map(|extension| path.strip_suffix(extension)).unwrap_or(path);
    let with_extension = |stem: &str| EXTENSIONS.iter().find_map(|extension| index.file(&[stem, extension].concat()));
    index.file(path).or_else(|| with_extension(stem)).or_else(|| with_extension(&join(path, "index")))
}

/// A package names its built files, which are usually ignored. Their sources are in `src`.
fn source_of(index: &Index, root: &str, built: &str) -> Option<usize> {
    let built = built.trim_start_matches("./");
    file_at(index, &join(root, built)).or_else(|| {
        let mut tails = std::iter::successors(Some(built), |path| Some(path.split_once('/')?.1));
        tails.find_map(|tail| file_at(index, &join(root, &format!("src/{tail}"))))
    })
}

fn entry(index: &Index, root: &str, package: &Manifest) -> Option<usize> {
    package.entries.iter().map(String::as_str).chain(["index"]).find_map(|entry| source_of(index, root, entry))
}

/// The paths that `from` stands for by the aliases of `manifest`.
fn expand<'a>(manifest: &'a Manifest, from: &'a str) -> impl Iterator<Item = String> + 'a {
    manifest.aliases.iter().flat_map(move |(pattern, paths)| {
        let matched = match pattern.split_once('*') {
            Some((start, end)) => from.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)),
            None => (pattern == from).then_some(""),
        };
        paths.iter().filter_map(move |path| Some(path.replace('*', matched?)))
    })
}

fn by_alias(index: &Index, importer: &Module, from: &str) -> Option<usize> {
    let names = if from.starts_with('#') { &["package.json", "tsconfig.json"] } else { CONFIGS };
    let configs = ancestors(importer.folder()).flat_map(|folder| names.iter().map(move |name| join(folder, name)));
    let extended = |path: &String| {
        let base = &index.manifest(path)?.extends;
        base.starts_with('.').then(|| join(folder(path), &format!("{}.json", base.trim_end_matches(".json"))))
    };
    configs.flat_map(|path| std::iter::successors(Some(path), extended).take(MAX_EXTENDS)).find_map(|config| {
        expand(index.manifest(&config)?, from).find_map(|path| file_at(index, &join(folder(&config), &path)))
    })
}

fn by_package(index: &Index, importer: &Module, from: &str) -> Option<usize> {
    ancestors(from).filter(|name| !name.is_empty()).find_map(|name| {
        let (root, package) = index.named("package.json", name, importer)?;
        match from[name.len()..].strip_prefix('/') {
            Some(rest) => expand(package, from).chain([rest.into()]).find_map(|path| source_of(index, root, &path)),
            None => entry(index, root, package),
        }
    })
}
