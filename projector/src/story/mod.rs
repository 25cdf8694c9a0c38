//! A session in brief: its events in time order, each cut down to what tasks and learnings are made from.
//!
//! Whenever a session grows, its tasks and learnings are derived again from its whole story. That is what lets a
//! later turn change a task's status, and subagents' files arrive before or after their parent's.

pub mod errors;
pub mod notes;
pub mod prose;
#[cfg(test)]
pub(crate) mod script;
mod step;

use std::sync::Arc;

use backstory_schemas::record::SELF;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use self::step::{Act, Step, StepKind, is_commit, is_push};
use crate::frame::ReadFrame;

/// The stories of the latest sessions stay in memory up to this many steps. Others are read again when they grow.
const CACHED_STEPS: usize = 30_000;

#[derive(Clone, Default)]
pub struct Story {
    pub session: String,
    pub agent: String,
    pub steps: Vec<Step>,
}

impl Story {
    fn add(&mut self, part: Self) {
        if self.agent.is_empty() {
            self.agent = part.agent;
        }
        self.steps.extend(part.steps);
    }

    fn of_frame(frame: &ReadFrame) -> Self {
        let steps = frame.events.iter().filter_map(|(_, event)| Step::of(&frame.origin, event)).collect();
        let agent = Some(&frame.origin.agent).filter(|agent| *agent != SELF).cloned().unwrap_or_default();
        Self { session: frame.origin.session.clone(), agent, steps }
    }

    /// The result of each tool call, by [`StepKind::Call::call`].
    pub fn results(&self) -> FxHashMap<u64, &Step> {
        let call = |step: &Step| if let StepKind::Result { call, .. } = step.kind { Some(call) } else { None };
        self.steps.iter().filter_map(|step| Some((call(step)?, step))).collect()
    }
}

/// Least recently grown first.
#[derive(Default)]
pub(crate) struct Stories(Vec<Arc<Story>>);

impl Stories {
    /// The whole story of each session that `frames` add to. `earlier` reads a session's frames before an offset.
    pub fn extend<I>(&mut self, frames: &[ReadFrame], earlier: impl Fn(&str, u64) -> I) -> Vec<Arc<Story>>
    where
        I: IndexedParallelIterator<Item = Option<ReadFrame>>,
    {
        let parts: Vec<Story> = frames.par_iter().map(Story::of_frame).collect();
        let mut grown = FxHashMap::<String, Story>::default();
        for part in parts.into_iter().filter(|part| !part.steps.is_empty() && !part.session.is_empty()) {
            let story = grown.entry(part.session.clone()).or_insert_with(|| {
                let cached = self.0.iter().position(|story| story.session == part.session);
                cached.map(|at| Arc::unwrap_or_clone(self.0.remove(at))).unwrap_or_else(|| {
                    let mut story = Story { session: part.session.clone(), ..Story::default() };
                    let read =
                        earlier(&part.session, frames[0].offset).filter_map(|frame| Some(Story::of_frame(&frame?)));
                    read.collect::<Vec<_>>().into_iter().for_each(|part| story.add(part));
                    story
                })
            });
            story.add(part);
        }
        let in_order = |mut story: Story| {
            story.steps.sort_by_key(|step| (step.time, step.delegated));
            Arc::new(story)
        };
        let stories: Vec<Arc<Story>> = grown.into_values().map(in_order).collect();
        self.0.extend(stories.iter().cloned());
        let mut steps: usize = self.0.iter().map(|story| story.steps.len()).sum();
        while steps > CACHED_STEPS && self.0.len() > stories.len() {
            steps -= self.0.remove(0).steps.len();
        }
        stories
    }
}
