//! Appending to the log on behalf of a request or a job.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::log::Run;
use backstory_schemas::Time;
use backstory_schemas::record::Action;
use parking_lot::Mutex;

use super::projecting::Projecting;
use super::shared::Shared;
use super::worker::Worker;

#[derive(Clone)]
pub struct Writer {
    shared: Arc<Shared>,
    projecting: Worker<Projecting>,
    last_action: Arc<Mutex<Time>>,
}

impl Deref for Writer {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Writer {
    pub fn new(shared: &Arc<Shared>, projecting: &Worker<Projecting>) -> Self {
        Self { shared: shared.clone(), projecting: projecting.clone(), last_action: Arc::default() }
    }

    /// Appends rows, and returns how many were new once queries see them.
    pub fn append(&self, runs: Vec<Run>) -> Result<usize> {
        let added = self.log.append(&self.settings().policy, runs, &[])?;
        self.projecting.catch_up()?;
        Ok(added)
    }

    /// Appends rows that queries need not see at once, and returns how many were new.
    pub fn append_without_waiting(&self, runs: Vec<Run>) -> Result<usize> {
        let added = self.log.append(&self.settings().policy, runs, &[])?;
        if added > 0 {
            self.projecting.wake();
        }
        Ok(added)
    }

    /// The row for something that happens now. Its time is later than any before, since it puts actions in order.
    pub fn action(&self, session: &str, cwd: &str, action: &Action) -> Result<Run> {
        let mut last = self.last_action.lock();
        *last = Time::now().max(last.plus(1));
        Run::action(&self.settings().policy, session, cwd, *last, action)
    }

    /// The row that records which repository `directory` is in, if it is in one.
    pub fn location(&self, directory: &str) -> Result<Option<Run>> {
        let policy = &self.settings().policy;
        policy.checkout(directory).map(|checkout| Run::located(policy, checkout)).transpose()
    }
}
