//! The service: the one process that opens the stores.
//!
//! [`server`] takes requests from the socket and [`dispatch`] answers them. Behind it a few threads each follow one
//! thing, and ring the next one's [`bell::Bell`]: [`capture`] the transcripts, [`projecting`] the log, [`embedding`]
//! the windows, and [`moments`] the live sessions. A request that needs their work done does it itself, through the
//! same functions, so that it can report what goes wrong.

mod archive;
mod bell;
mod capture;
mod curation;
mod dispatch;
mod embedding;
mod health;
mod llm;
mod maps;
mod moments;
pub mod platform;
mod projecting;
mod server;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use backstory_hooks::Home;
use backstory_ingest::log::{Log, Run};
use backstory_projector::Projections;
use backstory_query::Memory;
use backstory_schemas::Time;
use backstory_schemas::record::Action;

pub use self::capture::roots_here;
pub use self::server::run;

const IDLE_BYTES: usize = 40 << 20;

pub struct Service {
    pub home: Home,
    pub memory: Memory,
    pub health: health::Health,
    pub team: crate::team::Team,
    settings_file: settings::SettingsFile,
    capture: capture::Capture,
    projecting: projecting::Projecting,
    embedding: embedding::Embedding,
    moments: moments::Moments,
    llm: llm::Llm,
    maps: maps::Maps,
}

impl Service {
    fn open(home: &Home) -> Result<Arc<Self>> {
        let health = health::Health::default();
        let (settings_file, settings) = settings::SettingsFile::open(home, &health)?;
        let log = Log::open(&home.state.join("log"))?;
        let projections = Projections::new(&home.state.join("projections"));
        projections.open(&log.snapshot(), &settings.rules)?;
        let service = Arc::new(Self {
            capture: capture::Capture::new(home, &log)?,
            home: home.clone(),
            memory: Memory::new(log, projections, settings),
            health,
            settings_file,
            team: crate::team::Team::default(),
            projecting: projecting::Projecting::default(),
            embedding: embedding::Embedding::default(),
            moments: moments::Moments::default(),
            llm: llm::Llm::default(),
            maps: maps::Maps::default(),
        });
        service.spawn("capture", capture::follow)?;
        service.spawn("projecting", projecting::follow)?;
        service.spawn("embedding", embedding::follow)?;
        service.spawn("moments", moments::follow)?;
        service.spawn("llm", llm::follow)?;
        service.spawn("team", crate::team::follow)?;
        Ok(service)
    }

    /// Runs `work` for as long as the service lives. If it panics it begins again, since capture must not die unseen.
    fn spawn(self: &Arc<Self>, name: &'static str, work: fn(&Arc<Self>)) -> Result<()> {
        let service = self.clone();
        let keep_going = move || {
            while std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&service))).is_err() {
                service.health.note_crash(name, &service.home);
                std::thread::sleep(Duration::from_secs(10));
            }
        };
        std::thread::Builder::new().name(name.into()).spawn(keep_going).map(drop).context("cannot start a thread")
    }

    /// Appends rows, and returns how many were new once queries see them.
    pub fn append(&self, runs: Vec<Run>) -> Result<usize> {
        let added = self.memory.log.append(&self.memory.settings().policy, runs, &[])?;
        self.catch_up()?;
        Ok(added)
    }

    /// The row for something that happens now.
    pub fn action(&self, session: &str, cwd: &str, action: &Action) -> Result<Run> {
        Run::action(&self.memory.settings().policy, session, cwd, self.health.unique_now(), action)
    }

    /// The row that records which repository `directory` is in, if it is in one.
    pub fn location(&self, directory: &str) -> Result<Option<Run>> {
        let policy = &self.memory.settings().policy;
        policy.checkout(directory).map(|checkout| Run::located(policy, checkout)).transpose()
    }

    /// Whether it is idle, and holds memory that a process which has just started would not.
    fn rests_heavily(&self) -> bool {
        let is_heavy =
            || self.projecting.has_done_much() || platform::resident_bytes().is_some_and(|bytes| bytes > IDLE_BYTES);
        self.health.is_resting() && self.health.has_been_active() && !self.llm.is_working() && is_heavy()
    }

    /// Gives back memory once nothing has happened for a while.
    fn rest_if_idle(&self) {
        let idle_for = self.memory.settings().config.service.idle_seconds.saturating_mul(1000);
        if !self.embedding.is_busy() && self.health.falls_idle(Time::now(), idle_for as i64) {
            self.memory.release();
            platform::return_free_memory();
        }
    }
}
