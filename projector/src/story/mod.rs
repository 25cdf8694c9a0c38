//! A session in brief: its events in time order, each cut down to what tasks and learnings are made from.
//!
//! When a session grows, whatever rests on its last few turns is derived again, and the rest is settled. That is what
//! lets a later turn change a task's status, and a subagent's file arrive before or after its parent's.

mod cache;
pub mod change;
pub mod errors;
pub mod ledger;
pub mod prose;
pub mod quotes;
pub mod red_tests;
#[cfg(test)]
pub(crate) mod script;
mod session;
pub mod standing;
mod step;
pub mod tree;
mod turn;

pub(crate) use self::cache::Stories;
pub use self::session::{Story, Summarized};
pub use self::step::{Act, CallResult, Run, Step, StepKind};
pub use self::turn::Turn;
