//! What every worker and request has: the log, the settings, and the `Memory` that questions are put to.

use std::sync::Arc;

use anyhow::{Error, Result};
use backstory_hooks::Home;
use backstory_ingest::log::{Log, Reader};
use backstory_projector::{Projections, Projector};
use backstory_query::{Memory, Settings};
use backstory_schemas::failure::{Failure, FailureKind};
use backstory_schemas::status::Problem;
use parking_lot::Mutex;

use super::health::Health;
use super::platform;
use super::settings::SettingsFile;
use super::upgrade::upgrade;
use super::watch::Watch;

pub struct Shared {
    pub home: Home,
    pub log: Log,
    pub health: Arc<Health>,
    /// Replaced when the settings change, and when projections are.
    pub published: Watch<Arc<Memory>>,
    settings_file: Mutex<SettingsFile>,
}

impl Shared {
    /// Also returns the projections' writer, which is not shared.
    pub fn open(home: &Home) -> Result<(Arc<Self>, Projector)> {
        let health = Arc::new(Health::new(home.log_file()));
        let (settings_file, settings) = SettingsFile::open(home, &health)?;
        let log = Log::open(&home.state.join("log"))?;
        upgrade(home, &log, &settings.policy)?;
        let projector = Projector::open(&home.state.join("projections"), log.reader(), settings.rules.clone())?;
        let memory = Memory::new(log.reader(), projector.projections().clone(), settings.into());
        let published = Watch::new(memory.into());
        Ok((Self { home: home.clone(), log, health, published, settings_file: settings_file.into() }.into(), projector))
    }

    pub fn memory(&self) -> Arc<Memory> {
        self.published.get()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.memory().settings()
    }

    /// Takes up `config.toml` if it has changed.
    pub fn reload_settings(&self) {
        let mut file = self.settings_file.lock();
        if let Some(settings) = file.read_if_changed(&self.home, &self.health) {
            self.published.update(|memory| {
                *memory = memory.with_settings(settings.into()).into();
                true
            });
        }
    }

    /// From now on, questions are put to these.
    pub fn publish(&self, log: &Reader, projections: &Projections) {
        let next = Memory::new(log.clone(), projections.clone(), self.settings());
        if let Err(error) = next.warm_like(&self.memory()) {
            tracing::warn!("cannot prepare the projects in use: {error:#}");
        }
        self.published.update(|memory| {
            *memory = next.with_settings(memory.settings()).into();
            true
        });
    }

    /// What a worker's failure to write means for the user.
    pub fn write_problem(&self, error: &Error) -> Problem {
        let state = self.home.state.display();
        if platform::is_disk_full(&self.home.state) {
            return Problem::new(
                format!("the disk that holds {state} is full"),
                "free some space; work resumes by itself",
            );
        }
        Problem::new(Failure::of(&**error).cause, format!("check that {state} can be written; work resumes by itself"))
    }

    /// Shows in `status` how `part` fared, and gives the same words to whoever waits for it.
    pub fn report_writing(&self, part: &'static str, result: Result<()>, mark: fn(Problem) -> Problem) -> Result<()> {
        let problem = result.err().map(|error| mark(self.write_problem(&error)));
        self.health.report(part, problem.clone());
        problem.map_or(Ok(()), |problem| Err(Failure::new(FailureKind::Unavailable, problem.what, problem.mend).into()))
    }
}
