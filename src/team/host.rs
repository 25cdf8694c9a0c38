//! What team sync needs of the service.

use std::sync::Arc;

use anyhow::Result;
use backstory_hooks::Home;
use backstory_ingest::log::{Erasure, Run};
use backstory_query::Memory;
use backstory_schemas::status::Problem;

pub trait Host: Sync {
    fn home(&self) -> &Home;
    fn memory(&self) -> Arc<Memory>;
    /// False once an erasure has replaced the log that `memory` reads, after which it hides more than was erased.
    fn is_current(&self, memory: &Memory) -> bool;
    /// Returns how many rows were new. Queries see them after [`Self::catch_up`].
    fn append(&self, runs: Vec<Run>) -> Result<usize>;
    /// Records which repository `directory` is in.
    fn locate(&self, directory: &str) -> Result<()>;
    /// Returns once queries see all that is in the log now.
    fn catch_up(&self) -> Result<()>;
    fn erase(&self, erasure: Erasure) -> Result<()>;
    /// Replaces the team's problems in `status`.
    fn report(&self, problems: Vec<Problem>);
    /// Has [`super::Team::sync_in_background`] called from now on.
    fn begin_syncing(&self);
}
