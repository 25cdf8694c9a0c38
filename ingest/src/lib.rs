//! From transcripts to the log. Nothing here knows a projection.
//!
//! A [`sources::Source`] knows one agent's files. The [`capture::Tailer`] reads them under a [`Policy`], which masks
//! secrets and leaves out excluded projects, and appends the rows to the [`log::Log`]. Rows are stored as the agent
//! wrote them, and become events only when read ([`sources::events`]), so a better parser improves old history.

pub mod capture;
pub mod files;
pub mod log;
pub mod phrases;
mod policy;
pub mod redact;
pub mod repository;
pub mod shell;
pub mod sources;
pub mod speaker;
pub mod windows;

pub use policy::Policy;
