//! What the agents' current clients write, and what that costs.

mod codex;
mod cost;
mod cursor;
mod hooks;
mod projects;
mod silence;
