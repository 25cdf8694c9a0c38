//! Following transcripts as they grow.

#[cfg(test)]
mod fuzz;
mod intake;
pub mod lines;
mod positions;
mod silence;
mod tailer;
#[cfg(test)]
mod tests;
mod watcher;

pub use intake::{Intake, Position, Stamp};
pub use tailer::Tailer;
pub use watcher::Watcher;
