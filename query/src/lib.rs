//! The questions that the CLI, hooks, MCP and the dashboard share. Nothing here writes to a store.
//!
//! [`Memory`] holds readers of the log and of the projections, and each module adds the methods for one kind of question.

mod code_map;
mod conversation;
pub mod curation;
mod file_history;
mod forget;
mod git;
pub mod guards;
mod held;
mod learnings;
mod projects;
mod pull_request;
pub mod recall;
mod recap;
pub mod review;
mod search;
mod sessions;
mod show;
mod tasks;
mod texts;
pub mod tools;
mod traps;
mod triggers;
mod usage;
mod why;

use std::sync::Arc;

use backstory_ingest::Policy;
use backstory_ingest::log::Reader;
use backstory_projector::learnings::Rules;
use backstory_projector::usage::Prices;
use backstory_projector::{Projections, vectors};
use backstory_schemas::config::Config;

pub use triggers::check_triggers;
pub use why::split_target;

/// The configuration, checked and compiled.
pub struct Settings {
    pub config: Config,
    pub policy: Policy,
    pub rules: Arc<Rules>,
    pub prices: Prices,
    /// None if vectors are turned off.
    pub vectors: Option<vectors::Settings>,
    /// This machine's host name.
    pub machine: String,
}

/// One generation of the log, and the projections that were made from it. When either is replaced the service
/// publishes another `Memory`, so a question never sees a mixture or a part.
pub struct Memory {
    pub log: Reader,
    pub projections: Projections,
    settings: Arc<Settings>,
    recall: Arc<recall::Recall>,
    tree_lines: held::TreeLines,
}

impl Memory {
    pub fn new(log: Reader, projections: Projections, settings: Arc<Settings>) -> Self {
        Self { log, projections, settings, recall: Arc::default(), tree_lines: held::TreeLines::default() }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.clone()
    }

    pub fn with_settings(&self, settings: Arc<Settings>) -> Self {
        Self {
            log: self.log.clone(),
            projections: self.projections.clone(),
            settings,
            recall: self.recall.clone(),
            tree_lines: held::TreeLines::default(),
        }
    }
}
