//! What the service does for [`crate::team`], and the worker that syncs in the background.

use std::sync::Arc;

use anyhow::Result;
use backstory_hooks::Home;
use backstory_ingest::log::{Erasure, Run};
use backstory_query::Memory;
use backstory_schemas::status::Problem;

use super::worker::{Turn, UNTIL_WOKEN, Work};
use super::{Service, archive};
use crate::team::Host;

impl Host for Service {
    fn home(&self) -> &Home {
        &self.writer.home
    }

    fn memory(&self) -> Arc<Memory> {
        self.writer.memory()
    }

    fn is_current(&self, memory: &Memory) -> bool {
        memory.log.generation() == self.writer.log.reader().generation()
    }

    fn append(&self, runs: Vec<Run>) -> Result<usize> {
        self.writer.append_without_waiting(runs)
    }

    fn locate(&self, directory: &str) -> Result<()> {
        self.writer.append(self.writer.location(directory)?.into_iter().collect()).map(drop)
    }

    fn catch_up(&self) -> Result<()> {
        self.projecting.catch_up()
    }

    fn erase(&self, erasure: Erasure) -> Result<()> {
        archive::erase(self, erasure).map(drop)
    }

    fn report(&self, problems: Vec<Problem>) {
        self.writer.health.report("team", problems);
    }

    fn begin_syncing(&self) {
        self.syncing.wake();
    }
}

pub struct Syncing(pub Arc<Service>);

impl Work for Syncing {
    type State = ();

    fn turn(&mut self) -> Turn {
        Turn::done(self.0.team.sync_in_background(&*self.0).unwrap_or(UNTIL_WOKEN))
    }
}
