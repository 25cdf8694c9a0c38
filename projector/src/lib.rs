//! What is derived from the log, one module for each projection with its reader. Nothing here appends to the log.
//!
//! Applying events uses no clock, file, git or network, and gives the same result in whatever order sessions arrive.
//! So a projection stores what rows said (absolute paths, session ids), and which project that is gets decided when
//! it is read, by [`sessions::Projects`]. The code map is the exception to all this: it is a cache of a working tree.

mod batch;
pub mod codemap;
pub mod edits;
mod engine;
pub mod learnings;
pub mod offers;
pub mod sessions;
pub mod story;
mod table;
pub mod tasks;
pub mod text;
pub mod tools;
pub mod usage;
pub mod vectors;
pub mod words;

pub use batch::{Address, ReadFrame};
pub use engine::Projections;
