//! Erasing, importing and expiring.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use backstory_ingest::files;
use backstory_ingest::log::{Erasure, Log};
use backstory_schemas::Time;
use backstory_schemas::status::{Forget, Forgotten, Imported, Selection};
use parking_lot::Mutex;

use super::{Service, settings};

impl Service {
    pub(super) fn forget(&self, forget: &Forget) -> Result<Forgotten> {
        // What is still on its way into the log must go too.
        self.record_moments();
        self.capture_now()?;
        let (erasure, mut report) = self.memory.plan_forgetting(&forget.selection)?;
        if forget.erase && !erasure.is_empty() {
            self.erase(erasure)?;
            crate::team::after_forgetting(self);
            report.erased = true;
        }
        Ok(report)
    }

    /// It is there from before the log is rewritten until the cached vectors have followed.
    fn erasure_marker(&self) -> PathBuf {
        self.home.state.join("erasure-unfinished")
    }

    /// Rewrites the log without the rows, and makes every projection again in fresh files.
    pub fn erase(&self, erasure: Erasure) -> Result<usize> {
        let (mut tailer, turn) = (self.capture.tailer.lock(), self.projecting.turn.lock());
        files::write_atomically(&self.erasure_marker(), b"")?;
        let removed = tailer.erase(&self.memory.log, erasure)?;
        self.memory.projections.open(&self.memory.log.snapshot(), &self.memory.settings().rules)?;
        self.memory.start_afresh();
        self.forget_capture_head();
        super::maps::forget(self);
        drop((tailer, turn));
        self.catch_up()?;
        self.finish_erasure()?;
        Ok(removed)
    }

    /// The projections must have caught up, since they tell which vectors stay.
    pub(super) fn finish_erasure(&self) -> Result<()> {
        let _turn = self.projecting.turn.lock();
        if self.erasure_marker().exists() {
            self.memory
                .projections
                .vectors
                .purge(&settings::vector_cache(&self.home, &self.memory.settings().config))?;
            self.memory.start_afresh();
            self.embedding.start_over();
            std::fs::remove_file(self.erasure_marker())?;
        }
        Ok(())
    }

    pub(super) fn import(&self, path: &str) -> Result<Imported> {
        let mut file = File::open(path).with_context(|| format!("cannot open {path}"))?;
        let (log, policy) = (&self.memory.log, &self.memory.settings().policy);
        let erasure = Log::read_tombstones(&mut file).with_context(|| format!("cannot import {path}"))?;
        let mut erased = 0;
        if !erasure.is_empty() && log.snapshot().scan(0).any(|frame| !erasure.takes(&frame).is_empty()) {
            erased = self.erase(erasure)?;
        } else if !erasure.is_empty() {
            log.add_tombstones(policy, &erasure)?;
        }
        let imported = log.import(policy, &file)?;
        self.catch_up()?;
        Ok(Imported { erased, ..imported })
    }

    /// Erases what is past the retention period. That rewrites the log, so the limit moves only once a day.
    pub(super) fn apply_retention(&self) -> Result<()> {
        static APPLIED: Mutex<Option<(Time, Time)>> = Mutex::new(None);
        let days = i64::from(self.memory.settings().config.capture.retention_days);
        let limit = Time((Time::now().0 / Time::DAY - days) * Time::DAY);
        let oldest = (days > 0)
            .then(|| self.memory.projections.sessions.all().iter().map(|session| session.started).min())
            .flatten();
        if let Some(oldest) = oldest.filter(|oldest| *oldest < limit && *APPLIED.lock() != Some((limit, *oldest))) {
            self.forget(&Forget { selection: Selection::Before(limit), erase: true })?;
            *APPLIED.lock() = Some((limit, oldest));
        }
        Ok(())
    }
}
