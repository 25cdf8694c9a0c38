//! The stories of the sessions that grew last, kept so that a new line does not read its whole session again.

use std::sync::Arc;

use backstory_schemas::Time;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::session::Story;
use crate::frame::ReadFrame;

/// Beyond this many steps, the stories that grew longest ago are let go.
const CACHED_STEPS: usize = 15_000;

/// Least recently grown first.
#[derive(Default)]
pub(crate) struct Stories(Vec<Arc<Story>>);

fn part(frame: &ReadFrame) -> Story {
    Story::part(&frame.origin, frame.events.iter().map(|(_, event)| event))
}

impl Stories {
    /// The whole story of each session that `frames` add to. `earlier` reads a session's frames before an offset.
    pub fn extend<I>(&mut self, frames: &[ReadFrame], earlier: impl Fn(&str, u64) -> I) -> Vec<Arc<Story>>
    where
        I: IndexedParallelIterator<Item = Option<ReadFrame>>,
    {
        let parts: Vec<Story> = frames.par_iter().map(part).collect();
        let mut grown = FxHashMap::<String, Story>::default();
        for new in parts.into_iter().filter(|new| !new.is_empty() && !new.session.is_empty()) {
            let story = grown.entry(new.session.clone()).or_insert_with(|| {
                let cached = self.0.iter().position(|story| story.session == new.session);
                let mut story = cached.map(|at| Arc::unwrap_or_clone(self.0.remove(at))).unwrap_or_else(|| {
                    let mut story = Story::new(&new.session);
                    let read = earlier(&new.session, frames[0].offset).filter_map(|frame| Some(part(&frame?)));
                    read.collect::<Vec<_>>().into_iter().for_each(|earlier| story.add(earlier));
                    story.put_in_order();
                    story
                });
                story.changed_from = Time(i64::MAX);
                story
            });
            story.add(new);
        }
        let in_order = |mut story: Story| {
            story.put_in_order();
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
