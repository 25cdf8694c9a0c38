//! The worker for what is due by the clock: rewriting the log, and giving back memory when idle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::worker::{Turn, Work};
use super::{Service, archive, platform};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Masking what is stored has every projection made again, so a burst of secrets gets one rewrite.
const MASK_AT_MOST_EVERY: Duration = Duration::from_secs(60);

pub struct Housekeeping {
    service: Arc<Service>,
    expired_at: Option<Instant>,
    masked_at: Option<Instant>,
}

impl Housekeeping {
    pub fn new(service: &Arc<Service>) -> Self {
        Self { service: service.clone(), expired_at: None, masked_at: None }
    }
}

impl Work for Housekeeping {
    type State = ();

    fn turn(&mut self) -> Turn {
        let service = &self.service;
        let (shared, config) = (&service.writer, &service.writer.settings().config);
        let is_due = self.expired_at.is_none_or(|at| at.elapsed().as_secs() >= config.capture.rescan_seconds);
        if is_due && service.projecting.state().is_whole {
            self.expired_at = Some(Instant::now());
            let erased = archive::finish_erasure(service).and_then(|()| archive::apply_retention(service));
            shared.health.report("retention", erased.err().map(|error| shared.write_problem(&error)));
        }
        let may_mask = self.masked_at.is_none_or(|at| at.elapsed() >= MASK_AT_MOST_EVERY);
        if may_mask && !service.projecting.state().is_far_behind && shared.log.holds_repeats() {
            self.masked_at = Some(Instant::now());
            let masked = archive::mask_repeats(service);
            shared.health.report("masking", masked.err().map(|error| shared.write_problem(&error)));
        }
        service.maps.follow_privacy_settings();
        if !service.embedding.is_busy() && shared.health.falls_idle(Duration::from_secs(config.service.idle_seconds)) {
            let compacted = archive::compact(service);
            shared.health.report("compaction", compacted.err().map(|error| shared.write_problem(&error)));
            shared.memory().release();
            service.projecting.send(|projecting| {
                projecting.release();
                platform::return_free_memory();
            });
        }
        Turn::done(LOOK_EVERY)
    }
}
