//! What is derived from the log, one module for each projection with its reader. Nothing here appends to the log.
//!
//! Applying events uses no clock, file, git or network, and gives the same result in whatever order sessions arrive.
//! So a projection stores what rows said (absolute paths, session ids), and which project that is gets decided when
//! it is read, by [`sessions::Projects`].
//!
//! [`Projections`] are the readers, and the [`Projector`] is their one writer.

mod batch;
mod cues;
pub mod edits;
mod engine;
mod frame;
pub mod injections;
pub mod learnings;
pub mod lines;
mod projection;
mod projections;
pub mod prompts;
pub mod sessions;
mod slot;
pub mod story;
mod table;
pub mod tasks;
pub mod text;
pub mod tools;
pub mod traps;
pub mod usage;
pub mod vectors;
pub mod words;

pub use engine::Projector;
pub use frame::{Address, ReadFrame};
pub use projection::Erased;
pub use projections::Projections;
