//! The service: the one process that opens the stores.
//!
//! [`server`] takes requests from the socket, and [`dispatch`] answers them: a question from the published `Memory`, a
//! change through the [`Writer`]. Behind them each [`Worker`] owns one thing and publishes how far it has come:
//!
//! ```text
//! capture ─▶ projecting ─▶ embedding        recording, approving, llm, syncing, housekeeping
//!    └─────▶ listening                      (these write to the log, or ask those on the left to)
//! ```
//! A worker waits only for workers that stand before it in [`Service::open`], so none can wait for itself.

mod approving;
mod archive;
mod capture;
mod curation;
mod dispatch;
mod embedding;
mod guards;
mod health;
mod hooks_heard;
mod housekeeping;
mod llm;
mod maps;
mod moments;
pub mod platform;
mod projecting;
mod recording;
mod review;
mod roots;
mod server;
mod settings;
mod shared;
mod status;
mod team_sync;
mod upgrade;
mod watch;
mod worker;
mod writer;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use backstory_hooks::Home;
use backstory_query::Memory;

use self::approving::Approving;
use self::capture::Capture;
use self::embedding::Embedding;
use self::housekeeping::Housekeeping;
use self::llm::Llm;
use self::moments::Listening;
use self::projecting::Projecting;
use self::recording::Recording;
pub use self::roots::roots_here;
pub use self::server::run;
use self::shared::Shared;
use self::team_sync::Syncing;
use self::worker::Worker;
use self::writer::Writer;
use crate::team::Team;

/// An idle service that holds more than this, or has applied more of the log than that, starts afresh.
const IDLE_BYTES: usize = 40 << 20;
const LARGE_JOB_BYTES: u64 = 2 << 20;

/// Handles on the workers, for requests to use.
pub struct Service {
    started: Instant,
    writer: Writer,
    capture: Worker<Capture>,
    projecting: Worker<Projecting>,
    embedding: Worker<Embedding>,
    listening: Worker<Listening>,
    recording: Worker<Recording>,
    approving: Worker<Approving>,
    llm: Worker<Llm>,
    syncing: Worker<Syncing>,
    archive: archive::Archive,
    maps: maps::Maps,
    team: Team,
}

impl Service {
    fn open(home: &Home) -> Result<Arc<Self>> {
        let (shared, projector) = Shared::open(home)?;
        let health = &shared.health;

        let (capture, thread) = Worker::new("capture", health);
        capture.wake_on(&shared.published);
        thread.start(Capture::new(&shared, capture.clone())?)?;

        let (projecting, thread) = Worker::new("projecting", health);
        projecting.wake_on(&shared.published);
        projecting.wake_on(&capture.progress);
        thread.start(Projecting::new(&shared, &capture, projector))?;
        let writer = Writer::new(&shared, &projecting);

        let (embedding, thread) = Worker::new("embedding", health);
        embedding.wake_on(&shared.published);
        embedding.wake_on(&projecting.progress);
        thread.start(Embedding::new(&shared, &projecting))?;

        let (listening, thread) = Worker::new("listening", health);
        listening.wake_on(&capture.progress);
        thread.start(Listening(shared.clone()))?;

        let (recording, thread) = Worker::new("recording", health);
        thread.start(Recording::new(&writer, &capture))?;

        let (approving, thread) = Worker::new("approving", health);
        approving.wake_on(&projecting.progress);
        thread.start(Approving { writer: writer.clone(), projecting: projecting.clone() })?;

        let (llm, thread) = Worker::new("llm", health);
        llm.wake_on(&shared.published);
        thread.start(Llm(writer.clone()))?;

        let (syncing, thread) = Worker::new("team", health);
        let service = Arc::new(Self {
            started: Instant::now(),
            writer,
            capture,
            projecting,
            embedding,
            listening,
            recording,
            approving,
            llm,
            syncing,
            archive: archive::Archive::default(),
            maps: maps::Maps::new(&shared),
            team: Team::default(),
        });
        thread.start(Syncing(service.clone()))?;
        Worker::new("housekeeping", health).1.start(Housekeeping::new(&service))?;
        Ok(service)
    }

    fn memory(&self) -> Arc<Memory> {
        self.writer.memory()
    }

    /// Whether it is idle, and holds memory that a process which has just started would not.
    fn rests_heavily(&self) -> bool {
        let is_heavy = || {
            self.projecting.state().applied > LARGE_JOB_BYTES
                || platform::resident_bytes().is_some_and(|bytes| bytes > IDLE_BYTES)
        };
        self.writer.health.is_resting_after_work() && !self.llm.is_busy() && !self.projecting.is_busy() && is_heavy()
    }
}
