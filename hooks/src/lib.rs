//! What runs inside an agent's session, and what puts it there. Nothing here loads a model, or opens any store but
//! the guards' small file.
//!
//! [`hook::run`] turns an agent's payload into a moment and asks the service through the [`Client`], which the other
//! front ends use as well. [`install`] registers it with each agent.

mod client;
pub mod guards;
mod home;
pub mod hook;
pub mod install;
mod payload;

pub use client::Client;
pub use home::{Home, build_of, service_binary};
