//! Finds the capitalized names that a file uses without importing them one by one.
//!
//! It scans the text, which costs a small part of a visit to every node. A stray word does little harm: it counts only
//! if it names a type that is in scope.

use std::collections::BTreeSet;

use super::language::Language;
use super::model::Module;

pub fn find(module: &Module, language: Language, source: &str) -> Vec<String> {
    let imports_all = module.imports.iter().any(|import| import.names.iter().any(|name| name == "*"));
    let keeps_bare = language.shares_package() || imports_all;
    let comment = if language == Language::Python { "#" } else { "//" };
    let mut found = BTreeSet::new();
    for line in source.lines().map(str::trim_start) {
        if [comment, "/*", "* ", "import ", "use "].iter().any(|start| line.starts_with(start)) {
            continue;
        }
        let outside_strings = line.split('"').step_by(2);
        let words = outside_strings.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && !"_.:".contains(c)));
        found.extend(words.filter_map(up_to_capitalized).filter(|name| keeps_bare || name.contains(['.', ':'])));
    }
    let is_foreign = |name: &&str| !module.classes.iter().any(|class| class.name == *name);
    found.into_iter().filter(is_foreign).map(|name| name.replace("::", ".")).collect()
}

/// `a.b.C` for `a.b.C.d`.
fn up_to_capitalized(path: &str) -> Option<&str> {
    let path = path.trim_start_matches("...");
    let mut start = 0;
    for part in path.split(['.', ':']) {
        if part.starts_with(char::is_uppercase) {
            return Some(&path[..start + part.len()]).filter(|name| !name.starts_with(['.', ':']));
        }
        start += part.len() + 1;
    }
    None
}
