//! The questions that the CLI, hooks, MCP and the dashboard share. Nothing here writes to a store.
//!
//! [`Memory`] holds the log and the projections, and each module adds the methods for one kind of question.

mod conversation;
pub mod discover;
mod forget;
mod learnings;
mod projects;
pub mod recall;
mod search;
mod show;
mod tasks;
pub mod tools;
mod usage;
mod why;

use std::sync::Arc;

use backstory_ingest::Policy;
use backstory_ingest::log::Log;
use backstory_projector::learnings::Rules;
use backstory_projector::{Projections, vectors};
use backstory_schemas::config::Config;
use parking_lot::RwLock;

pub use learnings::check_triggers;

/// The configuration, checked and compiled.
pub struct Settings {
    pub config: Config,
    pub policy: Policy,
    pub rules: Rules,
    /// None if vectors are turned off.
    pub vectors: Option<vectors::Settings>,
    /// This machine's host name.
    pub machine: String,
}

pub struct Memory {
    pub log: Log,
    pub projections: Projections,
    settings: RwLock<Arc<Settings>>,
    recall: recall::Recall,
}

impl Memory {
    pub fn new(log: Log, projections: Projections, settings: Settings) -> Self {
        Self { log, projections, settings: Arc::new(settings).into(), recall: recall::Recall::default() }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read().clone()
    }

    pub fn configure(&self, settings: Settings) {
        *self.settings.write() = settings.into();
    }
}
