//! A stretch of the log, parsed once for all projections.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use backstory_ingest::log::Frame;
use backstory_ingest::sources;
use backstory_schemas::event::{Body, Event};
use backstory_schemas::record::{Action, Origin};
use rayon::prelude::*;

use crate::learnings::Rules;
use crate::story::Story;

/// Where a row is in the current generation of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(pub u64);

impl Address {
    fn new(frame: u64, row: usize) -> Self {
        Self(frame << 16 | row as u64)
    }

    pub fn frame(self) -> u64 {
        self.0 >> 16
    }

    pub fn row(self) -> usize {
        (self.0 & 0xffff) as usize
    }
}

pub struct ReadFrame {
    pub offset: u64,
    pub origin: Origin,
    pub events: Vec<(Address, Event)>,
    /// The types of the rows that this release does not know.
    pub unknown: Vec<String>,
    /// How many rows have the wrong shape.
    pub unreadable: u64,
}

impl From<Frame> for ReadFrame {
    fn from(frame: Frame) -> Self {
        let (mut events, mut unknown, mut unreadable) = (Vec::new(), Vec::new(), 0);
        for (index, row) in frame.rows().enumerate() {
            match catch_unwind(|| sources::events(&frame.origin, row).ok()) {
                Ok(Some((read, unknown_type))) => {
                    events.extend(read.into_iter().map(|event| (Address::new(frame.offset, index), event)));
                    unknown.extend(unknown_type);
                }
                _ => unreadable += 1,
            }
        }
        Self { offset: frame.offset, origin: frame.origin, events, unknown, unreadable }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub frames: &'a [ReadFrame],
    /// The offset after the last frame: the projection's next cursor.
    pub end: u64,
    /// The whole story so far of each session that the frames add to.
    pub stories: &'a [Arc<Story>],
    pub rules: &'a Rules,
}

impl<'a> Batch<'a> {
    /// What `derive` makes of each story, by session. One that it fails on costs only itself.
    pub fn derived<T: Send>(self, derive: impl Fn(&Story) -> Vec<T> + Sync) -> Vec<(&'a String, Vec<T>)> {
        let guarded = |story: &Story| {
            catch_unwind(AssertUnwindSafe(|| derive(story))).unwrap_or_else(|_| {
                tracing::error!("nothing can be derived from the session {}", story.session);
                Vec::new()
            })
        };
        self.stories.par_iter().map(|story| (&story.session, guarded(story))).collect()
    }

    pub fn events(self) -> impl Iterator<Item = (&'a Origin, Address, &'a Event)> {
        self.frames
            .iter()
            .flat_map(|frame| frame.events.iter().map(|(address, event)| (&frame.origin, *address, event)))
    }

    pub fn actions(self) -> impl Iterator<Item = (&'a Origin, &'a Event, &'a Action)> {
        self.events().filter_map(|(origin, _, event)| match &event.body {
            Body::Action(action) => Some((origin, event, &**action)),
            _ => None,
        })
    }
}
