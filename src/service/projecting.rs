//! The worker that keeps the projections up with the log, and publishes them anew when they have been replaced.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use backstory_ingest::log::Snapshot;
use backstory_projector::{Erased, Projector};
use backstory_schemas::status::Problem;

use super::capture::Capture;
use super::shared::Shared;
use super::worker::{Turn, UNTIL_WOKEN, Work, Worker};
use super::{guards, platform};

/// During long work, search sees what has been indexed at least this often.
const FLUSH_EVERY: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(2);
/// Stores that were found on disk are checked for damage one at a time, each after this much quiet.
const QUIET_BEFORE_A_CHECK: Duration = Duration::from_millis(500);
/// Work on more of the log than this is not waited for by hooks, or by questions that do not need it.
const BRIEF_BYTES: u64 = 1 << 20;

#[derive(Clone, Default, PartialEq)]
pub struct Projected {
    /// The offset up to which queries and hooks see the published generation of the log.
    pub visible: u64,
    /// How many bytes of the log this process has applied.
    pub applied: u64,
    /// Whether a first index, a rebuild or other long work is under way.
    pub is_far_behind: bool,
    /// Whether readers have come to see all that was on disk when the service started.
    pub is_whole: bool,
}

pub struct Projecting {
    shared: Arc<Shared>,
    capture: Worker<Capture>,
    projector: Projector,
    flushed_at: Instant,
    /// When the last round ended.
    quiet_since: Instant,
    may_be_unchecked: bool,
    /// The log as it was when someone last began to wait for this round.
    awaited: Option<Snapshot>,
    /// Whether the last step failed, and left the stores to be opened again.
    has_failed: bool,
    /// Whether they have been, in this round.
    has_recovered: bool,
    projected: Projected,
}

impl Projecting {
    pub fn new(shared: &Arc<Shared>, capture: &Worker<Capture>, projector: Projector) -> Self {
        Self {
            shared: shared.clone(),
            capture: capture.clone(),
            projector,
            flushed_at: Instant::now(),
            quiet_since: Instant::now(),
            may_be_unchecked: true,
            awaited: None,
            has_failed: false,
            has_recovered: false,
            projected: Projected { is_far_behind: true, ..Projected::default() },
        }
    }

    pub fn release(&mut self) {
        self.projector.release();
    }

    fn await_the_log(&mut self) {
        self.awaited = Some(self.shared.log.snapshot());
    }

    /// Begins to replace what no longer fits the log or the settings. What was erased is hidden first.
    fn follow_changes(&mut self) -> Result<()> {
        let (log, published) = (self.shared.log.reader(), self.shared.memory());
        if log.generation() != self.projector.log().generation() {
            self.projector.hide(&Erased::of(&published.log));
            self.shared.publish(&published.log, &published.projections);
        }
        self.projector.follow(log, &published.settings().rules)
    }

    /// Applies some of the log.
    fn step(&mut self) -> Result<Step> {
        self.follow_changes()?;
        if self.has_failed {
            self.projector.recover()?;
            if !platform::is_disk_full(&self.shared.home.state) {
                self.projector.heal()?;
            }
        }
        let is_capturing = self.capture.state().more_coming;
        let (start, log) = (self.projector.projections().cursor(), self.projector.log().snapshot());
        let more_coming = is_capturing && self.awaited.is_none() && !self.projector.is_replacing();
        let is_flush_due = self.flushed_at.elapsed() > FLUSH_EVERY && !self.projector.is_replacing();
        let flushed = self.projector.step(is_flush_due, more_coming)?;
        let cursor = self.projector.projections().cursor();
        if cursor > start {
            self.projected.applied += cursor - start;
            self.shared.health.note_activity();
        }
        self.projected.is_far_behind = is_capturing || cursor + BRIEF_BYTES < log.head;
        if !flushed {
            return Ok(if cursor < log.head { Step::Behind } else { Step::Unflushed });
        }
        self.show(cursor)?;
        // Rows that arrive while someone waits are not waited for.
        let awaited = self.awaited.as_ref().filter(|awaited| awaited.generation() == log.generation());
        self.projected.is_whole |= cursor >= log.head && !is_capturing;
        if cursor < awaited.unwrap_or(&log).head {
            return Ok(Step::Behind);
        }
        guards::write(&self.shared.home, &self.shared.memory())?;
        Ok(Step::Reached)
    }

