//! Keeping the projections up with the log.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::bell::Bell;
use super::{Service, platform};

/// During long work, search sees what has been indexed at least this often.
const FLUSH_EVERY: Duration = Duration::from_secs(2);
/// A question that finds the service just started waits this long for it to catch up, and is then answered anyway.
const FIRST_ROUND: Duration = Duration::from_secs(3);
const LARGE_JOB_BYTES: u64 = 2 << 20;
const RETRY: Duration = Duration::from_secs(2);

pub struct Projecting {
    pub bell: Bell,
    /// The offset up to which queries and hooks see the log.
    pub visible: AtomicU64,
    /// How many bytes of the log this process has applied.
    applied: AtomicU64,
    /// When the projections were last flushed. Held by whoever takes a step.
    pub turn: Mutex<Instant>,
    /// Until when questions wait for the first round; none once it is done.
    first_round: Mutex<Option<Instant>>,
    first_round_done: Condvar,
}

impl Default for Projecting {
    fn default() -> Self {
        let first_round = Some(Instant::now() + FIRST_ROUND).into();
        Self {
            bell: Bell::default(),
            visible: 0.into(),
            applied: 0.into(),
            turn: Instant::now().into(),
            first_round,
            first_round_done: Condvar::new(),
        }
    }
}

impl Projecting {
    pub fn has_done_much(&self) -> bool {
        self.applied.load(Ordering::Relaxed) > LARGE_JOB_BYTES
    }
}

impl Service {
    /// Applies some of the log. Returns whether the projections have reached its end, and whether readers see that.
    fn project(&self, must_flush: bool) -> Result<(bool, bool)> {
        let mut flushed_at = self.projecting.turn.lock();
        let Self { memory, .. } = self;
        let (start, head) = (memory.projections.cursor(), memory.log.snapshot().head);
        let more_coming = !must_flush && self.capture.more_coming.load(Ordering::Acquire);
        let flushed = memory.projections.step(
            &memory.log,
            &memory.settings().rules,
            flushed_at.elapsed() > FLUSH_EVERY,
            more_coming,
        )?;
        if memory.projections.cursor() > start {
            self.projecting.applied.fetch_add(memory.projections.cursor() - start, Ordering::Relaxed);
            self.health.note_activity();
        }
        if flushed {
            // During long work, the holes that batches leave would otherwise add up to more than what is in use.
            if more_coming || memory.projections.cursor() < head {
                platform::return_free_memory();
            }
            *flushed_at = Instant::now();
            memory.refresh()?;
            self.projecting.visible.store(memory.projections.cursor(), Ordering::Release);
            self.embedding.bell.ring();
        }
        let reached = memory.projections.cursor() >= head;
        MutexGuard::unlock_fair(flushed_at);
        Ok((reached, flushed))
    }

    /// Returns once queries see all that is in the log now.
    pub fn catch_up(&self) -> Result<()> {
        let (start, mut healed) = (self.memory.log.snapshot(), false);
        loop {
            match self.project(true) {
                Ok((true, true)) => return Ok(()),
                // Rows that arrive meanwhile are not waited for.
                Ok((_, true))
                    if self.memory.log.snapshot().generation() == start.generation()
                        && self.memory.projections.cursor() >= start.head =>
                {
                    return Ok(());
                }
                Ok(_) => {}
                Err(error) if healed || platform::is_disk_full(&self.home.state) => return Err(error),
                Err(_) => healed = self.reset_damaged().map(|_| true)?,
            }
        }
    }

    fn reset_damaged(&self) -> Result<bool> {
        let _turn = self.projecting.turn.lock();
        self.memory.projections.open(&self.memory.log.snapshot(), &self.memory.settings().rules)?;
        self.memory.projections.heal()
    }

    /// Rebuilds the projections that are damaged, and returns whether any was.
    pub(super) fn heal(&self) -> Result<bool> {
        let damaged = self.reset_damaged()?;
        if damaged {
            self.catch_up()?;
            self.memory.forget_ready();
        }
        Ok(damaged)
    }

    pub(super) fn rebuild(&self, projection: Option<&str>) -> Result<()> {
        self.catch_up()?;
        // What a damaged log has lost may still be in the transcripts.
        if self.memory.log.snapshot().damaged_bytes() > 0 {
            self.memory.log.forget_catalog();
            self.capture.tailer.lock().start_over();
            self.capture_now()?;
        }
        let turn = self.projecting.turn.lock();
        self.memory.projections.reset(projection)?;
        drop(turn);
        self.catch_up().inspect(|()| self.memory.forget_ready())
    }

    pub(super) fn wait_for_first_round(&self) {
        let mut until = self.projecting.first_round.lock();
        if let Some(deadline) = *until {
            self.projecting.first_round_done.wait_while_until(&mut until, |until| until.is_some(), deadline);
        }
    }
}

pub fn follow(service: &Arc<Service>) {
    let mut round = service.heal().map(|_| (false, false));
    loop {
        let pause = match &round {
            Ok((false, _)) => Duration::ZERO,
            Ok((true, false)) => FLUSH_EVERY,
            Ok((true, true)) => Bell::NEVER,
            Err(_) => RETRY,
        };
        service.health.report("projections", round.as_ref().err().map(|error| service.write_problem(error)));
        service.projecting.bell.wait(pause);
        let captured = !service.capture.more_coming.load(Ordering::Acquire);
        round = service.project(false).or_else(|_| service.catch_up().map(|()| (true, true)));
        if captured && matches!(round, Ok((true, true))) && service.projecting.first_round.lock().take().is_some() {
            service.projecting.first_round_done.notify_all();
            round = service.finish_erasure().and(round);
        }
    }
}
