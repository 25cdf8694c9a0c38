//! What the agents' current clients write, and what that costs.

mod codex;
mod cost;
mod hooks;
mod projects;
mod silence;
