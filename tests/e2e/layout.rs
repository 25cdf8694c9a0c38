//! The shape of the source, where the compiler does not hold it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// A module, as the names from its crate's root down to it.
type Module = Vec<String>;

/// The paths that `source` names from `crate` or `super`, with one level of braces opened.
fn imports(source: &str, module: &[String]) -> Vec<Module> {
    let path = Regex::new(r"\b(crate|super)((?:::\w+)*)(?:::\{([^}]*)\})?").unwrap();
    let names =
        |text: &str| text.split("::").map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect();
    let mut found = Vec::new();
    for import in path.captures_iter(source) {
        for leaf in import.get(3).map_or("", |leaves| leaves.as_str()).split(',') {
            let mut target = if &import[1] == "crate" { Vec::new() } else { module[..module.len() - 1].to_vec() };
            for name in [names(&import[2]), names(leaf)].into_iter().flat_map(|names: Module| names) {
                if name == "super" { drop(target.pop()) } else { target.push(name) }
            }
            found.push(target);
        }
    }
    found
}

/// For each module under `root`, the siblings that it or a module within it imports.
fn sibling_imports(root: &Path) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut siblings = BTreeMap::<Module, BTreeSet<Module>>::new();
    for file in walkdir::WalkDir::new(root).into_iter().flatten().map(walkdir::DirEntry::into_path) {
        let Some(name) = file.strip_prefix(root).unwrap().to_str().unwrap().strip_suffix(".rs") else { continue };
        if name.contains("tests") || ["lib", "main"].contains(&name) {
            continue;
        }
        let module: Module = name.trim_end_matches("/mod").split('/').map(String::from).collect();
        let source = std::fs::read_to_string(&file).unwrap();
        for target in imports(source.split("#[cfg(test)]\nmod tests {").next().unwrap(), &module) {
            if let Some(fork) = module.iter().zip(&target).position(|(own, other)| own != other) {
                siblings.entry(module[..=fork].to_vec()).or_default().insert(target[..=fork].to_vec());
            }
        }
    }
    siblings
}

#[test]
fn no_module_imports_a_sibling_that_imports_it_back() {
    for folder in ["projector/src", "src"] {
        let mut siblings = sibling_imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
        assert!(siblings.len() > 10);
        // Only a cycle outlasts dropping, again and again, those that import none of the rest or that none imports.
        loop {
            let before = siblings.clone();
            siblings.retain(|module, imported| {
                imported.retain(|sibling| before.contains_key(sibling));
                !imported.is_empty() && before.values().any(|others| others.contains(module))
            });
            if siblings == before {
                break;
            }
        }
        assert!(siblings.is_empty(), "{folder} has a cycle: {siblings:?}");
    }
}
