//! Following a live session's thinking. The message that makes a tool call is not on disk when its hook runs, so each
//! window is matched as it lands, and the next hook delivers what was found. No hook waits for a file or the model.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Result;
use backstory_projector::story::prose::sentences;
use backstory_projector::vectors::{Space, Vector};
use backstory_schemas::event::{Body, Event};
use backstory_schemas::moment::Moment;
use backstory_schemas::text::{head, tail};
use backstory_schemas::{Id, Time};

use super::learning_index::LearningIndex;
use super::policy::{Cosines, Policy};
use super::state::State;
use crate::Memory;

const FRAMES_BACK: usize = 6;
/// A rule is closer to the one sentence that is about it than to a whole window, so sentences are embedded.
const MAX_SENTENCES: usize = 12;
/// Of a hook's time, this many milliseconds are kept for answering by words.
const RESERVE: i64 = 22;
const PROMPT_BYTES: usize = 240;

/// The latest thinking since the user last spoke, or the latest reply where there is none. `events` are latest first.
fn latest(events: impl Iterator<Item = Event>) -> Option<(Id, String)> {
    let mut reply = None;
    for event in events {
        match event.body {
            Body::Thinking { text } if !text.trim().is_empty() => return Some((event.id, text)),
            Body::Reply { text } if reply.is_none() => reply = Some((event.id, text)),
            Body::Prompt { .. } => break,
            Body::ToolResult { .. } if reply.is_some() => break,
            _ => {}
        }
    }
    reply
}

fn cosines(space: &Space, learnings: &LearningIndex, vectors: &[Vector]) -> Cosines {
    let closest = |(at, text)| {
        let learning = space.stored(text)?;
        Some((at, vectors.iter().map(|vector| vector.cosine(&learning)).reduce(f32::max)?))
    };
    learnings.by_meaning().filter_map(closest).collect()
}

impl Memory {
    fn latest_thinking(&self, moment: &Moment) -> Option<(Id, String)> {
        let events =
            self.look_back(&moment.session, Some(moment.subagent.as_deref().unwrap_or("")), u64::MAX, FRAMES_BACK);
        latest(events.filter(|event| event.delegated == moment.subagent.is_some()))
    }

    /// Matches by words the thinking that is on disk, unless that has been done.
    pub(super) fn hear_words(&self, moment: &Moment, policy: &Policy, state: &mut State) {
        let last_frame = self.log.last_frame_of(&moment.session);
        if std::mem::replace(&mut state.heard_frame, last_frame) != last_frame
            && let Some((id, text)) = self.latest_thinking(moment)
            && state.heard_by_words.replace(id) != Some(id)
        {
            policy.hear(state, &text, &Vec::new());
        }
    }

    /// Matches the thinking that has landed in live sessions, by its words and then by its meaning.
    pub fn listen(&self) -> Result<()> {
        let all: Vec<_> = self.recall.live.lock().values().cloned().collect();
        for live in all {
            let mut held = live.lock();
            let last_frame = self.log.last_frame_of(&held.moment.session);
            if std::mem::replace(&mut held.listened_frame, last_frame) == last_frame {
                continue;
            }
            let moment = held.moment.clone();
            drop(held);
            let tree = self.tree_of(&moment);
            self.with_policy(&moment, &tree, |policy| {
                self.hear_words(&moment, policy, &mut live.lock().state);
                let space =
                    self.projections.vectors.loaded().filter(|_| policy.learnings.by_meaning().next().is_some())?;
                let (id, text) = self
                    .latest_thinking(&moment)
                    .filter(|(id, _)| live.lock().state.heard_by_meaning.replace(*id) != Some(*id))?;
                let said: Vec<&str> = tail(&text, policy.settings.window)
                    .lines()
                    .flat_map(sentences)
                    .filter(|sentence| sentence.len() >= 20)
                    .collect();
                let vectors: Vec<Vector> = said
                    .iter()
                    .rev()
                    .take(MAX_SENTENCES)
                    .filter_map(|sentence| space.embed(head(sentence, 400)).ok())
                    .collect();
                let found = cosines(&space, policy.learnings, &vectors);
                let mut held = live.lock();
                (held.state.heard_by_words == Some(id)).then(|| policy.hear(&mut held.state, &text, &found))
            })?;
        }
        Ok(())
    }

    /// How close a prompt is to each learning, if the model is loaded and answers well before `deadline`.
    pub(super) fn cosines_by(&self, deadline: Time, prompt: &str, learnings: &Arc<LearningIndex>) -> Cosines {
        let spare = deadline.since(Time::now()) - RESERVE;
        let Some(space) = self
            .projections
            .vectors
            .loaded()
            .filter(|_| spare > 0 && prompt.len() >= 20 && learnings.by_meaning().next().is_some())
        else {
            return Vec::new();
        };
        let ((done, result), prompt, learnings) =
            (mpsc::channel(), head(prompt, PROMPT_BYTES).to_owned(), learnings.clone());
        std::thread::spawn(move || {
            space.embed(&prompt).map(|vector| done.send(cosines(&space, &learnings, &[vector])))
        });
        result.recv_timeout(Duration::from_millis(spare as u64)).unwrap_or_default()
    }
}
