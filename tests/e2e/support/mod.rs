//! A throwaway machine, and transcripts to put on it.

mod sandbox;
mod transcript;

pub use sandbox::{Ran, Sandbox, eventually};
pub use transcript::Transcript;
