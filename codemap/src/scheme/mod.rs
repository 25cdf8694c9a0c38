//! Questions to the code map, in Scheme, and the descriptions that tell an agent what to ask.
//!
//! A [`World`] is a map together with the [`History`] that the log adds to it. An expression comes from a model, so it
//! is evaluated in a [`Sandbox`]: a child process, which runs [`serve`] with an interpreter that holds only the
//! functions on an allow-list.

mod child;
mod description;
mod history;
mod interpreter;
mod natives;
mod output;
mod relations;
mod sandbox;
mod screen;
mod summary;
mod world;

pub use child::{Confinement, serve};
pub use description::{PLAIN_DESCRIPTION, describe};
pub use history::History;
pub use output::export;
pub use sandbox::Sandbox;
pub use summary::Summary;
pub use world::World;

#[cfg(test)]
mod tests;
