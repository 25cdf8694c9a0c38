//! What one file holds, before anything is known of the other files.

use serde::{Deserialize, Serialize};

use super::language::Language;
use super::manifest::Manifest;

/// A source file, or a manifest that says how imports resolve.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    /// Relative to the working tree.
    pub path: String,
    /// The file's size and time of change when it was read.
    pub stamp: (u64, i64),
    pub lines: u32,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub purpose: String,
    /// Why the entry is empty or may be incomplete.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub problem: String,
    /// The package that a Go or Java file declares.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub package: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<Import>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<Class>,
    /// Methods and traits given to a type apart from its declaration, which may be in another file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub impls: Vec<Class>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<Function>,
    /// Go's constants and variables, which tell which files of a package an importer uses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// Capitalized names in the code that no import spells out, such as `store.Cache`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mentions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Manifest>,
}

/// A class or any other named type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Class {
    pub name: String,
    pub kind: String,
    pub line: u32,
    pub end: u32,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub purpose: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extends: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub implements: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub methods: Vec<Function>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub line: u32,
    pub end: u32,
}

/// An import as it is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub from: String,
    /// Each is `Name`, `Name as Alias`, `*` for all names, or `* as alias` for the module itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

impl Module {
    /// `None` for a manifest.
    pub fn language(&self) -> Option<Language> {
        Language::of(&self.path)
    }

    pub fn folder(&self) -> &str {
        folder(&self.path)
    }
}

/// The folder that holds `path`. The tree's root is the empty path.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// `start` and each folder above it, up to the tree's root.
pub fn ancestors(start: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(start), |path| (!path.is_empty()).then(|| folder(path)))
}

/// `relative` as seen from `base`. A path that leaves the tree keeps its `..`, and so names no module.
pub fn join(base: &str, relative: &str) -> String {
    let mut path = String::with_capacity(base.len() + relative.len() + 16);
    path.push_str(base);
    for part in relative.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && !path.is_empty() && !path.ends_with("..") {
            path.truncate(folder(&path).len());
        } else {
            path.push_str(if path.is_empty() { "" } else { "/" });
            path.push_str(part);
        }
    }
    path
}
