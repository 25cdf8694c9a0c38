//! A stretch of the log, parsed once for all projections.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use backstory_schemas::event::{Body, Event};
use backstory_schemas::record::{Action, Origin};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::frame::{Address, ReadFrame};
use crate::story::Story;

#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub frames: &'a [ReadFrame],
    /// The offset after the last frame: the projection's next cursor.
    pub end: u64,
    /// The whole story so far of each session that the frames add to.
    pub stories: &'a [Arc<Story>],
    /// The sessions on which this projection's derivation has panicked. `status` names them.
    pub failed: &'a Mutex<BTreeSet<String>>,
}

impl<'a> Batch<'a> {
    /// What `derive` makes of each story, by session. One that it fails on costs only itself.
    pub fn derived<T: Send>(self, derive: impl Fn(&Story) -> Vec<T> + Sync) -> Vec<(&'a String, Vec<T>)> {
        let guarded = |story: &Story| {
            let derived = catch_unwind(AssertUnwindSafe(|| derive(story)));
            match derived {
                Ok(_) => self.failed.lock().remove(&story.session),
                Err(_) => self.failed.lock().insert(story.session.clone()),
            };
            derived.unwrap_or_default()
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
