//! What a projection must provide.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Error, Result};
use backstory_ingest::log::{ErasedFrame, Reader};
use backstory_ingest::sources;
use backstory_schemas::event::Body;
use backstory_schemas::failure::{Failure, FailureKind};
use backstory_schemas::record::{Action, SELF};
use backstory_schemas::{Id, Time};

use crate::batch::Batch;

/// Raise it when a change to a source's parsing should reach old history. Every projection is then rebuilt.
pub const PARSER_VERSION: u32 = 2;

pub(crate) trait Projection: Send + Sync {
    fn store(&self) -> &dyn Store;

    /// Raise it when a change to this projection should reach old history. It alone is then rebuilt.
    fn version(&self) -> u32;

    /// SQL that deletes what came from erased rows, for the moments until the projection's replacement is ready. It
    /// can select from `erased_sessions(id, hash)` and `erased_actions(id, time)`.
    fn hiding(&self) -> &'static str;

    fn apply(&self, batch: Batch) -> Result<()>;

    /// Brings what it keeps in memory in line with a store that has been opened, created or hidden from.
    fn load(&self) -> Result<()> {
        Ok(())
    }

    /// A hash of the settings that its contents depend on.
    fn settings(&self) -> u64 {
        0
    }

    /// Lets go of memory that can be had again.
    fn release(&self) {
        self.store().release();
    }
}

/// Where a projection keeps its data and its cursor: a folder of its own.
pub(crate) trait Store: Sync {
    /// Returns whether what is stored was made under `stamp`.
    fn open(&self, stamp: &str) -> Result<bool>;
    /// Starts empty, in a folder that does not exist yet.
    fn create(&self, stamp: &str) -> Result<()>;
    /// The offset of the first frame that it has not applied.
    fn cursor(&self) -> u64;
    /// Reads everything, to find damage.
    fn is_whole(&self) -> bool;
    /// Makes all that was applied visible to readers.
    fn flush(&self) -> Result<()>;
    /// Lets go of memory that can be had again.
    fn release(&self);

    /// Runs a projection's [`Projection::hiding`].
    fn hide(&self, _erased: &Erased, _sql: &str) -> Result<()> {
        Ok(())
    }

    /// Ends all writing, so that the folder can be deleted.
    fn close(&self) {
        self.release();
    }
}

/// What an erasure touched.
#[derive(Default)]
pub struct Erased {
    /// The sessions that lost rows of their transcript. All that was derived from them is hidden.
    pub(crate) sessions: BTreeSet<String>,
    /// The id of each erased action, or of the item that it shared, and its time.
    pub(crate) actions: Vec<(Id, Time)>,
}

impl Erased {
    /// From a generation of the log that an erasure has replaced.
    pub fn of(replaced: &Reader) -> Self {
        let mut erased = Self::default();
        for ErasedFrame { frame, keys } in replaced.erased_frames() {
            if frame.origin.agent != SELF {
                erased.sessions.insert(frame.origin.session);
                continue;
            }
            let rows = frame.rows().filter(|row| keys.contains(&row.key));
            for event in rows.filter_map(|row| sources::events(&frame.origin, row).ok()).flat_map(|(events, _)| events)
            {
                let Body::Action(action) = &event.body else { continue };
                let id = if let Action::Shared(shared) = &**action { shared.id } else { event.id };
                erased.actions.push((id, event.time));
            }
        }
        erased
    }
}

/// The error of a store that cannot be read or written.
pub(crate) fn damaged(cause: impl Display) -> Error {
    Failure::new(FailureKind::Damaged, format!("{cause:#}"), "run `backstory rebuild`").into()
}

/// Libraries panic on damaged files.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(damaged("it panicked")))
}
