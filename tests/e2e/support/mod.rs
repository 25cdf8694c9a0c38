//! A throwaway machine, and transcripts to put on it.

mod sandbox;
mod transcript;

pub use sandbox::{Sandbox, eventually};
pub use transcript::Transcript;