    /// Lets queries and hooks see what has been flushed.
    fn show(&mut self, cursor: u64) -> Result<()> {
        if self.projector.is_replacing() {
            self.shared.publish(self.projector.log(), self.projector.projections());
            self.projector.remove_replaced()?;
        }
        if self.projected.is_far_behind {
            // During long work, the holes that batches leave would otherwise add up to more than what is in use.
            platform::return_free_memory();
        }
        self.shared.memory().refresh()?;
        (self.flushed_at, self.projected.visible) = (Instant::now(), cursor);
        let problem = |(name, sessions): (&str, Vec<&str>)| {
            let what = format!("a bug left the projection {name} without the sessions {}", sessions.join(", "));
            Problem::new(what, format!("report the end of {}", self.shared.home.log_file().display()))
        };
        self.shared.health.report("derivation", self.projector.failures().map(problem));
        Ok(())
    }

    fn check_a_store_if_quiet(&mut self) -> Result<()> {
        let is_quiet = self.awaited.is_none() && self.quiet_since.elapsed() >= QUIET_BEFORE_A_CHECK;
        if self.may_be_unchecked && self.projected.is_whole && is_quiet {
            self.may_be_unchecked = self.projector.check_next()?;
        }
        Ok(())
    }
}

enum Step {
    Behind,
    /// At the end of the log, but more is coming, so readers do not see it yet.
    Unflushed,
    Reached,
}

impl Work for Projecting {
    type State = Projected;

    fn turn(&mut self) -> Turn {
        let stepped = self.check_a_store_if_quiet().and_then(|()| self.step());
        self.has_failed = stepped.is_err();
        let pause = match &stepped {
            Ok(Step::Behind) => return Turn::AT_ONCE,
            Ok(Step::Unflushed) => return Turn::Continue { pause: FLUSH_EVERY },
            Ok(Step::Reached) if self.may_be_unchecked => QUIET_BEFORE_A_CHECK,
            Ok(Step::Reached) => UNTIL_WOKEN,
            Err(_) if !std::mem::replace(&mut self.has_recovered, true) => return Turn::AT_ONCE,
            Err(_) => RETRY,
        };
        (self.awaited, self.has_recovered, self.quiet_since) = (None, false, Instant::now());
        let is_behind = self.shared.log.snapshot().head > self.projected.visible && stepped.is_ok();
        let result = self.shared.report_writing("projections", stepped.map(drop), std::convert::identity);
        Turn::Finished { result, pause: if is_behind { Duration::ZERO } else { pause } }
    }

    fn state(&self) -> Projected {
        self.projected.clone()
    }
}

impl Worker<Projecting> {
    /// Runs `begin` on the projector, and returns once queries see all that is in the log now.
    fn catch_up_after(&self, begin: impl FnOnce(&mut Projector) -> Result<()> + Send + 'static) -> Result<()> {
        self.round(|projecting| {
            begin(&mut projecting.projector)?;
            projecting.await_the_log();
            Ok(())
        })
    }

    /// Returns once queries see all that is in the log now.
    pub fn catch_up(&self) -> Result<()> {
        self.catch_up_after(|_| Ok(()))
    }

    /// As [`Self::catch_up`], from stores that are known to be whole.
    pub fn catch_up_checked(&self) -> Result<()> {
        self.catch_up_after(|projector| {
            while projector.check_next()? {}
            Ok(())
        })
    }

    /// Replaces the projections that are damaged.
    pub fn heal(&self) -> Result<()> {
        self.catch_up_after(Projector::heal)
    }

    pub fn rebuild(&self, projection: Option<String>) -> Result<()> {
        self.catch_up_after(move |projector| projector.rebuild(projection.as_deref()))
    }

    /// Waits, until `deadline` at most, for queries to see the log up to `head`. Long work is not waited for.
    pub fn catch_up_briefly(&self, head: u64, deadline: Instant) {
        if self.state().visible < head {
            self.brief_round(deadline, |projected| projected.is_far_behind, Projecting::await_the_log);
        }
    }
}
