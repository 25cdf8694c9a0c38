//! A live map of the code in a working tree.
//!
//! It is a cache of files and not of the log. Each file is read by itself into a
//! [`Module`]. A [`Graph`] links the modules by their imports and their types. [`Maps`] keeps the modules of each tree
//! in use up to date, and saves them as `awareness.scm` so that a restart parses only what changed.

mod cache;
mod comments;
mod extract;
mod graph;
mod imports;
mod language;
mod live;
mod manifest;
mod mentions;
mod model;
pub mod sexp;
mod tree;
mod watch;

pub use graph::{Base, ClassId, Graph, HolderId, Relation};
pub use language::Language;
pub use live::{LiveMap, Maps, Snapshot};
pub use model::{Class, Function, Module};
pub use tree::{MAX_FILES, Mask, read_module};

#[cfg(test)]
mod tests;
