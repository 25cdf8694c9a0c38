//! The code map: [`map`] follows a working tree, and [`scheme`] answers questions about it.
//!
//! Nothing here reads the log. The caller hands in the project's tasks and learnings as a [`scheme::History`].

pub mod map;
pub mod scheme;
